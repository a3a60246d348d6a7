/** The entries of a definitions file. The HTTP API takes the same shapes as the bodies of its requests. */
import { z } from 'zod';
import { HASHING_ALGORITHMS, type HashingAlgorithm } from '../broker/auth/passwords.ts';
import { QUEUE_TYPE_NAMES } from '../model/broker-settings.ts';
import { flag, integer, pattern, shortString, table, tags } from '../model/inputs.ts';
import { APPLY_TO } from '../model/policy.ts';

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
  'apply-to': z.enum(APPLY_TO).default('all'),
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
  description: z.string().nullish(),
  tags: tags.nullish(),
  // RabbitMQ 3.13 exports the word for a vhost without one.
  default_queue_type: z.enum([...QUEUE_TYPE_NAMES, 'undefined', '']).nullish(),
  tracing: flag.optional(),
  protected_from_deletion: flag.optional(),
});

export const vhostLimits = z.strictObject({ 'max-connections': integer, 'max-queues': integer }).partial();

export const userLimits = z.strictObject({ 'max-connections': integer, 'max-channels': integer }).partial();
