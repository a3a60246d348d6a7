import type { Message } from '../model/message.ts';
import type { BindingRule, Matcher } from './matcher.ts';

export class FanoutMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage: boolean = false;
  private readonly bindings = new Set<Binding>();

  add(binding: Binding): void {
    this.bindings.add(binding);
  }

  remove(binding: Binding): void {
    this.bindings.delete(binding);
  }

  match(_routingKeys: ReadonlySet<string>, _message: Message): Iterable<Binding> {
    return this.bindings;
  }
}
