import { z } from 'zod';
import { messageStats, messageTotals } from '../../api/schemas.ts';
import { alarm, churn, contexts, exchangeTypes, listener, versions } from '../nodes/schemas.ts';

export const overview = z.object({
  ...versions,
  product_name: z.string(),
  product_version: z.string(),
  management_version: z.string(),
  cluster_name: z.string(),
  node: z.string(),
  node_tags: z.record(z.string(), z.string()),
  cluster_tags: z.record(z.string(), z.string()),
  rates_mode: z.literal('basic'),
  default_queue_type: z.string(),
  statistics_db_event_queue: z.number(),
  disable_stats: z.boolean(),
  enable_queue_totals: z.boolean(),
  is_op_policy_updating_enabled: z.boolean(),
  exchange_types: exchangeTypes,
  message_stats: messageStats,
  queue_totals: messageTotals.extend({
    messages_waiting: z.number(),
    messages_parked: z.number(),
    messages_delayed: z.number(),
    messages_in_streams: z.number().describe('Not part of `messages`'),
  }),
  churn_rates: z.object(churn),
  object_totals: z.object({
    connections: z.number(),
    channels: z.number(),
    consumers: z.number(),
    exchanges: z.number(),
    queues: z.number(),
  }),
  alarms: z.array(alarm),
  listeners: z.array(listener),
  contexts,
});
