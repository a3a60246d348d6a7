import { z } from 'zod';
import { limits } from '../../api/schemas.ts';

export const vhostLimits = z.object({ vhost: z.string(), value: limits });

export const userLimits = z.object({ user: z.string(), value: limits });
