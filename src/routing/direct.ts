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

  match(routingKey: string, _message: unknown, found: Binding[]): void {
    for (const binding of this.byKey.get(routingKey)) found.push(binding);
  }
}
