import { z } from 'zod';
import { epochMs } from '../../api/schemas.ts';

const link = z.object({
  vhost: z.string(),
  node: z.string(),
  timestamp: z.string().describe('When its state last changed, in UTC'),
  forwarded: z.number().describe('Messages moved since it was started on this node'),
  rate: z.number().describe('Messages a second'),
  pending: z.number().describe('Read from the source, and not yet confirmed by the destination'),
  last_error: z.string().optional().describe('The latest reason for which it failed or was blocked'),
  last_error_at: epochMs.optional(),
});

const text = z.string().optional();

export const shovel = link.extend({
  name: z.string(),
  type: z.enum(['dynamic', 'static']),
  state: z.enum(['starting', 'running', 'blocked', 'terminated']),
  reason: text.describe('Why it is blocked or terminated'),
  remaining: z.union([z.number(), z.literal('unlimited')]),
  src_uri: z.string(),
  src_protocol: z.string(),
  src_queue: text,
  src_exchange: text,
  src_exchange_key: text,
  dest_uri: z.string(),
  dest_protocol: z.string(),
  dest_queue: text,
  dest_exchange: text,
  dest_exchange_key: text,
});

export const federationLink = link.extend({
  id: z.string(),
  type: z.enum(['exchange', 'queue']),
  status: z.enum(['starting', 'running', 'error']),
  error: text.describe('Why it has failed, or is running and blocked'),
  upstream: z.string(),
  uri: z.string(),
  exchange: text,
  upstream_exchange: text,
  queue: text,
  upstream_queue: text,
});
