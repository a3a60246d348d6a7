/** A message as one line of JSON, from which it can be made again byte for byte. */

import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { checkExpiration } from '../../../broker/session/publish-checks.ts';
import type { Field, FieldTable } from '../../../codec/field-table.ts';
import {
  camelCase,
  checkProperties,
  decodeProperties,
  encodeProperties,
  type Properties,
  snakeCase,
} from '../../../codec/properties.ts';
import { fitsShortString } from '../../../codec/wire.ts';
import { shortString, validate } from '../../../model/inputs.ts';
import { Message } from '../../../model/message.ts';

const tableToLine = (table: FieldTable): object =>
  Object.fromEntries([...table].map(([name, field]) => [name, fieldToLine(field)]));

function fieldToLine({ type, value }: Field): object {
  if (type === 'A') return { type, value: value.map(fieldToLine) };
  if (type === 'F') return { type, value: tableToLine(value) };
  if (Buffer.isBuffer(value)) return { type, base64: value.toString('base64') };
  return { type, value: typeof value === 'bigint' ? String(value) : value };
}

const bytes = z.base64().transform((digits) => Buffer.from(digits, 'base64'));
const long = z.union([z.string().regex(/^-?\d+$/), z.int()]).transform(BigInt);
const table: z.ZodType<FieldTable> = z.lazy(() =>
  z.record(shortString, field).transform((all) => new Map(Object.entries(all))),
);
const text = z
  .strictObject({ type: z.literal('S'), value: z.string().optional(), base64: bytes.optional() })
  .refine(({ value, base64 }) => (value === undefined) !== (base64 === undefined), 'must have either value or base64')
  .transform(({ type, value, base64 }) => ({ type, value: base64 ?? value ?? '' }));
const field: z.ZodType<Field> = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('t'), value: z.boolean() }),
    z.strictObject({ type: z.enum(['b', 'B', 's', 'u', 'I', 'i']), value: z.int() }),
    z.strictObject({ type: z.enum(['f', 'd']), value: z.number() }),
    z.strictObject({ type: z.literal('l'), value: long.pipe(z.int64()) }),
    z.strictObject({ type: z.literal('T'), value: long.pipe(z.uint64()) }),
    z.strictObject({ type: z.literal('D'), value: z.strictObject({ scale: z.int(), digits: z.int() }) }),
    text,
    z.strictObject({ type: z.literal('x'), base64: bytes }).transform(({ type, base64 }) => ({ type, value: base64 })),
    z.strictObject({ type: z.literal('A'), value: z.array(z.lazy(() => field)) }),
    z.strictObject({ type: z.literal('F'), value: table }),
    z.strictObject({ type: z.literal('V'), value: z.null() }),
  ],
  'must have a type and a value that fits it, such as {"type":"I","value":1}',
);

const EXPIRATION = /^\+?\d+$/;
const octet = z.int().min(0).max(255);
const TEXT_PROPERTIES = [
  'content_type',
  'content_encoding',
  'correlation_id',
  'reply_to',
  'message_id',
  'type',
  'user_id',
  'app_id',
  'cluster_id',
];

const line = z.strictObject({
  exchange: shortString.default(''),
  routing_key: shortString.default(''),
  properties: z
    .strictObject({
      ...Object.fromEntries(TEXT_PROPERTIES.map((name) => [name, shortString])),
      headers: table,
      delivery_mode: octet,
      priority: octet,
      expiration: z.string().regex(EXPIRATION, 'must be a string of digits'),
      timestamp: z.int().min(0),
    })
    .partial()
    .default({}),
  raw_properties: bytes.optional(),
  payload: z.string(),
  payload_encoding: z.enum(['string', 'base64']).default('string'),
});

/** Throws an error that names the fault. */
export function messageFromLine(json: string): Message {
  const { exchange, routing_key, properties, raw_properties, payload, payload_encoding } = validate(
    line,
    JSON.parse(json),
  );
  const body = payload_encoding === 'base64' ? validate(bytes, payload, 'payload: ') : Buffer.from(payload);
  const message = Message.from(exchange, routing_key, propertiesFrom(properties), body);
  if (raw_properties) message.setProperties(raw_properties);
  checkProperties(message, message);
  checkExpiration(message);
  return message;
}

/** An object puts keys that are numbers first, and `__proto__` is no key like others. */
function tableFitsJson(table: FieldTable): boolean {
  const isPlainKey = (key: string): boolean => fitsShortString(key) && !/^(\d+|__proto__)$/.test(key);
  return [...table].every(([key, value]) => isPlainKey(key) && fieldFitsJson(value));
}

function fieldFitsJson({ type, value }: Field): boolean {
  if (type === 'A') return value.every(fieldFitsJson);
  if (type === 'F') return tableFitsJson(value);
  return typeof value !== 'number' || (Number.isFinite(value) && !Object.is(value, -0));
}

/** Whether `line` would read these back as they are. Parsing them to find out would hold the broker up. */
const fitsJson = ({ headers, expiration = '0', timestamp = 0, ...others }: Properties): boolean =>
  EXPIRATION.test(expiration) &&
  Number.isSafeInteger(timestamp) &&
  Object.values(others).every((value) => typeof value !== 'string' || fitsShortString(value)) &&
  (!headers || tableFitsJson(headers));

/** What JSON cannot hold, such as an id that is not text or a header that is given twice, goes into `raw_properties`. */
export function messageToLine(message: Message): string {
  const { exchange, routingKey: routing_key, body } = message;
  const decoded = decodeProperties(message);
  const { headers, ...others } = decoded;
  const named = Object.entries(others).map(([name, value]) => [snakeCase(name), value]);
  const properties = { ...Object.fromEntries(named), headers: headers && tableToLine(headers) };
  const raw = message.propertyBytes.subarray(message.propertiesStart, message.propertiesEnd);
  const isExact = fitsJson(decoded) && encodeProperties(decoded).equals(raw);
  const payload_encoding = isUtf8(body) ? 'string' : 'base64';
  return JSON.stringify({
    exchange,
    routing_key,
    ...(isExact ? { properties } : { raw_properties: raw.toString('base64') }),
    payload: body.toString(payload_encoding === 'string' ? 'utf8' : 'base64'),
    payload_encoding,
  });
}

const propertiesFrom = (given: object): Properties =>
  Object.fromEntries(Object.entries(given).map(([name, value]) => [camelCase(name), value]));
