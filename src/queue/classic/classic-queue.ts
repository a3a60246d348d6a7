import { Wakeup } from '../../base/tasks.ts';
import type { FieldTable } from '../../codec/field-table.ts';
import { fingerprint } from '../../codec/field-values.ts';
import { hasProperties, headerOf, octetProperty, PROPERTY_FLAGS, propertyOf } from '../../codec/properties.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import type { Message } from '../../model/message.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import type { DeathReason } from '../../model/reasons.ts';
import { Traffic } from '../../model/traffic.ts';
import { DedupCache } from '../../store/deduplication/dedup-cache.ts';
import type { DamagedRecord } from '../../store/records.ts';
import * as entryState from '../../store/segments/entry-state.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import { type Consumer, Consumers, type Receiver } from '../consumers.ts';
import { Backlog } from './backlog.ts';
import { DEAD_STATES, exceedsLimits, leave } from './departures.ts';
import { type DispatchContext, Dispatcher } from './dispatcher.ts';
import { Pager } from './pager.ts';
import { QueueRules, type RequeueCause } from './rules.ts';

export interface QueueHost extends DispatchContext {
  /** Copies the message and routes it at the next `flush`. Returns false if the queue must keep it for now. */
  deadLetter(queue: Queue, message: Message, reason: DeathReason): boolean;
  duplicate(queue: Queue, message: Message): void;
  damaged(queue: Queue, error: DamagedRecord, messageCount: number): void;
  /** An auto-delete queue has lost its last consumer, or `x-expires` has run out. */
  abandoned(queue: Queue): void;
}

export interface QueueSpec {
  readonly name: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
  /** The connection of an exclusive queue. */
  readonly owner: object | undefined;
}

/** `stored` and `duplicate` may be confirmed only after the commit. */
export type Admission = 'accepted' | 'stored' | 'duplicate' | 'refused';

const QUORUM_HIGH_PRIORITY_ABOVE = 4;

/** What a queue takes in and what happens to a delivery afterwards. The dispatcher does the handing out. */
export class Queue implements QueueSpec {
  readonly id: number;
  readonly name: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
  readonly owner: object | undefined;
  readonly traffic = new Traffic();
  readonly backlog: Backlog;
  readonly consumers: Consumers;
  readonly pager: Pager;
  readonly dispatcher: Dispatcher;
  rules: QueueRules;
  deleted = false;
  dedupCache: DedupCache | undefined = undefined;
  private usedAtMs: number;
  private expiry: Wakeup | undefined = undefined;
  private readonly host: QueueHost;

  constructor(id: number, spec: QueueSpec, settings: QueueSettings, host: QueueHost) {
    this.id = id;
    this.name = spec.name;
    this.type = spec.type;
    this.durable = spec.durable;
    this.autoDelete = spec.autoDelete;
    this.arguments = spec.arguments;
    this.owner = spec.owner;
    this.host = host;
    this.rules = new QueueRules(spec.type, settings);
    this.backlog = new Backlog(id, host.segments);
    this.consumers = new Consumers(settings.singleActiveConsumer ?? false);
    this.pager = new Pager(host.segments, this);
    this.dispatcher = new Dispatcher(this, host);
    this.usedAtMs = host.clock.now();
  }

  /** It outlives a restart. An exclusive queue never does. */
  get isStored(): boolean {
    return this.durable && !this.owner;
  }

  /** Leaves out a head that is over the limit and about to be dropped. */
  get readyCount(): number {
    return this.rules.dropsHead ? Math.min(this.backlog.ready, this.rules.maxLength) : this.backlog.ready;
  }

  /** Ready, or waiting for a retry. */
  get queuedCount(): number {
    return this.readyCount + this.backlog.countOf(entryState.WAITING);
  }

  /** Applies at once: a lower limit trims the queue. Messages keep the deadlines that they have. */
  configure(settings: QueueSettings): void {
    this.rules = new QueueRules(this.type, settings);
    this.resume();
    this.watchExpiry();
  }

  wouldRefuse(message: Message): boolean {
    return !this.rules.dropsHead && exceedsLimits(this, 1, message.bodySize);
  }

