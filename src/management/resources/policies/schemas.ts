import { z } from 'zod';
import { APPLY_TO } from '../../../model/policy.ts';
import { objectKind, table } from '../../api/schemas.ts';

export const effectiveSetting = z.object({
  name: z.string().describe('The policy key, which is the argument without `x-`: `message-ttl`'),
  value: z.unknown(),
  source: z.enum(['argument', 'policy', 'operator_policy', 'default']),
  argument: z.string().optional().describe('The argument that sets it, whether or not it is given'),
  missing: z.boolean().optional().describe('It names an exchange that does not exist'),
});

export const policy = z.object({
  vhost: z.string(),
  name: z.string(),
  pattern: z.string(),
  'apply-to': z.enum(APPLY_TO),
  priority: z.number(),
  definition: table,
});

const policyChange = z.object({
  kind: objectKind,
  name: z.string(),
  policy: z.string().optional().describe('The policy that applies now'),
  policy_after: z.string().optional().describe('The policy that would apply'),
  applies: z.boolean().describe('Whether that is the previewed one'),
  unfit: z.string().optional().describe('Why the policy passes this queue by, although its pattern matches'),
  gains: table.describe('Settings that would take effect, given the arguments and all other policies'),
  loses: table.describe('Settings that would no longer be in effect with this value'),
});

export const policyPreview = z.object({
  total_count: z.number().describe('The objects that the policy names, or applies to now'),
  losing_count: z.number().describe('Those of them that would lose a setting'),
  items: z.array(policyChange).describe('100 at most, and first those that would lose a setting'),
  missing_exchanges: z.array(z.string()).describe('Named in the definition, but not declared'),
});
