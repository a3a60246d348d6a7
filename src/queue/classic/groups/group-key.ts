import { createHash } from 'node:crypto';
import { exactJson } from '../../../base/exact-json.ts';
import type { Field } from '../../../codec/field-table.ts';
import { fieldToJson } from '../../../codec/field-values.ts';
import { headerReader } from '../../../codec/properties.ts';
import type { Message } from '../../../model/message.ts';
import { GROUP_BY_HEADER } from '../../../model/queue-settings.ts';

/** Undefined for a message that has no group. */
export type GroupKeyReader = (message: Message) => string | undefined;

/** A longer header is replaced by its start and a hash, so that a group's size in memory has a bound. */
const LONGEST_KEY = 128;
const KEPT_OF_LONG_KEY = 64;

export function groupKeyReader(groupBy: string): GroupKeyReader {
  if (!groupBy.startsWith(GROUP_BY_HEADER)) return (message) => message.routingKey;
  const read = headerReader(groupBy.slice(GROUP_BY_HEADER.length));
  return (message) => keyOf(read(message));
}

/** Clients differ in the type that they give a value, so 42, a long 42 and '42' are one group. */
function keyOf(field: Field | undefined): string | undefined {
  const value = field ? fieldToJson(field) : null;
  if (value === null) return undefined;
  const key = typeof value === 'object' ? exactJson(value) : String(value);
  if (key.length <= LONGEST_KEY) return key;
  // Through a buffer, since a slice of a string keeps the whole of it alive.
  const start = Buffer.from(key.slice(0, KEPT_OF_LONG_KEY)).toString();
  return `${start}…${createHash('sha256').update(key).digest('base64url')}`;
}
