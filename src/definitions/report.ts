import { z } from 'zod';

const counts = z.object({ written: z.number(), unchanged: z.number() });

const skipped = z.object({
  kind: z.string(),
  name: z.string(),
  vhost: z.string().optional(),
  reason: z.string(),
  exists: z.boolean().optional().describe('One of that name is there already'),
});

const vhostReport = z.object({
  name: z.string(),
  policies: counts.describe('Operator policies too'),
  exchanges: counts,
  queues: counts,
  bindings: counts,
  links: counts.optional().describe('Shovels, upstreams and sets of upstreams, if the file has any'),
});

export const importReport = z.object({
  imported: z
    .object({
      users: z.number(),
      vhosts: z.number(),
      vhost_limits: z.number(),
      permissions: z.number(),
      topic_permissions: z.number(),
      global_parameters: z.number(),
    })
    .describe('How many were created or brought in line with the file'),
  vhosts: z.array(vhostReport).describe('What went into each vhost'),
  skipped: z.array(skipped),
});

export type Skipped = z.infer<typeof skipped>;
export type VhostReport = z.infer<typeof vhostReport>;
export type ImportReport = z.infer<typeof importReport>;
