import {
  DELAYED_TYPE,
  type ExchangeSettings,
  type ExchangeType,
  FEDERATION_TYPE,
  type RoutingType,
} from '../../model/exchange-settings.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { DelayedExchange } from '../delay/delayed-exchange.ts';
import { DeduplicatingExchange } from '../exchanges/deduplicating.ts';
import { FederationUpstreamExchange } from '../exchanges/federation-upstream.ts';
import { RecentHistoryExchange } from '../exchanges/recent-history.ts';
import type { Drops } from '../router/drops.ts';
import type { Observers } from '../router/observers.ts';
import type { Router } from '../router/router.ts';
import { Exchange, type ExchangeSpec } from './exchange.ts';

/** What the exchanges of one vhost share. */
export interface ExchangeServices {
  readonly store: VhostStore;
  readonly router: Router;
  readonly drops: Drops;
  readonly observers: Observers;
}

type ExchangeClass = new (
  id: number,
  spec: ExchangeSpec,
  settings: ExchangeSettings,
  services: ExchangeServices,
) => Exchange;

/** The types that do more than match. Any other is a plain exchange with the matcher of its name. */
const EXCHANGE_CLASSES: Partial<Record<ExchangeType, ExchangeClass>> = {
  [DELAYED_TYPE]: DelayedExchange,
  [FEDERATION_TYPE]: FederationUpstreamExchange,
  'x-recent-history': RecentHistoryExchange,
  'x-message-deduplication': DeduplicatingExchange,
};

export function createExchange(
  id: number,
  spec: ExchangeSpec,
  settings: ExchangeSettings,
  services: ExchangeServices,
): Exchange {
  const Class = EXCHANGE_CLASSES[spec.type];
  return Class ? new Class(id, spec, settings, services) : new Exchange(id, spec, settings, spec.type as RoutingType);
}
