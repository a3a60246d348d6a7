import type { Message } from '../model/message.ts';
import type { DeathReason } from '../model/reasons.ts';
import type { Page } from '../store/page.ts';
import type { Marks, Run } from '../store/run.ts';
import {
  DURABLE,
  EXPIRED,
  GOING_TO_BACK,
  isLeaving,
  ONE_RETURN,
  OVER_DELIVERY_LIMIT,
  READY,
  REJECTED,
  returnsOf,
  SETTLED,
  type State,
  stateOf,
  TAKEN,
  WAITING,
} from '../store/slot.ts';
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
    const run = anyWaiting ? firstQueued(backlog) : backlog.head();
    if (!run) break;
    const marks = pager.open(run);
    if (!marks) return 'loading';
    const index = anyWaiting ? marks.slots.findIndex(isQueued) : backlog.firstReady(marks);
    const message = pager.message(run, index);
    if (!message) return 'loading';
    if (!queue.deadLetter(message, 'maxlen')) return 'more';
    backlog.move(run, marks, index, SETTLED);
  }
  return 'done';
}

export const isQueued = (slot: number): boolean => stateOf(slot) === READY || stateOf(slot) === WAITING;

function firstQueued(backlog: Backlog): Run | undefined {
  for (const run of backlog.runs()) if (backlog.queuedIn(run) > 0) return run;
  return undefined;
}

/** Takes a message in a leaving state out of its place. `held`: its dead-letter exchange does not take it yet. */
export function leave(queue: DepartingQueue, run: Run, marks: Marks, index: number): 'left' | 'loading' | 'held' {
  const message = queue.pager.message(run, index);
  if (!message) return 'loading';
  const slot = marks.slotAt(index);
  const state = stateOf(slot);
  if (state === GOING_TO_BACK) {
    const page = marks.page as Page;
    const tail = queue.backlog.append(run.shelf.priority, {
      message: message.detach(),
      durable: (slot & DURABLE) !== 0,
      nowMs: page.enqueuedAtMs(index),
      deadlineMs: page.deadlineMs(index),
    });
    const { slots } = tail.marks as Marks;
    (slots[slots.length - 1] as number) += returnsOf(slot) * ONE_RETURN;
  } else if (!queue.deadLetter(message, REASONS[state as keyof typeof REASONS])) {
    return 'held';
  }
  queue.backlog.move(run, marks, index, SETTLED);
  return 'left';
}

/** Does all that is due in one run, and works out when it is due next. */
export function sweep(queue: DepartingQueue, run: Run, nowMs: number): Progress {
  const { backlog } = queue;
  const marks = queue.pager.open(run, (next) => next.dueAtMs <= nowMs);
  const page = marks?.page;
  if (!marks || !page) return 'loading';

  let progress: Progress = 'done';
  let dueAtMs = Infinity;
  let earliestDeadlineMs = Infinity;
  for (let index = 0; index < marks.slots.length; index++) {
    const slot = marks.slotAt(index);
    let state = stateOf(slot);
    if (state === SETTLED) continue;
    const deadlineMs = page.deadlineMs(index);
    const retryAtMs = state === WAITING ? (marks.retryAtMs?.[index] ?? 0) : Infinity;
    if (Math.min(deadlineMs, retryAtMs) <= nowMs && isQueued(slot)) {
      state = deadlineMs <= nowMs ? EXPIRED : READY;
      backlog.move(run, marks, index, state);
    }

    if (!isLeaving(state)) {
      earliestDeadlineMs = Math.min(earliestDeadlineMs, deadlineMs);
      if (state !== TAKEN) dueAtMs = Math.min(dueAtMs, deadlineMs, state === WAITING ? retryAtMs : Infinity);
    } else if (progress === 'done') {
      const outcome = leave(queue, run, marks, index);
      if (outcome === 'held') dueAtMs = Math.min(dueAtMs, nowMs + HOLD_RETRY_MS);
      else if (outcome === 'loading') progress = 'loading';
      // Whether the next one fits in its target depends on this one having arrived.
      else if (queue.rules.holdsDeadLetters) progress = 'more';
    }
  }
  marks.earliestDeadlineMs = earliestDeadlineMs;
  backlog.setDue(run, progress === 'done' ? dueAtMs : Math.min(run.dueAtMs, nowMs));
  return progress;
}
