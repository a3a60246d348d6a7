import { z } from 'zod';
import { count, positive, shortString, table } from '../../../model/inputs.ts';
import type { MessageFilter } from '../../../model/message-filter.ts';

const octet = count.pipe(z.int().max(255));

export const publish = z.object({
  routing_key: shortString,
  payload: z.string(),
  payload_encoding: z.enum(['string', 'base64']).default('string'),
  properties: z
    .preprocess(
      (given) => (Array.isArray(given) && given.length === 0 ? {} : (given ?? {})),
      z
        .object({
          content_type: shortString,
          content_encoding: shortString,
          headers: table,
          delivery_mode: octet,
          priority: octet,
          correlation_id: shortString,
          reply_to: shortString,
          expiration: z.union([shortString, count.transform(String)]),
          message_id: shortString,
          timestamp: count,
          type: shortString,
          user_id: shortString,
          app_id: shortString,
          cluster_id: shortString,
        })
        .partial(),
    )
    .default({}),
});

export const payloadFormat = z.object({
  encoding: z.enum(['auto', 'base64']).default('auto'),
  truncate: count.optional().describe('Bytes of each body to show'),
});

export const headerFilter = z
  .string()
  .regex(/^[^=]+=/, 'must be NAME=VALUE')
  .transform((text) => [text.slice(0, text.indexOf('=')), text.slice(text.indexOf('=') + 1)] as const);

export const messageFilter = z
  .object({
    search: z
      .string()
      .min(1)
      .max(1000)
      .describe("Plain text in the body, the routing key, the ids or a header's value"),
    message_id: shortString,
    correlation_id: shortString,
    header: headerFilter,
  })
  .partial();

/** Makes a request one step of a search. `cursor` is the form of the `next` that the route answers with. */
export const stepQuery = (
  cursor: RegExp,
): { after: z.ZodOptional<z.ZodString>; scan: z.ZodOptional<typeof positive> } => ({
  after: z.string().regex(cursor, 'must be the `next` of an earlier answer').optional(),
  scan: positive.optional().describe('Looks at no more messages than this, and stops when the page is full'),
});

export function filterOf({ search, message_id, correlation_id, header }: z.infer<typeof messageFilter>): MessageFilter {
  return { search, messageId: message_id, correlationId: correlation_id, header };
}
