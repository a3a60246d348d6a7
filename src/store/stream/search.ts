import type { StreamLog } from './log.ts';
import { MAX_PAGE_ENTRIES, type Position } from './page.ts';

/** The test of a binary search: once it is true for a message, it must be true for all later ones. */
export type IsReached = (position: Position) => boolean;

/**
 * The position of the first kept message for which `isReached` holds, or else the end. The pages are their own index:
 * it reads about twice the binary logarithm of their number.
 */
export async function search(log: StreamLog, isReached: IsReached): Promise<Position> {
  if (isReached(log.first)) return log.first;
  let offset = await narrow(log, isReached);
  while (!log.isClosed) {
    offset = Math.max(offset, log.first.offset);
    if (offset >= log.end.offset) break;
    const page = log.pages.pageAt(offset);
    if (!page) {
      await log.loader.loadPage(offset);
      continue;
    }
    const from = offset;
    const found = page.isDamaged ? undefined : page.search((each) => each.offset >= from && isReached(each));
    if (found && found.offset < page.endOffset) return found;
    offset = page.endOffset;
  }
  return { ...log.end };
}

/** An offset from which `search` can go on page by page. Unless pages are damaged or unsaved, its answer is within one page. */
async function narrow(log: StreamLog, isReached: IsReached): Promise<number> {
  let low = log.first.offset;
  let high = log.savedEndOffset;
  // Retention mostly moves on by a few messages, within a page that is still in memory.
  const head = log.pages.pageAt(low);
  if (head && !head.isDamaged && head.search(isReached).offset < head.endOffset) return low;
  // Steps that double keep the cost low for an answer near the start.
  for (let step = MAX_PAGE_ENTRIES; high - low > 1 && !log.isClosed; step *= 2) {
    const middle = low + Math.min(step, Math.floor((high - low) / 2));
    const page = await log.loader.peek(middle, high);
    const found = page?.search(isReached);
    if (!page || !found || found.offset === page.firstOffset) high = middle;
    else if (found.offset < page.endOffset) return found.offset;
    else low = page.endOffset;
  }
  return low;
}
