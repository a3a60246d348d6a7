/** Following messages as they move. A watch is polled, so that it works through any node and any proxy. */

import { z } from 'zod';
import { userKeyOf } from '../../broker/auth/backend.ts';
import { askAhead } from '../../broker/auth/pending-answers.ts';
import { MESSAGE_EVENTS, type MessageEvent, Watch } from '../../broker/router/watch.ts';
import { shortString } from '../../model/inputs.ts';
import { ApiError } from '../api/errors.ts';
import type { RequestContext } from '../api/request-context.ts';
import { ApiResponse, type ApiRoute, IN_VHOST, route } from '../api/route.ts';
import { epochMs } from '../api/schemas.ts';
import { exchangeName } from './exchanges/routes.ts';
import { headerFilter } from './messages/inputs.ts';
import { mayLearnOf } from './messages/visibility.ts';

export const watchedEvents = z.object({
  events: z.array(
    z.object({
      at: epochMs,
      event: z.enum(MESSAGE_EVENTS),
      exchange: z.string(),
      routing_key: z.string(),
      queue: z.string().nullable(),
      message_id: z.string().nullable(),
      detail: z.string(),
    }),
  ),
  lost: z.number().describe('Events that came after these and were not kept'),
});

const userOf = ({ actor: { principal } }: RequestContext): string => (principal ? userKeyOf(principal) : '');

function watchInPath(context: RequestContext): Watch {
  const watch = context.vhost.watches.find(context.param('id'), userOf(context));
  if (watch) return watch;
  throw new ApiError(
    404,
    'not_found',
    'This watch has ended: it was idle, a later one replaced it, or its vhost moved.',
  );
}

/** The events have left the watch, so the request cannot be run again while a provider is asked about permissions. */
async function visibleEvents(
  { vhost, caller }: RequestContext,
  events: readonly MessageEvent[],
): Promise<MessageEvent[]> {
  const placeOf = ({ queue, exchange, routingKey }: MessageEvent): string =>
    JSON.stringify({ queue, exchange, routingKey });
  const maySee = await askAhead(events.map(placeOf), (place) =>
    mayLearnOf(vhost, caller.authorizer, JSON.parse(place)),
  );
  return events.filter((event) => maySee(placeOf(event)));
}

export const WATCH_ROUTES: readonly ApiRoute[] = [
  route('POST /watches/:vhost', {
    ...IN_VHOST,
    summary: 'Begin to collect what happens to the messages that pass a filter',
    body: z
      .strictObject({ exchange: shortString, queue: shortString, message_id: shortString, header: headerFilter })
      .partial(),
    answer: z.object({ id: z.string() }),
    handle(context) {
      const { vhost, caller, body } = context;
      const { queue, header, message_id: messageId } = body;
      const exchange = body.exchange && exchangeName(body.exchange);
      if (queue !== undefined) caller.authorizer.check('read', 'queue', queue);
      const watch = new Watch({ exchange, queue, messageId, header }, vhost.clock);
      return new ApiResponse(201, { id: vhost.watches.begin(watch, userOf(context)) });
    },
  }),
  route('POST /watches/:vhost/:id/take', {
    ...IN_VHOST,
    summary: 'Take the events since the last call. A watch ends after 30 seconds without one',
    answer: watchedEvents,
    async handle(context): Promise<z.infer<typeof watchedEvents>> {
      const { events, lostCount } = watchInPath(context).take();
      const shown = (await visibleEvents(context, events)).map(
        ({ atMs, type, exchange, routingKey, queue = null, messageId = null, detail }) => ({
          at: atMs,
          event: type,
          exchange,
          routing_key: routingKey,
          queue,
          message_id: messageId,
          detail,
        }),
      );
      return { events: shown, lost: lostCount };
    },
  }),
  route('DELETE /watches/:vhost/:id', {
    ...IN_VHOST,
    summary: 'End a watch',
    handle(context) {
      watchInPath(context);
      context.vhost.watches.end(context.param('id'));
    },
  }),
];
