export const NO_BYTES: Buffer = Buffer.alloc(0);

/** Below this a loop beats the native copy, which has to allocate a view first. */
const SHORT_COPY_BYTES = 40;

/** Returns the offset after the copy. */
export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, offset: number): number {
  if (end - start > SHORT_COPY_BYTES) {
    const isWhole = end - start === source.length;
    target.set(isWhole ? source : new Uint8Array(source.buffer, source.byteOffset + start, end - start), offset);
    return offset + end - start;
  }
  let at = offset;
  for (let index = start; index < end; index++) target[at++] = source[index] as number;
  return at;
}

/** A buffer with a view of it, through which four bytes are written in the time of one. */
export interface ViewedBytes {
  readonly bytes: Buffer;
  readonly view: DataView;
}

export const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const NO_VIEW: DataView = viewOf(NO_BYTES);

/** Up to this a loop over words beats the native copy. */
const WORD_COPY_BYTES = 128;

/** Copies at least four bytes. The last word may overlap the one before it. */
export function copyWords(source: DataView, start: number, length: number, target: DataView, offset: number): void {
  const last = length - 4;
  for (let at = 0; at < last; at += 4) target.setInt32(offset + at, source.getInt32(start + at, true), true);
  target.setInt32(offset + last, source.getInt32(start + last, true), true);
}

/** As `copyBytes`, for many copies from one source: asking a buffer for its memory is a slow call each time. */
export class Copier {
  private source = NO_BYTES;
  private memory = NO_BYTES.buffer;
  private memoryOffset = 0;
  private view = NO_VIEW;

  copy(source: Buffer, start: number, end: number, target: ViewedBytes, offset: number): void {
    const length = end - start;
    if (length < 4) {
      for (let at = 0; at < length; at++) target.bytes[offset + at] = source[start + at] as number;
      return;
    }
    if (source !== this.source) this.turnTo(source);
    if (length <= WORD_COPY_BYTES) copyWords(this.view, this.memoryOffset + start, length, target.view, offset);
    else target.bytes.set(new Uint8Array(this.memory, this.memoryOffset + start, length), offset);
  }

  /** The source is kept alive until the next one, so turn to `NO_BYTES` after the last copy. */
  turnTo(source: Buffer): void {
    this.source = source;
    this.memory = source.buffer;
    this.memoryOffset = source.byteOffset;
    this.view = new DataView(this.memory);
  }
}

export function copyOf(source: Buffer, start: number, end: number): Buffer {
  const copy = Buffer.allocUnsafe(end - start);
  copyBytes(source, start, end, copy, 0);
  return copy;
}

// Buffer's own readers and writers check their arguments on every call, which shows in a profile of small
// messages. Callers of these have checked their bounds. All are big-endian, as AMQP is.

export function readUint8(bytes: Buffer, at: number): number {
  return bytes[at] as number;
}

export function readUint16(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
}

export function readUint32(bytes: Buffer, at: number): number {
  return readUint16(bytes, at) * 0x1_0000 + readUint16(bytes, at + 2);
}

export function readUint48(bytes: Buffer, at: number): number {
  return readUint16(bytes, at) * 0x1_0000_0000 + readUint32(bytes, at + 2);
}

/** Exact up to 2^53, which no valid size or delivery tag reaches. */
export function readUint64(bytes: Buffer, at: number): number {
  return readUint32(bytes, at) * 0x1_0000_0000 + readUint32(bytes, at + 4);
}

export function writeUint16(bytes: Buffer, at: number, value: number): void {
  bytes[at] = value >>> 8;
  bytes[at + 1] = value;
}

export function writeUint32(bytes: Buffer, at: number, value: number): void {
  writeUint16(bytes, at, value >>> 16);
  writeUint16(bytes, at + 2, value);
}

export function writeUint48(bytes: Buffer, at: number, value: number): void {
  writeUint16(bytes, at, Math.floor(value / 0x1_0000_0000));
  writeUint32(bytes, at + 2, value >>> 0);
}
