import { DedupCache } from '../store/deduplication/dedup-cache.ts';
import { RateWindow } from '../store/rate-window.ts';
import { recoverSegments } from '../store/segments/recovery.ts';
import type { SegmentStore } from '../store/segments/segment-store.ts';
import { readStreams, type StoredStream } from '../store/stream/records.ts';
import { ClassicQueue } from './classic/classic-queue.ts';
import type { Queue } from './queue.ts';
import { StreamQueue } from './stream/stream-queue.ts';

/** Gives a vhost's queues their stored messages, and writes nothing. Returns the function that starts them. */
export async function recoverQueues(queues: readonly Queue[], segments: SegmentStore): Promise<() => void> {
  const classic = queues.filter((queue) => queue instanceof ClassicQueue);
  const freeOwnerless = await recoverSegments(segments, new Map(classic.map(({ id, backlog }) => [id, backlog])));
  // All keys are read, so that one whose owner's id is damaged is noticed.
  const dedupCaches = await DedupCache.recover(segments.store);
  const streams = queues.filter((queue) => queue instanceof StreamQueue);
  const stored = await readStreams(
    segments.store.keyspace,
    streams.map(({ id }) => id),
  );
  for (const stream of streams) stream.restore(stored.get(stream.id) as StoredStream);
  const rateWindows = await RateWindow.recover(segments.store);
  return () => {
    freeOwnerless();
    // First for all, since waking one queue can send dead letters to another.
    for (const queue of classic) {
      const cache = dedupCaches.get(queue.id);
      if (cache) queue.restoreKeys(cache);
      const window = rateWindows.get(queue.id);
      if (window) queue.restoreRateWindow(window);
    }
    for (const stream of streams) stream.start();
    for (const queue of queues) {
      queue.touch();
      queue.wake();
    }
  };
}
