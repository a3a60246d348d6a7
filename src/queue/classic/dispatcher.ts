import { Wakeup } from '../../base/tasks.ts';
import { longField } from '../../codec/field-values.ts';
import type { Message } from '../../model/message.ts';
import { deliveryCountOf, SETTLED, UNACKED, wasDelivered } from '../../store/segments/entry-state.ts';
import type { Page } from '../../store/segments/page.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { Consumers } from '../consumers.ts';
import type { Consumer, QueueServices, QueueState, Receiver } from '../queue.ts';
import type { Backlog } from './backlog.ts';
import { DeliveryLimits, hasDeliveryLimits } from './delivery-limits.ts';
import { Departures, type Progress, type Source } from './departures.ts';
import { Groups } from './groups/groups.ts';
import { Isolation, isSuspect } from './isolation.ts';
import { Pager, type PagerListener } from './pager.ts';

/** The queue whose messages a dispatcher moves. */
export type Dispatched = Source & PagerListener;

/** A client that has just made room gets this many at once, however busy the turn has been. */
const UNPACED_DELIVERIES = 64;
/** With two priorities, this many high ones are served for each normal one. */
const HIGH_PRIORITY_TURNS = 2;

/** Decides what a queue does next: sweep what is due, trim, or deliver. It also owns the queue's one timer. */
export class Dispatcher {
  // A queue has each of the next three only once it needs it.
  limits: DeliveryLimits | undefined = undefined;
  groups: Groups | undefined = undefined;
  private isolation: Isolation | undefined = undefined;
  /** In the last run, the next message had to wait for another suspect. */
  private isIsolating = false;
  /** The queue is over its limit and its head has yet to be dropped. */
  private isTrimming = false;
  private isSweeping = false;
  /** The segment after the one that was swept last. */
  private afterSwept: Segment | undefined = undefined;
  private awaitsTurn = false;
  private awaitsWritePacer = false;
  private highTurns = 0;
  private wakeup: Wakeup | undefined = undefined;
  private waiters: (() => void)[] | undefined = undefined;
  readonly pager: Pager;
  readonly departures: Departures;
  readonly consumers: Consumers;
  private readonly queue: Dispatched;
  private readonly backlog: Backlog;
  private readonly store: VhostStore;

  constructor(queue: Dispatched, backlog: Backlog, { store, segments, deadLetters }: QueueServices) {
    this.queue = queue;
    this.backlog = backlog;
    this.pager = new Pager(segments, queue);
    this.departures = new Departures(queue, backlog, this.pager, store, deadLetters);
    this.consumers = new Consumers(queue.settings.singleActiveConsumer ?? false, queue.type === 'quorum');
    this.store = store;
    this.configure();
  }

  get state(): QueueState {
    if (this.limits?.isPaused) return 'paused';
    if (this.backlog.ready === 0) return 'running';
    return (
      this.limits?.obstacle() ?? (this.isIsolating ? 'isolating' : this.groups?.isFull ? 'group-limited' : 'running')
    );
  }

  /** After `deliverHead` has said no: whether that was only for want of a page or of time. */
  get isBehind(): boolean {
    if (this.backlog.ready === 0 || this.limits?.obstacle()) return false;
    return this.isTrimming || !this.groups?.isExhausted;
  }

  /** The one gate that every delivery passes: from the backlog, straight from a publisher, or to a get. */
  private get mayDeliver(): boolean {
    return !this.isTrimming && !this.backlog.isStopped && !this.limits?.obstacle();
  }

  /** Follows the queue's settings. */
  configure(): void {
    const { settings } = this.queue.rules;
    const { groupBy } = settings;
    if (hasDeliveryLimits(settings)) this.ownLimits();
    if (groupBy === this.groups?.groupBy) return;
    const { backlog, pager, store } = this;
    const wakeLater = (): void => this.runLater();
    this.groups = groupBy ? new Groups(groupBy, backlog, pager, store.context.tasks.pacer, wakeLater) : undefined;
    backlog.watcher = this.groups;
  }

  ownLimits(): DeliveryLimits {
    this.limits ??= new DeliveryLimits(this.queue, this.backlog, this.store);
    return this.limits;
  }

  ownIsolation(): Isolation {
    this.isolation ??= new Isolation(this.store, () => this.queue.wake());
    return this.isolation;
  }

  run(): void {
    // What has expired makes room before anything live is dropped.
    if (this.backlog.firstDue()) this.sweepDue();
    if (this.isTrimming || this.queue.rules.hasLengthLimit) this.trim();
    this.groups?.prepare();
    this.isIsolating = false;
    if (this.backlog.ready > 0) this.dispatch();
    const { waiters } = this;
    if (!waiters) return;
    this.waiters = undefined;
    for (const waiter of waiters) waiter();
  }

  /** Resolves after the next `run`. One is sure to come after `deliverHead` or the pager has said "not now". */
  nextRun(): Promise<void> {
    return new Promise((resolve) => {
      this.waiters ??= [];
      this.waiters.push(resolve);
    });
  }

  /** The consumer that takes a new message at once, if nothing is ahead of that message. */
  takeIdleConsumer(message: Message): Consumer | undefined {
    const { groups } = this;
    const consumer = (groups || this.backlog.ready === 0) && this.mayDeliver ? this.consumers.next() : undefined;
    if (!consumer || (groups && !groups.isNext(message))) return undefined;
    this.consumers.served(consumer);
    this.limits?.countDelivery();
    return consumer;
  }

