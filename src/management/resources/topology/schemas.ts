import { z } from 'zod';
import { objectKind, table } from '../../api/schemas.ts';

export const topologyNode = z.object({
  kind: objectKind,
  name: z.string(),
  type: z.string().optional(),
  missing: z.boolean().describe('Named as a dead-letter or alternate exchange, but not declared'),
  messages: z.number().optional(),
  consumers: z.number().optional(),
});

export const topologyEdge = z.object({
  kind: z.enum(['binding', 'alternate', 'dead_letter']),
  source: z.string(),
  source_type: objectKind,
  destination: z.string(),
  destination_type: objectKind,
  routing_key: z.string().optional(),
  arguments: table.optional(),
});

export const topology = z.object({
  nodes: z.array(topologyNode),
  edges: z.array(topologyEdge),
  truncated: z.boolean().describe('More objects are in reach than `limit` allows'),
});
