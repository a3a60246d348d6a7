import { z } from 'zod';
import { rated, table } from '../../api/schemas.ts';
import { effectiveSetting } from '../policies/schemas.ts';

export const exchange = z.object({
  name: z.string(),
  vhost: z.string(),
  type: z.string(),
  durable: z.boolean(),
  auto_delete: z.boolean(),
  internal: z.boolean(),
  arguments: table,
  policy: z.string().optional(),
  effective_settings: z.array(effectiveSetting),
  messages_delayed: z.number().optional().describe('On `x-delayed-message` exchanges'),
  message_stats: z.object(rated('publish_in', 'publish_out')),
});
