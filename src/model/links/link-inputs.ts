/** The values that the parameters of shovels and of federation have in common. */
import { z } from 'zod';
import { InvalidInput } from '../../base/input.ts';
import { tableFromJson } from '../../codec/field-values.ts';
import * as inputs from '../inputs.ts';
import { type AmqpUri, parseAmqpUri } from './amqp-uri.ts';

export const ACK_MODES = ['on-confirm', 'on-publish', 'no-ack'] as const;
export type AckMode = (typeof ACK_MODES)[number];

const MOST_URIS = 100;
const MOST_PREFETCHED = 65_535;

export const uris = z
  .union([z.string().transform((uri) => [uri]), z.array(z.string()).min(1).max(MOST_URIS)], {
    error: ({ input }) => (input === undefined ? 'is required' : 'expected a URI or a list of them'),
  })
  .transform((texts, context): AmqpUri[] => {
    try {
      return texts.map(parseAmqpUri);
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      context.addIssue(error.message);
      return z.NEVER;
    }
  });

/** 0 asks for no limit. A link has to have one, so it gets the largest. */
export const prefetchCount = inputs.count
  .pipe(z.int().max(MOST_PREFETCHED))
  .transform((count) => count || MOST_PREFETCHED);

export const reconnectSeconds = z.number().min(0).max(86_400);

export const fieldTable = inputs.table.transform(tableFromJson);

/** As RabbitMQ's. */
export const LINK_DEFAULTS = { prefetchCount: 1000, reconnectSeconds: 5, ackMode: 'on-confirm' } as const;
