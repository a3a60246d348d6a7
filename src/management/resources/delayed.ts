import type { DelayScheduler } from '../../broker/delay/delay-scheduler.ts';
import { ApiError, notFound } from '../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../api/listing.ts';
import type { RequestContext } from '../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../api/route.ts';
import { pageOf } from '../api/schemas.ts';
import type { DelayedMessage, Page } from '../api-types.ts';
import { exchangeInPath } from './exchanges/routes.ts';
import { delayedMessage } from './messages/schemas.ts';

function scheduleInPath(context: RequestContext): DelayScheduler {
  context.caller.authorizer.check('read', 'exchange', context.param('name'));
  const { scheduler, name } = exchangeInPath(context);
  if (!scheduler) throw new ApiError(404, 'not_found', `exchange '${name}' is not of type x-delayed-message`);
  return scheduler;
}

/** It needs what a cancellation by publishing needs. */
async function change(context: RequestContext, action: 'cancel' | 'release'): Promise<void> {
  context.caller.authorizer.check('write', 'exchange', context.param('name'));
  const [scheduler, id] = [scheduleInPath(context), context.param('id')];
  if (Buffer.byteLength(id) > 255 || (await scheduler[action](id)) === 0) throw notFound();
}

export const DELAYED_ROUTES: readonly ApiRoute[] = [
  route('GET /delayed/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a page of the messages that wait in a delayed exchange, in due order',
    query: pageQuery,
    bulky: true,
    answer: pageOf(delayedMessage),
    async handle(context): Promise<Page<DelayedMessage>> {
      const { index } = scheduleInPath(context);
      const start = pageStart(context.query);
      const entries = start < index.count ? await index.page(start, context.query.page_size) : [];
      const items = entries.map(({ messageId = null, routingKey, dueAtMs }) => ({
        message_id: messageId,
        routing_key: routingKey,
        due_at: dueAtMs,
      }));
      return toPage(items, index.count, context.query);
    },
  }),
  route('DELETE /delayed/:vhost/:name/:id', {
    ...IN_VHOST,
    summary: 'Cancel the pending messages with this message-id',
    handle: (context) => change(context, 'cancel'),
  }),
  route('POST /delayed/:vhost/:name/:id/release', {
    ...IN_VHOST,
    summary: 'Deliver the pending messages with this message-id now',
    handle: (context) => change(context, 'release'),
  }),
];
