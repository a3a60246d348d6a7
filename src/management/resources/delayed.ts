import { z } from 'zod';
import { withDelayPending } from '../../broker/delay/delay-headers.ts';
import type { PendingMessage, Search } from '../../broker/delay/delay-scheduler.ts';
import { DelayedExchange } from '../../broker/delay/delayed-exchange.ts';
import { NO_ROUTE, REFUSED } from '../../broker/router/outcome.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { flag } from '../../model/inputs.ts';
import { testOf } from '../../model/message-filter.ts';
import { ApiError } from '../api/errors.ts';
import { pageQuery, pageStart, toPage } from '../api/listing.ts';
import type { RequestContext } from '../api/request-context.ts';
import { type ApiRoute, IN_VHOST, messagesRemoved, route } from '../api/route.ts';
import type { DelayedContent, DelayedMessage, DelayedPage, ReleaseResult } from '../api-types.ts';
import { exchangeInPath } from './exchanges/routes.ts';
import { filterOf, messageFilter, payloadFormat, stepQuery } from './messages/inputs.ts';
import { delayedContent, delayedPage, releaseResult } from './messages/schemas.ts';
import { messageToJson } from './messages/view.ts';

const notPending = (): ApiError =>
  new ApiError(404, 'not_found', 'No message with this id is pending. It may just have fallen due.');

function exchangeToRead(context: RequestContext): DelayedExchange {
  context.caller.authorizer.check('read', 'exchange', context.param('name'));
  const exchange = exchangeInPath(context);
  if (exchange instanceof DelayedExchange) return exchange;
  throw new ApiError(404, 'not_found', `exchange '${exchange.name}' is not of type x-delayed-message`);
}

/** It needs what a cancellation by publishing needs. */
function exchangeToChange(context: RequestContext): DelayedExchange {
  context.caller.authorizer.check('write', 'exchange', context.param('name'));
  const exchange = exchangeToRead(context);
  if (!fitsShortString(context.param('id'))) throw notPending();
  return exchange;
}

function noteChange(context: RequestContext, act: string, messages: number): void {
  if (messages === 0) throw notPending();
  context.audit(act, { exchange: context.param('name'), messageId: context.param('id'), messages });
}

const describe = ({ messageId, routingKey, dueAtMs, recurrence }: PendingMessage): DelayedMessage => ({
  message_id: messageId ?? null,
  routing_key: routingKey,
  due_at: dueAtMs,
  ...(recurrence && { cron: recurrence.cron, cron_timezone: recurrence.timezone }),
});

const listingQuery = pageQuery.extend({ ...messageFilter.shape, ...stepQuery(/^\d{1,14}\.\d{1,14}$/) });

function searchOf({ query, isAbandoned }: RequestContext<z.infer<typeof listingQuery>>): Search | undefined {
  const test = testOf(filterOf(query));
  if (!test && query.after === undefined && query.scan === undefined) return undefined;
  const [dueAtMs = 0, id = 0] = query.after?.split('.').map(Number) ?? [];
  return { test: test ?? (() => true), after: { dueAtMs, id }, mostScanned: query.scan, isAbandoned };
}

async function listPending(context: RequestContext<z.infer<typeof listingQuery>>): Promise<DelayedPage> {
  const { caller, query } = context;
  const [exchange, search] = [exchangeToRead(context), searchOf(context)];
  const { items, total, scanned, last } = await exchange.list(
    caller.authorizer,
    pageStart(query),
    query.page_size,
    search,
  );
  const page = toPage(items.map(describe), total, query);
  const next = last ? `${last.dueAtMs}.${last.id}` : null;
  return { ...page, total_count: search ? exchange.heldCount : total, scanned, next };
}

export const DELAYED_ROUTES: readonly ApiRoute[] = [
  route('GET /delayed/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a page of the messages that wait in a delayed exchange, in due order',
    query: listingQuery,
    bulky: true,
    answer: delayedPage,
    handle: listPending,
  }),
  route('GET /delayed/:vhost/:name/:id', {
    ...IN_VHOST,
    summary: 'Show the pending messages with this message-id, with their bodies',
    query: payloadFormat,
    bulky: true,
    answer: z.array(delayedContent),
    async handle(context): Promise<DelayedContent[]> {
      const [exchange, id] = [exchangeToRead(context), context.param('id')];
      const found = fitsShortString(id) ? await exchange.read(id, context.caller.authorizer) : [];
      if (found.length === 0) throw notPending();
      return found.map((pending) => ({
        ...messageToJson(withDelayPending(pending.message), context.query),
        ...describe(pending),
      }));
    },
  }),
  route('DELETE /delayed/:vhost/:name/:id', {
    ...IN_VHOST,
    summary: 'Cancel the pending messages with this message-id. The header X-Message-Count says how many',
    async handle(context) {
      const count = await exchangeToChange(context).cancel(context.param('id'), context.caller.authorizer);
      noteChange(context, 'Delayed messages cancelled', count);
      return messagesRemoved(count);
    },
  }),
  route('POST /delayed/:vhost/:name/:id/release', {
    ...IN_VHOST,
    summary: 'Deliver the pending messages with this message-id now. With `?explain=true` it tells what became of them',
    query: z.object({ explain: flag.default(false) }),
    answer: releaseResult.optional(),
    async handle(context): Promise<ReleaseResult | undefined> {
      const outcomes = await exchangeToChange(context).release(context.param('id'), context.caller.authorizer);
      noteChange(context, 'Delayed messages released', outcomes.length);
      if (!context.query.explain) return undefined;
      const countOf = (kind: number): number => outcomes.filter((outcome) => outcome & kind).length;
      return { released: outcomes.length, unroutable: countOf(NO_ROUTE), refused: countOf(REFUSED) };
    },
  }),
];
