/** Takes in another broker's backlog. A publish could not, since it gives a message the address that it is routed by. */

import { z } from 'zod';
import { RouteResult } from '../../../broker/router/route.ts';
import { checkExpiration, checkSize } from '../../../broker/session/publish-checks.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { DecodeError } from '../../../codec/wire.ts';
import { AmqpError } from '../../../model/errors.ts';
import * as inputs from '../../../model/inputs.ts';
import { IMPORT_PROGRESS } from '../../../model/links/components.ts';
import type { Message } from '../../../model/message.ts';
import { decodeBatch } from '../../../model/message-batch.ts';
import type { Queue } from '../../../queue/queue.ts';
import { badRequest, unavailable } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, route } from '../../api/route.ts';
import type { BacklogResult } from '../../api-types.ts';
import { backlogResult } from './schemas.ts';

const MOST_MESSAGES = 4096;

const request = z.object({
  messages: z.string().describe('In base64: for each, its exchange, routing key, properties and body in AMQP encoding'),
  offsets: z.array(inputs.count).optional().describe('Where each stands in the stream that it is copied from'),
});

function readBatch(text: string): Message[] {
  const messages: Message[] = [];
  try {
    for (const message of decodeBatch(Buffer.from(text, 'base64'))) {
      if (messages.push(message) > MOST_MESSAGES) throw badRequest(`messages: more than ${MOST_MESSAGES}`);
    }
  } catch (error) {
    throw error instanceof DecodeError ? badRequest(`messages: ${error.message}`) : error;
  }
  return messages;
}

function refusalOf(message: Message, queue: Queue, { context }: Vhost): string | undefined {
  try {
    checkSize(message, context.settings);
    checkExpiration(message);
  } catch (error) {
    if (error instanceof AmqpError) return error.detail;
    throw error;
  }
  return queue.hasRoomFor(message) ? undefined : 'the queue is at its length limit here';
}

/** The position belongs to one queue, so a stream that is deleted and declared again is copied from the start. */
function nextOffsetOf({ parameters }: Vhost, queue: Queue): number | undefined {
  const [queueId, offset] = (parameters.get(IMPORT_PROGRESS, queue.name)?.value ?? []) as number[];
  return queueId === queue.id ? offset : undefined;
}

/** The messages and a stream's position go into one commit, so a copy that is run again repeats nothing. */
async function store(context: RequestContext<unknown, z.infer<typeof request>>): Promise<BacklogResult> {
  const { vhost, broker, body } = context;
  // As for a publish to a queue by its name.
  context.caller.authorizer.check('write', 'exchange', '');
  const queue = vhost.queues.find(context.caller, context.param('name'));
  const messages = readBatch(body.messages);
  if (body.offsets && body.offsets.length !== messages.length)
    throw badRequest('offsets: expected one for each message');
  if (broker.alarms.first) throw unavailable(`publishers are blocked: ${broker.alarms.first.reason}`);
  if (body.offsets) vhost.context.features.use('vhost-parameters');
  const targets = new RouteResult([queue]);
  let nextOffset = nextOffsetOf(vhost, queue);
  let refusal: string | undefined;
  let stored = 0;
  for (const message of messages) {
    const offset = body.offsets?.[stored];
    if (offset === undefined || offset >= (nextOffset ?? 0)) {
      refusal = refusalOf(message, queue, vhost);
      if (refusal !== undefined) break;
      if (queue.settings.deduplication) message.annotations = { skipsDeduplication: true };
      vhost.router.sendOwn(message, targets);
      if (offset !== undefined) nextOffset = offset + 1;
    }
    stored++;
  }
  if (body.offsets && nextOffset !== undefined) {
    vhost.parameters.set({ component: IMPORT_PROGRESS, name: queue.name, value: [queue.id, nextOffset] });
  }
  await vhost.whenDurable();
  return { stored, refusal, next_offset: nextOffset };
}

export const BACKLOG_ROUTE: ApiRoute = route('POST /queues/:vhost/:name/backlog', {
  summary: 'Append messages from another broker as they are, and answer when they are on disk',
  role: 'administrator',
  runsOn: 'owner',
  carries: 'message',
  body: request,
  answer: backlogResult,
  handle: store,
});
