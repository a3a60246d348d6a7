// Not the package's CommonJS build: it loads faster, but cannot find its addon from a path with # or % in it.
import { type Key, open, type RangeIterable, type RootDatabase, type RootDatabaseOptionsWithPath } from 'lmdb';
import { NO_BYTES } from '../../../base/bytes.ts';
import type { Bounds, KeyRange, StoredRecord, Write } from '../engine.ts';
import { KEYSPACE_ID_BYTES, LMDB_PAGE_BYTES, META_PAGES } from './data-file.ts';

const LAST_KEYSPACE_ID = 2 ** 32 - 1;

/** Not `copyOf`: `lmdb` adds properties to its buffers, and one such would slow that function for every message. */
function copyOut(shared: Buffer, start: number, copy: Buffer): Buffer {
  copy.set(new Uint8Array(shared.buffer, shared.byteOffset + start, copy.length));
  return copy;
}

const OPTIONS = {
  noSubdir: false,
  pageSize: LMDB_PAGE_BYTES,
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

export interface KeyspaceRecord extends StoredRecord {
  readonly keyspaceId: number;
}

interface TreeStats {
  readonly treeBranchPageCount: number;
  readonly treeLeafPageCount: number;
  readonly overflowPages: number;
}

/** What `lmdb` leaves out of its types. */
interface WithEnvironment {
  readonly env: { info(): { readonly lastTxnId: number } };
}

const pagesOf = (tree: TreeStats): number => tree.treeBranchPageCount + tree.treeLeafPageCount + tree.overflowPages;

/** LMDB's one tree, in which each key starts with the id of its keyspace. */
export class Database {
  private readonly db: RootDatabase<Buffer, Key>;
  /** The keyspace of the call in progress. The id goes straight into LMDB's buffer, which saves a copy per key. */
  private keyspaceId = 0;
  /** Where the values of the range being read go. */
  private allocate: (length: number) => Buffer = Buffer.allocUnsafe;
  private hasFailed = false;

  constructor(folder: string) {
    const keyEncoder = {
      writeKey: (key: Buffer, target: Buffer, start: number): number => {
        target.writeUInt32BE(this.keyspaceId, start);
        target.set(key, start + KEYSPACE_ID_BYTES);
        return start + KEYSPACE_ID_BYTES + key.length;
      },
      readKey: (source: Buffer, start: number, end: number): Buffer => {
        this.keyspaceId = source.readUInt32BE(start);
        return copyOut(source, start + KEYSPACE_ID_BYTES, Buffer.allocUnsafe(end - start - KEYSPACE_ID_BYTES));
      },
    };
    // Values are copied out by hand: `lmdb` gives each its own ArrayBuffer, which doubles the time of a long scan.
    const encoder = {
      encode: (value: Buffer): Buffer => value,
      decode: (shared: Buffer): Buffer => copyOut(shared, 0, this.allocate(shared.length)),
    };
    this.db = open({ ...OPTIONS, path: folder, keyEncoder, encoder } as RootDatabaseOptionsWithPath);
  }

  /** One transaction and one sync. Never call it while another is in flight: a failure could pass for success. */
  async write(commits: readonly Commit[]): Promise<void> {
    const db = this.db;
    if (this.hasFailed) this.requireUsable();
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
      this.hasFailed = true;
      // The cause comes in a second promise, which ends the process unless it is handled too.
      await (error as { commitError?: Promise<never> }).commitError;
      throw error;
    }
  }

  get(keyspaceId: number, key: Buffer): Buffer | undefined {
    this.keyspaceId = keyspaceId;
    return this.db.getBinary(key);
  }

  /** Read as it is iterated, which has to be done before any other call. */
  range(keyspaceId: number, { from, to, allocate = Buffer.allocUnsafe }: KeyRange): RangeIterable<StoredRecord> {
    this.keyspaceId = keyspaceId;
    this.allocate = allocate;
    return this.db.getRange({ start: from, end: to }) as RangeIterable<StoredRecord>;
  }

  /** As `range`. */
  keys(keyspaceId: number, { from, to }: Bounds): RangeIterable<Buffer> {
    this.keyspaceId = keyspaceId;
    return this.db.getKeys({ start: from, end: to }) as RangeIterable<Buffer>;
  }

  /** Every record as of now, whatever is written later. The file grows until the result is read out or returned. */
  snapshot(): Iterator<KeyspaceRecord, undefined> {
    // Without `start`, `lmdb` would begin at a default key of its own.
    const records = (this.db.getRange({ start: undefined }) as RangeIterable<StoredRecord>)[Symbol.iterator]();
    return {
      next: (): IteratorResult<KeyspaceRecord, undefined> => {
        this.allocate = Buffer.allocUnsafe;
        const { done, value } = records.next();
        return done ? { done, value: undefined } : { value: { keyspaceId: this.keyspaceId, ...value } };
      },
      return: (): IteratorResult<KeyspaceRecord, undefined> => {
        records.return?.();
        return { done: true, value: undefined };
      },
    };
  }

  /** Those that have a record, in rising order. */
  keyspaceIds(): number[] {
    const ids: number[] = [];
    // Reading a key sets `keyspaceId` to its own.
    for (this.keyspaceId = 0; this.keyspaceId <= LAST_KEYSPACE_ID; this.keyspaceId++) {
      if ([...this.db.getKeys({ start: NO_BYTES, limit: 1 })].length === 0) break;
      ids.push(this.keyspaceId);
    }
    return ids;
  }

  /** LMDB's number for the last commit that changed anything. */
  lastCommit(): number {
    // Each confirm waits for this. `getStats` has the number too, but takes a tenth of a millisecond.
    return (this.db as unknown as WithEnvironment).env.info().lastTxnId;
  }

  /** The pages that hold the records and the free list. The rest of the file can be reused. */
  usedBytes(): number {
    const records = this.db.getStats() as TreeStats & { readonly free: TreeStats };
    return (META_PAGES + pagesOf(records) + pagesOf(records.free)) * LMDB_PAGE_BYTES;
  }

  close(): Promise<void> {
    return this.db.close();
  }

  /** LMDB gives up for good when it cannot write its header. A read then throws, where a batch would never end. */
  private requireUsable(): void {
    try {
      this.db.resetReadTxn();
      this.get(0, NO_BYTES);
    } catch (cause) {
      throw new Error('a write to its header has failed; mend the disk and restart the broker', { cause });
    }
    this.hasFailed = false;
  }
}