  /** Returns false if there is nothing ready, or not yet. With `isolates`, a suspect waits for the one before it. */
  deliverHead(receiver: Receiver, isolates = false): boolean {
    const { backlog, pager, groups } = this;
    while (this.mayDeliver) {
      const group = groups?.next();
      const segment = groups ? group?.segment : backlog.head(this.highTurns >= HIGH_PRIORITY_TURNS);
      const states = segment && pager.open(segment);
      if (!segment || !states) break;
      const index = group ? group.index : backlog.firstReady(states);
      if (segment.dueAtMs !== Infinity && (states.page as Page).deadlineMs(index) <= this.store.clock.now()) {
        if (this.expireHead(segment, states)) continue;
        break;
      }
      const message = pager.message(segment, index);
      if (!message) break;
      if (isolates && isSuspect(states.entryAt(index), this.queue.rules.deliveryLimit) && !this.admit(segment, index))
        break;
      if (this.queue.rules.traits.hasTwoPriorities)
        this.highTurns = segment.level.priority > 0 ? this.highTurns + 1 : 0;
      this.deliver(receiver, message, segment, states, index);
      this.limits?.countDelivery();
      // A get has taken the suspect that the consumers were waiting behind.
      if (this.isIsolating) this.runLater();
      return true;
    }
    return false;
  }

  deliver(receiver: Receiver, message: Message, segment: Segment, states: SegmentState, index: number): void {
    const entry = states.entryAt(index);
    const deliveryCount = deliveryCountOf(entry);
    const shown =
      deliveryCount > 0 && this.queue.rules.showsDeliveryCount
        ? message.edited({ headers: new Map([['x-delivery-count', longField(deliveryCount)]]) })
        : message;
    receiver.deliver(shown, wasDelivered(entry) || this.backlog.maybeDelivered(segment), segment, index);
    this.groups?.delivered(message, segment, index, receiver);
    this.backlog.move(segment, states, index, receiver.noAck ? SETTLED : UNACKED);
  }

  trim(): void {
    const progress = this.queue.rules.dropsHead ? this.departures.trim() : 'done';
    this.isTrimming = progress !== 'done';
    if (progress === 'paced') this.runWhenWritable();
  }

  /** Sweeps the segments that are due, and sets the timer for the next. */
  sweepDue(): void {
    // A dead letter has come back to this queue. The sweep that sent it goes on afterwards.
    if (this.isSweeping) return;
    const nowMs = this.store.clock.eventNow();
    let progress: Progress = 'done';
    this.isSweeping = true;
    for (let due = this.nextDue(nowMs); due && progress === 'done'; due = this.nextDue(nowMs)) {
      const { next } = due;
      progress = this.departures.sweep(due, nowMs);
      if (progress === 'done') this.afterSwept = next;
      if (progress === 'done' && this.store.context.tasks.pacer.isDue(4)) progress = 'paced';
    }
    this.isSweeping = false;
    if (progress === 'paced') this.runWhenWritable();
    else if (progress === 'done') this.watchDue();
  }

  /** Sets the timer for the segment that is due first. */
  watchDue(): void {
    const segment = this.backlog.firstDue();
    if (!segment || this.backlog.isStopped) return;
    this.wakeup ??= new Wakeup(this.store.clock, this.store.context.tasks, () => this.queue.wake());
    this.wakeup.noLaterThan(segment.dueAtMs);
  }

  cancelTimer(): void {
    this.wakeup?.cancel();
    this.limits?.cancelTimer();
    this.isolation?.cancelTimer();
  }

  /**
   * The segment that is due first, unless its page would have to be read while one that was read ahead is due too. With
   * random TTLs, pages fall due in no order, and most of those that were read ahead would be evicted unused.
   */
  private nextDue(nowMs: number): Segment | undefined {
    const first = this.backlog.firstDue();
    if (!first || first.dueAtMs > nowMs) return undefined;
    const { afterSwept } = this;
    // Dead letters keep their order if they were rejected, which makes them due at 0, or if they expire in order.
    const isOutOfOrder = first.dueAtMs > 0 && Number.isFinite(first.previous?.dueAtMs);
    const mayWait = isOutOfOrder && !first.states?.page;
    return mayWait && afterSwept?.states?.page && afterSwept.dueAtMs <= nowMs ? afterSwept : first;
  }

  private dispatch(): void {
    const { backlog, consumers } = this;
    const { pacer } = this.store.context.tasks;
    for (let delivered = 0; backlog.ready > 0; delivered++) {
      const consumer = consumers.next();
      if (!consumer) return;
      if (delivered >= UNPACED_DELIVERIES && pacer.isDue()) {
        this.runLater();
        return;
      }
      if (!this.deliverHead(consumer, !consumer.noAck)) return;
      consumers.served(consumer);
    }
  }

  /** Whether this suspect may be delivered now. */
  private admit(segment: Segment, index: number): boolean {
    const isolation = this.ownIsolation();
    this.isIsolating = !isolation.hasRoom();
    if (!this.isIsolating) isolation.add(segment, index);
    return !this.isIsolating;
  }

  /** The head has expired before its timer fired. Returns false if there is no time left to look behind it. */
  private expireHead(segment: Segment, states: SegmentState): boolean {
    this.departures.markDue(segment, states, this.store.clock.now());
    this.runLater();
    return !this.store.context.tasks.pacer.isDue(states.entries.length >> 3);
  }

  private runLater(): void {
    if (this.awaitsTurn) return;
    this.awaitsTurn = true;
    this.store.context.tasks.later(() => {
      this.awaitsTurn = false;
      this.queue.wake();
    });
  }

  private runWhenWritable(): void {
    if (this.awaitsWritePacer) return;
    this.awaitsWritePacer = true;
    this.store.pacer.later(() => {
      this.awaitsWritePacer = false;
      this.queue.wake();
    });
  }
}
