import { systemClock, yieldTurn } from './clock.ts';

/** How long the API's work may keep AMQP traffic waiting. */
const SLICE_MS = 3;

/** Cuts a long loop into slices: `if (pacer.isDue()) await pacer.rest()`. */
export class Pacer {
  private sliceEndsAtMs = systemClock.now() + SLICE_MS;

  isDue(): boolean {
    return systemClock.now() >= this.sliceEndsAtMs;
  }

  async rest(): Promise<void> {
    await yieldTurn();
    this.sliceEndsAtMs = systemClock.now() + SLICE_MS;
  }
}

export async function eachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  const pacer = new Pacer();
  for (const item of items) {
    visit(item);
    if (pacer.isDue()) await pacer.rest();
  }
}

const CHUNK_LENGTH = 64 * 1024;

/** Joins small pieces of text into chunks for a socket. There is always at least one. */
export async function* inChunks(pieces: Iterable<string>): AsyncGenerator<string, void> {
  const pacer = new Pacer();
  let chunk = '';
  for (const piece of pieces) {
    if (chunk.length >= CHUNK_LENGTH) {
      yield chunk;
      chunk = '';
    }
    chunk += piece;
    if (pacer.isDue()) await pacer.rest();
  }
  yield chunk;
}

const SORTED_AT_ONCE = 2048;

/** A stable merge sort, since `Array.sort` would hold the process for a tenth of a second on 100,000 names. */
export async function sortPaced<Item>(
  items: readonly Item[],
  compare: (a: Item, b: Item) => number,
  pacer = new Pacer(),
): Promise<Item[]> {
  if (pacer.isDue()) await pacer.rest();
  if (items.length <= SORTED_AT_ONCE) return items.toSorted(compare);
  const middle = items.length >> 1;
  const left = await sortPaced(items.slice(0, middle), compare, pacer);
  const right = await sortPaced(items.slice(middle), compare, pacer);
  const merged: Item[] = [];
  let taken = 0;
  for (const item of left) {
    for (let other = right[taken]; other !== undefined && compare(other, item) < 0; other = right[++taken]) {
      merged.push(other);
    }
    if (merged.push(item) % 64 === 0 && pacer.isDue()) await pacer.rest();
  }
  return merged.concat(right.slice(taken));
}

/** `flatMap` that does its work only as the result is read. */
export function* allOf<Owner, Item>(
  owners: Iterable<Owner>,
  itemsOf: (owner: Owner) => Iterable<Item>,
): Generator<Item> {
  for (const owner of owners) yield* itemsOf(owner);
}
