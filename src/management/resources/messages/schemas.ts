import { z } from 'zod';
import { MESSAGE_STATES } from '../../../queue/queue.ts';
import { epochMs, objectKind, pageCounts, table } from '../../api/schemas.ts';

const messageProperties = z
  .object({
    content_type: z.string(),
    content_encoding: z.string(),
    headers: table,
    delivery_mode: z.number(),
    priority: z.number(),
    correlation_id: z.string(),
    reply_to: z.string(),
    expiration: z.string(),
    message_id: z.string(),
    timestamp: z.number(),
    type: z.string(),
    user_id: z.string(),
    app_id: z.string(),
    cluster_id: z.string(),
  })
  .partial();

export const message = z.object({
  exchange: z.string(),
  routing_key: z.string(),
  redelivered: z.boolean(),
  message_count: z.number().describe('Ready messages behind this one'),
  properties: messageProperties,
  payload: z.string(),
  payload_encoding: z.enum(['string', 'base64']),
  payload_bytes: z.number().describe('The whole body, also where `truncate` cut it'),
});

export const browsedMessage = message.extend({
  message_count: z
    .number()
    .nullable()
    .describe('Messages behind this one. Null by id or with `after`, except in a stream'),
  id: z.string().describe('Its place in this queue, for `ids` in a replay'),
  state: z.enum(MESSAGE_STATES),
  age_ms: z.number().describe('Since it entered the queue'),
  delivery_count: z.number(),
  due_at: epochMs.nullable().describe('When its retry wait ends'),
  holder: z
    .object({ consumer_tag: z.string().nullable(), connection: z.string(), channel: z.number(), delivered_at: epochMs })
    .nullable()
    .describe('Who has it unacked. A get has no tag'),
  died_in: z.string().nullable().describe("Where a replay sends it, by the broker's own record and not by `x-death`"),
  offset: z.number().optional().describe('Only in a stream, as is the next'),
  stored_at: epochMs.optional(),
});

const next = z.string().nullable().describe('As `after`, it goes on from here. Null at the end');

export const browsedPage = pageCounts.extend({ items: z.array(browsedMessage), scanned: z.number(), next });

export const exportedBatch = z.object({
  lines: z.string().describe('One line for each message, as `leveretctl import_messages` reads them'),
  count: z.number(),
  next,
});

const missing = z.array(z.string()).describe('The ids that name no message');

export const actionResult = z.object({ count: z.number(), missing });

export const publishResult = z.object({
  routed: z.boolean(),
  queues: z.array(z.string()).optional().describe('With `?explain=true`: the queues that it was routed to'),
  outcomes: z
    .array(z.object({ queue: z.string(), outcome: z.enum(['took', 'refused', 'duplicate']) }))
    .optional()
    .describe('With `?explain=true`: what each of those did with it'),
  hidden: z
    .number()
    .optional()
    .describe('With `?explain=true`: how many more queues there were, which the user may not read'),
  delayed: z.boolean().optional().describe('With `?explain=true`: it waits in a delayed exchange'),
  duplicate: z.boolean().optional().describe('With `?explain=true`: a deduplicating exchange has dropped it'),
});

export const replayResult = z.object({
  moved: z.number(),
  left: z.number().describe('Still in the source queue'),
  unmovable: z.number().describe('Of those, the chosen ones whose queue is unknown, gone or full'),
  full: z.array(z.string()).describe('The queues at whose length limit the replay stopped'),
  missing,
});

export const explainStep = z.object({
  exchange: z.string(),
  type: z.string().optional().describe('Absent where the exchange does not exist'),
  via: z.enum(['publish', 'binding', 'alternate']),
  matched: z.array(
    z.object({ destination: z.string(), destination_type: objectKind, routing_key: z.string(), arguments: table }),
  ),
  alternate_exchange: z.string().optional().describe('Where the message went since nothing matched'),
  reason: z.string().optional().describe('Why nothing matched'),
});

export const explanation = z.object({
  queues: z.array(z.string()),
  hidden: z.number().describe('How many more queues it would reach, which the user may not read'),
  delayed: z.boolean().describe('It would wait in a delayed exchange'),
  internal: z.boolean().describe('The exchange refuses a publish. The rest tells of a message from another exchange'),
  steps: z.array(explainStep),
});

export const delayedMessage = z.object({
  message_id: z.string().nullable(),
  routing_key: z.string(),
  due_at: epochMs,
  cron: z.string().optional().describe('Only for a recurring message, as is the next'),
  cron_timezone: z.string().optional(),
});

export const delayedPage = pageCounts.extend({ items: z.array(delayedMessage), scanned: z.number(), next });

export const delayedContent = delayedMessage.extend(message.omit({ redelivered: true, message_count: true }).shape);

export const releaseResult = z.object({
  released: z.number(),
  unroutable: z.number().describe('Of those, the ones that reached no queue and were dropped'),
  refused: z.number().describe('Of those, the ones that a full queue refused'),
});

export const dropTotal = z.object({
  vhost: z.string(),
  reason: z.string(),
  description: z.string().describe('The reason in plain words'),
  count: z.number(),
  started_at: epochMs.describe('When the vhost was loaded, and the counting began'),
});

export const drop = z.object({
  vhost: z.string(),
  reason: z.string(),
  description: z.string().describe('The reason in plain words'),
  exchange: z.string(),
  routing_key: z.string(),
  queue: z.string().nullable(),
  count: z.number(),
  message_ids: z.array(z.string()).describe('Of the latest five that had one, newest first'),
  last_at: epochMs,
});

export const backlogResult = z.object({
  stored: z.number().describe('So many, from the first on, are in the queue'),
  refusal: z.string().optional().describe('Why the next is not'),
  next_offset: z.number().optional().describe('Where the copy of a stream goes on'),
});
