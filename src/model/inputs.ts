/** The values that requests and definitions files may hold. They are as lenient as in RabbitMQ, since files in use depend on that. */
import { z } from 'zod';
import { InvalidInput, isObject, nestsWithin } from '../base/input.ts';
import { compilePattern } from '../base/pattern.ts';
import type { JsonValue } from '../codec/field-values.ts';
import { fitsShortString } from '../codec/wire.ts';

export const shortString = z
  .string()
  .refine((text) => fitsShortString(text), 'is longer than 255 bytes')
  .refine((text) => !/\p{Surrogate}/u.test(text), 'is not valid Unicode');

export const name = shortString.refine((text) => text !== '', 'is empty');

export const flag = z.union([z.boolean(), z.stringbool()], 'expected true or false');

export const integer = z.union(
  [
    z.int(),
    z
      .string()
      .regex(/^-?\d{1,15}$/)
      .transform(Number),
  ],
  'expected an integer',
);

export const count = integer.pipe(z.int().min(0));

export const positive = integer.pipe(z.int().min(1));

const MAX_NESTING = 32;

export const json = z
  .unknown()
  .refine((value) => value !== undefined, { error: 'is required', abort: true })
  .refine((value) => nestsWithin(value, MAX_NESTING), { error: `nests deeper than ${MAX_NESTING}`, abort: true });

const hasShortNames = (value: unknown): boolean =>
  typeof value !== 'object' ||
  value === null ||
  Object.entries(value).every(([key, inner]) => fitsShortString(key) && hasShortNames(inner));

/** Not `z.record`, which drops a key called `__proto__`. Erlang writes an empty table as `[]`. */
export const table = json
  .refine(
    (value) => isObject(value) || value === null || (Array.isArray(value) && value.length === 0),
    'expected an object',
  )
  .refine(hasShortNames, 'has a key longer than 255 bytes')
  .transform((value) => (isObject(value) ? value : {}) as Record<string, JsonValue>)
  .meta({ type: 'object' });

export const tags = z
  .union([z.string(), z.array(z.string())], 'expected a list or a comma-separated string')
  .transform((given) => (typeof given === 'string' ? given.split(',') : given))
  .transform((list) => [...new Set(list.map((tag) => tag.trim()))].filter((tag) => tag !== ''));

export const pattern = z.string().superRefine((source, context) => {
  try {
    compilePattern(source);
  } catch (error) {
    context.addIssue(`invalid regular expression: ${(error as SyntaxError).message}`);
  }
});

/** Refuses with the first few faults, each named by its field. */
export function validate<Output>(schema: z.ZodType<Output>, input: unknown, subject = ''): Output {
  const result = schema.safeParse(input, { error: (issue) => (issue.input === undefined ? 'is required' : undefined) });
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  throw new InvalidInput(`${subject}${faults.join('; ')}`);
}
