import { z } from 'zod';
import { QUEUE_TYPE_NAMES } from '../../../model/broker-settings.ts';
import { QUEUE_STATES } from '../../../queue/queue.ts';
import { messageTotals, queueMessageStats, table } from '../../api/schemas.ts';
import { consumer, peer } from '../clients/schemas.ts';
import { effectiveSetting } from '../policies/schemas.ts';
import { streamInfo } from '../streams/schemas.ts';

export const queue = messageTotals.extend({
  name: z.string(),
  vhost: z.string(),
  node: z.string(),
  type: z.enum(QUEUE_TYPE_NAMES),
  state: z.enum(QUEUE_STATES).describe('Unless `running`, what keeps the queue from delivering'),
  durable: z.boolean(),
  auto_delete: z.boolean(),
  exclusive: z.boolean(),
  arguments: table,
  policy: z.string().optional(),
  operator_policy: z.string().optional(),
  effective_policy_definition: table,
  effective_settings: z.array(effectiveSetting),
  delivery_limit: z
    .union([z.number(), z.literal('unlimited')])
    .optional()
    .describe('Only for a quorum queue, as are the next three'),
  leader: z.string().optional(),
  members: z.array(z.string()).optional().describe('The one node that serves it'),
  online: z.array(z.string()).optional(),
  consumers: z.number(),
  consumer_capacity: z
    .number()
    .optional()
    .describe("The share of the last minute's samples with no message ready, or 0 without a consumer"),
  consumer_utilisation: z.number().optional().describe('The same'),
  idle_since: z.string().optional().describe('Only after five seconds without traffic'),
  head_message_timestamp: z
    .number()
    .nullable()
    .optional()
    .describe('In a list, only at /queues/detailed or if `columns` names it'),
  owner_pid_details: z
    .object({ name: z.string(), ...peer })
    .optional()
    .describe("An exclusive queue's connection"),
  exclusive_consumer_tag: z.string().nullable(),
  single_active_consumer_tag: z.string().nullable(),
  messages_waiting: z.number().describe('Requeued messages that wait for their retry. Part of `messages`'),
  messages_parked: z
    .number()
    .describe('Kept after the default delivery limit, and no longer delivered. Part of `messages`'),
  messages_dlx: z.number().describe('At-least-once dead letters that no queue has taken yet. Part of `messages`'),
  messages_backlog: z.number().describe('As `messages`, but 0 for a stream, whose messages wait for nobody'),
  message_bytes: z.number(),
  message_bytes_ready: z.number(),
  message_bytes_unacknowledged: z.number(),
  oldest_unacked_age_ms: z.number().nullable(),
  messages_dead_lettered: z.number().describe('Since its vhost was loaded, as the next is'),
  messages_dropped: z.number(),
  oldest_message_age_ms: z.number().nullable(),
  stream: streamInfo.optional().describe('Only for a stream, as are the next two'),
  readers: z.record(z.string(), z.number()).optional().describe('Its consumers, under the name of its node'),
  segments: z.number().optional().describe('How many segment files RabbitMQ would need for it'),
  message_stats: queueMessageStats,
});

export const group = z.object({
  key: z.string(),
  messages: z.number().describe('Ready, or waiting for a retry'),
  waits_for: z
    .enum(['ack', 'retry', 'consumer', 'queue'])
    .describe(
      "`consumer` and `queue` are for a free group: it waits for its turn, or for what the queue's `state` says",
    ),
  consumer_tag: z.string().nullable().describe('Of the consumer that has to ack'),
  connection_name: z.string().nullable(),
});

export const groupReport = z.object({
  group_by: z.string(),
  items: z.array(group).describe('The longest first'),
  messages_ungrouped: z.number(),
  exact: z.boolean().describe('False if there were too many groups to count all, so that a count may be too low'),
});

export const queueDetail = queue.extend({
  consumer_details: z.array(consumer),
});
