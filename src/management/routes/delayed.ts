import type { Schedule } from '../../broker/messages/schedule.ts';
import type { DelayedMessage, Page } from '../api-types.ts';
import type { Call } from '../call.ts';
import { ApiError, notFound } from '../errors.ts';
import { pageQuery, pageStart, toPage } from '../listing.ts';
import { IN_VHOST, type Route, route } from '../route.ts';
import { pageOf } from '../schemas/common.ts';
import { delayedMessage } from '../schemas/messages.ts';
import { exchangeInPath } from './exchanges.ts';

function scheduleInPath(call: Call): Schedule {
  call.caller.rights.check('read', 'exchange', call.param('name'));
  const { schedule, name } = exchangeInPath(call);
  if (!schedule) throw new ApiError(404, 'not_found', `exchange '${name}' is not of type x-delayed-message`);
  return schedule;
}

/** It needs what a cancellation by publishing needs. */
async function change(call: Call, action: 'cancel' | 'release'): Promise<void> {
  call.caller.rights.check('write', 'exchange', call.param('name'));
  const [schedule, id] = [scheduleInPath(call), call.param('id')];
  if (Buffer.byteLength(id) > 255 || (await schedule[action](id)) === 0) throw notFound();
}

export const DELAYED_ROUTES: readonly Route[] = [
  route('GET /delayed/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a page of the messages that wait in a delayed exchange, in due order',
    query: pageQuery,
    answer: pageOf(delayedMessage),
    async handle(call): Promise<Page<DelayedMessage>> {
      const { timeline } = scheduleInPath(call);
      const start = pageStart(call.query);
      const entries = start < timeline.count ? await timeline.page(start, call.query.page_size) : [];
      const items = entries.map(({ messageId = null, routingKey, dueAtMs }) => ({
        message_id: messageId,
        routing_key: routingKey,
        due_at: dueAtMs,
      }));
      return toPage(items, timeline.count, call.query);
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
