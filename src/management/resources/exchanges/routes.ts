import { z } from 'zod';
import type { Exchange } from '../../../broker/topology/exchange.ts';
import { tableFromJson } from '../../../codec/field-values.ts';
import { cleanName } from '../../../model/names.ts';
import { found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { IN_VHOST, list, type Route, route, stored } from '../../api/route.ts';
import * as inputs from '../../schemas/inputs.ts';
import * as schemas from '../../schemas/topology.ts';
import { exchangeDetail, exchangeView, type PlacedExchange } from './view.ts';

/** A path cannot hold the default exchange's empty name. */
export const exchangeName = (segment: string): string => (segment === 'amq.default' ? '' : segment);

export const exchangeInPath = (call: RequestContext): Exchange =>
  found(call.vhost.topology.exchanges.get(exchangeName(call.param('name'))));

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

export const EXCHANGE_ROUTES: readonly Route[] = [
  list('/exchanges', EXCHANGES),
  list('/exchanges/:vhost', EXCHANGES),
  route('GET /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show an exchange with its effective settings',
    answer: schemas.exchangeDetail,
    handle: (call) => exchangeDetail(call, { vhost: call.vhost, exchange: exchangeInPath(call) }),
  }),
  route('PUT /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Declare an exchange',
    body: inputs.exchange,
    handle(call) {
      const { vhost, caller, body } = call;
      const name = exchangeName(cleanName(call.param('name')));
      const existed = vhost.topology.exchanges.has(name);
      const flags = { durable: body.durable, autoDelete: body.auto_delete, internal: body.internal };
      vhost.exchanges.declare(caller, { name, type: body.type, ...flags, arguments: tableFromJson(body.arguments) });
      return stored(existed);
    },
  }),
  route('DELETE /exchanges/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Delete an exchange',
    query: z.object({ 'if-unused': inputs.flag.default(false) }),
    handle: (call) => call.vhost.exchanges.delete(call.caller, exchangeInPath(call).name, call.query['if-unused']),
  }),
];
