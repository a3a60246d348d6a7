import { z } from 'zod';
import type { Exchange } from '../../../broker/topology/exchange.ts';
import { tableFromJson } from '../../../codec/field-values.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import { cleanName } from '../../../model/names.ts';
import { render } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, checkPrecondition, IN_VHOST, list, route, stored } from '../../api/route.ts';
import { impact } from '../impact/schemas.ts';
import { impactOf } from '../impact/view.ts';
import * as schemas from './schemas.ts';
import { exchangeView, type PlacedExchange } from './view.ts';

/** A path cannot hold the default exchange's empty name. */
export const exchangeName = (segment: string): string => (segment === 'amq.default' ? '' : segment);

export const exchangeInPath = (context: RequestContext): Exchange =>
  context.found(
    context.vhost.topology.exchanges.get(exchangeName(context.param('name'))),
    `exchange '${context.param('name')}'`,
  );

function* exchangesOf({ vhosts }: RequestContext): Generator<PlacedExchange> {
  for (const vhost of vhosts) for (const exchange of vhost.topology.exchanges.values()) yield { vhost, exchange };
}

const EXCHANGES = {
  summary: 'List exchanges',
  role: 'management',
  item: schemas.exchange,
  items: exchangesOf,
  view: exchangeView,
} as const;

export const EXCHANGE_ROUTES: readonly ApiRoute[] = [
  list('/exchanges', EXCHANGES),
  list('/exchanges/:vhost', EXCHANGES),
  route('GET /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show an exchange with its effective settings',
    answer: schemas.exchange,
    handle: (context) => render(exchangeView(context), { vhost: context.vhost, exchange: exchangeInPath(context) }),
  }),
  route('PUT /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Declare an exchange',
    body: entries.exchange,
    handle(context) {
      const { vhost, caller, body } = context;
      const name = exchangeName(cleanName(context.param('name')));
      const existed = vhost.topology.exchanges.has(name);
      checkPrecondition(context, existed);
      const flags = { durable: body.durable, autoDelete: body.auto_delete, internal: body.internal };
      vhost.exchanges.declare(caller, { name, type: body.type, ...flags, arguments: tableFromJson(body.arguments) });
      if (!existed) context.audit('Exchange created', { exchange: name });
      return stored(existed);
    },
  }),
  route('GET /exchanges/:vhost/:name/impact', {
    ...IN_VHOST,
    summary: 'Show what deleting an exchange would take along',
    answer: impact,
    handle: (context) => impactOf(context, exchangeInPath(context)),
  }),
  route('DELETE /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Delete an exchange',
    query: z.object({ 'if-unused': inputs.flag.default(false) }),
    handle: (context) =>
      context.vhost.exchanges.delete(context.caller, exchangeInPath(context).name, context.query['if-unused']),
  }),
];
