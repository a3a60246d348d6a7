import { z } from 'zod';
import { APPLY_TO } from '../../../model/policy.ts';
import { objectKind, table } from '../../api/schemas.ts';

export const effectiveSetting = z.object({
  name: z.string().describe('The policy key, which is the argument without `x-`: `message-ttl`'),
  value: z.unknown(),
  source: z.enum(['argument', 'policy', 'operator_policy', 'default']),
});

export const policy = z.object({
  vhost: z.string(),
  name: z.string(),
  pattern: z.string(),
  'apply-to': z.enum(APPLY_TO),
  priority: z.number(),
  definition: table,
});

export const policyPreview = z.object({
  total_count: z.number(),
  items: z
    .array(
      z.object({
        kind: objectKind,
        name: z.string(),
        policy: z.string().optional().describe('The policy that applies now'),
        applies: z.boolean().describe('False where another policy has the higher priority'),
      }),
    )
    .describe('The first 100 matches'),
});
