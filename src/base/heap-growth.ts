import { constants, type NodeGCPerformanceDetail, type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';

type Collection = PerformanceEntry & { readonly detail: NodeGCPerformanceDetail };

const MiB = 1024 * 1024;
/** V8 would let the heap grow to three times what is live. */
export const USUAL_GROWTH_PERCENT = 50;
/** A heap that holds very many queues or connections may grow by this much, or by this share if that is more. */
const LARGE_HEAP_GROWTH_BYTES = 16 * MiB;
const LEAST_GROWTH_PERCENT = 12;
/** Full collections that are closer than this take a tenth of a core or more. */
const FREQUENT_MS = 150;
/** About what buffers take with a full message cache, so the headroom never raises the peak of a busy broker. */
const BUFFER_ROOM_BYTES = 80 * MiB;

/**
 * Says after each full collection how far the heap should grow before the next: more while they are frequent and
 * buffers take little. V8 counts buffers as growth, so with a small heap a few large bodies in flight would set off
 * one collection after another.
 */
export function watchHeapGrowth(allow: (percent: number) => void): void {
  let lastAtMs = -Infinity;
  new PerformanceObserver((list) => {
    for (const { detail, startTime } of list.getEntries() as Collection[]) {
      if (detail.kind !== constants.NODE_PERFORMANCE_GC_MAJOR) continue;
      const heap = getHeapStatistics();
      const percentFor = (bytes: number): number => Math.round((100 * bytes) / heap.used_heap_size);
      const usual = Math.min(USUAL_GROWTH_PERCENT, Math.max(LEAST_GROWTH_PERCENT, percentFor(LARGE_HEAP_GROWTH_BYTES)));
      const headroomBytes = startTime - lastAtMs < FREQUENT_MS ? BUFFER_ROOM_BYTES - heap.external_memory : 0;
      lastAtMs = startTime;
      allow(Math.max(usual, percentFor(headroomBytes)));
    }
  }).observe({ type: 'gc' });
}
