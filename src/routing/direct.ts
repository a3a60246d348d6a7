import { Multimap } from '../base/multimap.ts';
import type { BindingRule, Matcher } from './matcher.ts';

export class DirectMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage = false;
  private readonly byKey = new Multimap<string, Binding>();

  add(binding: Binding): void {
    this.byKey.add(binding.routingKey, binding);
  }

  remove(binding: Binding): void {
    this.byKey.delete(binding.routingKey, binding);
  }

  match(routingKeys: ReadonlySet<string>): Iterable<Binding> {
    const { byKey } = this;
    const found: Binding[] = [];
    for (const key of routingKeys.size <= byKey.size ? routingKeys : byKey.keys()) {
      if (routingKeys.has(key)) for (const binding of byKey.get(key)) found.push(binding);
    }
    return found;
  }
}
