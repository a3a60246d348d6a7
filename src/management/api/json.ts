import type { z } from 'zod';
import { exactJson } from '../../base/exact-json.ts';
import { isObject } from '../../base/json.ts';
import { inChunks } from '../../base/pacing.ts';
import { validate } from '../../model/inputs.ts';
import { badRequest } from './errors.ts';

/** Every body is an object. What is not one has no field to name. */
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
export const jsonChunks = (value: unknown): AsyncGenerator<string, void> => inChunks(jsonPieces(value));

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

export async function jsonText(value: unknown): Promise<string> {
  let text = '';
  for await (const chunk of jsonChunks(value)) text += chunk;
  return text;
}
