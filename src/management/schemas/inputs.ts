/** What requests and definition files may hold. They are as lenient as RabbitMQ, since files in use depend on that. */
import { z } from 'zod';
import { compilePattern } from '../../base/pattern.ts';
import { HASHING_ALGORITHMS, type HashingAlgorithm } from '../../broker/auth/passwords.ts';
import type { JsonValue } from '../../codec/field-values.ts';
import { isObject } from '../api/json.ts';
import { policyTargets } from './topology.ts';

export const shortString = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= 255, 'is longer than 255 bytes')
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

const nestsWithin = (value: unknown, depth: number): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (depth > 0 && Object.values(value).every((inner) => nestsWithin(inner, depth - 1)));

export const json = z
  .unknown()
  .refine((value) => value !== undefined, { error: 'is required', abort: true })
  .refine((value) => nestsWithin(value, MAX_NESTING), { error: `nests deeper than ${MAX_NESTING}`, abort: true });

const hasShortNames = (value: unknown): boolean =>
  typeof value !== 'object' ||
  value === null ||
  Object.entries(value).every(([key, inner]) => Buffer.byteLength(key) <= 255 && hasShortNames(inner));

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

export const queue = z.object({
  durable: flag.default(false),
  auto_delete: flag.default(false),
  arguments: table.default({}),
});

export const exchange = queue.extend({ type: z.string().default('direct'), internal: flag.default(false) });

export const binding = z.object({ routing_key: shortString.default(''), arguments: table.default({}) });

export const policy = z.object({
  pattern,
  definition: table,
  priority: integer.default(0),
  'apply-to': policyTargets.default('all'),
});

export const user = z.object({
  password: z.string().nullish(),
  password_hash: z.base64().nullish(),
  hashing_algorithm: z.enum(Object.keys(HASHING_ALGORITHMS) as HashingAlgorithm[]).nullish(),
  tags: tags.optional(),
});

export const permission = z.object({ configure: pattern, write: pattern, read: pattern });

export const topicPermission = z.object({ exchange: shortString, write: pattern, read: pattern });

export const vhost = z.object({
  description: z.string().optional(),
  tags: tags.optional(),
  // RabbitMQ 3.13 exports the word for a vhost without one.
  default_queue_type: z.enum(['classic', 'quorum', 'undefined', '']).nullish(),
  tracing: flag.optional(),
});

export const vhostLimits = z.strictObject({ 'max-connections': integer, 'max-queues': integer }).partial();

export const userLimits = z.strictObject({ 'max-connections': integer, 'max-channels': integer }).partial();

const octet = count.pipe(z.int().max(255));

export const publish = z.object({
  routing_key: shortString,
  payload: z.string(),
  payload_encoding: z.enum(['string', 'base64']).default('string'),
  properties: z
    .preprocess(
      (given) => (Array.isArray(given) && given.length === 0 ? {} : (given ?? {})),
      z
        .object({
          content_type: shortString,
          content_encoding: shortString,
          headers: table,
          delivery_mode: octet,
          priority: octet,
          correlation_id: shortString,
          reply_to: shortString,
          expiration: z.union([shortString, count.transform(String)]),
          message_id: shortString,
          timestamp: count,
          type: shortString,
          user_id: shortString,
          app_id: shortString,
          cluster_id: shortString,
        })
        .partial(),
    )
    .default({}),
});

export const payloadFormat = z.object({
  encoding: z.enum(['auto', 'base64']).default('auto'),
  truncate: count.optional().describe('Bytes of each body to show'),
});

export const login = z.object({ username: z.string(), password: z.string() });
