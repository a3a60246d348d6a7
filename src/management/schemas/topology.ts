import { z } from 'zod';
import { consumer } from '../resources/clients/schemas.ts';
import { messageTotals, queueMessageStats, rated, table } from './common.ts';

export const effectiveSetting = z.object({
  name: z.string().describe('The policy key, which is the argument without `x-`: `message-ttl`'),
  value: z.unknown(),
  source: z.enum(['argument', 'policy', 'operator_policy', 'default']),
});

export const queue = messageTotals.extend({
  name: z.string(),
  vhost: z.string(),
  node: z.string(),
  type: z.enum(['classic', 'quorum']),
  state: z.literal('running'),
  durable: z.boolean(),
  auto_delete: z.boolean(),
  exclusive: z.boolean(),
  arguments: table,
  policy: z.string().optional(),
  operator_policy: z.string().optional(),
  effective_policy_definition: table,
  consumers: z.number(),
  exclusive_consumer_tag: z.string().nullable(),
  single_active_consumer_tag: z.string().nullable(),
  messages_waiting: z.number().describe('Requeued messages that wait for their retry. Part of `messages`'),
  message_bytes: z.number(),
  message_bytes_ready: z.number(),
  message_bytes_unacknowledged: z.number(),
  oldest_message_age_ms: z.number().nullable(),
  message_stats: queueMessageStats,
});

export const queueDetail = queue.extend({
  consumer_details: z.array(consumer),
  effective_settings: z.array(effectiveSetting),
});

export const exchange = z.object({
  name: z.string(),
  vhost: z.string(),
  type: z.string(),
  durable: z.boolean(),
  auto_delete: z.boolean(),
  internal: z.boolean(),
  arguments: table,
  policy: z.string().optional(),
  messages_delayed: z.number().optional().describe('On `x-delayed-message` exchanges'),
  message_stats: z.object(rated('publish_in', 'publish_out')),
});

export const exchangeDetail = exchange.extend({ effective_settings: z.array(effectiveSetting) });

export const objectKind = z.enum(['queue', 'exchange']);

export const binding = z.object({
  source: z.string(),
  vhost: z.string(),
  destination: z.string(),
  destination_type: objectKind,
  routing_key: z.string(),
  arguments: table,
  properties_key: z.string(),
});

export const topologyNode = z.object({
  kind: objectKind,
  name: z.string(),
  type: z.string().optional(),
  missing: z.boolean().describe('Named as a dead-letter or alternate exchange, but not declared'),
  messages: z.number().optional(),
  consumers: z.number().optional(),
});

export const topologyEdge = z.object({
  kind: z.enum(['binding', 'alternate', 'dead_letter']),
  source: z.string(),
  source_type: objectKind,
  destination: z.string(),
  destination_type: objectKind,
  routing_key: z.string().optional(),
  arguments: table.optional(),
});

export const topology = z.object({
  nodes: z.array(topologyNode),
  edges: z.array(topologyEdge),
  truncated: z.boolean().describe('More objects are in reach than `limit` allows'),
});

export const policyTargets = z.enum(['all', 'queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges']);

export const policy = z.object({
  vhost: z.string(),
  name: z.string(),
  pattern: z.string(),
  'apply-to': policyTargets,
  priority: z.number(),
  definition: table,
});

export const policyPreview = z.object({
  total_count: z.number(),
  items: z
    .array(
      z.object({
        kind: objectKind,
        name: z.string(),
        policy: z.string().optional().describe('The policy that applies now'),
        applies: z.boolean().describe('False where another policy has the higher priority'),
      }),
    )
    .describe('The first 100 matches'),
});
