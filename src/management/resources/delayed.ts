import type { DelayScheduler } from '../../broker/delay/delay-scheduler.ts';
import { ApiError, notFound } from '../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../api/listing.ts';
import type { RequestContext } from '../api/request-context.ts';
import { IN_VHOST, type Route, route } from '../api/route.ts';
import type { DelayedMessage, Page } from '../api-types.ts';
import { pageOf } from '../schemas/common.ts';
import { exchangeInPath } from './exchanges/routes.ts';
import { delayedMessage } from './messages/schemas.ts';

function scheduleInPath(call: RequestContext): DelayScheduler {
  call.caller.authorizer.check('read', 'exchange', call.param('name'));
  const { scheduler, name } = exchangeInPath(call);
  if (!scheduler) throw new ApiError(404, 'not_found', `exchange '${name}' is not of type x-delayed-message`);
  return scheduler;
}

/** It needs what a cancellation by publishing needs. */
async function change(call: RequestContext, action: 'cancel' | 'release'): Promise<void> {
  call.caller.authorizer.check('write', 'exchange', call.param('name'));
  const [scheduler, id] = [scheduleInPath(call), call.param('id')];
  if (Buffer.byteLength(id) > 255 || (await scheduler[action](id)) === 0) throw notFound();
}

export const DELAYED_ROUTES: readonly Route[] = [
  route('GET /delayed/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a page of the messages that wait in a delayed exchange, in due order',
    query: pageQuery,
    answer: pageOf(delayedMessage),
    async handle(call): Promise<Page<DelayedMessage>> {
      const { index } = scheduleInPath(call);
      const start = pageStart(call.query);
      const entries = start < index.count ? await index.page(start, call.query.page_size) : [];
      const items = entries.map(({ messageId = null, routingKey, dueAtMs }) => ({
        message_id: messageId,
        routing_key: routingKey,
        due_at: dueAtMs,
      }));
      return toPage(items, index.count, call.query);
    },
  }),
  route('DELETE /delayed/:vhost/:name/:id', {
    ...IN_VHOST,
    summary: 'Cancel the pending messages with this message-id',
    handle: (call) => change(call, 'cancel'),
  }),
  route('POST /delayed/:vhost/:name/:id/release', {
    ...IN_VHOST,
    summary: 'Deliver the pending messages with this message-id now',
    handle: (call) => change(call, 'release'),
  }),
];
