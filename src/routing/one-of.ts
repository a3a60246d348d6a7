/** The exchange types that pick one of their destinations with no regard to the bindings' keys. */
import { erlangHash } from './erlang-hash.ts';
import type { BindingRule, Matcher } from './matcher.ts';

abstract class OneOfMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  abstract readonly readsMessage: boolean;
  private readonly bindings = new Set<Binding>();
  /** One binding for each destination, in the order in which they were bound, which a restart keeps. Built on demand. */
  private choices: Binding[] | undefined = undefined;

  add(binding: Binding): void {
    this.bindings.add(binding);
    this.choices = undefined;
  }

  remove(binding: Binding): void {
    this.bindings.delete(binding);
    this.choices = undefined;
  }

  match(routingKeys: ReadonlySet<string>): Iterable<Binding> {
    this.choices ??= [...new Map([...this.bindings].map((one) => [one.destinationKey, one])).values()];
    const choice = this.choices[this.pick(routingKeys, this.choices.length)];
    return choice ? [choice] : [];
  }

  protected abstract pick(routingKeys: ReadonlySet<string>, count: number): number;
}

export class RandomMatcher<Binding extends BindingRule> extends OneOfMatcher<Binding> {
  /** It reads nothing, but its answer must not be cached. */
  readonly readsMessage = true;

  protected pick(_routingKeys: ReadonlySet<string>, count: number): number {
    return Math.floor(Math.random() * count);
  }
}

/** It hashes as RabbitMQ does, so that the same order of bindings gives a key the same queue. */
export class ModulusHashMatcher<Binding extends BindingRule> extends OneOfMatcher<Binding> {
  readonly readsMessage = false;

  protected pick(routingKeys: ReadonlySet<string>, count: number): number {
    return erlangHash(routingKeys) % count;
  }
}
