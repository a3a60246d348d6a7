import { isUtf8 } from 'node:buffer';
import { copyBytes, readUint8, readUint16, readUint32, writeUint32 } from '../base/bytes.ts';

/** Bytes that are not what the protocol says they must be. */
export class DecodeError extends Error {}

const SHORT_STRING_BYTES = 255;

export const fitsShortString = (text: string | Buffer): boolean => Buffer.byteLength(text) <= SHORT_STRING_BYTES;

function decodeShortString(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end))) {
    throw new DecodeError('Malformed UTF-8 in shortstr');
  }
  return text;
}

/** Cuts between whole characters, and marks a cut with `ending`. */
export function cutToShortString(text: string, ending = ''): string {
  if (fitsShortString(text)) return text;
  const bytes = Buffer.allocUnsafe(SHORT_STRING_BYTES - ending.length);
  return bytes.toString('utf8', 0, bytes.write(text)) + ending;
}

/** Reads AMQP's primitive types from a range of a buffer, and never past its end. */
export class WireReader {
  readonly bytes: Buffer;
  readonly end: number;
  offset: number;

  constructor(bytes: Buffer, start = 0, end: number = bytes.length) {
    this.bytes = bytes;
    this.offset = start;
    this.end = end;
  }

  get atEnd(): boolean {
    return this.offset >= this.end;
  }

  /** Steps over some bytes and returns where they start. */
  skip(length: number): number {
    const start = this.offset;
    if (length > this.end - start) {
      throw new DecodeError(`cannot decode: a field needs ${length} bytes, but ${this.end - start} are left`);
    }
    this.offset += length;
    return start;
  }

  uint8(): number {
    return readUint8(this.bytes, this.skip(1));
  }

  uint16(): number {
    return readUint16(this.bytes, this.skip(2));
  }

  uint32(): number {
    return readUint32(this.bytes, this.skip(4));
  }

  uint64(): number {
    return Number(this.bytes.readBigUInt64BE(this.skip(8)));
  }

  shortString(): string {
    const start = this.skip(this.uint8());
    return decodeShortString(this.bytes, start, this.offset);
  }

  /** A view of the reader's buffer. */
  longBytes(): Buffer {
    const start = this.skip(this.uint32());
    return this.bytes.subarray(start, this.offset);
  }

  /** A reader of what follows a 32-bit length. */
  section(): WireReader {
    const start = this.skip(this.uint32());
    return new WireReader(this.bytes, start, this.offset);
  }
}

/** Most names are. A loop writes one in a fifth of the time of two native calls, and a dead letter has thirty. */
function isShortAscii(text: string): boolean {
  if (text.length > 48) return false;
  for (let index = 0; index < text.length; index++) if (text.charCodeAt(index) > 0x7f) return false;
  return true;
}

/** Writes AMQP's primitive types into a buffer that grows. */
export class WireWriter {
  bytes: Buffer;
  length = 0;

  constructor(expectedBytes = 128) {
    this.bytes = Buffer.allocUnsafe(expectedBytes);
  }

  /** Makes room and returns where it starts. It may replace `bytes`. */
  claim(length: number): number {
    const start = this.length;
    this.length += length;
    if (this.length > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * this.length);
    return start;
  }

  uint8(value: number): void {
    const at = this.claim(1);
    this.bytes.writeUInt8(value, at);
  }

  uint16(value: number): void {
    const at = this.claim(2);
    this.bytes.writeUInt16BE(value, at);
  }

  uint32(value: number): void {
    const at = this.claim(4);
    this.bytes.writeUInt32BE(value, at);
  }

  uint64(value: number | bigint): void {
    const at = this.claim(8);
    this.bytes.writeBigUInt64BE(BigInt.asUintN(64, BigInt(value)), at);
  }

  raw(source: Buffer, start = 0, end: number = source.length): void {
    const at = this.claim(end - start);
    copyBytes(source, start, end, this.bytes, at);
  }

  shortString(text: string): void {
    if (isShortAscii(text)) {
      this.uint8(text.length);
      this.ascii(text);
      return;
    }
    const length = Buffer.byteLength(text);
    if (length > SHORT_STRING_BYTES) throw new RangeError(`a short string holds 255 bytes, not ${length}`);
    this.uint8(length);
    this.text(text, length);
  }

  longString(value: string | Buffer): void {
    if (typeof value === 'string' && isShortAscii(value)) {
      this.uint32(value.length);
      this.ascii(value);
      return;
    }
    const length = Buffer.byteLength(value);
    this.uint32(length);
    if (typeof value === 'string') this.text(value, length);
    else this.raw(value);
  }

  /** Puts a 32-bit length before whatever `write` adds. */
  section(write: () => void): void {
    const at = this.claim(4);
    write();
    writeUint32(this.bytes, at, this.length - at - 4);
  }

  finish(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  private ascii(text: string): void {
    const at = this.claim(text.length);
    for (let index = 0; index < text.length; index++) this.bytes[at + index] = text.charCodeAt(index);
  }

  private text(text: string, length: number): void {
    const at = this.claim(length);
    this.bytes.write(text, at);
  }
}
