import { z } from 'zod';
import type { Origin } from '../../../broker/router/firehose.ts';
import { NO_ROUTE, REFUSED } from '../../../broker/router/outcome.ts';
import { Publisher } from '../../../broker/session/publisher.ts';
import { AmqpError } from '../../../model/errors.ts';
import * as inputs from '../../../model/inputs.ts';
import type { Message } from '../../../model/message.ts';
import { badRequest, unavailable } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { Explanation, PublishResult } from '../../api-types.ts';
import { exchangeInPath } from '../exchanges/routes.ts';
import { publish } from '../messages/inputs.ts';
import * as schemas from '../messages/schemas.ts';
import { messageFromJson } from '../messages/view.ts';
import { explain } from './explanation.ts';

/** A frame's head and end, and the fields of a content header before its properties. */
const CONTENT_HEADER_OVERHEAD_BYTES = 20;

export const originOf = ({ actor }: RequestContext): Origin => ({
  connection: 'HTTP API',
  channel: 0,
  user: actor.name ?? '',
});

function checkSize({ broker }: RequestContext, message: Message): void {
  const { maxMessageBytes, frameMaxBytes } = broker.context.settings;
  if (message.bodySize > maxMessageBytes) {
    throw badRequest(`payload: ${message.bodySize} bytes are more than the limit of ${maxMessageBytes}`);
  }
  // Properties cannot be split over frames, so no consumer could be given larger ones.
  if (message.propertiesEnd - message.propertiesStart > frameMaxBytes - CONTENT_HEADER_OVERHEAD_BYTES) {
    throw badRequest(`properties: do not fit into a frame of ${frameMaxBytes} bytes`);
  }
}

export const PUBLISHING_ROUTES: readonly ApiRoute[] = [
  route('POST /exchanges/:vhost/:name/publish', {
    ...IN_VHOST,
    summary: 'Publish a message, and answer when a publisher would get its confirm',
    carries: 'message',
    query: z.object({ explain: inputs.flag.default(false) }),
    body: publish,
    answer: schemas.publishResult,
    async handle(context): Promise<PublishResult> {
      const { vhost, caller, broker } = context;
      const exchange = exchangeInPath(context);
      const message = messageFromJson(exchange.name, context.body);
      checkSize(context, message);
      if (broker.alarms.first) throw unavailable(`publishers are blocked: ${broker.alarms.first.reason}`);
      const way = context.query.explain ? explain(vhost, caller.authorizer, exchange, message) : undefined;
      const outcome = await new Publisher(vhost, caller.authorizer, originOf(context))
        .publish(message)
        .catch((error) => {
          // RabbitMQ answers 400 here, whatever the refusal.
          throw error instanceof AmqpError ? badRequest(`${error.replyCode} ${error.message}`) : error;
        });
      if (outcome & REFUSED) throw badRequest('Unable to publish message. Check queue limits.');
      return { routed: !(outcome & NO_ROUTE), queues: way?.queues, delayed: way?.delayed };
    },
  }),
  route('POST /exchanges/:vhost/:name/explain', {
    ...IN_VHOST,
    summary: 'Show where a message would go and why, without publishing it',
    body: z.object({ routing_key: inputs.shortString.default(''), headers: inputs.table.default({}) }),
    answer: schemas.explanation,
    handle(context): Explanation {
      const { authorizer } = context.caller;
      const { routing_key, headers } = context.body;
      const exchange = exchangeInPath(context);
      if (!authorizer.allows('write', 'exchange', exchange.name)) authorizer.check('read', 'exchange', exchange.name);
      const draft = { routing_key, properties: { headers }, payload: '', payload_encoding: 'string' as const };
      const { queues, steps } = explain(context.vhost, authorizer, exchange, messageFromJson(exchange.name, draft));
      return { queues, steps };
    },
  }),
];
