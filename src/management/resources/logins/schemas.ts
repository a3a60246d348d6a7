import { z } from 'zod';
import { epochMs, tags } from '../../api/schemas.ts';

export const trial = z.object({
  username: z.string().default(''),
  password: z.string().optional().describe('A password or a token. Without one, the name stands for a certificate'),
  from: z.union([z.ipv4(), z.ipv6()]).default('127.0.0.1').describe("The client's address"),
  vhost: z.string().optional().describe('The only vhost to ask about'),
  queue: z.string().optional().describe('A queue to ask about'),
  exchange: z.string().optional().describe('An exchange to ask about'),
  routing_key: z.string().optional().describe('A key to ask about, as if that exchange were a topic exchange'),
});

const patterns = z.object({ configure: z.string(), write: z.string(), read: z.string() });

export const trialResult = z.object({
  accepted: z.boolean(),
  refusals: z.array(z.string()).describe('Of the backends that were asked and did not accept'),
  user: z.string().optional(),
  authenticated_by: z.string().optional(),
  backend: z.string().optional().describe('The one that grants the rights'),
  tags: tags.optional(),
  expires_at: epochMs.optional(),
  vhosts: z.array(
    z.object({
      vhost: z.string(),
      patterns: patterns.optional().describe('Missing if the provider is asked about each name'),
      resources: z.array(z.object({ resource: z.string(), name: z.string(), allowed: z.array(z.string()) })),
    }),
  ),
});
