import { crc32 } from 'node:zlib';
import { copyBytes, copyOf, readUint8, readUint32, readUint48, writeUint32, writeUint48 } from '../../../base/bytes.ts';
import { propertyOf } from '../../../codec/properties.ts';
import type { Message } from '../../../model/message.ts';
import { NUMBER_BYTES } from '../../keys.ts';
import { packedEnd, packInto, unpack } from '../../messages/message-format.ts';
import type { Delayed, DuePlace } from '../delay-records.ts';

// An entry: due time, id, whether it is durable, the hash of its message id, and the packed message.
const DURABLE_AT = 2 * NUMBER_BYTES;
const HASH_AT = DURABLE_AT + 1;
export const ENTRY_HEAD_BYTES = HASH_AT + 4;

export const NO_HASH = 0;

export interface EntryHead extends DuePlace {
  readonly durable: boolean;
  readonly hash: number;
}

/** A delayed message in a page of the archive. Its entry is a range of `bytes`. */
export interface Archived extends EntryHead {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

/** 24 bits. */
export const hashOf = (messageId: string | undefined): number =>
  messageId === undefined ? NO_HASH : crc32(messageId) >>> 8 || 1;

/** Returns the offset after it. */
export function writeEntry(
  bytes: Buffer,
  start: number,
  message: Message,
  { dueAtMs, id, durable, hash }: EntryHead,
): number {
  writeUint48(bytes, start, dueAtMs);
  writeUint48(bytes, start + NUMBER_BYTES, id);
  bytes[start + DURABLE_AT] = Number(durable);
  writeUint32(bytes, start + HASH_AT, hash);
  return packInto(message, bytes, start + ENTRY_HEAD_BYTES);
}

/** Returns the length that they take. */
export function encodePage(entries: readonly Archived[], page: Buffer): number {
  return entries.reduce((at, { bytes, start, end }) => copyBytes(bytes, start, end, page, at), 0);
}

/** The entries borrow the page. */
export function decodePage(bytes: Buffer): Archived[] {
  const entries: Archived[] = [];
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = packedEnd(bytes, start + ENTRY_HEAD_BYTES);
    const dueAtMs = readUint48(bytes, start);
    const id = readUint48(bytes, start + NUMBER_BYTES);
    const durable = readUint8(bytes, start + DURABLE_AT) !== 0;
    entries.push({ dueAtMs, id, durable, hash: readUint32(bytes, start + HASH_AT), bytes, start, end });
  }
  return entries;
}

/** As the index holds it, with bytes of its own. */
export function toDelayed({ dueAtMs, id, durable, bytes, start, end }: Archived): Delayed & { packed: Buffer } {
  const packed = copyOf(bytes, start + ENTRY_HEAD_BYTES, end);
  const message = unpack(packed);
  const messageId = propertyOf(message, 'messageId');
  return { dueAtMs, id, durable, messageId, routingKey: message.routingKey, packedSize: packed.length, packed };
}
