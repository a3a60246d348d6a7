import { z } from 'zod';
import { epochMs, messageStats, rated, table } from '../../api/schemas.ts';

export const peer = { peer_host: z.string(), peer_port: z.number() };
const clientName = { user_provided_name: z.string().optional().describe('What the client calls its connection') };

export const connection = z.object({
  name: z.string(),
  node: z.string(),
  vhost: z.string(),
  user: z.string(),
  ...clientName,
  type: z.literal('network'),
  protocol: z.string(),
  state: z.enum(['running', 'blocking', 'blocked', 'closing']),
  auth_mechanism: z.string(),
  auth_backend: z.string().describe('The backend that grants the rights'),
  token_expires_at: epochMs.optional(),
  ssl: z.boolean(),
  ssl_protocol: z.string().optional(),
  ssl_cipher: z.string().optional(),
  peer_cert_subject: z.string().optional(),
  peer_cert_issuer: z.string().optional(),
  peer_cert_validity: z.string().optional(),
  host: z.string(),
  port: z.number(),
  ...peer,
  channels: z.number(),
  channel_max: z.number(),
  frame_max: z.number(),
  timeout: z.number().describe('The heartbeat interval in seconds'),
  connected_at: epochMs,
  client_properties: table,
  ...rated('recv_oct', 'send_oct'),
  send_pend: z.number().describe('Bytes that wait to be written'),
});

export const channel = z.object({
  name: z.string(),
  number: z.number(),
  node: z.string(),
  vhost: z.string(),
  user: z.string(),
  state: z.literal('running'),
  connection_details: z.object({ name: z.string(), ...clientName, ...peer }),
  confirm: z.boolean(),
  transactional: z.boolean(),
  consumer_count: z.number(),
  prefetch_count: z.number(),
  global_prefetch_count: z.number(),
  messages_unacknowledged: z.number(),
  messages_unconfirmed: z.number(),
  messages_uncommitted: z.number(),
  acks_uncommitted: z.number(),
  message_stats: messageStats.partial(),
});

export const consumer = z.object({
  consumer_tag: z.string(),
  queue: z.object({ name: z.string(), vhost: z.string() }),
  channel_details: z.object({
    name: z.string(),
    number: z.number(),
    node: z.string(),
    user: z.string(),
    connection_name: z.string(),
    ...clientName,
    ...peer,
  }),
  ack_required: z.boolean(),
  exclusive: z.boolean(),
  active: z.boolean(),
  activity_status: z.enum(['up', 'single_active', 'waiting']),
  prefetch_count: z.number(),
  messages_unacknowledged: z.number(),
  consumer_timeout: z.number().describe('Milliseconds that a delivery may stay unacknowledged'),
  arguments: table,
});

export const channelDetail = channel.extend({ consumer_details: z.array(consumer) });
