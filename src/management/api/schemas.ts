/** The parts that answers of several resources share. */
import { z } from 'zod';

/** A field table or a policy's definition, as JSON. */
export const table = z.record(z.string(), z.unknown());

export const epochMs = z.number().describe('Milliseconds since 1970');

export const failure = z.object({
  error: z.string(),
  reason: z.string(),
  session_ended: z
    .enum(['expired', 'user_deleted', 'password_changed', 'refused', 'no_tag', 'unknown'])
    .optional()
    .describe("With a 401, why the console's session has ended"),
});

export const rate = z.object({
  rate: z.number().describe('Change per second over the last 5 to 10 seconds'),
  samples: z
    .array(z.object({ timestamp: epochMs, sample: z.number() }))
    .optional()
    .describe('Newest first. Only with `msg_rates_age`, `lengths_age`, `data_rates_age` or `node_stats_age`'),
  avg: z.number().optional(),
  avg_rate: z.number().optional(),
});

type RatedShape<Name extends string> = Record<Name, z.ZodNumber> & Record<`${Name}_details`, typeof rate>;

/** RabbitMQ gives each figure as `name`, with its rate in `name_details`. */
export function rated<const Name extends string>(...names: Name[]): RatedShape<Name> {
  const fields = names.flatMap((name) => [
    [name, z.number()],
    [`${name}_details`, rate],
  ]);
  return Object.fromEntries(fields);
}

export const pageCounts = z.object({
  page: z.number(),
  page_size: z.number(),
  page_count: z.number(),
  item_count: z.number(),
  filtered_count: z.number(),
  total_count: z.number(),
});

export const pageOf = (item: z.ZodType): z.ZodType => pageCounts.extend({ items: z.array(item) });

export const messageTotals = z.object(rated('messages', 'messages_ready', 'messages_unacknowledged'));

export const queueMessageStats = z.object(
  rated('publish', 'deliver', 'deliver_no_ack', 'get', 'get_no_ack', 'get_empty', 'deliver_get', 'redeliver', 'ack'),
);

export const messageStats = queueMessageStats.extend(rated('confirm', 'return_unroutable', 'drop_unroutable'));

export const objectKind = z.enum(['queue', 'exchange']);

export const tags = z.array(z.string()).readonly();

export const limits = z.record(z.string(), z.number());
