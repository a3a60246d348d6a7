import type { Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import {
  DURABLE,
  deliveryCountOf,
  EXPIRED,
  GOING_TO_BACK,
  isAtRest,
  isLeaving,
  isQueued,
  MOST_COUNTED_DELIVERIES,
  ONE_DELIVERY,
  OVER_DELIVERY_LIMIT,
  PARKED,
  READY,
  REJECTED,
  RELEASED,
  SETTLED,
  type State,
  stateOf,
  WAITING,
  wasDelivered,
} from '../../store/segments/entry-state.ts';
import type { Page } from '../../store/segments/page.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { DeadLetterSink, Disposition, Queue } from '../queue.ts';
import type { Backlog } from './backlog.ts';
import { HeldLetters, HOLD_RETRY_MS } from './held-letters.ts';
import type { Pager } from './pager.ts';
import type { QueueRules } from './rules.ts';

/** `loading`: the pager wakes the queue when it has read a page. `paced`: the rest is left for a later turn. */
export type Progress = 'done' | 'loading' | 'paced';

/** The queue that the messages leave. */
export interface Source extends Queue {
  readonly rules: QueueRules;
  /** A requeued message has become the last of this segment. */
  movedToBack(message: Message, segment: Segment, durable: boolean): void;
}

const REASONS = { [REJECTED]: 'rejected', [OVER_DELIVERY_LIMIT]: 'delivery_limit', [EXPIRED]: 'expired' } as const;
export const DEAD_STATES: readonly State[] = [REJECTED, OVER_DELIVERY_LIMIT, EXPIRED];

/** For the pacer: a dead letter costs about as much as this many plain messages. */
const DEAD_LETTER_WORK = 8;

/**
 * The ways out of a queue other than an ack: rejection, requeueing, expiry and overflow. A message that is to leave is
 * first marked in its place, and that mark is stored. So the leaving itself can wait for the disk, the pacer or a restart.
 */
export class Departures {
  private held: HeldLetters | undefined = undefined;
  private readonly queue: Source;
  private readonly backlog: Backlog;
  private readonly pager: Pager;
  private readonly store: VhostStore;
  private readonly deadLetters: DeadLetterSink;

  constructor(queue: Source, backlog: Backlog, pager: Pager, store: VhostStore, deadLetters: DeadLetterSink) {
    this.queue = queue;
    this.backlog = backlog;
    this.pager = pager;
    this.store = store;
    this.deadLetters = deadLetters;
  }

  /** Of the dead letters that stay here until a queue takes them. */
  get heldCount(): number {
    return this.sumOfHeld((state) => this.backlog.countOf(state));
  }

  get heldBytes(): number {
    return this.sumOfHeld((state) => this.backlog.bytesOf(state));
  }

  /** Takes back a delivery that was not acked. */
  takeBack(segment: Segment, states: SegmentState, index: number, how: Exclude<Disposition, 'ack'>): void {
    if (how === 'reject') {
      this.mark(segment, states, index, REJECTED);
      return;
    }
    const { backlog } = this;
    const { rules } = this.queue;
    const entry = states.entryAt(index);
    backlog.dueBy(segment, states.earliestDeadlineMs);
    if (how === 'released') {
      if (!wasDelivered(entry)) states.entries[index] = entry + RELEASED;
      backlog.move(segment, states, index, READY);
      return;
    }
    const counted = deliveryCountOf(entry) < MOST_COUNTED_DELIVERIES ? entry + ONE_DELIVERY : entry;
    states.entries[index] = counted - (entry & RELEASED) + (how === 'lost' ? 0 : RELEASED);
    const deliveryCount = deliveryCountOf(entry) + 1;
    const waitMs = rules.retryWaitMs(deliveryCount, how === 'lost' ? 'failed' : how);
    if (deliveryCount > rules.deliveryLimit) {
      this.mark(segment, states, index, OVER_DELIVERY_LIMIT);
    } else if (waitMs > 0) {
      states.retryAtMs ??= [];
      states.retryAtMs[index] = this.store.clock.now() + waitMs;
      backlog.dueBy(segment, states.retryAtMs[index]);
      backlog.move(segment, states, index, WAITING);
    } else if (rules.requeuesToBack && !backlog.isStopped) {
      this.mark(segment, states, index, GOING_TO_BACK);
    } else {
      backlog.move(segment, states, index, READY);
    }
  }

  /** Whether the queue would be over a length limit with this much more in it. */
  exceedsLimits(extraCount: number, extraBytes: number): boolean {
    const { backlog } = this;
    const { rules } = this.queue;
    let count = backlog.ready + backlog.countOf(WAITING) + extraCount;
    let bytes = backlog.bytesOf(READY) + backlog.bytesOf(WAITING) + extraBytes;
    // Held dead letters may keep a publisher out, but must not push a live message out.
    const countsHeld = rules.holdsDeadLetters && !rules.dropsHead;
    if (countsHeld) {
      count += this.heldCount;
      bytes += this.heldBytes;
    }
    if (count <= rules.maxLength && bytes <= rules.maxBytes) return false;
    if (!backlog.firstDue() || countsHeld) return true;
    // Messages whose time has run out, but whose pages the sweep has yet to read, must not push live ones out.
    const surplus = Math.max(count - rules.maxLength, ((bytes - rules.maxBytes) * count) / (bytes || 1));
    return !backlog.mayHaveExpired(surplus, this.store.clock.now());
  }

  /** Drops from the head until the queue is within its limits. */
  trim(): Progress {
    const { backlog, pager } = this;
    for (let dropped = 0; this.exceedsLimits(0, 0); dropped++) {
      // Without a dead-letter exchange, the one drop that a publish causes is no more work than the publish.
      if ((dropped > 0 || this.queue.settings.deadLetterExchange !== undefined) && this.mustWait()) return 'paced';
      const anyWaiting = backlog.countOf(WAITING) > 0;
      const segment = anyWaiting ? backlog.firstQueued() : backlog.head();
      if (!segment) break;
      const states = pager.open(segment);
      if (!states) return 'loading';
      const index = anyWaiting
        ? states.entries.findIndex((entry) => isQueued(stateOf(entry)))
        : backlog.firstReady(states);
      const message = pager.message(segment, index);
      if (!message) return 'loading';
      this.deadLetters.send(this.queue, message, 'maxlen', false, states.page?.enqueuedAtMs(index));
      backlog.move(segment, states, index, SETTLED);
      if (this.deadLetters.isFull) this.deadLetters.flush();
    }
    return 'done';
  }

  /** Does all that is due in one segment, and works out when that is due next. */
  sweep(segment: Segment, nowMs: number): Progress {
    const states = this.pager.open(segment, (next) => next.dueAtMs <= nowMs);
    if (!states) return 'loading';
    this.markDue(segment, states, nowMs);
    for (let index = 0; index < states.entries.length && !segment.gone; index++) {
      const state = stateOf(states.entryAt(index));
      if (!isLeaving(state) || (state !== GOING_TO_BACK && this.held?.mayOffer(nowMs) === false)) continue;
      if (this.mustWait() || (this.mustArrive(state) && !this.deadLetters.isIdle)) return 'paced';
      if (!this.leave(segment, states, index)) return 'loading';
      // At once, since whether the next one fits in its target can depend on this one having arrived.
      this.deadLetters.flush();
    }
    if (!segment.gone) this.setNextDue(segment, states, nowMs);
    const next = this.held?.next(nowMs);
    if (next) this.backlog.dueBy(next, nowMs);
    return 'done';
  }

  private sumOfHeld(amountIn: (state: State) => number): number {
    return this.queue.rules.holdsDeadLetters ? DEAD_STATES.reduce((sum: number, state) => sum + amountIn(state), 0) : 0;
  }

  private mustWait(): boolean {
    if (this.queue.settings.deadLetterExchange === undefined) return this.store.context.tasks.pacer.isDue();
    return this.deadLetters.isFull || this.store.pacer.mustWait(DEAD_LETTER_WORK);
  }

  /** Whether the message stays here unless a queue takes it. */
  private mustArrive(state: State): boolean {
    const { rules, isClosed } = this.queue;
    if (isClosed) return false;
    if (state === OVER_DELIVERY_LIMIT && rules.parksAtDeliveryLimit) return true;
    if (!rules.holdsDeadLetters) return false;
    // A queue that drops its head refuses no publisher, so the length limits have to bound its dead letters too.
    return !rules.dropsHead || (this.heldCount <= rules.maxLength && this.heldBytes <= rules.maxBytes);
  }

  /** The message leaves at once if it can, so that dead letters keep the order in which they were rejected. */
  private mark(segment: Segment, states: SegmentState, index: number, state: State): void {
    const { backlog } = this;
    backlog.move(segment, states, index, state);
    const isFirst = backlog.countOf(state) === 1 && !this.mustArrive(state);
    if (!isFirst || this.mustWait() || !this.leave(segment, states, index)) backlog.dueBy(segment, 0);
  }

  /** Marks the expired messages, and makes those ready whose retry wait is over. */
  markDue(segment: Segment, states: SegmentState, nowMs: number): void {
    const page = states.page as Page;
    for (let index = 0; index < states.entries.length; index++) {
      const state = stateOf(states.entryAt(index));
      if (!isAtRest(state)) continue;
      if (page.deadlineMs(index) <= nowMs) this.backlog.move(segment, states, index, EXPIRED);
      else if (state === WAITING && (states.retryAtMs?.[index] ?? 0) <= nowMs) {
        this.backlog.move(segment, states, index, READY);
      }
    }
  }

  private setNextDue(segment: Segment, states: SegmentState, nowMs: number): void {
    const page = states.page as Page;
    let dueAtMs = Infinity;
    states.earliestDeadlineMs = Infinity;
    for (let index = 0; index < states.entries.length; index++) {
      const state = stateOf(states.entryAt(index));
      if (isLeaving(state) && !this.held?.defers(segment, nowMs)) dueAtMs = Math.min(dueAtMs, nowMs + HOLD_RETRY_MS);
      if (isLeaving(state) || state === SETTLED) continue;
      const deadlineMs = page.deadlineMs(index);
      states.earliestDeadlineMs = Math.min(states.earliestDeadlineMs, deadlineMs);
      if (isAtRest(state)) dueAtMs = Math.min(dueAtMs, deadlineMs);
      if (state === WAITING) dueAtMs = Math.min(dueAtMs, states.retryAtMs?.[index] ?? 0);
    }
    this.backlog.setDue(segment, dueAtMs);
  }

  /** Takes a marked message out of its place, unless it must stay. Returns false while its bytes are being read. */
  private leave(segment: Segment, states: SegmentState, index: number): boolean {
    const { backlog, queue } = this;
    const message = this.pager.message(segment, index);
    if (!message) return false;
    const state = stateOf(states.entryAt(index));
    if (state === GOING_TO_BACK) {
      this.appendAgain(message.detach(), segment, states, index);
      backlog.move(segment, states, index, SETTLED);
      return true;
    }
    const reason: DeathReason = REASONS[state as keyof typeof REASONS];
    if (this.deadLetters.send(queue, message, reason, this.mustArrive(state), states.page?.enqueuedAtMs(index))) {
      backlog.move(segment, states, index, SETTLED);
    } else if (queue.rules.holdsDeadLetters) {
      this.held ??= new HeldLetters();
      this.held.failed(segment, this.store.clock.eventNow());
    } else {
      this.store.context.features.markUsed('parked-messages');
      this.deadLetters.parked(queue, message);
      backlog.move(segment, states, index, PARKED);
    }
    return true;
  }

  private appendAgain(message: Message, segment: Segment, states: SegmentState, index: number): void {
    const page = states.page as Page;
    const entry = states.entryAt(index);
    const durable = (entry & DURABLE) !== 0;
    const times = { nowMs: page.enqueuedAtMs(index), deadlineMs: page.deadlineMs(index) };
    const tail = this.backlog.append(segment.level.priority, { message, durable, ...times });
    const { entries } = tail.states as SegmentState;
    (entries[entries.length - 1] as number) += deliveryCountOf(entry) * ONE_DELIVERY;
    this.queue.movedToBack(message, tail, durable);
  }
}
