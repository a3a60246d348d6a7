import { LRUCache } from 'lru-cache';

const MAX_BYTES = 32 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 120;

/**
 * Keeps the counter of a queue, an exchange or a vhost from falling when the object is made anew under its name: after a
 * deletion, `stop_app`, or a move to another node and back. The series goes on from the value that was last scraped.
 */
export class RisingSeries {
  private readonly scraped = new LRUCache<string, { base: number; count: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, series) => series.length + ENTRY_OVERHEAD_BYTES,
  });

  /** The value to report for a series whose object has counted this much. */
  next(series: string, count: number): number {
    const last = this.scraped.get(series);
    if (!last) {
      if (count > 0) this.scraped.set(series, { base: 0, count });
      return count;
    }
    if (count < last.count) last.base += last.count;
    last.count = count;
    return last.base + count;
  }
}
