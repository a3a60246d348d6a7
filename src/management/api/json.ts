import type { z } from 'zod';
import { exactJson } from '../../base/exact-json.ts';
import { isObject } from '../../base/input.ts';
import type { Pacer } from '../../base/pacer.ts';
import { validate } from '../../model/inputs.ts';
import { type Chunks, inChunks } from './chunks.ts';
import { badRequest } from './errors.ts';

/** Refuses a body that is not an object in plain words, since the schema's error would have no field to name. */
export function validateBody<Output>(schema: z.ZodType<Output>, body: unknown): Output {
  if (body === undefined) throw badRequest('the body is empty; expected a JSON object');
  if (!isObject(body)) throw badRequest(`the body is ${kindOf(body)}; expected a JSON object`);
  return validate(schema, body);
}

function kindOf(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'bigint') return 'a number';
  return Array.isArray(value) ? 'a list' : `a ${typeof value}`;
}

/** An item of a long list that is built only when it is written, so that the list never exists in memory as a whole. */
export class Deferred {
  readonly toJSON: () => unknown;

  constructor(build: () => unknown) {
    this.toJSON = build;
  }
}

/** `JSON.stringify` in slices. It is cut between the items of the outermost arrays. */
export const jsonChunks = (value: unknown, pacer: Pacer): Chunks => inChunks(jsonPieces(value), pacer);

function* jsonPieces(value: unknown): Generator<string> {
  if (Array.isArray(value)) {
    yield '[';
    for (const [index, item] of value.entries()) yield `${index > 0 ? ',' : ''}${exactJson(item)}`;
    yield ']';
  } else if (isObject(value) && !(value instanceof Deferred)) {
    yield '{';
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    for (const [index, [name, field]] of fields.entries()) {
      yield `${index > 0 ? ',' : ''}${JSON.stringify(name)}:`;
      yield* jsonPieces(field);
    }
    yield '}';
  } else {
    yield exactJson(value);
  }
}

export async function jsonText(value: unknown, pacer: Pacer): Promise<string> {
  let text = '';
  for await (const chunk of jsonChunks(value, pacer)) text += chunk;
  return text;
}

const OBJECT_BYTES = 64;
const DEFERRED_BYTES = 200;
/** A longer list is judged by this many of its items. Messages differ most in size, and a page has 500 at most. */
const SAMPLED_ITEMS = 500;

/** Roughly the memory that an answer holds until it is written. */
export function estimateBytes(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (value instanceof Deferred) return DEFERRED_BYTES;
  if (typeof value !== 'object' || value === null) return 8;
  const items: unknown[] = Array.isArray(value) ? value : Object.values(value);
  const stride = Math.ceil(items.length / SAMPLED_ITEMS);
  let bytes = OBJECT_BYTES;
  for (let index = 0; index < items.length; index += stride) bytes += stride * estimateBytes(items[index]);
  return bytes;
}
