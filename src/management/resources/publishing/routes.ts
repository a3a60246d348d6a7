import { z } from 'zod';
import * as inputs from '../../../model/inputs.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { Explanation } from '../../api-types.ts';
import { exchangeInPath } from '../exchanges/routes.ts';
import { publish } from '../messages/inputs.ts';
import * as schemas from '../messages/schemas.ts';
import { messageFromJson } from '../messages/view.ts';
import { explain } from './explanation.ts';
import { publishAndExplain, publishMessage } from './publish.ts';

export const PUBLISHING_ROUTES: readonly ApiRoute[] = [
  route('POST /exchanges/:vhost/:name/publish', {
    ...IN_VHOST,
    summary: 'Publish a message, and answer when a publisher would get its confirm',
    carries: 'message',
    query: z.object({ explain: inputs.flag.default(false) }),
    body: publish,
    answer: schemas.publishResult,
    handle(context) {
      const message = messageFromJson(exchangeInPath(context).name, context.body);
      return context.query.explain ? publishAndExplain(context, message) : publishMessage(context, message);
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
      return explain(context.vhost, authorizer, exchange, messageFromJson(exchange.name, draft));
    },
  }),
];
