import type { Clock } from '../../base/clock.ts';
import { propertyOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { type MessageFilter, type MessageTest, testOf } from '../../model/message-filter.ts';
import type { DropReason } from '../../model/reasons.ts';
import type { PublishOutcome, Queue } from '../../queue/queue.ts';
import { userInLog } from '../node/audit-log.ts';
import type { Origin } from '../session/connection-info.ts';
import type { Death, Delivery, MessageObserver, Settlement } from './observers.ts';
import { PendingDeliveries } from './pending-deliveries.ts';
import type { RouteResult } from './route.ts';

export const MESSAGE_EVENTS = [
  'published',
  'routed',
  'delayed',
  'released',
  'enqueued',
  'delivered',
  'acked',
  'requeued',
  'rejected',
  'parked',
  'removed',
  'dead-lettered',
  'dropped',
] as const;

export interface WatchFilter extends MessageFilter {
  readonly exchange?: string | undefined;
  readonly queue?: string | undefined;
}

/** Enough of a message to recognise it. */
interface Label {
  readonly exchange: string;
  readonly routingKey: string;
  readonly messageId: string | undefined;
}

export interface MessageEvent extends Label {
  readonly type: (typeof MESSAGE_EVENTS)[number];
  /** By the wall clock. */
  readonly atMs: number;
  readonly queue: string | undefined;
  readonly detail: string;
}

/** A watch keeps at most this many events between two calls of `take`, and counts the rest as lost. */
const MOST_EVENTS = 10_000;

/** Collects what happens to the messages that pass a filter, until the watcher takes it. */
export class Watch implements MessageObserver {
  private events: MessageEvent[] = [];
  private lostCount = 0;
  private readonly unacked = new PendingDeliveries<Label>();
  private readonly filter: WatchFilter;
  private readonly test: MessageTest | undefined;
  private readonly clock: Clock;

  constructor(filter: WatchFilter, clock: Clock) {
    this.filter = filter;
    this.test = testOf(filter);
    this.clock = clock;
  }

  take(): { events: MessageEvent[]; lostCount: number } {
    const { events, lostCount } = this;
    this.events = [];
    this.lostCount = 0;
    return { events, lostCount };
  }

  published(message: Message, { queues }: RouteResult, { info }: Origin): void {
    const { queue: wanted } = this.filter;
    const label = this.labelOf(message, queues.find(({ name }) => name === wanted)?.name);
    if (!label) return;
    this.add('published', label, undefined, `by ${userInLog(info.user)} on ${info.name}`);
    for (const { name } of queues) if (name === (wanted ?? name)) this.add('routed', label, name, '');
  }

  delayed(message: Message, exchange: string, delayMs: number): void {
    this.note('delayed', message, undefined, `for ${delayMs} ms in ${exchange}`);
  }

  released(message: Message, exchange: string): void {
    this.note('released', message, undefined, `by ${exchange}`);
  }

  /** A queue that does not take the message reports a drop or a dead letter. */
  offered(message: Message, { name }: Queue, outcome: PublishOutcome): void {
    if (outcome === 'accepted' || outcome === 'stored') this.note('enqueued', message, name, '');
  }

  delivered(message: Message, { queue, origin, tag, consumerTag, noAck, redelivered }: Delivery): void {
    const label = this.labelOf(message, queue.name);
    if (!label) return;
    const receiver = `${consumerTag ?? 'a get'} on ${origin.info.name}`;
    this.add(
      'delivered',
      label,
      queue.name,
      `${redelivered ? 'again ' : ''}to ${receiver}${noAck ? ', without ack' : ''}`,
    );
    if (noAck) return;
    if (this.unacked.isFull) this.lostCount++;
    else this.unacked.add(origin, tag, label);
  }

  settling(queue: Queue, origin: Origin, tag: number, how: Settlement): void {
    const label = this.unacked.take(origin, tag);
    if (!label || how === 'removed') return;
    if (how === 'ack' || how === 'reject') this.add(`${how}ed`, label, queue.name, '');
    else this.add('requeued', label, queue.name, how === 'lost' ? 'since its channel closed' : '');
  }

  parked(message: Message, { name }: Queue): void {
    this.note('parked', message, name, 'at the delivery limit');
  }

  removed(message: Message, { name }: Queue, user: string): void {
    this.note('removed', message, name, `by ${userInLog(user)}`);
  }

  died(message: Message, { queue, reason, exchange }: Death): void {
    if (exchange !== undefined)
      this.note('dead-lettered', message, queue.name, `as ${reason}, to ${exchange || 'amq.default'}`);
  }

  dropped(message: Message, reason: DropReason, queue: string | undefined): void {
    this.note('dropped', message, queue, `as ${reason}`);
  }

  private note(type: MessageEvent['type'], message: Message, queue: string | undefined, detail: string): void {
    const label = this.labelOf(message, queue);
    if (label) this.add(type, label, queue, detail);
  }

  private add(type: MessageEvent['type'], label: Label, queue: string | undefined, detail: string): void {
    if (this.events.length >= MOST_EVENTS) this.lostCount++;
    else this.events.push({ type, atMs: Math.floor(this.clock.wallNow()), queue, detail, ...label });
  }

  /** Undefined unless the message, at this queue, passes the filter. */
  private labelOf(message: Message, queue: string | undefined): Label | undefined {
    const { filter } = this;
    if (filter.queue !== undefined && filter.queue !== queue) return undefined;
    if (filter.exchange !== undefined && filter.exchange !== message.exchange) return undefined;
    if (this.test?.(message) === false) return undefined;
    return { exchange: message.exchange, routingKey: message.routingKey, messageId: propertyOf(message, 'messageId') };
  }
}
