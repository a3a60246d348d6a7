import type { z } from 'zod';
import { inChunks } from '../pacing.ts';
import { badRequest } from './errors.ts';

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Drops a byte order mark. */
function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw badRequest('not_json: the text is not UTF-8');
  }
}

/** Undefined if there is nothing but white space. */
export function parseJson(bytes: Uint8Array): unknown {
  const whole = decodeText(bytes);
  const text = whole.trim();
  try {
    return text === '' ? undefined : JSON.parse(text);
  } catch (error) {
    const { message } = error as SyntaxError;
    const before = whole.slice(0, whole.length - whole.trimStart().length + faultIndex(text, message));
    // V8 quotes the text around the fault, which may be a password.
    const cause = message.replace(/, (\.\.\.)?".*| in JSON at position.*| at position.*/s, '');
    throw badRequest(`not_json: ${cause} near line ${lineAfter(before)}`);
  }
}

const QUOTED_BEFORE_FAULT = 10;

/** V8 gives a position for some faults. For an unexpected token it only quotes the text around it. */
function faultIndex(text: string, message: string): number {
  const [, token, isCut, quoted] = /^Unexpected token '(.)', (\.\.\.)?"(.*)"/s.exec(message) ?? [];
  if (token && quoted) return isCut ? text.indexOf(quoted) + QUOTED_BEFORE_FAULT : text.indexOf(token);
  return Number(/at position (\d+)/.exec(message)?.[1] ?? text.length);
}

function lineAfter(text: string): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

/** Refuses with the first few faults, each named by its field. */
export function validate<Output>(schema: z.ZodType<Output>, input: unknown, subject = ''): Output {
  const result = schema.safeParse(input, { error: (issue) => (issue.input === undefined ? 'is required' : undefined) });
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  throw badRequest(`${subject}${faults.join('; ')}`);
}

/** Every body is an object. What is not one has no field to name. */
export function validateBody<Output>(schema: z.ZodType<Output>, body: unknown): Output {
  if (body === undefined) throw badRequest('the body is empty; expected a JSON object');
  if (!isObject(body)) throw badRequest(`the body is ${kindOf(body)}; expected a JSON object`);
  return validate(schema, body);
}

function kindOf(value: unknown): string {
  if (value === null) return 'null';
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
    for (const [index, item] of value.entries()) yield `${index > 0 ? ',' : ''}${JSON.stringify(item)}`;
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
    yield JSON.stringify(value);
  }
}

export async function jsonText(value: unknown): Promise<string> {
  let text = '';
  for await (const chunk of jsonChunks(value)) text += chunk;
  return text;
}
