import { KIND, keyOf, numberIn, under } from './keys.ts';
import { LargeMessage } from './large-messages.ts';
import { decodeMarks, type StoredMarks } from './marks-format.ts';
import { DamagedRecord, decodeJson, scan } from './records.ts';
import { Marks, Run, type Shelf } from './run.ts';
import type { RunStore } from './run-store.ts';
import { LARGE, SETTLED, stateOf, WAITING } from './slot.ts';

/** A durable queue, as recovery sees it. */
export interface RunOwner {
  shelfFor(priority: number): Shelf;
  /** `bodyBytes` is given for a run without marks. */
  restore(run: Run, bodyBytes: number): void;
}

/**
 * Gives each stored run back to its queue, from the small marks records alone: no page is read.
 * Returns a function that starts freeing what nobody owns, to be called once the whole vhost has loaded.
 */
export async function recoverRuns(store: RunStore, owners: ReadonlyMap<number, RunOwner>): Promise<() => void> {
  const { space, records } = store;
  await scan(space.keyspace, under(keyOf(KIND.purgeCount)), (key, payload) => {
    records.purgeCounts.set(numberIn(key, 0), decodeJson<number>(payload));
  });
  const largeById = await LargeMessage.recover(space);
  const voided: Run[] = [];

  await scan(space.keyspace, under(keyOf(KIND.marks)), (key, payload) => {
    const queueId = numberIn(key, 0);
    const priority = numberIn(key, 1);
    const stored = decodeMarks(payload);
    const holdsAny = stored.slots?.some(({ slot }) => stateOf(slot) !== SETTLED) ?? stored.count > 0;
    const isCurrent = holdsAny && stored.purgeCount === (records.purgeCounts.get(queueId) ?? 0);
    const owner = isCurrent ? owners.get(queueId) : undefined;

    const run = new Run(
      numberIn(key, 2),
      owner?.shelfFor(priority) ?? voidShelf(queueId, priority),
      stored.startedAtSeconds,
    );
    run.home = 'durable';
    if (!owner) {
      voided.push(run);
      return;
    }
    run.dueAtMs = stored.dueAtMs;
    if (stored.slots) run.marks = marksOf(stored, largeById);
    else run.ready = stored.count;
    owner.restore(run, stored.bodyBytes);
  });

  return () => {
    records.freeLater(voided);
    for (const large of largeById.values()) if (large.holders === 0) large.free();
  };
}

/** Only says where the records of a run without an owner are. */
function voidShelf(queueId: number, priority: number): Shelf {
  return { queueId, priority, fold: () => undefined, unfold: () => undefined };
}

function marksOf(stored: StoredMarks, largeById: ReadonlyMap<number, LargeMessage>): Marks {
  const marks = new Marks();
  marks.earliestDeadlineMs = stored.dueAtMs;
  stored.slots?.forEach(({ slot, retryAtMs, largeId }, index) => {
    marks.slots.push(slot);
    if (stateOf(slot) !== SETTLED) marks.unsettled++;
    if (stateOf(slot) === WAITING) {
      marks.retryAtMs ??= [];
      marks.retryAtMs[index] = retryAtMs;
    }
    if (slot & LARGE) {
      const large = largeById.get(largeId);
      if (!large) throw new DamagedRecord(keyOf(KIND.largeHead, largeId), 'is missing');
      large.holders++;
      marks.large ??= [];
      marks.large[index] = large;
    }
  });
  return marks;
}
