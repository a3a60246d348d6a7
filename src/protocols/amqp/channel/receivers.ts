import type { ClientConsumer } from '../../../broker/node/clients.ts';
import type { FieldTable } from '../../../codec/field-table.ts';
import type { Message } from '../../../model/message.ts';
import type { Queue } from '../../../queue/classic/classic-queue.ts';
import type { Consumer, Receiver } from '../../../queue/consumers.ts';
import type { Segment } from '../../../store/segments/segment.ts';
import { type ContentWriter, deliveryPrefix } from './content-writer.ts';
import type { BlockedConsumer, ChannelCore } from './core.ts';
import type { Deliveries } from './deliveries.ts';
import type { Holder } from './ledger.ts';

/** The way out of a channel, which all its receivers share. */
export interface Outlet {
  readonly channel: ChannelCore;
  readonly deliveries: Deliveries;
  readonly writer: ContentWriter;
  /** The consumer's queue has been deleted. */
  cancelled(consumer: ChannelConsumer): void;
}

export interface ConsumerOptions {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly timeoutMs: number | undefined;
  readonly arguments: FieldTable;
}

function timeoutOn(queue: Queue, { vhost }: ChannelCore): number {
  return queue.rules.settings.consumerTimeoutMs ?? vhost.context.settings.consumerTimeoutMs;
}

export class ChannelConsumer implements ClientConsumer, Holder, BlockedConsumer {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly arguments: FieldTable;
  readonly prefetchCount: number;
  readonly queue: Queue;
  readonly channel: ChannelCore;
  previous: Consumer | undefined = undefined;
  next: Consumer | undefined = undefined;
  private unackedCount = 0;
  /** It has left the queue's line because of its own prefetch limit. */
  private atLimit = false;
  private readonly ownTimeoutMs: number | undefined;
  private readonly prefix: Buffer;
  private readonly outlet: Outlet;

  constructor(outlet: Outlet, queue: Queue, options: ConsumerOptions) {
    this.tag = options.tag;
    this.noAck = options.noAck;
    this.exclusive = options.exclusive;
    this.priority = options.priority;
    this.arguments = options.arguments;
    this.prefetchCount = outlet.deliveries.prefetchCount;
    this.queue = queue;
    this.channel = outlet.channel;
    this.ownTimeoutMs = options.timeoutMs;
    this.prefix = deliveryPrefix(options.tag);
    this.outlet = outlet;
  }

  get timeoutMs(): number {
    return this.ownTimeoutMs ?? timeoutOn(this.queue, this.channel);
  }

  hasCapacity(): boolean {
    const { channel } = this;
    const { deliveries } = this.outlet;
    if (!channel.isOpen) return false;
    if (channel.outbox.isFull) {
      channel.connection.awaitingSocket.add(this);
      return false;
    }
    // A no-ack consumer uses up neither limit. As in RabbitMQ, it waits while others have used up the channel's.
    this.atLimit = this.prefetchCount > 0 && this.unackedCount >= this.prefetchCount;
    if (this.atLimit) return false;
    if (deliveries.isAtGlobalLimit) deliveries.awaitingPrefetch.add(this);
    return !deliveries.isAtGlobalLimit;
  }

  deliver(message: Message, redelivered: boolean, segment: Segment | undefined, index: number): void {
    const { deliveries, writer } = this.outlet;
    const tag = deliveries.nextTag();
    writer.deliver(this.prefix, tag, redelivered, message);
    deliveries.count(this.queue, message, false, this.noAck, redelivered);
    if (this.noAck) return;
    this.unackedCount++;
    deliveries.consumerUnackedCount++;
    deliveries.track(this, tag, segment as Segment, index);
  }

  relieve(count: number): void {
    this.unackedCount -= count;
    this.outlet.deliveries.consumerUnackedCount -= count;
    if (!this.atLimit) return;
    this.atLimit = false;
    this.queue.consumers.wake(this);
  }

  wake(): void {
    if (!this.queue.deleted) this.queue.wake(this);
  }

  cancelledByQueue(): void {
    this.outlet.cancelled(this);
  }
}

/** One `basic.get`. */
export class Getter implements Receiver, Holder {
  readonly queue: Queue;
  readonly noAck: boolean;
  private readonly outlet: Outlet;

  constructor(outlet: Outlet, queue: Queue, noAck: boolean) {
    this.outlet = outlet;
    this.queue = queue;
    this.noAck = noAck;
  }

  get timeoutMs(): number {
    return timeoutOn(this.queue, this.outlet.channel);
  }

  hasCapacity(): boolean {
    const { isOpen, connection } = this.outlet.channel;
    return isOpen && !connection.transport.hasUnreadReplies;
  }

  deliver(message: Message, redelivered: boolean, segment: Segment | undefined, index: number): void {
    const { deliveries, writer, channel } = this.outlet;
    const tag = deliveries.nextTag();
    writer.getOk(tag, redelivered, message, this.queue.readyCount - 1);
    channel.connection.transport.countReply(message.size);
    deliveries.count(this.queue, message, true, this.noAck, redelivered);
    if (!this.noAck) deliveries.track(this, tag, segment as Segment, index);
  }

  relieve(): void {
    // Prefetch does not count it.
  }
}
