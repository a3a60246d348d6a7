import { constants, type NodeGCPerformanceDetail, type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

type Collection = PerformanceEntry & { readonly detail: NodeGCPerformanceDetail };

/** Full collections that are closer than this take a tenth of a core or more. */
const FREQUENT_MS = 150;
/** About what buffers take with a full message cache, so the headroom never raises the peak of a busy broker. */
const BUFFER_ROOM_BYTES = 80 * 1024 * 1024;

/**
 * Lets the process's heap grow by `percent` between full collections, and by more while they are frequent and
 * buffers take little. V8 counts buffers as growth, so with a small heap a few large bodies in flight would set off
 * one collection after another.
 */
export function limitHeapGrowth(percent: number): void {
  const allow = (growthPercent: number): void => setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  let lastAtMs = -Infinity;
  allow(percent);
  new PerformanceObserver((list) => {
    for (const { detail, startTime } of list.getEntries() as Collection[]) {
      if (detail.kind !== constants.NODE_PERFORMANCE_GC_MAJOR) continue;
      const heap = getHeapStatistics();
      const headroomBytes = startTime - lastAtMs < FREQUENT_MS ? BUFFER_ROOM_BYTES - heap.external_memory : 0;
      lastAtMs = startTime;
      allow(Math.max(percent, Math.round((100 * headroomBytes) / heap.used_heap_size)));
    }
  }).observe({ type: 'gc' });
}
