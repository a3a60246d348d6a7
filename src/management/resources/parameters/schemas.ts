import { z } from 'zod';

export const globalParameter = z.object({ name: z.string(), value: z.unknown() });

export const parameter = globalParameter.extend({ vhost: z.string(), component: z.string() });
