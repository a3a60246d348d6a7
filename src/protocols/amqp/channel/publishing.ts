import { NO_CONSUMERS, NO_ROUTE, type Outcome } from '../../../broker/router/outcome.ts';
import { MANDATORY, Publisher, type StagedPublish } from '../../../broker/session/publisher.ts';
import type { Message } from '../../../model/message.ts';
import { Confirms } from './confirms.ts';
import type { ContentWriter } from './content-writer.ts';
import type { ChannelCore } from './core.ts';

/** Hands a channel's publishes to the broker, and answers them with returns and confirms. */
export class Publishing {
  readonly publisher: Publisher;
  confirms: Confirms | undefined = undefined;
  private readonly channel: ChannelCore;
  private readonly writer: ContentWriter;

  constructor(channel: ChannelCore, writer: ContentWriter) {
    this.channel = channel;
    this.writer = writer;
    this.publisher = new Publisher(channel.vhost, channel.connection.caller.authorizer, channel.origin);
  }

  startConfirming(): void {
    this.confirms ??= new Confirms(this.channel);
  }

  publish(message: Message, flags: number): void {
    const { publisher, channel } = this;
    const route = publisher.check(message);
    if (publisher.isCancellation(message, route)) {
      const reading = this.publishTogether([publisher.stage(message, flags, route)], () => undefined);
      if (reading) channel.connection.hold(channel, reading);
    } else {
      this.answer(message, flags, publisher.send(message, flags, route, channel.connection.transport.nowMs));
    }
  }

  /** They share one commit with all that `alongside` does. */
  publishTogether(
    publishes: readonly StagedPublish[],
    alongside: (outcomes: Outcome[]) => void,
  ): Promise<void> | undefined {
    return this.publisher.sendTogether(
      publishes,
      () => this.channel.isOpen,
      (outcomes) => {
        for (const [index, { message, flags }] of publishes.entries()) {
          this.answer(message, flags, outcomes[index] as Outcome);
        }
        alongside(outcomes);
      },
    );
  }

  private answer(message: Message, flags: number, outcome: Outcome): void {
    const { traffic, connection } = this.channel;
    const isReturned = outcome & NO_ROUTE ? (flags & MANDATORY) !== 0 : (outcome & NO_CONSUMERS) !== 0;
    traffic.published++;
    if (isReturned) {
      traffic.returnedUnroutable++;
      this.writer.returned(outcome & NO_ROUTE ? 'NO_ROUTE' : 'NO_CONSUMERS', message);
      connection.transport.countReply(message.size);
    } else if (outcome & NO_ROUTE) {
      traffic.droppedUnroutable++;
    }
    this.confirms?.add(outcome, isReturned);
    connection.throttle.afterPublish();
  }
}
