/** LMDB keeps a value of this size in one page. Larger ones work, but fragment its file. */
export const PAGE_VALUE_BYTES = 16_360;

/** A put, or a delete when `value` is undefined. The buffers stay untouched until the commit has ended. */
export interface Write {
  readonly key: Buffer;
  readonly value: Buffer | undefined;
}

export interface StoredRecord {
  readonly key: Buffer;
  readonly value: Buffer;
}

/** The keys with `from <= key < to` in byte order. */
export interface Bounds {
  readonly from: Buffer;
  readonly to: Buffer;
}

/** At most `limit` keys, the lowest first. */
export interface KeyRange extends Bounds {
  readonly limit: number;
  /** Offers a buffer of exactly that length for a value. An engine need not take it up. */
  readonly allocate?: (length: number) => Buffer;
}

/**
 * One owner's keys: a vhost's, or the metadata's. The empty key of keyspace 0 is the engine's own.
 * Reads see every finished commit, and any part of one in flight. They return buffers to keep.
 */
export interface Keyspace {
  /**
   * Applies the writes in order, all or none, and resolves once they are on disk. The caller has one commit in
   * flight at a time, and repeats a rejected one unless the error is `OwnershipLost`.
   */
  commit(writes: readonly Write[]): Promise<void>;
  get(key: Buffer): Promise<Buffer | undefined>;
  range(range: KeyRange): Promise<StoredRecord[]>;
  keys(range: KeyRange): Promise<Buffer[]>;
}

export interface Disk {
  readonly folder: string;
  /** The size of the engine's file. */
  fileBytes(): number;
  /** The free room inside that file. */
  reusableBytes(): number;
  /** Room that publishers must leave alone, beyond the limit, because the engine has spent its reserve. */
  withheldBytes(): number;
}

export interface Engine {
  /** Where the data lives, for messages to people. Never holds a password. */
  readonly location: string;
  /** For an engine that fills a disk of this machine. */
  readonly disk?: Disk;
  keyspace(id: number): Keyspace;
  /** The ids of the keyspaces that hold a record, in rising order. */
  keyspaceIds(): Promise<number[]>;
  /** Waits for the commits in flight. */
  close(): Promise<void>;
}

/** Another node owns the keyspace now, so no commit of this one can ever succeed. */
export class OwnershipLost extends Error {}

/** The store cannot be used as it is. The message names the place and the cause, in one line. */
export class StoreUnusable extends Error {}

export const SALVAGE_ADVICE = '`leveret check` lists the damage, and with --salvage copies the rest';

/** Fits an index entry of every engine. */
export const MAX_KEY_BYTES = 2048;

/** Every key that an engine takes is in this range. */
export const ALL_KEYS = { from: Buffer.alloc(0), to: Buffer.alloc(MAX_KEY_BYTES + 1, 0xff) } as const;

/** Called before anything of a commit is applied, so that a bad key cannot leave half of it behind. */
export function checkKeys(writes: readonly Write[]): void {
  for (const { key } of writes) {
    if (key.length > MAX_KEY_BYTES) throw new RangeError(`a key of ${key.length} bytes exceeds ${MAX_KEY_BYTES}`);
  }
}
