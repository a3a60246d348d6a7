import type { Pacer } from '../../base/pacer.ts';

const SORTED_AT_ONCE = 2048;

/** A stable merge sort, since `Array.sort` would hold the process for a tenth of a second on 100,000 names. */
export async function sortPaced<Item>(
  items: readonly Item[],
  compare: (a: Item, b: Item) => number,
  pacer: Pacer,
): Promise<Item[]> {
  if (items.length <= SORTED_AT_ONCE) {
    if (pacer.isDue(items.length)) await pacer.rest();
    return items.toSorted(compare);
  }
  const middle = items.length >> 1;
  const left = await sortPaced(items.slice(0, middle), compare, pacer);
  const right = await sortPaced(items.slice(middle), compare, pacer);
  const merged: Item[] = [];
  let taken = 0;
  for (const item of left) {
    for (let other = right[taken]; other !== undefined && compare(other, item) < 0; other = right[++taken]) {
      merged.push(other);
    }
    if (merged.push(item) % 1024 === 0 && pacer.mustRest()) await pacer.rest();
  }
  return merged.concat(right.slice(taken));
}
