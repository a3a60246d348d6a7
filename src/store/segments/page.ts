import type { BufferPool } from '../../base/buffer-pool.ts';
import { copyBytes, NO_BYTES, readUint8, readUint48, writeUint48 } from '../../base/bytes.ts';
import type { Message } from '../../model/message.ts';
import type { Cached } from '../messages/message-cache.ts';
import { packedBodySize, packedEnd, packInto, unpack } from '../messages/message-format.ts';
import { PAGE_BYTES } from '../records.ts';
import { flagsOfStored, LARGE, newEntryState, storedFlagsOf } from './entry-state.ts';

// An entry: flags, the time it was enqueued, its deadline if it has one, then the packed message unless it is large.
const HAS_DEADLINE = 1;
const ENTRY_HEAD_BYTES = 7;
const DEADLINE_BYTES = 8;

export const MAX_ENTRY_OVERHEAD_BYTES = ENTRY_HEAD_BYTES + DEADLINE_BYTES;
/** Bounds the scans of a segment's entries, and the record of their states. */
export const MAX_ENTRIES = 256;

/** The bytes of a segment's messages, exactly as they are stored. Entries are only ever added. */
export class Page implements Cached {
  bytes = NO_BYTES;
  length = 0;
  /** How much of it has been put into a batch as the page's own record, and how much of that is on disk. */
  batchedLength = 0;
  savedLength = 0;
  /** How many of its entries are in the journal. */
  journaledCount = 0;
  /** It takes no more entries. */
  closed = false;
  /** It is closed, and stays in the journal no longer. */
  finished = false;
  /** Evicted, and dropped as soon as it is on disk. */
  leaving = false;
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  readonly evict: () => void;
  private readonly offsets: number[] = [];
  /** The pool's buffer that `bytes` lies in. */
  private pooled: Buffer | undefined = undefined;

  constructor(evict: () => void) {
    this.evict = evict;
  }

  get count(): number {
    return this.offsets.length;
  }

  get journaledLength(): number {
    return this.offsetOf(this.journaledCount);
  }

  /** For `count`, where the next entry would start. */
  offsetOf(index: number): number {
    return index < this.offsets.length ? (this.offsets[index] as number) : this.length;
  }

  /** Takes over a stored page, and the pool's buffer if it lies in one. */
  adopt(payload: Buffer, pooled?: Buffer): void {
    this.pooled = pooled;
    this.bytes = payload;
    this.length = payload.length;
    this.batchedLength = payload.length;
    this.savedLength = payload.length;
    this.closed = true;
    for (let at = 0; at < payload.length; ) {
      this.offsets.push(at);
      at =
        flagsOfStored(readUint8(payload, at)) & LARGE
          ? this.messageStart(at)
          : packedEnd(payload, this.messageStart(at));
    }
  }

  hasRoomFor(entryBytes: number): boolean {
    return !this.closed && this.length + entryBytes <= PAGE_BYTES && this.offsets.length < MAX_ENTRIES;
  }

  /** Starts small, since most queues hold a few messages at a time. */
  grow(neededBytes: number, pool: BufferPool): void {
    const bytes = pool.take(Math.min(PAGE_BYTES, Math.max(neededBytes, 4 * this.bytes.length)));
    copyBytes(this.bytes, 0, this.length, bytes, 0);
    this.free(pool);
    this.bytes = bytes;
    this.pooled = bytes;
  }

  free(pool: BufferPool): void {
    if (this.pooled) pool.give(this.pooled);
    this.pooled = undefined;
    this.bytes = NO_BYTES;
  }

  /** `flags` are those of the entry's state. */
  append(message: Message, flags: number, nowMs: number, deadlineMs: number): void {
    const { bytes } = this;
    const start = this.length;
    bytes[start] = storedFlagsOf(flags) | (deadlineMs === Infinity ? 0 : HAS_DEADLINE);
    writeUint48(bytes, start + 1, nowMs);
    if (deadlineMs !== Infinity) bytes.writeDoubleBE(deadlineMs, start + ENTRY_HEAD_BYTES);
    this.length = flags & LARGE ? this.messageStart(start) : packInto(message, bytes, this.messageStart(start));
    this.offsets.push(start);
  }

  /** The state that the entry had when it was added. */
  freshEntryAt(index: number): number {
    const start = this.offsets[index] as number;
    const flags = flagsOfStored(readUint8(this.bytes, start));
    return newEntryState(flags, flags & LARGE ? 0 : packedBodySize(this.bytes, this.messageStart(start)));
  }

  /** Not for a large one. The message borrows the page. */
  messageAt(index: number): Message {
    return unpack(this.bytes, this.messageStart(this.offsets[index] as number));
  }

  enqueuedAtMs(index: number): number {
    return readUint48(this.bytes, (this.offsets[index] as number) + 1);
  }

  deadlineMs(index: number): number {
    const start = this.offsets[index] as number;
    return readUint8(this.bytes, start) & HAS_DEADLINE ? this.bytes.readDoubleBE(start + ENTRY_HEAD_BYTES) : Infinity;
  }

  private messageStart(start: number): number {
    return start + ENTRY_HEAD_BYTES + (readUint8(this.bytes, start) & HAS_DEADLINE ? DEADLINE_BYTES : 0);
  }
}
