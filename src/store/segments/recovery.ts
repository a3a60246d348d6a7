import type { RecoveredSegment } from '../journal/journal.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { LargeMessage } from '../messages/large-messages.ts';
import { DamagedRecord, decodeJson, scan } from '../records.ts';
import { LARGE, SETTLED, stateOf, WAITING } from './entry-state.ts';
import type { Page } from './page.ts';
import { Segment, type SegmentList, SegmentState } from './segment.ts';
import { freshStates, type SegmentStore } from './segment-store.ts';
import { decodeSegmentState, type StoredSegmentState } from './state-format.ts';

/** A durable queue, as recovery sees it. */
export interface SegmentOwner {
  levelFor(priority: number): SegmentList;
  /** `bodyBytes` is given for a segment without states. */
  restore(segment: Segment, bodyBytes: number): void;
}

/**
 * Gives each stored segment back to its queue, from the small state records and the journal: no page is read.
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
  const voidedInJournal: Segment[] = [];
  const journaledPages: Page[] = [];

  const restore = ({ queueId, priority, id }: Place, state: Buffer, journaled?: RecoveredSegment): void => {
    const stored = decodeSegmentState(state);
    const holdsAny = stored.entries?.some(({ entry }) => stateOf(entry) !== SETTLED) ?? stored.count > 0;
    const isCurrent = holdsAny && stored.purgeCount === (records.purgeCounts.get(queueId) ?? 0);
    const owner = isCurrent ? owners.get(queueId) : undefined;

    const segment = new Segment(
      id,
      owner?.levelFor(priority) ?? ownerlessLevel(queueId, priority),
      stored.startedAtSeconds,
    );
    segment.home = 'durable';
    if (journaled) records.journal.enter(segment, journaled.dependents);
    if (!owner) {
      (journaled ? voidedInJournal : voided).push(segment);
      return;
    }
    segment.dueAtMs = stored.dueAtMs;
    if (stored.entries) segment.states = segmentStateOf(stored, largeById);
    if (journaled?.parts.length) {
      const page = segments.journaledPage(segment, Buffer.concat(journaled.parts.map(({ bytes }) => bytes)));
      segment.states ??= freshStates(page, stored.count, stored.dueAtMs);
      segment.states.page = page;
      journaledPages.push(page);
    }
    if (!segment.states) segment.ready = stored.count;
    owner.restore(segment, stored.bodyBytes);
  };

  // Segments go back in order, so the journal's are merged with the others. Where both have one, the journal counts.
  const waiting = (await records.journal.recover()).sort((a, b) => comparePlaces(b, a));
  const restoreJournaledUpTo = (place: Place): boolean => {
    for (let next = waiting.at(-1); next && comparePlaces(next, place) <= 0; next = waiting.at(-1)) {
      waiting.pop();
      restore(next, next.state, next);
      if (next.id === place.id) return true;
    }
    return false;
  };
  await scan(store.keyspace, under(keyOf(KIND.segmentState)), (key, payload) => {
    const place = { queueId: numberIn(key, 0), priority: numberIn(key, 1), id: numberIn(key, 2) };
    if (!restoreJournaledUpTo(place)) restore(place, payload);
  });
  await store.context.tasks.pacer.each(waiting.reverse(), (segment) => restore(segment, segment.state, segment));

  return () => {
    records.freeLater(voided);
    // Not later, since their own state records would count again once they have left the journal.
    for (const segment of voidedInJournal) records.markRemoved(segment);
    for (const page of journaledPages) segments.cachePage(page);
    for (const large of largeById.values()) if (large.holders === 0) large.free();
  };
}

type Place = Pick<RecoveredSegment, 'queueId' | 'priority' | 'id'>;

const comparePlaces = (a: Place, b: Place): number => a.queueId - b.queueId || a.priority - b.priority || a.id - b.id;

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
