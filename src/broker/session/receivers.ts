import type { FieldTable } from '../../codec/field-table.ts';
import { integerOf } from '../../codec/field-values.ts';
import type { Message } from '../../model/message.ts';
import { QUEUE_SETTINGS } from '../../model/queue-settings.ts';
import type { Block, Consumer, Queue, Receiver } from '../../queue/queue.ts';
import { CLASSIC_CONSUMER_SETTINGS } from '../../queue/queue-types.ts';
import type { Blocked, ClientOutput } from './client.ts';
import type { Deliveries } from './deliveries.ts';
import type { Session } from './session.ts';
import type { Holder } from './unacked-deliveries.ts';

export const CONSUMER_SETTINGS = {
  timeoutMs: QUEUE_SETTINGS.consumerTimeoutMs,
};

export interface ConsumeOptions {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly arguments: FieldTable;
}

/** Where a protocol takes one consumer's messages. */
export interface DeliverySink {
  /** Must use the message at once, since it is borrowed, and must not call the session. */
  deliver(tag: number, message: Message, redelivered: boolean): void;
  /** The broker has ended the subscription: its queue is gone, or the user may no longer read it. */
  cancelled(): void;
}

/** Where a protocol takes the answer to a get. */
export interface GetSink {
  /** The client has left so many answers unread that the next waits for `Client.drained`. */
  readonly isFull: boolean;
  /** As `DeliverySink.deliver`. `remaining` is the number of ready messages behind this one. */
  deliver(tag: number, message: Message, redelivered: boolean, remaining: number): void;
}

const timeoutOn = (queue: Queue, { vhost }: Session): number =>
  queue.settings.consumerTimeoutMs ?? vhost.context.settings.consumerTimeoutMs;

/** One consumer of one queue. */
export class Subscription implements Consumer, Holder, Blocked {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly arguments: FieldTable;
  readonly prefetchCount: number;
  readonly queue: Queue;
  readonly session: Session;
  previous: Consumer | undefined = undefined;
  next: Consumer | undefined = undefined;
  unackedCount = 0;
  /** It has left the queue's line because of its own prefetch limit. */
  private isAtLimit = false;
  private readonly output: ClientOutput;
  private readonly deliveries: Deliveries;
  private readonly sink: DeliverySink;
  private readonly remove: (subscription: Subscription) => void;

  constructor(
    session: Session,
    deliveries: Deliveries,
    queue: Queue,
    options: ConsumeOptions,
    sink: DeliverySink,
    remove: (subscription: Subscription) => void,
  ) {
    this.tag = options.tag;
    this.noAck = options.noAck;
    this.exclusive = options.exclusive;
    this.priority = integerOf(options.arguments.get(CLASSIC_CONSUMER_SETTINGS.priority.argument)) ?? 0;
    this.arguments = options.arguments;
    this.prefetchCount = deliveries.prefetchCount;
    this.queue = queue;
    this.session = session;
    this.output = session.client.output;
    this.deliveries = deliveries;
    this.sink = sink;
    this.remove = remove;
  }

  get timeoutMs(): number {
    return integerOf(this.arguments.get(CONSUMER_SETTINGS.timeoutMs.argument)) ?? timeoutOn(this.queue, this.session);
  }

  hasCapacity(): boolean {
    const { session, deliveries } = this;
    if (!session.isOpen) return false;
    if (this.output.isFull) {
      session.client.awaitingOutput.add(this);
      return false;
    }
    // A no-ack consumer uses up neither limit. As in RabbitMQ, it waits while others have used up the session's.
    this.isAtLimit = this.prefetchCount > 0 && this.unackedCount >= this.prefetchCount;
    if (this.isAtLimit) return false;
    if (deliveries.isAtGlobalLimit) deliveries.awaitingPrefetch.add(this);
    return !deliveries.isAtGlobalLimit;
  }

  deliver(message: Message, redelivered: boolean, block: Block | undefined, index: number): void {
    const { deliveries } = this;
    const tag = deliveries.nextTag();
    this.sink.deliver(tag, message, redelivered);
    deliveries.count(this.queue, false, this.noAck, redelivered);
    if (deliveries.observers.isActive) deliveries.announce(this, message, redelivered, block, index);
    if (this.noAck) return;
    this.unackedCount++;
    deliveries.consumerUnackedCount++;
    deliveries.track(this, tag, block as Block, index);
  }

  releaseCredit(count: number): void {
    this.unackedCount -= count;
    this.deliveries.consumerUnackedCount -= count;
    if (!this.isAtLimit) return;
    this.isAtLimit = false;
    this.queue.unblock(this);
  }

  wake(): void {
    this.queue.unblock(this);
    this.queue.wake();
  }

  cancelledByQueue(): void {
    this.remove(this);
    if (this.session.isOpen) this.sink.cancelled();
  }
}

/** One get. */
export class Getter implements Receiver, Holder {
  readonly queue: Queue;
  readonly noAck: boolean;
  private readonly session: Session;
  private readonly deliveries: Deliveries;
  private readonly sink: GetSink;

  constructor(session: Session, deliveries: Deliveries, queue: Queue, noAck: boolean, sink: GetSink) {
    this.session = session;
    this.deliveries = deliveries;
    this.queue = queue;
    this.noAck = noAck;
    this.sink = sink;
  }

  get timeoutMs(): number {
    return timeoutOn(this.queue, this.session);
  }

  get(): boolean | Promise<boolean> {
    const result = this.queue.get(this);
    return typeof result === 'boolean' ? this.finish(result) : result.then((delivered) => this.finish(delivered));
  }

  hasCapacity(): boolean {
    return this.session.isOpen && !this.sink.isFull;
  }

  deliver(message: Message, redelivered: boolean, block: Block | undefined, index: number): void {
    const { deliveries } = this;
    const tag = deliveries.nextTag();
    this.sink.deliver(tag, message, redelivered, this.queue.readyCount - 1);
    deliveries.count(this.queue, true, this.noAck, redelivered);
    if (deliveries.observers.isActive) deliveries.announce(this, message, redelivered, block, index);
    if (!this.noAck) deliveries.track(this, tag, block as Block, index);
  }

  releaseCredit(): void {
    // Prefetch does not count a get.
  }

  private finish(delivered: boolean): boolean | Promise<boolean> {
    const { session } = this;
    if (delivered || !session.isOpen) return delivered;
    // Gets that were read before the socket filled up could otherwise pour a whole backlog into it.
    if (this.sink.isFull) {
      return new Promise<void>((wake) => session.client.awaitingOutput.add({ wake })).then(() => this.get());
    }
    for (const { traffic } of [session, this.queue, session.vhost]) traffic.gotEmpty++;
    return false;
  }
}
