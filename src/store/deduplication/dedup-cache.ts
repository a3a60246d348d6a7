import { createHash } from 'node:crypto';
import { Deque } from '../../base/deque.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';

interface DedupKey {
  readonly key: string;
  readonly seenAtMs: number;
  /** Undefined if it is in memory only. */
  readonly recordId: number | undefined;
}

export interface DedupWindow {
  readonly ttlMs: number;
  readonly size: number;
}

const LONGEST_KEPT_KEY = 64;
/** Keeps a publish short after a long quiet time, or after the window was made smaller. */
const FORGOTTEN_PER_CALL = 64;

/** The deduplication keys that one queue has seen. A durable key is written in the commit of its message. */
export class DedupCache {
  private readonly byKey = new Map<string, DedupKey>();
  private readonly oldestFirst = new Deque<DedupKey>();
  private hasRecords = false;
  private readonly store: VhostStore;
  private readonly queueId: number;

  constructor(store: VhostStore, queueId: number) {
    this.store = store;
    this.queueId = queueId;
  }

  /** By queue id. */
  static async recover(store: VhostStore): Promise<Map<number, DedupCache>> {
    const found = new Map<number, DedupCache>();
    await scan(store.keyspace, under(keyOf(KIND.dedupKey)), (recordKey, payload) => {
      const queueId = numberIn(recordKey, 0);
      const keys = found.get(queueId) ?? new DedupCache(store, queueId);
      found.set(queueId, keys);
      const [key, seenAtMs] = decodeJson<[string, number]>(payload);
      keys.remember({ key, seenAtMs, recordId: numberIn(recordKey, 1) });
    });
    return found;
  }

  has(key: string, window: DedupWindow, nowMs: number): boolean {
    const seen = this.byKey.get(shortened(key));
    return seen !== undefined && seen.seenAtMs + window.ttlMs > nowMs;
  }

  add(key: string, window: DedupWindow, nowMs: number, durable: boolean): void {
    const seen = { key: shortened(key), seenAtMs: nowMs, recordId: durable ? this.store.nextId() : undefined };
    this.remember(seen);
    if (seen.recordId) this.store.committer.put(this.recordKey(seen.recordId), encodeJson([seen.key, nowMs]));

    for (let forgotten = 0; forgotten < FORGOTTEN_PER_CALL; forgotten++) {
      const oldest = this.oldestFirst.first() as DedupKey;
      if (this.oldestFirst.size <= window.size && oldest.seenAtMs + window.ttlMs > nowMs) break;
      this.oldestFirst.shift();
      if (this.byKey.get(oldest.key) === oldest) this.byKey.delete(oldest.key);
      if (oldest.recordId) this.store.committer.delete(this.recordKey(oldest.recordId));
    }
  }

  delete(): void {
    if (this.hasRecords) this.store.deleteRecordsOf('queue', this.queueId);
  }

  private remember(seen: DedupKey): void {
    this.byKey.set(seen.key, seen);
    this.oldestFirst.push(seen);
    this.hasRecords ||= seen.recordId !== undefined;
  }

  private recordKey(recordId: number): Buffer {
    return keyOf(KIND.dedupKey, this.queueId, recordId);
  }
}

function shortened(key: string): string {
  return key.length <= LONGEST_KEPT_KEY ? key : `#${createHash('sha256').update(key).digest('base64')}`;
}