  publish(message: Message, nowMs: number): Admission {
    const { rules, backlog, consumers, dispatcher } = this;
    const durable = this.isStored && (message.persistent || this.type === 'quorum');
    const admission = rules.deduplication || !rules.dropsHead ? this.screen(message, nowMs, durable) : undefined;
    if (admission) return admission;
    this.traffic.published++;

    const consumer = backlog.ready === 0 && !this.host.stopping ? consumers.next() : undefined;
    if (consumer) consumers.served(consumer);
    if (consumer?.noAck) {
      // Straight from the publisher's bytes to the consumer's socket: the queue never holds it.
      consumer.deliver(message, false, undefined, 0);
    } else {
      const deadlineMs = nowMs + Math.min(rules.ttlMs, expirationMs(message));
      const segment = backlog.append(this.priorityOf(message), { message, durable, nowMs, deadlineMs });
      const states = segment.states as SegmentState;
      if (consumer) dispatcher.deliver(consumer, message, segment, states, states.entries.length - 1);
      if (deadlineMs <= nowMs) dispatcher.sweepDue();
      else if (deadlineMs !== Infinity) dispatcher.watchDue();
      if (rules.maxLength !== Infinity || rules.maxBytes !== Infinity) dispatcher.trim();
    }
    return durable ? 'stored' : 'accepted';
  }

  /** Whether there was a message. It takes a promise only if the head has to come from the disk. */
  get(receiver: Receiver): boolean | Promise<boolean> {
    if (this.deleted || !receiver.hasCapacity()) return false;
    this.touch();
    const delivered = this.dispatcher.deliverHead(receiver);
    const mustWait = !delivered && this.backlog.ready > 0;
    const later = mustWait ? this.dispatcher.resumed().then(() => this.get(receiver)) : undefined;
    this.host.flush();
    return later ?? delivered;
  }

  /** Call `wake` to start its deliveries. */
  addConsumer(consumer: Consumer): void {
    this.consumers.add(consumer);
  }

  removeConsumer(consumer: Consumer): void {
    if (this.deleted) return;
    this.consumers.remove(consumer);
    this.touch();
    if (this.consumers.all.size > 0) this.dispatcher.dispatch();
    else if (this.autoDelete && !this.host.stopping) this.host.abandoned(this);
  }

  /** The consumer may have room again. */
  wake(consumer: Consumer): void {
    this.consumers.wake(consumer);
    if (this.backlog.ready > 0) this.dispatcher.dispatch();
  }

  ack(segment: Segment, index: number): void {
    this.traffic.acked++;
    if (segment.states) this.backlog.move(segment, segment.states, index, entryState.SETTLED);
  }

  /** Call `resume` after the last of several. */
  reject(segment: Segment, index: number): void {
    if (segment.states) this.depart(segment, segment.states, index, entryState.REJECTED);
  }

  /** Call `resume` after the last of several, so that they are all back in place before any is delivered. */
  requeue(segment: Segment, index: number, cause: RequeueCause): void {
    const { states } = segment;
    if (!states) return;
    const { rules, backlog } = this;
    states.entries[index] = states.entryAt(index) + entryState.ONE_DELIVERY;
    const returns = entryState.deliveryCountOf(states.entryAt(index));
    const waitMs = rules.retryWaitMs(returns, cause);
    backlog.dueBy(segment, states.earliestDeadlineMs);
    if (returns > rules.deliveryLimit) {
      this.depart(segment, states, index, entryState.OVER_DELIVERY_LIMIT);
    } else if (waitMs > 0) {
      states.retryAtMs ??= [];
      states.retryAtMs[index] = this.host.clock.now() + waitMs;
      backlog.dueBy(segment, states.retryAtMs[index]);
      backlog.move(segment, states, index, entryState.WAITING);
    } else if (rules.requeuesToBack && !this.host.stopping) {
      this.depart(segment, states, index, entryState.GOING_TO_BACK);
    } else {
      backlog.move(segment, states, index, entryState.READY);
    }
  }

  resume(): void {
    this.dispatcher.resume();
  }

