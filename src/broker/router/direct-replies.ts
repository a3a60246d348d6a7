import type { Message } from '../../model/message.ts';
import { generatedName, REPLY_QUEUE } from '../../model/names.ts';

export interface Requester {
  /** Returns false if it is too far behind to take the reply. */
  deliver(reply: Message): boolean;
}

/** Direct reply-to: addresses that lead straight to a channel, with no queue between. */
export class DirectReplies {
  private readonly requesters = new Map<string, Requester>();

  /** Returns its address. */
  open(requester: Requester): string {
    // Two parts and Base64's padding, as RabbitMQ's have. Clients' tests match that form.
    const address = `${generatedName(`${REPLY_QUEUE}.g1h2.`)}==`;
    this.requesters.set(address, requester);
    return address;
  }

  close(address: string): void {
    this.requesters.delete(address);
  }

  find(address: string): Requester | undefined {
    return this.requesters.get(address);
  }
}
