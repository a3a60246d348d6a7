import { z } from 'zod';

export const health = z.looseObject({ status: z.enum(['ok', 'failed']), reason: z.string().optional() });
