import { z } from 'zod';
import { count, shortString, table } from '../../../model/inputs.ts';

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
