import { z } from 'zod';
import { messageStats, messageTotals } from './common.ts';

const tags = z.array(z.string()).readonly();
const limits = z.record(z.string(), z.number());

export const user = z.object({
  name: z.string(),
  tags,
  password_hash: z.string(),
  hashing_algorithm: z.string(),
  limits,
});

export const whoami = z.object({ name: z.string(), tags, is_internal_user: z.literal(true) });

const patterns = { write: z.string(), read: z.string() };

export const permission = z.object({ user: z.string(), vhost: z.string(), configure: z.string(), ...patterns });

export const topicPermission = z.object({ user: z.string(), vhost: z.string(), exchange: z.string(), ...patterns });

export const session = z.object({ name: z.string(), tags, permissions: z.array(permission) });

const vhostMetadata = z.object({ description: z.string(), tags, default_queue_type: z.string() });

export const vhost = vhostMetadata.extend({
  name: z.string(),
  metadata: vhostMetadata,
  tracing: z.boolean(),
  cluster_state: z.record(z.string(), z.enum(['running', 'stopped'])).describe('Keyed by the node that owns it'),
  ...messageTotals.partial().shape,
  messages_waiting: z.number().optional(),
  messages_delayed: z.number().optional(),
  message_stats: messageStats.optional(),
});

export const vhostLimits = z.object({ vhost: z.string(), value: limits });

export const userLimits = z.object({ user: z.string(), value: limits });

export const globalParameter = z.object({ name: z.string(), value: z.unknown() });

export const parameter = globalParameter.extend({ vhost: z.string(), component: z.string() });

export const importReport = z.object({
  skipped: z.array(z.object({ kind: z.string(), name: z.string(), vhost: z.string().optional(), reason: z.string() })),
});
