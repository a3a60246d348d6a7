// How a frame's headers and a message's properties stand for each other.
import type { Field } from '../../codec/field-table.ts';
import { scalarText, textField } from '../../codec/field-values.ts';
import type { Properties } from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { REPLY_QUEUE_PREFIX } from './destinations.ts';
import { StompError } from './errors.ts';
import { headerLine, quoted, type StompHeaders, type StompVersion } from './frames.ts';

const TEXT_PROPERTIES = new Map([
  ['content-type', 'contentType'],
  ['content-encoding', 'contentEncoding'],
  ['correlation-id', 'correlationId'],
  ['reply-to', 'replyTo'],
  ['expiration', 'expiration'],
  ['amqp-message-id', 'messageId'],
  ['type', 'type'],
  ['user-id', 'userId'],
  ['app-id', 'appId'],
] as const);

/** The broker sets these on a MESSAGE frame, so a publisher's header of the same name must not stand in for one. */
const FRAME_HEADERS: ReadonlySet<string> = new Set([
  ...TEXT_PROPERTIES.keys(),
  ...['subscription', 'destination', 'message-id', 'redelivered', 'ack', 'content-length'],
  ...['persistent', 'priority', 'timestamp'],
]);

export const invalidHeader = (name: string, expected: string, found: string): StompError =>
  new StompError('Invalid header', `'${name}' must be ${expected}, not ${quoted(found)}`);

export function requiredHeader(headers: StompHeaders, name: string, command: string): string {
  const value = headers.get(name);
  if (value === undefined) throw new StompError(`Missing ${name}`, `${command} must include a '${name}' header`);
  return value;
}

export function wholeNumber(name: string, text: string, min = 0, max: number = Number.MAX_SAFE_INTEGER): number {
  const number = /^\s*-?\d+\s*$/.test(text) ? Number(text) : Number.NaN;
  if (number >= min && number <= max) return number;
  throw invalidHeader(name, `a whole number from ${min} to ${max}`, text);
}

/** Python's clients write `True`. As in RabbitMQ, any other value counts as none. */
export function booleanHeader(headers: StompHeaders, name: string): boolean | undefined {
  const text = headers.get(name) ?? '';
  return /^(true|false)$/i.test(text) ? text.length === 4 : undefined;
}

/** `replyQueue` takes the place of the `reply-to` header. */
export function propertiesOfSend(headers: StompHeaders, replyQueue: string | undefined): Properties {
  const properties: { -readonly [Name in keyof Properties]: Properties[Name] } = {};
  const table = new Map<string, Field>();
  for (const [name, value] of headers) {
    if (name === 'destination') continue;
    const property = (TEXT_PROPERTIES as ReadonlyMap<string, 'type'>).get(name);
    if (property) {
      if (!fitsShortString(value)) throw invalidHeader(name, 'at most 255 bytes long', value);
      properties[property] = value;
    } else if (name === 'persistent') {
      if (booleanHeader(headers, name)) properties.deliveryMode = 2;
    } else if (name === 'priority') {
      properties.priority = wholeNumber(name, value, 0, 255);
    } else if (name === 'timestamp') {
      properties.timestamp = wholeNumber(name, value);
    } else if (name === 'message-id') {
      throw new StompError('Invalid header', "'message-id' is not allowed on SEND; use 'amqp-message-id'");
    } else {
      if (!fitsShortString(name)) throw new StompError('Invalid header', `${quoted(name)} is longer than 255 bytes`);
      table.set(name, textField(value));
    }
  }
  if (replyQueue !== undefined) properties.replyTo = replyQueue;
  if (table.size > 0) properties.headers = table;
  return properties;
}

/** The lines that a MESSAGE frame has for these properties. */
export function linesOfProperties(properties: Properties, version: StompVersion): string {
  const { deliveryMode, priority, timestamp, headers } = properties;
  let lines = deliveryMode === 2 ? 'persistent:true\n' : '';
  if (priority !== undefined) lines += `priority:${priority}\n`;
  if (timestamp !== undefined) lines += `timestamp:${timestamp}\n`;
  for (const [name, property] of TEXT_PROPERTIES) {
    const value = properties[property];
    if (value === undefined) continue;
    lines += headerLine(
      name,
      name === 'reply-to' && !value.startsWith('/') ? REPLY_QUEUE_PREFIX + value : value,
      version,
    );
  }
  for (const [name, field] of headers ?? []) {
    const text = FRAME_HEADERS.has(name) ? undefined : scalarText(field);
    if (text !== undefined) lines += headerLine(name, text, version);
  }
  return lines;
}
