import { createRequire } from 'node:module';
import type { Key, RangeOptions, RootDatabase, RootDatabaseOptionsWithPath } from 'lmdb';
import { copyOf } from '../../../base/bytes.ts';
import type { KeyRange, StoredRecord, Write } from '../engine.ts';
import { KEYSPACE_ID_BYTES, META_PAGES, PAGE_BYTES } from './data-file.ts';

// The package's CommonJS bundle loads faster than its tree of ES modules.
const lmdb = createRequire(import.meta.url)('lmdb') as typeof import('lmdb');

const OPTIONS = {
  // Values are copied out by hand: `lmdb` gives each its own ArrayBuffer, which doubles the time of a long scan.
  encoder: {
    encode: (value: Buffer): Buffer => value,
    decode: (shared: Buffer): Buffer => copyOf(shared, 0, shared.length),
  },
  noSubdir: false,
  pageSize: PAGE_BYTES,
  // Address space only. LMDB maps more when the file outgrows it.
  mapSize: 2 ** 36,
  // With these two, a batch is one transaction and its promise resolves after the sync.
  overlappingSync: false,
  eventTurnBatching: false,
  // Keeps the cost of saving the free list low, however many pages are free.
  maxFreeSpaceToLoad: 2000,
  maxFreeSpaceToRetain: 3000,
  // The writer thread starts at the second batch and never earlier: see `write`.
  txnStartThreshold: 1,
  batchStartThreshold: Number.POSITIVE_INFINITY,
} as const;

export interface Commit {
  readonly keyspaceId: number;
  readonly writes: readonly Write[];
}

interface TreeStats {
  readonly treeBranchPageCount: number;
  readonly treeLeafPageCount: number;
  readonly overflowPages: number;
}

const pagesOf = (tree: TreeStats): number => tree.treeBranchPageCount + tree.treeLeafPageCount + tree.overflowPages;

/** LMDB's one tree, in which each key starts with the id of its keyspace. */
export class Database {
  private readonly db: RootDatabase<Buffer, Key>;
  /** The keyspace of the call in progress. The id goes straight into LMDB's buffer, which saves a copy per key. */
  private keyspaceId = 0;

  constructor(folder: string) {
    const keyEncoder = {
      writeKey: (key: Buffer, target: Buffer, start: number): number => {
        target.writeUInt32BE(this.keyspaceId, start);
        target.set(key, start + KEYSPACE_ID_BYTES);
        return start + KEYSPACE_ID_BYTES + key.length;
      },
      readKey: (source: Buffer, start: number, end: number): Buffer => {
        this.keyspaceId = source.readUInt32BE(start);
        return copyOf(source, start + KEYSPACE_ID_BYTES, end);
      },
    };
    this.db = lmdb.open({ ...OPTIONS, path: folder, keyEncoder } as RootDatabaseOptionsWithPath);
  }

  /** One transaction and one sync. Never call it while another is in flight: a failure could pass for success. */
  async write(commits: readonly Commit[]): Promise<void> {
    const db = this.db;
    const written = db.batch(() => {
      for (const { keyspaceId, writes } of commits) {
        this.keyspaceId = keyspaceId;
        for (const { key, value } of writes) {
          if (value === undefined) db.remove(key);
          else db.put(key, value);
        }
      }
    });
    // `lmdb` would leave the disk idle for a turn of the event loop, which is long under load. An empty batch, which
    // joins the same transaction and shares its promise, makes it start now.
    db.batch(() => undefined);
    try {
      await written;
    } catch (error) {
      // The cause comes in a second promise, which ends the process unless it is handled too.
      await (error as { commitError?: Promise<never> }).commitError;
      throw error;
    }
  }

  get(keyspaceId: number, key: Buffer): Buffer | undefined {
    this.keyspaceId = keyspaceId;
    return this.db.getBinary(key);
  }

  range(keyspaceId: number, range: KeyRange): StoredRecord[] {
    this.keyspaceId = keyspaceId;
    return [...this.db.getRange(rangeOptions(range))] as StoredRecord[];
  }

  keys(keyspaceId: number, range: KeyRange): Buffer[] {
    this.keyspaceId = keyspaceId;
    return [...this.db.getKeys(rangeOptions(range))] as Buffer[];
  }

  /** The lowest id from `lowest` on that has a record. */
  firstKeyspaceId(lowest: number): number | undefined {
    this.keyspaceId = lowest;
    const found = [...this.db.getKeys({ start: Buffer.alloc(0), limit: 1 })];
    return found.length === 0 ? undefined : this.keyspaceId;
  }

  /** The pages that hold the records and the free list. The rest of the file can be reused. */
  usedBytes(): number {
    const records = this.db.getStats() as TreeStats & { readonly free: TreeStats };
    return (META_PAGES + pagesOf(records) + pagesOf(records.free)) * PAGE_BYTES;
  }

  /** Writes a snapshot to a data file in `folder`, on another thread. */
  copyTo(folder: string): Promise<void> {
    return this.db.backup(folder, false);
  }

  close(): Promise<void> {
    return this.db.close();
  }
}

const rangeOptions = ({ from, to, limit }: KeyRange): RangeOptions => ({ start: from, end: to, limit });
