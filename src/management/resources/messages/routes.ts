/** Taking messages from a queue, looking at them, and moving them. */

import { z } from 'zod';
import { exactJson } from '../../../base/exact-json.ts';
import { replay } from '../../../broker/dead-letter/replay.ts';
import * as inputs from '../../../model/inputs.ts';
import { visitQueued } from '../../../queue/classic/inspection.ts';
import type { Receiver } from '../../../queue/consumers.ts';
import type { Segment } from '../../../store/segments/segment.ts';
import { badRequest } from '../../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import { pageOf } from '../../api/schemas.ts';
import type { BrowsedMessage, Message, Page } from '../../api-types.ts';
import { originOf } from '../publishing/routes.ts';
import { queueInPath } from '../queues/routes.ts';
import { payloadFormat } from './inputs.ts';
import * as schemas from './schemas.ts';
import { ANSWER_LIMIT_BYTES, messageToJson } from './view.ts';

const MESSAGE_OVERHEAD_BYTES = 1024;

const weightOf = ({ payload, properties }: Pick<Message, 'payload' | 'properties'>): number =>
  MESSAGE_OVERHEAD_BYTES + payload.length + exactJson(properties).length;

const getRequest = payloadFormat.extend({
  count: inputs.count,
  ackmode: z.enum(['ack_requeue_true', 'reject_requeue_true', 'ack_requeue_false', 'reject_requeue_false']),
});

async function get(context: RequestContext<unknown, z.infer<typeof getRequest>>): Promise<Message[]> {
  const { vhost, body } = context;
  const queue = vhost.queues.findToGet(context.caller, context.param('name'));
  const messages: Message[] = [];
  const unsettled: [Segment, number][] = [];
  let weight = 0;
  const receiver: Receiver = {
    noAck: body.ackmode === 'ack_requeue_false',
    hasCapacity: () => !vhost.stopping,
    deliver(message, redelivered, run, index) {
      // First, so that a message that is refused stays where it is.
      const shown = { ...messageToJson(message, body), redelivered, message_count: 0 };
      for (const { traffic } of [queue, vhost]) traffic.countDelivery(true, receiver.noAck, redelivered);
      if (vhost.spec.tracing) vhost.firehose.delivered(message, queue.name, redelivered, originOf(context));
      if (run && !receiver.noAck) unsettled.push([run, index]);
      weight += weightOf(shown);
      messages.push(shown);
    },
  };
  try {
    const { pacer } = context;
    while (messages.length < body.count && weight < ANSWER_LIMIT_BYTES && (await queue.get(receiver))) {
      (messages.at(-1) as Message).message_count = queue.readyCount;
      if (pacer.mustRest()) await pacer.rest();
    }
  } catch (error) {
    // Those that were taken may be gone from the queue. The next request meets the refusal.
    if (messages.length === 0) throw error;
  } finally {
    for (const [run, index] of unsettled) {
      if (body.ackmode === 'reject_requeue_false') queue.reject(run, index);
      else queue.requeue(run, index, body.ackmode === 'ack_requeue_true' ? 'returned' : 'failed');
    }
    queue.resume();
  }
  return messages;
}

const browseQuery = pageQuery.extend(payloadFormat.shape);

async function browse(context: RequestContext<z.infer<typeof browseQuery>>): Promise<Page<BrowsedMessage>> {
  const { vhost, query } = context;
  context.caller.authorizer.check('read', 'queue', context.param('name'));
  const queue = queueInPath(context);
  const [start, total] = [pageStart(query), queue.queuedCount];
  const items: BrowsedMessage[] = [];
  let weight = 0;
  await visitQueued(queue, vhost.segments, start, ({ id, message, redelivered }) => {
    if (weight >= ANSWER_LIMIT_BYTES) {
      throw badRequest(`this page holds more than ${ANSWER_LIMIT_BYTES} bytes; lower page_size or give truncate`);
    }
    const behind = Math.max(0, total - start - items.length - 1);
    const shown = { id, ...messageToJson(message, query), redelivered, message_count: behind };
    weight += weightOf(shown);
    return items.push(shown) < query.page_size;
  });
  return toPage(items, total, query);
}

export const MESSAGE_ROUTES: readonly ApiRoute[] = [
  route('POST /queues/:vhost/:name/get', {
    ...IN_VHOST,
    summary: 'Take messages from the head of a queue',
    bulky: true,
    body: getRequest,
    answer: z.array(schemas.message),
    handle: get,
  }),
  route('GET /queues/:vhost/:name/messages', {
    ...IN_VHOST,
    summary: "Show a page of a queue's messages, changing nothing",
    bulky: true,
    query: browseQuery,
    answer: pageOf(schemas.browsedMessage),
    handle: browse,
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
      })
      .partial(),
    answer: schemas.replayResult,
    handle: (context) => replay(context.vhost, context.caller, context.param('name'), context.body),
  }),
];
