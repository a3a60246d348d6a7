import { z } from 'zod';
import { count } from '../../../model/inputs.ts';
import { intervalMs } from '../../../model/settings.ts';
import type { Queue } from '../../../queue/queue.ts';
import type { Start } from '../../../queue/stream/consumer-arguments.ts';
import { StreamQueue } from '../../../queue/stream/stream-queue.ts';
import { badRequest } from '../../api/errors.ts';

const FORMS = 'an offset, first, last, next, a time with its zone such as 2026-05-01T12:00:00Z, or an age such as 7D';

/** The forms of `x-stream-offset`, in what JSON and a query can carry. */
export const position: z.ZodType<Start> = z
  .union(
    [
      z.enum(['first', 'last', 'next']),
      count.transform((offset) => ({ offset })),
      z.iso.datetime({ offset: true }).transform((time) => ({ atMs: Date.parse(time) })),
      z
        .string()
        .refine((text) => intervalMs(text) !== undefined, { error: `expected ${FORMS}`, abort: true })
        .transform((text) => ({ agoMs: intervalMs(text) as number })),
    ],
    `expected ${FORMS}`,
  )
  .describe(`One of: ${FORMS}`);

export function asStream(queue: Queue): StreamQueue {
  if (queue instanceof StreamQueue) return queue;
  throw badRequest(`queue '${queue.name}' is a ${queue.type} queue, not a stream`);
}
