import { Heap } from '../../base/heap.ts';
import type { Pacer } from '../../base/pacer.ts';
import { compareDue, type Delayed, type DuePlace, earlier, NEVER_DUE } from './delay-records.ts';

/** Delayed messages in due order. No slice is read before a merge has come to `firstDueAtMs`. */
export interface DueSource {
  readonly firstDueAtMs: number;
  readonly slices: AsyncGenerator<Delayed[], void>;
}

interface Cursor {
  /** That of the last of `entries`, which is the next one. With none left, no later than the next slice. */
  place: DuePlace;
  entries: Delayed[];
  readonly slices: DueSource['slices'];
}

/** Sorts places that come in the order of their ids. Numbers that hold a time and an index sort three times as fast. */
export function inDueOrder<Place extends DuePlace>(places: readonly Place[]): Place[] {
  const indexRange = 2 ** (32 - Math.clz32(places.length));
  const firstMs = places.reduce(earlier, NEVER_DUE).dueAtMs;
  const keys = new Float64Array(places.length);
  places.forEach(({ dueAtMs }, index) => {
    keys[index] = (dueAtMs - firstMs) * indexRange + index;
  });
  // Times that are many years apart do not fit.
  if (!Number.isSafeInteger(keys.sort().at(-1))) return places.toSorted(compareDue);
  return places.map((_, rank) => places[(keys[rank] as number) & (indexRange - 1)] as Place);
}

/** Visits the messages of all sources in due order, until `visit` returns false. One that is in two is visited once. */
export async function mergeByDue(
  sources: readonly DueSource[],
  pacer: Pacer,
  visit: (entry: Delayed) => boolean | Promise<boolean>,
): Promise<void> {
  const cursors = new Heap<Cursor>({ before: (a, b) => compareDue(a.place, b.place) < 0, placed: () => undefined });
  for (const { firstDueAtMs, slices } of sources) {
    cursors.add({ place: { dueAtMs: firstDueAtMs, id: 0 }, entries: [], slices });
  }
  let lastId = 0;
  for (let cursor = cursors.first(); cursor; cursor = cursors.first()) {
    const entry = cursor.entries.pop();
    let hasRead = true;
    if (entry) {
      const goesOn = entry.id === lastId || visit(entry);
      hasRead = goesOn instanceof Promise;
      if (!(hasRead ? await goesOn : goesOn)) return;
      lastId = entry.id;
    } else {
      const slice = await cursor.slices.next();
      if (slice.done) {
        cursors.removeAt(0);
        continue;
      }
      cursor.entries = slice.value.reverse();
    }
    cursor.place = cursor.entries.at(-1) ?? cursor.place;
    cursors.reorderAt(0);
    if (hasRead ? pacer.mustRest() : pacer.isDue()) await pacer.rest();
  }
}
