import { headerOf } from '../codec/properties.ts';
import { mayCross, type Place, RECEIVED_FROM } from '../model/links/hops.ts';
import type { Message } from '../model/message.ts';
import type { BindingRule, Matcher } from './matcher.ts';

/** Feeds a federation link's buffer: a fanout, but not of messages that have used up their hops or would loop. */
export class FederationUpstreamMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage = true;
  private readonly bindings = new Set<Binding>();
  private readonly maxHops: number;
  private readonly downstream: Place;

  constructor(maxHops: number, downstream: Place) {
    this.maxHops = maxHops;
    this.downstream = downstream;
  }

  add(binding: Binding): void {
    this.bindings.add(binding);
  }

  remove(binding: Binding): void {
    this.bindings.delete(binding);
  }

  match(_routingKeys: ReadonlySet<string>, message: Message): Iterable<Binding> {
    return mayCross(headerOf(message, RECEIVED_FROM), this.maxHops, this.downstream) ? this.bindings : [];
  }
}
