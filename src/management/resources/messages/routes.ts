/** Taking messages from a queue, as RabbitMQ's API does. */

import { z } from 'zod';
import type { GetSink } from '../../../broker/session/receivers.ts';
import type { Session } from '../../../broker/session/session.ts';
import * as inputs from '../../../model/inputs.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { Message } from '../../api-types.ts';
import { payloadFormat } from './inputs.ts';
import * as schemas from './schemas.ts';
import { ANSWER_LIMIT_BYTES, messageToJson, weightOf } from './view.ts';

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

export const MESSAGE_ROUTES: readonly ApiRoute[] = [
  route('POST /queues/:vhost/:name/get', {
    ...IN_VHOST,
    summary: 'Take messages from the head of a queue',
    bulky: true,
    body: getRequest,
    answer: z.array(schemas.message),
    handle: (context) => context.inSession((session) => get(context, session)),
  }),
];
