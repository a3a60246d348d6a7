import { headerOf } from '../codec/properties.ts';
import { type FederationPeer, mayCross, RECEIVED_FROM } from '../model/links/hops.ts';
import type { Message } from '../model/message.ts';
import { FanoutMatcher } from './fanout.ts';
import type { BindingRule } from './matcher.ts';

/** Feeds a federation link's buffer: a fanout, but not of messages that have used up their hops or would loop. */
export class FederationUpstreamMatcher<Binding extends BindingRule> extends FanoutMatcher<Binding> {
  override readonly readsMessage = true;
  private readonly maxHops: number;
  private readonly downstream: FederationPeer;

  constructor(maxHops: number, downstream: FederationPeer) {
    super();
    this.maxHops = maxHops;
    this.downstream = downstream;
  }

  override match(routingKeys: ReadonlySet<string>, message: Message): Iterable<Binding> {
    return mayCross(headerOf(message, RECEIVED_FROM), this.maxHops, this.downstream)
      ? super.match(routingKeys, message)
      : [];
  }
}
