/** Taking messages from a queue, looking at them, and moving them. */

import { z } from 'zod';
import { exactJson } from '../../../base/exact-json.ts';
import { deathOf, replay } from '../../../broker/dead-letter/replay.ts';
import type { GetSink } from '../../../broker/session/receivers.ts';
import type { Session } from '../../../broker/session/session.ts';
import * as inputs from '../../../model/inputs.ts';
import type { Queue, QueuedMessage } from '../../../queue/queue.ts';
import { badRequest, found } from '../../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import { pageOf } from '../../api/schemas.ts';
import type { BrowsedMessage, Message, Page } from '../../api-types.ts';
import { queueInPath } from '../queues/routes.ts';
import { payloadFormat } from './inputs.ts';
import * as schemas from './schemas.ts';
import { ANSWER_LIMIT_BYTES, messageToJson } from './view.ts';

const MESSAGE_OVERHEAD_BYTES = 1024;

export const weightOf = ({ payload, properties }: Pick<Message, 'payload' | 'properties'>): number =>
  MESSAGE_OVERHEAD_BYTES + payload.length + exactJson(properties).length;

const getRequest = payloadFormat.extend({
  count: inputs.count,
  ackmode: z.enum(['ack_requeue_true', 'reject_requeue_true', 'ack_requeue_false', 'reject_requeue_false']),
});

async function get(context: RequestContext<unknown, z.infer<typeof getRequest>>, session: Session): Promise<Message[]> {
  const { body, pacer } = context;
  const name = context.param('name');
  const messages: Message[] = [];
  let weight = 0;
  const sink: GetSink = {
    isFull: false,
    deliver(_tag, message, redelivered, remaining) {
      // A throw here leaves the message in its queue.
      const shown = { ...messageToJson(message, body), redelivered, message_count: remaining };
      weight += weightOf(shown);
      messages.push(shown);
    },
  };
  session.vhost.queues.findToGet(context.caller, name);
  try {
    while (messages.length < body.count && weight < ANSWER_LIMIT_BYTES) {
      if (!(await session.get(name, body.ackmode === 'ack_requeue_false', sink))) break;
      if (pacer.mustRest()) await pacer.rest();
    }
  } catch (error) {
    // Those that were taken may be gone from the queue. The next request meets the refusal.
    if (messages.length === 0) throw error;
  }
  const requeues = body.ackmode.endsWith('_true');
  session.settle(0, true, requeues ? 'released' : 'reject');
  if (!requeues && messages.length > 0) context.audit('Messages taken', { queue: name, messages: messages.length });
  return messages;
}

/** Another connection's exclusive queue is refused, as for a get. */
function queueToRead(context: RequestContext): Queue {
  context.caller.authorizer.check('read', 'queue', context.param('name'));
  return context.vhost.queues.find(context.caller, queueInPath(context).name);
}

export function browsed(
  queue: Queue,
  queued: QueuedMessage,
  format: z.infer<typeof payloadFormat>,
  behind: number,
): BrowsedMessage {
  const { id, state, message, redelivered } = queued;
  const diedIn = deathOf(queued, queue)?.queue ?? null;
  return { id, state, died_in: diedIn, ...messageToJson(message, format), redelivered, message_count: behind };
}

const browseQuery = pageQuery.extend(payloadFormat.shape);

async function browse(context: RequestContext<z.infer<typeof browseQuery>>): Promise<Page<BrowsedMessage>> {
  const { query } = context;
  const queue = queueToRead(context);
  const { messages, unacked } = queue.stats();
  const [start, total] = [pageStart(query), messages - unacked];
  const items: BrowsedMessage[] = [];
  let weight = 0;
  await queue.browse(start, (queued) => {
    if (weight >= ANSWER_LIMIT_BYTES) {
      throw badRequest(`this page holds more than ${ANSWER_LIMIT_BYTES} bytes; lower page_size or give truncate`);
    }
    const shown = browsed(queue, queued, query, Math.max(0, total - start - items.length - 1));
    weight += weightOf(shown);
    return items.push(shown) < query.page_size;
  });
  return toPage(items, total, query);
}

async function show(context: RequestContext<z.infer<typeof payloadFormat>>): Promise<BrowsedMessage> {
  let shown: BrowsedMessage | undefined;
  const queue = queueToRead(context);
  await queue.find(context.param('id'), (queued) => {
    shown = browsed(queue, queued, context.query, 0);
  });
  return found(shown);
}

export const MESSAGE_ROUTES: readonly ApiRoute[] = [
  route('POST /queues/:vhost/:name/get', {
    ...IN_VHOST,
    summary: 'Take messages from the head of a queue',
    bulky: true,
    body: getRequest,
    answer: z.array(schemas.message),
    handle: (context) => context.inSession((session) => get(context, session)),
  }),
  route('GET /queues/:vhost/:name/messages', {
    ...IN_VHOST,
    summary: "Show a page of a queue's messages, changing nothing",
    bulky: true,
    query: browseQuery,
    answer: pageOf(schemas.browsedMessage),
    handle: browse,
  }),
  route('GET /queues/:vhost/:name/messages/:id', {
    ...IN_VHOST,
    summary: 'Show one message of a queue, changing nothing',
    bulky: true,
    query: payloadFormat,
    answer: schemas.browsedMessage,
    handle: show,
  }),
  route('POST /queues/:vhost/:name/replay', {
    ...IN_VHOST,
    summary: 'Move dead letters back to the queue that each last died in, or to another',
    // Strict, since a misspelt filter would move everything.
    body: z
      .strictObject({
        count: inputs.count,
        ids: z.array(z.string()),
        reason: z.enum(['rejected', 'expired', 'maxlen', 'delivery_limit']),
        to: inputs.name,
        only_dead: z.boolean().describe('With `to`, leaves the messages that never died'),
      })
      .partial(),
    answer: schemas.replayResult,
    handle: (context) =>
      replay(context.vhost, context.caller, context.param('name'), {
        ...context.body,
        onlyDead: context.body.only_dead,
      }),
  }),
];
