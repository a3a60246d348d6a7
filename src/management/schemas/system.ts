import { z } from 'zod';
import { messageStats, messageTotals, rated } from './common.ts';

export const alarm = z.object({
  node: z.string(),
  resource: z.string().describe('`memory`, `disk` or `store`'),
  reason: z.string(),
});

export const listener = z.object({
  node: z.string(),
  protocol: z.string().describe('`amqp`, `amqp/ssl`, `http`, `https` or `http/prometheus`'),
  ip_address: z.string(),
  port: z.number(),
  tls: z.boolean(),
});

const exchangeTypes = z.array(z.object({ name: z.string(), description: z.string(), enabled: z.boolean() }));

const versions = {
  leveret_version: z.string(),
  rabbitmq_version: z.string(),
  erlang_version: z.string(),
  erlang_full_version: z.string(),
};

export const overview = z.object({
  ...versions,
  product_name: z.string(),
  product_version: z.string(),
  management_version: z.string(),
  cluster_name: z.string(),
  node: z.string(),
  rates_mode: z.literal('basic'),
  default_queue_type: z.string(),
  statistics_db_event_queue: z.number(),
  exchange_types: exchangeTypes,
  message_stats: messageStats,
  queue_totals: messageTotals.extend({ messages_waiting: z.number(), messages_delayed: z.number() }),
  churn_rates: z.object(
    rated(
      'connection_created',
      'connection_closed',
      'channel_created',
      'channel_closed',
      'queue_declared',
      'queue_created',
      'queue_deleted',
    ),
  ),
  object_totals: z.object({
    connections: z.number(),
    channels: z.number(),
    consumers: z.number(),
    exchanges: z.number(),
    queues: z.number(),
  }),
  alarms: z.array(alarm),
  listeners: z.array(listener),
  contexts: z.array(z.object({ node: z.string(), description: z.string(), path: z.string(), port: z.string() })),
});

export const node = z.object({
  ...versions,
  name: z.string(),
  type: z.literal('disc'),
  running: z.boolean(),
  being_drained: z.boolean(),
  partitions: z.array(z.string()),
  vhosts: z.array(z.string()).describe('The vhosts that this node owns'),
  store: z.string().describe('`lmdb`, `postgres` or `memory`'),
  os_pid: z.string(),
  uptime: z.number().describe('Milliseconds'),
  processors: z.number(),
  run_queue: z.number(),
  ...rated('mem_used', 'disk_free'),
  mem_limit: z.number(),
  mem_alarm: z.boolean(),
  disk_free_limit: z.number(),
  disk_free_alarm: z.boolean(),
  alarms: z.array(alarm),
  fd_used: z.number(),
  fd_total: z.number(),
  sockets_used: z.number(),
  sockets_total: z.number(),
  proc_used: z.number(),
  proc_total: z.number(),
  rates_mode: z.literal('basic'),
  enabled_plugins: z.array(z.string()),
  exchange_types: exchangeTypes,
  listeners: z.array(listener),
});

export const health = z.looseObject({ status: z.enum(['ok', 'failed']), reason: z.string().optional() });
