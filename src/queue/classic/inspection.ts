import { yieldTurn } from '../../base/clock.ts';
import type { Message } from '../../model/message.ts';
import { deliveryCountOf, READY, SETTLED, stateOf, UNACKED, WAITING } from '../../store/segments/entry-state.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { SegmentStore } from '../../store/segments/segment-store.ts';
import type { Queue } from './classic-queue.ts';
import { isQueued } from './departures.ts';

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
    unacked: backlog.countOf(UNACKED),
    waiting: backlog.countOf(WAITING),
    readyBytes: backlog.bytesOf(READY),
    unackedBytes: backlog.bytesOf(UNACKED),
    waitingBytes: backlog.bytesOf(WAITING),
  };
}

/** When the oldest ready message was enqueued. If its page is on disk, the second in which that page was begun. */
export function oldestReadyAtMs({ backlog }: Queue): number | undefined {
  const times = backlog
    .heads()
    .map(
      ({ states, startedAtSeconds }) =>
        states?.page?.enqueuedAtMs(backlog.firstReady(states)) ?? startedAtSeconds * 1000,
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
 * Segments before the offset are not read. Messages that arrive meanwhile are mostly left out, so it always ends.
 */
export async function visitQueued(
  queue: Queue,
  segments: SegmentStore,
  offset: number,
  visit: (queued: QueuedMessage) => boolean,
): Promise<void> {
  const { backlog, pager, dispatcher } = queue;
  let toSkip = offset;
  let visits = 0;
  for (const segment of backlog.walk()) {
    if (backlog.queuedIn(segment) > toSkip) segment.level.unfold(segment);
    const queued = backlog.queuedIn(segment);
    if (queued <= toSkip) {
      toSkip -= queued;
      continue;
    }
    while (!segment.gone && !pager.open(segment)) await dispatcher.resumed();
    const entryCount = segment.states?.entries.length ?? 0;
    const isThere = (index: number): boolean =>
      !segment.gone && (!segment.states || isQueued(segment.states.entryAt(index)));
    for (let index = 0; index < entryCount; index++) {
      if (!isThere(index) || toSkip-- > 0) continue;
      toSkip = 0;
      if (++visits % VISITS_PER_TURN === 0) await pause(segments);
      while (isThere(index) && !pager.message(segment, index)) await dispatcher.resumed();
      if (isThere(index) && !visit(describe(queue, segments, segment, index))) return;
    }
  }
}

function pause({ store }: SegmentStore): Promise<void> {
  return store.committer.congested ? store.committer.whenDurable() : yieldTurn();
}

function describe(queue: Queue, segments: SegmentStore, segment: Segment, index: number): QueuedMessage {
  const states = segment.states as SegmentState;
  const entry = states.entryAt(index);
  return {
    id: `${segment.id}.${index}`,
    message: states.messageAt(index) as Message,
    redelivered: deliveryCountOf(entry) > 0 || segments.maybeDelivered(segment),
    retryAtMs: stateOf(entry) === WAITING ? states.retryAtMs?.[index] : undefined,
    remove: () => queue.backlog.move(segment, states, index, SETTLED),
  };
}
