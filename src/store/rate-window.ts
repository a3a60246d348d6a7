import { Deque } from '../base/deque.ts';
import type { Batch } from './commit/batch.ts';
import type { BatchSource } from './commit/committer.ts';
import { KIND, keyOf, numberIn, under } from './keys.ts';
import { decodeJson, encodeJson, scan } from './records.ts';
import type { VhostStore } from './vhost-store.ts';

/** Up to this rate limit, each delivery keeps its own time. Above it, those of a 4,096th of the interval share one. */
const MOST_BUCKETS = 4096;
/** The stored record is coarser, since each commit writes it anew. */
const MOST_STORED_BUCKETS = 32;

/** Deliveries that count as made at the time of the last of them, which errs on the safe side. */
type Bucket = [atMs: number, count: number];

/** Counts recent deliveries in buckets of time, oldest first. */
class Buckets {
  readonly all = new Deque<Bucket>();
  count = 0;
  private lastBegunAtMs = -Infinity;

  add(atMs: number, count: number, widthMs: number): void {
    const last = this.all.last();
    this.count += count;
    if (last && atMs - this.lastBegunAtMs <= widthMs) {
      last[0] = atMs;
      last[1] += count;
    } else {
      this.all.push([atMs, count]);
      this.lastBegunAtMs = atMs;
    }
  }

  forgetOld(intervalMs: number, nowMs: number): void {
    for (let oldest = this.all.first(); oldest && oldest[0] + intervalMs <= nowMs; oldest = this.all.first()) {
      this.count -= oldest[1];
      this.all.shift();
    }
  }
}

/** The times of a queue's deliveries in its last rate interval. A durable queue stores them, so a restart gives no fresh allowance. */
export class RateWindow implements BatchSource {
  private readonly exact = new Buckets();
  private readonly stored: Buckets | undefined;
  private isDeleted = false;
  private readonly store: VhostStore;
  private readonly key: Buffer;

  constructor(store: VhostStore, queueId: number, isStored: boolean) {
    this.store = store;
    this.key = keyOf(KIND.rateWindow, queueId);
    this.stored = isStored && store.context.features.isAvailable('rate-limits') ? new Buckets() : undefined;
  }

  /** By the id of their queue. */
  static async recover(store: VhostStore): Promise<Map<number, RateWindow>> {
    const windows = new Map<number, RateWindow>();
    await scan(store.keyspace, under(keyOf(KIND.rateWindow)), (key, payload) => {
      const window = new RateWindow(store, numberIn(key, 0), true);
      for (const [atMs, count] of decodeJson<Bucket[]>(payload)) {
        for (const buckets of [window.exact, window.stored]) buckets?.add(Math.min(atMs, store.clock.now()), count, 0);
      }
      windows.set(numberIn(key, 0), window);
    });
    return windows;
  }

  /** The earliest time at which the next delivery may be within the limit. It is `nowMs` if it is. */
  opensAtMs(limit: number, intervalMs: number, nowMs: number): number {
    const { exact } = this;
    exact.forgetOld(intervalMs, nowMs);
    return exact.count < limit ? nowMs : (exact.all.first() as Bucket)[0] + intervalMs;
  }

  add(limit: number, intervalMs: number, nowMs: number): void {
    const { exact, stored } = this;
    exact.add(nowMs, 1, limit > MOST_BUCKETS ? intervalMs / MOST_BUCKETS : 0);
    if (!stored) return;
    stored.forgetOld(intervalMs, nowMs);
    stored.add(nowMs, 1, limit > MOST_STORED_BUCKETS ? intervalMs / MOST_STORED_BUCKETS : 0);
    this.store.committer.includeLater(this);
  }

  writeTo(batch: Batch): void {
    if (!this.isDeleted) batch.put(this.key, encodeJson([...(this.stored?.all ?? [])]));
  }

  delete(): void {
    this.isDeleted = true;
    if (this.stored) this.store.committer.delete(this.key);
  }
}
