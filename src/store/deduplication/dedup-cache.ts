import { hash, randomUUID } from 'node:crypto';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { type DedupKey, type KeyHash, KeyTable } from './key-table.ts';

/** The position of a message that went straight to a consumer, and so was never in the queue. */
export const NOWHERE = 0;
/** The position in a record of format 1, which has none. */
export const UNKNOWN_POSITION = -1;
/** Equals no checksum. Records of format 1 have none, and an exchange needs none. */
const NO_CHECKSUM = -1;

type StoredKey = [key: string, seenAtMs: number, position?: number, headersChecksum?: number];

const LONGEST_STORED_KEY = 64;

/** The deduplication keys of one queue or exchange, oldest first. A durable key is written in the commit of its message. */
export class DedupCache {
  private readonly table = new KeyTable();
  /** Keeps a publisher from choosing keys that all fall into one bucket. */
  private readonly salt = randomUUID();
  private hasRecords = false;
  private readonly store: VhostStore;
  private readonly ownerId: number;

  constructor(store: VhostStore, ownerId: number) {
    this.store = store;
    this.ownerId = ownerId;
  }

  /** Returns the caches by their owners' ids: all of them, or the one of `onlyId`. */
  static async recover(store: VhostStore, ...onlyId: [] | [number]): Promise<Map<number, DedupCache>> {
    const caches = new Map<number, DedupCache>();
    await scan(store.keyspace, under(keyOf(KIND.dedupKey, ...onlyId)), (recordKey, payload) => {
      const ownerId = numberIn(recordKey, 0);
      const cache = caches.get(ownerId) ?? new DedupCache(store, ownerId);
      const [key, seenAtMs, position = UNKNOWN_POSITION, headersChecksum = NO_CHECKSUM] =
        decodeJson<StoredKey>(payload);
      caches.set(ownerId, cache);
      cache.table.add({ ...cache.hashOf(key), seenAtMs, recordId: numberIn(recordKey, 1), position, headersChecksum });
      cache.hasRecords = true;
    });
    return caches;
  }

  get size(): number {
    return this.table.size;
  }

  get bytes(): number {
    return this.table.bytes;
  }

  /** The latest sighting of the key. */
  find(key: string): DedupKey | undefined {
    return this.table.find(this.hashOf(shortened(key)));
  }

  add(key: string, seenAtMs: number, position: number, durable: boolean, headersChecksum = NO_CHECKSUM): void {
    const stored = shortened(key);
    const recordId = durable ? this.store.nextId() : 0;
    this.table.add({ ...this.hashOf(stored), seenAtMs, recordId, position, headersChecksum });
    const record: StoredKey = [stored, seenAtMs, position, headersChecksum];
    if (durable) this.store.committer.put(this.recordKey(recordId), encodeJson(record));
    this.hasRecords ||= durable;
  }

  oldest(): DedupKey | undefined {
    return this.table.oldest();
  }

  forgetOldest(): void {
    const { recordId } = this.table.oldest() as DedupKey;
    this.table.removeOldest();
    if (recordId > 0) this.store.committer.delete(this.recordKey(recordId));
  }

  /** Moves the oldest key to the end, so that those behind it can be forgotten. If it was added again later, it is dropped. */
  skipOldest(): void {
    const oldest = this.table.oldest() as DedupKey;
    if (this.table.find(oldest)?.position !== oldest.position) {
      this.forgetOldest();
      return;
    }
    this.table.removeOldest();
    this.table.add(oldest);
  }

  delete(): void {
    // The table of record kinds lists these records under queues, whichever kind of owner they have.
    if (this.hasRecords) this.store.deleteRecordsOf('queue', this.ownerId);
  }

  private hashOf(storedKey: string): KeyHash {
    const digest = hash('sha256', this.salt + storedKey, 'hex');
    return { high: Number.parseInt(digest.slice(0, 12), 16), low: Number.parseInt(digest.slice(12, 24), 16) };
  }

  private recordKey(recordId: number): Buffer {
    return keyOf(KIND.dedupKey, this.ownerId, recordId);
  }
}

function shortened(key: string): string {
  return key.length <= LONGEST_STORED_KEY ? key : `#${hash('sha256', key, 'base64')}`;
}
