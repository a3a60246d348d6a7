import { type ExchangeSettings, FEDERATION_SETTINGS } from '../../model/exchange-settings.ts';
import { resolveSettings } from '../../model/settings.ts';
import { FederationUpstreamMatcher } from '../../routing/federation-upstream.ts';
import type { Matcher } from '../../routing/matcher.ts';
import { type Binding, Exchange, type ExchangeSpec } from '../topology/exchange.ts';

/** The exchange that a downstream's federation link declares here, in front of its buffer. */
export class FederationUpstreamExchange extends Exchange {
  override readonly matcher: Matcher<Binding>;

  constructor(id: number, spec: ExchangeSpec, settings: ExchangeSettings) {
    super(id, spec, settings, 'fanout');
    const { maxHops = 1, clusterName, vhostName } = resolveSettings(FEDERATION_SETTINGS, spec);
    this.matcher = new FederationUpstreamMatcher(maxHops, { clusterName, vhostName });
  }
}
