import type { DeliverySink, GetSink } from '../../../broker/session/receivers.ts';
import type { Message } from '../../../model/message.ts';
import type { Transport } from '../connection/transport.ts';
import { type ContentWriter, type DeliveryPrefix, deliveryPrefix } from './content-writer.ts';

/** Writes one consumer's messages as `basic.deliver`. */
export class DeliverWriter implements DeliverySink {
  readonly cancelled: () => void;
  private readonly writer: ContentWriter;
  private readonly prefix: DeliveryPrefix;

  constructor(writer: ContentWriter, consumerTag: string, cancelled: () => void) {
    this.writer = writer;
    this.prefix = deliveryPrefix(consumerTag);
    this.cancelled = cancelled;
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    this.writer.deliver(this.prefix, tag, redelivered, message);
  }
}

/** Writes a message as `basic.get-ok`. */
export class GetOkWriter implements GetSink {
  private readonly writer: ContentWriter;
  private readonly transport: Transport;

  constructor(writer: ContentWriter, transport: Transport) {
    this.writer = writer;
    this.transport = transport;
  }

  get isFull(): boolean {
    return this.transport.hasUnreadReplies;
  }

  deliver(tag: number, message: Message, redelivered: boolean, remaining: number): void {
    this.writer.getOk(tag, redelivered, message, remaining);
    this.transport.countReply(message.size);
  }
}
