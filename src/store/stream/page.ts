import type { BufferPool } from '../../base/buffer-pool.ts';
import { NO_BYTES, readUint8, readUint32, readUint48, writeUint32, writeUint48 } from '../../base/bytes.ts';
import type { Message } from '../../model/message.ts';
import type { Cached } from '../messages/message-cache.ts';
import { packedBodySize, packedEnd, packInto, unpack } from '../messages/message-format.ts';
import { PAGE_BYTES } from '../records.ts';

/** Where one message stands in its stream. Each field can be searched: the sizes through `bytesBetween`. */
export interface Position {
  readonly offset: number;
  /** When it was stored, by the vhost's clock. */
  readonly atMs: number;
  /** The stored size of all messages before it, since the stream began. It wraps at `BYTE_COUNT_WRAP`. */
  readonly bytes: number;
  /** Likewise of their bodies alone. */
  readonly bodyBytes: number;
}

/** A page has six bytes for each running size, which a stream of 10 MB a second fills within a year. */
export const BYTE_COUNT_WRAP = 2 ** 48;

/** The difference of two running sizes of one stream, the earlier one first. */
export function bytesBetween(from: number, to: number): number {
  return (((to - from) % BYTE_COUNT_WRAP) + BYTE_COUNT_WRAP) % BYTE_COUNT_WRAP;
}

// A page: `bytes` and `bodyBytes` of its first message, then the entries.
// An entry: the time, whether it is large, then the packed message or, for a large one, its packed size and body size.
const PAGE_HEAD_BYTES = 12;
const LARGE_FLAG_AT = 6;
const ENTRY_HEAD_BYTES = 7;
const LARGE_SIZES_BYTES = 8;

/** So the page that holds an offset starts less than this far before it. */
export const MAX_PAGE_ENTRIES = 256;

/** What a message counts towards `x-max-length-bytes`. */
export const storedSize = (packedBytes: number): number => ENTRY_HEAD_BYTES + packedBytes;

/** A large message is stored in pieces beside its page. */
export const isLarge = (packedBytes: number): boolean => PAGE_HEAD_BYTES + storedSize(packedBytes) > PAGE_BYTES;

const entrySize = (packedBytes: number): number => storedSize(isLarge(packedBytes) ? LARGE_SIZES_BYTES : packedBytes);

/** Consecutive messages of a stream, exactly as they are stored. One without entries stands for a damaged page. */
export class StreamPage implements Cached {
  readonly firstOffset: number;
  /** The offset after its last message. */
  endOffset: number;
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  private bytes = NO_BYTES;
  private length = 0;
  private readonly starts: number[] = [];
  /** The pool's buffer that `bytes` lies in. */
  private pooled: Buffer | undefined = undefined;
  private readonly onEvict: ((page: StreamPage) => void) | undefined;

  constructor(firstOffset: number, onEvict?: (page: StreamPage) => void) {
    this.firstOffset = firstOffset;
    this.endOffset = firstOffset;
    this.onEvict = onEvict;
  }

  get isDamaged(): boolean {
    return this.starts.length === 0;
  }

  get payload(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  get memoryBytes(): number {
    return (this.pooled ?? this.bytes).length + 8 * this.starts.length;
  }

  /** Takes over a stored page, and the pool's buffer if it lies in one. */
  adopt(payload: Buffer, pooled?: Buffer): this {
    this.bytes = payload;
    this.length = payload.length;
    this.pooled = pooled;
    for (let at = PAGE_HEAD_BYTES; at < payload.length; this.endOffset++) {
      this.starts.push(at);
      at = this.isLargeAt(at) ? at + ENTRY_HEAD_BYTES + LARGE_SIZES_BYTES : packedEnd(payload, at + ENTRY_HEAD_BYTES);
    }
    return this;
  }

  /** Makes it a new page, which starts after that many bytes of its stream. */
  begin(bytesBefore: number, bodyBytesBefore: number, expectedBytes: number, pool: BufferPool): this {
    this.reserve(expectedBytes, pool);
    writeUint48(this.bytes, 0, bytesBefore);
    writeUint48(this.bytes, 6, bodyBytesBefore);
    this.length = PAGE_HEAD_BYTES;
    return this;
  }

  hasRoomFor(packedBytes: number): boolean {
    return this.length + entrySize(packedBytes) <= PAGE_BYTES && this.starts.length < MAX_PAGE_ENTRIES;
  }

  append(message: Message, packedBytes: number, atMs: number, pool: BufferPool): void {
    const start = this.length;
    const end = start + entrySize(packedBytes);
    if (end > this.bytes.length) this.reserve(Math.max(end, 4 * this.bytes.length), pool);
    const { bytes } = this;
    writeUint48(bytes, start, atMs);
    bytes[start + LARGE_FLAG_AT] = Number(isLarge(packedBytes));
    if (isLarge(packedBytes)) {
      writeUint32(bytes, start + ENTRY_HEAD_BYTES, packedBytes);
      writeUint32(bytes, start + ENTRY_HEAD_BYTES + 4, message.bodySize);
    } else {
      packInto(message, bytes, start + ENTRY_HEAD_BYTES);
    }
    this.length = end;
    this.starts.push(start);
    this.endOffset++;
  }

  /** Undefined for a large message. Any other borrows the page. */
  messageAt(offset: number): Message | undefined {
    const start = this.startOf(offset);
    return this.isLargeAt(start) ? undefined : unpack(this.bytes, start + ENTRY_HEAD_BYTES);
  }

  /** The packed size of a large message, and undefined for any other. */
  largeSizeAt(offset: number): number | undefined {
    const start = this.startOf(offset);
    return this.isLargeAt(start) ? readUint32(this.bytes, start + ENTRY_HEAD_BYTES) : undefined;
  }

  storedAtMs(offset: number): number {
    return readUint48(this.bytes, this.startOf(offset));
  }

  /** The position of its first message that `isWanted`, or else the one at which the page ends. */
  search(isWanted: (position: Position) => boolean): Position {
    let position = { offset: 0, atMs: 0, bytes: readUint48(this.bytes, 0), bodyBytes: readUint48(this.bytes, 6) };
    for (let offset = this.firstOffset; offset < this.endOffset; offset++) {
      position = { ...position, offset, atMs: this.storedAtMs(offset) };
      if (isWanted(position)) return position;
      const at = this.startOf(offset) + ENTRY_HEAD_BYTES;
      const largeSize = this.largeSizeAt(offset);
      position.bytes += storedSize(largeSize ?? packedEnd(this.bytes, at) - at);
      position.bodyBytes += largeSize ? readUint32(this.bytes, at + 4) : packedBodySize(this.bytes, at);
    }
    return { ...position, offset: this.endOffset };
  }

  evict(): void {
    this.onEvict?.(this);
  }

  free(pool: BufferPool): void {
    if (this.pooled) pool.give(this.pooled);
    this.pooled = undefined;
    this.bytes = NO_BYTES;
  }

  private reserve(neededBytes: number, pool: BufferPool): void {
    const larger = pool.take(Math.min(PAGE_BYTES, neededBytes));
    larger.set(this.payload);
    this.free(pool);
    this.pooled = larger;
    this.bytes = larger;
  }

  private startOf(offset: number): number {
    return this.starts[offset - this.firstOffset] as number;
  }

  private isLargeAt(start: number): boolean {
    return readUint8(this.bytes, start + LARGE_FLAG_AT) !== 0;
  }
}
