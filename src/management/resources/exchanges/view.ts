import type { Exchange } from '../../../broker/topology/exchange.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { tableToJson } from '../../../codec/field-values.ts';
import { EXCHANGE_SETTINGS, OWN_SETTINGS } from '../../../model/exchange-settings.ts';
import type { View } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type * as api from '../../api-types.ts';
import { describeSettings } from '../policies/effective-settings.ts';

export interface PlacedExchange {
  readonly vhost: Vhost;
  readonly exchange: Exchange;
}

export function exchangeView(context: RequestContext): View<PlacedExchange, api.Exchange> {
  const span = context.historyWindow('msg_rates');
  return {
    name: ({ exchange }) => exchange.name,
    vhost: ({ vhost }) => vhost.name,
    type: ({ exchange }) => exchange.type,
    durable: ({ exchange }) => exchange.durable,
    auto_delete: ({ exchange }) => exchange.autoDelete,
    internal: ({ exchange }) => exchange.internal,
    arguments: ({ exchange }) => tableToJson(exchange.arguments),
    policy: ({ vhost, exchange }) => vhost.policies.applyingTo(exchange.name, 'exchange', false)?.name,
    effective_settings: ({ vhost: { policies, topology }, exchange }) =>
      describeSettings(
        { ...EXCHANGE_SETTINGS, ...OWN_SETTINGS[exchange.type] },
        policies.sourcesFor(exchange, 'exchange'),
        topology,
      ),
    messages_delayed: ({ exchange }) => exchange.heldCount,
    message_stats: ({ exchange }) => context.statistics.exchanges.rated(exchange, ['publish_in', 'publish_out'], span),
  };
}
