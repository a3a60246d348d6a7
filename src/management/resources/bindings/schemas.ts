import { z } from 'zod';
import { objectKind, table } from '../../api/schemas.ts';

export const binding = z.object({
  source: z.string(),
  vhost: z.string(),
  destination: z.string(),
  destination_type: objectKind,
  routing_key: z.string(),
  arguments: table,
  properties_key: z.string(),
});
