import { z } from 'zod';
import { limits, tags } from '../../api/schemas.ts';
import { permission } from '../permissions/schemas.ts';

export const user = z.object({
  name: z.string(),
  tags,
  password_hash: z.string(),
  hashing_algorithm: z.string(),
  limits,
});

export const whoami = z.object({ name: z.string(), tags, is_internal_user: z.boolean() });

export const session = z.object({
  name: z.string(),
  tags,
  permissions: z.array(permission),
  backend: z.string().optional().describe('The backend that grants the rights'),
});
