import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { LargeMessage } from '../messages/large-messages.ts';
import { DamagedRecord, decodeJson, scan } from '../records.ts';
import { LARGE, SETTLED, stateOf, WAITING } from './entry-state.ts';
import { Segment, type SegmentList, SegmentState } from './segment.ts';
import type { SegmentStore } from './segment-store.ts';
import { decodeSegmentState, type StoredSegmentState } from './state-format.ts';

/** A durable queue, as recovery sees it. */
export interface SegmentOwner {
  levelFor(priority: number): SegmentList;
  /** `bodyBytes` is given for a segment without states. */
  restore(segment: Segment, bodyBytes: number): void;
}

/**
 * Gives each stored segment back to its queue, from the small state records alone: no page is read.
 * Returns a function that starts freeing what nobody owns, to be called once the whole vhost has loaded.
 */
export async function recoverSegments(
  segments: SegmentStore,
  owners: ReadonlyMap<number, SegmentOwner>,
): Promise<() => void> {
  const { store, records } = segments;
  await scan(store.keyspace, under(keyOf(KIND.purgeCount)), (key, payload) => {
    records.purgeCounts.set(numberIn(key, 0), decodeJson<number>(payload));
  });
  const largeById = await LargeMessage.recover(store);
  const voided: Segment[] = [];

  await scan(store.keyspace, under(keyOf(KIND.segmentState)), (key, payload) => {
    const queueId = numberIn(key, 0);
    const priority = numberIn(key, 1);
    const stored = decodeSegmentState(payload);
    const holdsAny = stored.entries?.some(({ entry }) => stateOf(entry) !== SETTLED) ?? stored.count > 0;
    const isCurrent = holdsAny && stored.purgeCount === (records.purgeCounts.get(queueId) ?? 0);
    const owner = isCurrent ? owners.get(queueId) : undefined;

    const segment = new Segment(
      numberIn(key, 2),
      owner?.levelFor(priority) ?? ownerlessLevel(queueId, priority),
      stored.startedAtSeconds,
    );
    segment.home = 'durable';
    if (!owner) {
      voided.push(segment);
      return;
    }
    segment.dueAtMs = stored.dueAtMs;
    if (stored.entries) segment.states = segmentStateOf(stored, largeById);
    else segment.ready = stored.count;
    owner.restore(segment, stored.bodyBytes);
  });

  return () => {
    records.freeLater(voided);
    for (const large of largeById.values()) if (large.holders === 0) large.free();
  };
}

/** Only says where the records of a segment without an owner are. */
function ownerlessLevel(queueId: number, priority: number): SegmentList {
  return { queueId, priority, fold: () => undefined, unfold: () => undefined };
}

function segmentStateOf(stored: StoredSegmentState, largeById: ReadonlyMap<number, LargeMessage>): SegmentState {
  const states = new SegmentState();
  states.earliestDeadlineMs = stored.dueAtMs;
  stored.entries?.forEach(({ entry, retryAtMs, largeId }, index) => {
    states.entries.push(entry);
    if (stateOf(entry) !== SETTLED) states.unsettled++;
    if (stateOf(entry) === WAITING) {
      states.retryAtMs ??= [];
      states.retryAtMs[index] = retryAtMs;
    }
    if (entry & LARGE) {
      const large = largeById.get(largeId);
      if (!large) throw new DamagedRecord(keyOf(KIND.largeHead, largeId), 'is missing');
      large.holders++;
      states.large ??= [];
      states.large[index] = large;
    }
  });
  return states;
}
