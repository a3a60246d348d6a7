import { z } from 'zod';

export const importReport = z.object({
  skipped: z.array(z.object({ kind: z.string(), name: z.string(), vhost: z.string().optional(), reason: z.string() })),
});