  /** Returns how many messages it removed. Deliveries that are not yet settled stay. */
  purge(): number {
    const count = this.queuedCount;
    if (this.isStored) this.host.segments.records.markPurged(this.id);
    this.backlog.purge(this.rules.holdsDeadLetters ? [entryState.UNACKED] : [entryState.UNACKED, ...DEAD_STATES]);
    this.resume();
    return count;
  }

  /** Renews `x-expires`. */
  touch(): void {
    this.usedAtMs = this.host.clock.now();
    this.watchExpiry();
  }

  delete(): void {
    this.backlog.purge([]);
    this.host.segments.records.forgetQueue(this.id);
    this.dedupCache?.delete();
    this.unload();
    for (const consumer of [...this.consumers.all]) {
      this.consumers.remove(consumer);
      consumer.cancelledByQueue();
    }
  }

  /** Stops its timers and frees its memory. What is stored stays. */
  unload(): void {
    this.deleted = true;
    for (const segment of this.backlog.unlinkAll()) {
      for (const large of segment.states?.large ?? []) large?.forget();
      this.host.segments.drop(segment);
    }
    this.expiry?.cancel();
    this.dispatcher.stop();
  }

  deadLetter(message: Message, reason: DeathReason): boolean {
    return this.host.deadLetter(this, message, reason);
  }

  damaged(error: DamagedRecord, segment: Segment, index: number | undefined): void {
    if (index !== undefined) this.backlog.move(segment, segment.states as SegmentState, index, entryState.SETTLED);
    this.host.damaged(this, error, index === undefined ? this.backlog.setAside(segment) : 1);
  }

  /** Turns away duplicates and what does not fit. A refused message leaves no deduplication key. */
  private screen(message: Message, nowMs: number, durable: boolean): Admission | undefined {
    const window = this.rules.deduplication;
    // A dead letter that comes back for a retry is the original, not a resend.
    const header = window && !message.annotations?.diedIn ? headerOf(message, 'x-deduplication-header') : undefined;
    const key = header && fingerprint(header);
    if (window && key && this.dedupCache?.has(key, window, nowMs)) {
      this.host.duplicate(this, message);
      return 'duplicate';
    }
    if (this.wouldRefuse(message)) {
      if (this.rules.settings.overflow === 'reject-publish-dlx') this.deadLetter(message, 'maxlen');
      return 'refused';
    }
    if (window && key) {
      this.dedupCache ??= new DedupCache(this.host.segments.store, this.id);
      this.dedupCache.add(key, window, nowMs, durable);
    }
    return undefined;
  }

  private priorityOf(message: Message): number {
    const { maxPriority } = this.rules.settings;
    if (!maxPriority && this.type === 'classic') return 0;
    const priority = octetProperty(message, PROPERTY_FLAGS.priority);
    return maxPriority ? Math.min(priority, maxPriority) : Number(priority > QUORUM_HIGH_PRIORITY_ABOVE);
  }

  /** The state is stored, so a message whose bytes are on disk still leaves, in a later commit or after a restart. */
  private depart(segment: Segment, states: SegmentState, index: number, state: entryState.State): void {
    const isFirst = this.backlog.countOf(state) === 0 && !this.rules.holdsDeadLetters;
    this.backlog.move(segment, states, index, state);
    if (!isFirst || leave(this, segment, states, index) !== 'left') this.backlog.dueBy(segment, 0);
  }

  private watchExpiry(): void {
    const { expiresMs } = this.rules.settings;
    if (expiresMs === undefined || this.consumers.all.size > 0 || this.deleted) return;
    this.expiry ??= new Wakeup(this.host.clock, this.host.tasks, () => {
      const dueAtMs = this.usedAtMs + (this.rules.settings.expiresMs ?? Infinity);
      if (dueAtMs > this.host.clock.now() || this.consumers.all.size > 0) this.watchExpiry();
      else if (!this.host.stopping) this.host.abandoned(this);
    });
    this.expiry.noLaterThan(this.usedAtMs + expiresMs);
  }
}

/** The publisher has checked that it is a number. */
function expirationMs(message: Message): number {
  return hasProperties(message, PROPERTY_FLAGS.expiration) ? Number(propertyOf(message, 'expiration')) : Infinity;
}
