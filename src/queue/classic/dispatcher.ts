import type { Clock } from '../../base/clock.ts';
import { type Tasks, Wakeup } from '../../base/tasks.ts';
import { longField } from '../../codec/field-values.ts';
import type { Message } from '../../model/message.ts';
import { deliveryCountOf, SETTLED, UNACKED } from '../../store/segments/entry-state.ts';
import type { Page } from '../../store/segments/page.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { SegmentStore } from '../../store/segments/segment-store.ts';
import type { Consumers, Receiver } from '../consumers.ts';
import { type DepartingQueue, sweep, trim } from './departures.ts';

export interface DispatchContext {
  readonly clock: Clock;
  readonly tasks: Tasks;
  readonly segments: SegmentStore;
  /** The vhost is shutting down: nothing more is delivered, and queues outlive their last consumer. */
  readonly stopping: boolean;
  /** Routes the dead letters so far. A queue calls it whenever its own state is whole again. */
  flush(): void;
}

export interface DispatchedQueue extends DepartingQueue {
  readonly type: string;
  readonly consumers: Consumers;
  readonly deleted: boolean;
}

const DISPATCH_SLICE_MESSAGES = 4096;
const SWEEP_SLICE_MS = 4;
const SWEEP_SLICE_SEGMENTS = 8;
const EXPIRED_HEADS_PER_CALL = 4;
/** A quorum queue serves this many high-priority messages for each normal one. */
const QUORUM_HIGH_TURNS = 2;

/** Moves a queue's messages on: to consumers, or out when they are due. Long work goes in slices. */
export class Dispatcher {
  /** The queue is over its limit and its head has yet to be dropped, so the head must not be served. */
  private trimming = false;
  private continuing = false;
  private awaitingDisk = false;
  private highTurns = 0;
  private wakeup: Wakeup | undefined = undefined;
  private waiters: (() => void)[] | undefined = undefined;
  private readonly queue: DispatchedQueue;
  private readonly context: DispatchContext;

  constructor(queue: DispatchedQueue, context: DispatchContext) {
    this.queue = queue;
    this.context = context;
  }

  /** Takes up whatever can be done now. */
  resume(): void {
    if (!this.queue.deleted) {
      // What has expired makes room before anything live is dropped.
      this.sweepDue();
      this.trim();
      this.dispatch();
    }
    const waiters = this.waiters ?? [];
    this.waiters = undefined;
    for (const waiter of waiters) waiter();
  }

  /** Resolves at the next `resume`. One is sure to come after `deliverHead` or the pager has said "not now". */
  resumed(): Promise<void> {
    return new Promise((resolve) => {
      this.waiters ??= [];
      this.waiters.push(resolve);
    });
  }

  dispatch(): void {
    const { backlog, consumers } = this.queue;
    for (let budget = DISPATCH_SLICE_MESSAGES; backlog.ready > 0 && !this.context.stopping; budget--) {
      const consumer = consumers.next();
      if (!consumer) break;
      if (budget === 0) this.continueSoon();
      if (budget === 0 || !this.deliverHead(consumer)) break;
      consumers.served(consumer);
    }
    this.context.flush();
  }

  /** Returns false if there is nothing ready, or not yet. */
  deliverHead(receiver: Receiver): boolean {
    const { backlog, pager } = this.queue;
    for (let expired = 0; !this.trimming; expired++) {
      const segment = backlog.head(this.highTurns >= QUORUM_HIGH_TURNS);
      const states = segment && pager.open(segment);
      if (!segment || !states) break;
      const index = backlog.firstReady(states);
      if (segment.dueAtMs !== Infinity && (states.page as Page).deadlineMs(index) <= this.context.clock.now()) {
        sweep(this.queue, segment, this.context.clock.now());
        this.watchDue();
        if (expired < EXPIRED_HEADS_PER_CALL) continue;
        this.continueSoon();
        break;
      }
      const message = pager.message(segment, index);
      if (!message) break;
      if (this.queue.type === 'quorum') this.highTurns = segment.level.priority > 0 ? this.highTurns + 1 : 0;
      this.deliver(receiver, message, segment, states, index);
      return true;
    }
    return false;
  }

  deliver(receiver: Receiver, message: Message, segment: Segment, states: SegmentState, index: number): void {
    const returns = deliveryCountOf(states.entryAt(index));
    const shown =
      returns > 0 && this.queue.rules.showsDeliveryCount
        ? message.edited({ headers: new Map([['x-delivery-count', longField(returns)]]) })
        : message;
    receiver.deliver(shown, returns > 0 || this.context.segments.maybeDelivered(segment), segment, index);
    this.queue.backlog.move(segment, states, index, receiver.noAck ? SETTLED : UNACKED);
  }

  trim(): void {
    const progress = this.queue.rules.dropsHead ? trim(this.queue) : 'done';
    this.trimming = progress !== 'done';
    if (progress === 'more') this.continueSoon();
  }

  /** Sets the queue's one timer for the segment that is due first. */
  watchDue(): void {
    const segment = this.queue.backlog.firstDue();
    if (!segment) return;
    this.wakeup ??= new Wakeup(this.context.clock, this.context.tasks, () => this.resume());
    this.wakeup.noLaterThan(segment.dueAtMs);
  }

  sweepDue(): void {
    const { backlog } = this.queue;
    const { clock, segments } = this.context;
    if (!backlog.firstDue() || this.context.stopping) return;
    const nowMs = clock.now();
    for (let swept = 0; (backlog.firstDue()?.dueAtMs ?? Infinity) <= nowMs; swept++) {
      if (swept > 0 && (swept === SWEEP_SLICE_SEGMENTS || clock.now() - nowMs > SWEEP_SLICE_MS)) break;
      if (segments.store.committer.congested) {
        this.continueOnDrain();
        return;
      }
      const progress = sweep(this.queue, backlog.firstDue() as Segment, nowMs);
      this.context.flush();
      if (progress === 'loading') return;
    }
    this.watchDue();
  }

  stop(): void {
    this.wakeup?.cancel();
    this.resume();
  }

  private continueSoon(): void {
    if (this.continuing) return;
    this.continuing = true;
    this.context.tasks.soon(() => {
      this.continuing = false;
      this.resume();
    });
  }

  private continueOnDrain(): void {
    if (this.awaitingDisk) return;
    this.awaitingDisk = true;
    this.context.segments.store.committer.onDrain(() => {
      this.awaitingDisk = false;
      this.resume();
    });
  }
}
