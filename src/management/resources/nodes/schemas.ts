import { z } from 'zod';
import { epochMs, rated } from '../../api/schemas.ts';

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

export const loginAttempts = z.object({
  protocol: z.string(),
  auth_attempts: z.number(),
  auth_attempts_failed: z.number(),
  auth_attempts_succeeded: z.number(),
});

export const certificate = z.object({
  setting: z.string().describe('The key that names its file'),
  subject: z.string(),
  expires_at: epochMs,
});

export const contexts = z.array(
  z.object({ node: z.string(), description: z.string(), path: z.string(), port: z.string() }),
);

export const exchangeTypes = z.array(z.object({ name: z.string(), description: z.string(), enabled: z.boolean() }));

export const versions = {
  leveret_version: z.string(),
  rabbitmq_version: z.string(),
  erlang_version: z.string(),
  erlang_full_version: z.string(),
  crypto_lib_version: z.string(),
};

export const churn = rated(
  'connection_created',
  'connection_closed',
  'channel_created',
  'channel_closed',
  'queue_declared',
  'queue_created',
  'queue_deleted',
);

export const node = z.object({
  ...versions,
  name: z.string(),
  type: z.literal('disc'),
  running: z.boolean(),
  being_drained: z.boolean(),
  partitions: z.array(z.string()),
  vhosts: z.array(z.string()).describe('The vhosts that this node owns'),
  store: z.string().describe('`lmdb`, `postgres` or `memory`'),
  store_size_bytes: z.number().describe('Bytes of the data file, or 0 unless the store is `lmdb`'),
  store_free_bytes: z.number().describe('Bytes of the data file that are free for reuse'),
  os_pid: z.string(),
  uptime: z.number().describe('Milliseconds'),
  processors: z.number(),
  run_queue: z.number(),
  ...rated('mem_used', 'disk_free'),
  ...churn,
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
  applications: z.array(z.object({ name: z.string(), description: z.string(), version: z.string() })),
  auth_mechanisms: z.array(z.object({ name: z.string(), description: z.string(), enabled: z.boolean() })),
  contexts,
  log_files: z.array(z.string()),
  exchange_types: exchangeTypes,
  listeners: z.array(listener),
});
