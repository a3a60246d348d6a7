import type { Message } from '../../model/message.ts';
import type { DeathReason } from '../../model/reasons.ts';
import {
  DURABLE,
  deliveryCountOf,
  EXPIRED,
  GOING_TO_BACK,
  isLeaving,
  ONE_DELIVERY,
  OVER_DELIVERY_LIMIT,
  READY,
  REJECTED,
  SETTLED,
  type State,
  stateOf,
  UNACKED,
  WAITING,
} from '../../store/segments/entry-state.ts';
import type { Page } from '../../store/segments/page.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { Backlog } from './backlog.ts';
import type { Pager } from './pager.ts';
import type { QueueRules } from './rules.ts';

export interface DepartingQueue {
  readonly rules: QueueRules;
  readonly backlog: Backlog;
  readonly pager: Pager;
  /** Returns false if the queue has to hold on to the message. */
  deadLetter(message: Message, reason: DeathReason): boolean;
}

/** `loading`: it goes on when the pager resumes the queue. `more`: call again. */
export type Progress = 'done' | 'loading' | 'more';

const REASONS = { [REJECTED]: 'rejected', [OVER_DELIVERY_LIMIT]: 'delivery_limit', [EXPIRED]: 'expired' } as const;
export const DEAD_STATES: readonly State[] = [REJECTED, OVER_DELIVERY_LIMIT, EXPIRED];

/** How often held dead letters are offered again. */
const HOLD_RETRY_MS = 1000;
const TRIM_SLICE_MESSAGES = 512;

// The ways out of a queue other than an ack: expiry, rejection and overflow.

/** Whether the queue would be over a limit with this much more in it. */
export function exceedsLimits({ rules, backlog }: DepartingQueue, extraCount: number, extraBytes: number): boolean {
  let count = backlog.ready + backlog.countOf(WAITING) + extraCount;
  let bytes = backlog.bytesOf(READY) + backlog.bytesOf(WAITING) + extraBytes;
  if (rules.holdsDeadLetters) {
    for (const state of DEAD_STATES) {
      count += backlog.countOf(state);
      bytes += backlog.bytesOf(state);
    }
  }
  return count > rules.maxLength || bytes > rules.maxBytes;
}

/** Drops from the head until the queue is within its limits. */
export function trim(queue: DepartingQueue): Progress {
  const { backlog, pager } = queue;
  for (let dropped = 0; exceedsLimits(queue, 0, 0); dropped++) {
    if (dropped === TRIM_SLICE_MESSAGES) return 'more';
    const anyWaiting = backlog.countOf(WAITING) > 0;
    const segment = anyWaiting ? firstQueued(backlog) : backlog.head();
    if (!segment) break;
    const states = pager.open(segment);
    if (!states) return 'loading';
    const index = anyWaiting ? states.entries.findIndex(isQueued) : backlog.firstReady(states);
    const message = pager.message(segment, index);
    if (!message) return 'loading';
    if (!queue.deadLetter(message, 'maxlen')) return 'more';
    backlog.move(segment, states, index, SETTLED);
  }
  return 'done';
}

export const isQueued = (entry: number): boolean => stateOf(entry) === READY || stateOf(entry) === WAITING;

function firstQueued(backlog: Backlog): Segment | undefined {
  for (const segment of backlog.walk()) if (backlog.queuedIn(segment) > 0) return segment;
  return undefined;
}

/** Takes a message in a leaving state out of its place. `held`: its dead-letter exchange does not take it yet. */
export function leave(
  queue: DepartingQueue,
  segment: Segment,
  states: SegmentState,
  index: number,
): 'left' | 'loading' | 'held' {
  const message = queue.pager.message(segment, index);
  if (!message) return 'loading';
  const entry = states.entryAt(index);
  const state = stateOf(entry);
  if (state === GOING_TO_BACK) {
    const page = states.page as Page;
    const tail = queue.backlog.append(segment.level.priority, {
      message: message.detach(),
      durable: (entry & DURABLE) !== 0,
      nowMs: page.enqueuedAtMs(index),
      deadlineMs: page.deadlineMs(index),
    });
    const { entries } = tail.states as SegmentState;
    (entries[entries.length - 1] as number) += deliveryCountOf(entry) * ONE_DELIVERY;
  } else if (!queue.deadLetter(message, REASONS[state as keyof typeof REASONS])) {
    return 'held';
  }
  queue.backlog.move(segment, states, index, SETTLED);
  return 'left';
}

/** Does all that is due in one segment, and works out when it is due next. */
export function sweep(queue: DepartingQueue, segment: Segment, nowMs: number): Progress {
  const { backlog } = queue;
  const states = queue.pager.open(segment, (next) => next.dueAtMs <= nowMs);
  const page = states?.page;
  if (!states || !page) return 'loading';

  let progress: Progress = 'done';
  let dueAtMs = Infinity;
  let earliestDeadlineMs = Infinity;
  for (let index = 0; index < states.entries.length; index++) {
    const entry = states.entryAt(index);
    let state = stateOf(entry);
    if (state === SETTLED) continue;
    const deadlineMs = page.deadlineMs(index);
    const retryAtMs = state === WAITING ? (states.retryAtMs?.[index] ?? 0) : Infinity;
    if (Math.min(deadlineMs, retryAtMs) <= nowMs && isQueued(entry)) {
      state = deadlineMs <= nowMs ? EXPIRED : READY;
      backlog.move(segment, states, index, state);
    }

    if (!isLeaving(state)) {
      earliestDeadlineMs = Math.min(earliestDeadlineMs, deadlineMs);
      if (state !== UNACKED) dueAtMs = Math.min(dueAtMs, deadlineMs, state === WAITING ? retryAtMs : Infinity);
    } else if (progress === 'done') {
      const outcome = leave(queue, segment, states, index);
      if (outcome === 'held') dueAtMs = Math.min(dueAtMs, nowMs + HOLD_RETRY_MS);
      else if (outcome === 'loading') progress = 'loading';
      // Whether the next one fits in its target depends on this one having arrived.
      else if (queue.rules.holdsDeadLetters) progress = 'more';
    }
  }
  states.earliestDeadlineMs = earliestDeadlineMs;
  backlog.setDue(segment, progress === 'done' ? dueAtMs : Math.min(segment.dueAtMs, nowMs));
  return progress;
}
