import { z } from 'zod';
import { messageStats, messageTotals, rated, tags } from '../../api/schemas.ts';

const vhostMetadata = z.object({ description: z.string(), tags, default_queue_type: z.string() });

export const vhost = vhostMetadata.extend({
  name: z.string(),
  metadata: vhostMetadata.extend({ protected_from_deletion: z.boolean().optional() }),
  protected_from_deletion: z.boolean(),
  tracing: z.boolean(),
  cluster_state: z.record(z.string(), z.enum(['running', 'stopped'])).describe('Keyed by the node that owns it'),
  ...messageTotals.partial().shape,
  messages_waiting: z.number().optional(),
  messages_parked: z.number().optional(),
  messages_delayed: z.number().optional(),
  messages_in_streams: z.number().optional(),
  ...z.object(rated('recv_oct', 'send_oct')).partial().shape,
  message_stats: messageStats.optional(),
});
