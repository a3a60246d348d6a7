/** Messages as JSON, in both directions. */

import { isUtf8 } from 'node:buffer';
import type { z } from 'zod';
import { exactJson } from '../../../base/exact-json.ts';
import { tableFromJson, tableToJson } from '../../../codec/field-values.ts';
import { camelCase, decodeProperties, snakeCase } from '../../../codec/properties.ts';
import { Message } from '../../../model/message.ts';
import { badRequest } from '../../api/errors.ts';
import type * as api from '../../api-types.ts';
import type { payloadFormat, publish } from './inputs.ts';

/** An answer takes no further message once it holds this much, and no single body that is larger. */
export const ANSWER_LIMIT_BYTES = 64 * 1024 * 1024;

const MESSAGE_OVERHEAD_BYTES = 1024;

export const weightOf = ({ payload, properties }: Pick<api.Message, 'payload' | 'properties'>): number =>
  MESSAGE_OVERHEAD_BYTES + payload.length + exactJson(properties).length;

/** Takes either alphabet, with or without padding and line breaks. Node alone would skip what it cannot read. */
function decodeBase64(payload: string): Buffer {
  const digits = payload
    .trim()
    .replace(/[\r\n]/g, '')
    .replace(/={1,2}$/, '');
  const bytes = Buffer.from(digits, 'base64');
  const isExact = bytes.toString('base64url') === digits.replaceAll('+', '-').replaceAll('/', '_');
  if (!isExact) throw badRequest('payload: is not base64');
  return bytes;
}

export function messageFromJson(exchange: string, given: z.infer<typeof publish>): Message {
  const { routing_key, payload, payload_encoding } = given;
  const properties = Object.entries(given.properties).map(([name, value]) => [
    camelCase(name),
    typeof value === 'object' ? tableFromJson(value) : value,
  ]);
  const body = payload_encoding === 'base64' ? decodeBase64(payload) : Buffer.from(payload);
  return Message.from(exchange, routing_key, Object.fromEntries(properties), body);
}

/** Text stays text when it is cut: the cut moves back to the start of a character. */
function textBefore(body: Buffer, end: number): string | undefined {
  let cut = end;
  while (cut > 0 && end - cut < 3 && ((body[cut] ?? 0) & 0xc0) === 0x80) cut--;
  return isUtf8(body.subarray(0, cut)) ? body.toString('utf8', 0, cut) : undefined;
}

export function messageToJson(
  message: Message,
  { encoding, truncate = Infinity }: z.infer<typeof payloadFormat>,
): Omit<api.Message, 'redelivered' | 'message_count'> {
  const { body } = message;
  const end = Math.min(truncate, body.length);
  if (end > ANSWER_LIMIT_BYTES) {
    throw badRequest(
      `a body of ${body.length} bytes is more than the ${ANSWER_LIMIT_BYTES} of an answer; give truncate`,
    );
  }
  const text = encoding === 'auto' ? textBefore(body, end) : undefined;
  const properties = Object.entries(decodeProperties(message)).map(([name, value]) => [
    snakeCase(name),
    typeof value === 'object' ? tableToJson(value) : value,
  ]);
  return {
    exchange: message.exchange,
    routing_key: message.routingKey,
    properties: Object.fromEntries(properties),
    payload: text ?? body.toString('base64', 0, end),
    payload_encoding: text === undefined ? 'base64' : 'string',
    payload_bytes: body.length,
  };
}
