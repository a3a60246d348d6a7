import { z } from 'zod';

const someNames = z.object({ count: z.number(), names: z.array(z.string()).describe('The first 10') });

export const impact = z.object({
  messages: z.number().describe('In the queue, whatever their state'),
  consumers: z.number(),
  bindings: z.number().describe('All that would be removed'),
  dead_letter_queue_of: someNames.describe('The queues whose dead letters can be routed to the queue'),
  shovels: someNames.describe(
    "The vhost's shovels that read or write what would be deleted. Names need a tag that shows them",
  ),
  exchanges: z
    .array(
      z.object({
        name: z.string(),
        bindings_from: z.number(),
        bindings_to: z.number(),
        messages_delayed: z.number(),
        dead_letter_exchange_of: someNames,
        alternate_exchange_of: someNames,
      }),
    )
    .describe('Those that would be deleted: the one in the path, and auto-delete ones that lose their last binding'),
});

export const connectionImpact = z.object({
  channels: z.number(),
  messages_unacknowledged: z.number(),
  exclusive_queues: z.number(),
  messages: z.number().describe('In those queues, which would be deleted'),
});
