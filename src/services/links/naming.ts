import { createHash } from 'node:crypto';
import type { Field, FieldTable } from '../../codec/field-table.ts';
import { arrayField, tableField } from '../../codec/field-values.ts';

/** The header that lists where a message or a binding has been, with a new first entry. */
export const prepended = (entry: FieldTable, earlier: Field | undefined): Field =>
  arrayField([tableField(entry), ...(earlier?.type === 'A' ? earlier.value : [])]);

export const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

/** Leaves room for a feeder's suffix. A name that is too long ends in its hash, so it stays unique. */
export function bufferName(name: string): string {
  const room = Buffer.alloc(240);
  return Buffer.byteLength(name) <= 253 ? name : `${room.toString('utf8', 0, room.write(name))} ${shortHash(name)}`;
}
