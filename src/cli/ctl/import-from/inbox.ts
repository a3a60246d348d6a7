import { Deque } from '../../../base/deque.ts';
import type { Message } from '../../../model/message.ts';
import type { AmqpClient } from '../../../protocols/amqp/client/amqp-client.ts';
import type { EndpointError, EndpointListener } from '../../../protocols/amqp/client/endpoint.ts';
import { BATCH_BYTES, BATCH_MESSAGES } from '../backlog.ts';
import type { Source } from './source.ts';

export interface Delivery {
  readonly tag: number;
  readonly message: Message;
}

const MOST_HELD_BYTES = 32 * 1024 * 1024;

/** A connection to one of RabbitMQ's vhosts, and what it has delivered that is not yet stored. */
export class Inbox implements EndpointListener {
  error: EndpointError | undefined = undefined;
  private opened: AmqpClient | undefined = undefined;
  private readonly deliveries = new Deque<Delivery>();
  private heldBytes = 0;
  private onChange: (() => void) | undefined = undefined;

  static async open(source: Source, vhost: string): Promise<Inbox> {
    const inbox = new Inbox();
    inbox.opened = await source.connect(vhost, inbox);
    return inbox;
  }

  get client(): AmqpClient {
    return this.opened as AmqpClient;
  }

  get size(): number {
    return this.deliveries.size;
  }

  get hasBatch(): boolean {
    return this.heldBytes >= BATCH_BYTES || this.size >= BATCH_MESSAGES;
  }

  delivered(tag: number, _redelivered: boolean, message: Message): void {
    this.deliveries.push({ tag, message });
    this.heldBytes += message.size;
    if (this.heldBytes > MOST_HELD_BYTES) this.client.setReading(false);
    this.onChange?.();
  }

  failed(error: EndpointError): void {
    this.error = error;
    this.onChange?.();
  }

  /** The oldest deliveries, or none if none comes in time. Throws if the connection has ended. */
  async nextBatch(waitMs: number): Promise<Delivery[]> {
    if (this.size === 0 && !this.error && waitMs > 0) {
      let timeout: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.onChange = resolve;
        timeout = setTimeout(resolve, waitMs);
      });
      clearTimeout(timeout);
    }
    if (this.error) throw this.error;
    const batch: Delivery[] = [];
    let bytes = 0;
    for (let next = this.deliveries.first(); next && batch.length < BATCH_MESSAGES; next = this.deliveries.first()) {
      if (batch.length > 0 && bytes + next.message.size > BATCH_BYTES) break;
      batch.push(next);
      bytes += next.message.size;
      this.deliveries.shift();
    }
    this.heldBytes -= bytes;
    if (this.heldBytes <= MOST_HELD_BYTES) this.client.setReading(true);
    return batch;
  }
}
