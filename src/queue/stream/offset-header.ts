import {
  copyBytes,
  readUint8,
  readUint16,
  readUint32,
  writeUint16,
  writeUint32,
  writeUint48,
} from '../../base/bytes.ts';
import { encodeTable } from '../../codec/field-table.ts';
import { longField, tableOf } from '../../codec/field-values.ts';
import { headerOf, PROPERTY_FLAGS } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';

export const OFFSET_HEADER = 'x-stream-offset';

const TABLE_SIZE_BYTES = 4;
/** Offsets have 48 bits, as in the keys of a stream's pages. The field's first two bytes stay 0. */
const OFFSET_BYTES = 6;
/** The header's name, type and value, as they stand in a table. */
const ENTRY = encodeTable(tableOf({ [OFFSET_HEADER]: longField(0) })).subarray(TABLE_SIZE_BYTES);
const WITHOUT_HEADER = { headers: new Map([[OFFSET_HEADER, null]]) };

/**
 * A copy whose last header is its offset. It is stored so, and no delivery has to add the header. The bytes are
 * spliced by hand, because `Message.edited` would cost as much as all else that a publish does.
 */
export function withOffset(message: Message, offset: number): Message {
  const source = headerOf(message, OFFSET_HEADER) ? message.edited(WITHOUT_HEADER) : message;
  const { propertyBytes: bytes, propertiesStart: start, propertiesEnd: end } = source;
  const flags = readUint16(bytes, start);
  let tableAt = start + 2;
  if (flags & PROPERTY_FLAGS.contentType) tableAt += 1 + readUint8(bytes, tableAt);
  if (flags & PROPERTY_FLAGS.contentEncoding) tableAt += 1 + readUint8(bytes, tableAt);
  const hasTable = (flags & PROPERTY_FLAGS.headers) !== 0;
  const entriesAt = hasTable ? tableAt + TABLE_SIZE_BYTES : tableAt;
  const entryBytes = hasTable ? readUint32(bytes, tableAt) : 0;

  const target = Buffer.allocUnsafe(end - start + ENTRY.length + (hasTable ? 0 : TABLE_SIZE_BYTES));
  let at = copyBytes(bytes, start, tableAt, target, 0);
  writeUint16(target, 0, flags | PROPERTY_FLAGS.headers);
  writeUint32(target, at, entryBytes + ENTRY.length);
  at = copyBytes(bytes, entriesAt, entriesAt + entryBytes, target, at + TABLE_SIZE_BYTES);
  at = copyBytes(ENTRY, 0, ENTRY.length, target, at);
  writeUint48(target, at - OFFSET_BYTES, offset);
  copyBytes(bytes, entriesAt + entryBytes, end, target, at);
  return source.withProperties(target);
}
