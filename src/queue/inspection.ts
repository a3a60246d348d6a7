import { yieldTurn } from '../base/clock.ts';
import type { Message } from '../model/message.ts';
import type { Marks, Run } from '../store/run.ts';
import type { RunStore } from '../store/run-store.ts';
import { READY, returnsOf, SETTLED, stateOf, TAKEN, WAITING } from '../store/slot.ts';
import { isQueued } from './departures.ts';
import type { Queue } from './queue.ts';

// Looking into a queue without changing it.

export interface QueueCounts {
  readonly ready: number;
  readonly unacked: number;
  /** Requeued, and waiting for a retry. */
  readonly waiting: number;
  readonly readyBytes: number;
  readonly unackedBytes: number;
  readonly waitingBytes: number;
}

export function countsOf({ backlog, readyCount }: Queue): QueueCounts {
  return {
    ready: readyCount,
    unacked: backlog.countOf(TAKEN),
    waiting: backlog.countOf(WAITING),
    readyBytes: backlog.bytesOf(READY),
    unackedBytes: backlog.bytesOf(TAKEN),
    waitingBytes: backlog.bytesOf(WAITING),
  };
}

/** When the oldest ready message was enqueued. If its page is on disk, the second in which that page was begun. */
export function oldestReadyAtMs({ backlog }: Queue): number | undefined {
  const times = backlog
    .heads()
    .map(
      ({ marks, startedAtSeconds }) => marks?.page?.enqueuedAtMs(backlog.firstReady(marks)) ?? startedAtSeconds * 1000,
    );
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** Valid only during the visit that it is passed to. */
export interface QueuedMessage {
  /** Names its place for as long as it is in the queue, across restarts too. */
  readonly id: string;
  readonly message: Message;
  readonly redelivered: boolean;
  /** Set while it waits for a retry. */
  readonly retryAtMs: number | undefined;
  /** Takes it out of the queue. */
  remove(): void;
}

const VISITS_PER_TURN = 512;

/**
 * Visits the ready and waiting messages in the order of service, from `offset`, until `visit` returns false.
 * Runs before the offset are not read. Messages that arrive meanwhile are mostly left out, so it always ends.
 */
export async function visitQueued(
  queue: Queue,
  store: RunStore,
  offset: number,
  visit: (queued: QueuedMessage) => boolean,
): Promise<void> {
  const { backlog, pager, dispatcher } = queue;
  let toSkip = offset;
  let visits = 0;
  for (const run of backlog.runs()) {
    if (backlog.queuedIn(run) > toSkip) run.shelf.unfold(run);
    const queued = backlog.queuedIn(run);
    if (queued <= toSkip) {
      toSkip -= queued;
      continue;
    }
    while (!run.gone && !pager.open(run)) await dispatcher.resumed();
    const slotCount = run.marks?.slots.length ?? 0;
    const isThere = (index: number): boolean => !run.gone && (!run.marks || isQueued(run.marks.slotAt(index)));
    for (let index = 0; index < slotCount; index++) {
      if (!isThere(index) || toSkip-- > 0) continue;
      toSkip = 0;
      if (++visits % VISITS_PER_TURN === 0) await pause(store);
      while (isThere(index) && !pager.message(run, index)) await dispatcher.resumed();
      if (isThere(index) && !visit(describe(queue, store, run, index))) return;
    }
  }
}

function pause({ space }: RunStore): Promise<void> {
  return space.committer.congested ? space.committer.until() : yieldTurn();
}

function describe(queue: Queue, store: RunStore, run: Run, index: number): QueuedMessage {
  const marks = run.marks as Marks;
  const slot = marks.slotAt(index);
  return {
    id: `${run.id}.${index}`,
    message: marks.messageAt(index) as Message,
    redelivered: returnsOf(slot) > 0 || store.isSuspect(run),
    retryAtMs: stateOf(slot) === WAITING ? marks.retryAtMs?.[index] : undefined,
    remove: () => queue.backlog.move(run, marks, index, SETTLED),
  };
}
