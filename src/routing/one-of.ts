/** The exchange types that pick one of their destinations with no regard to the bindings' keys. */
import { crc32 } from 'node:zlib';
import type { BindingRule, Matcher } from './matcher.ts';

abstract class OneOfMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  abstract readonly readsMessage: boolean;
  private readonly bindings = new Set<Binding>();
  /** One binding for each destination, in the order of their names, which a restart keeps. Built on demand. */
  private choices: Binding[] | undefined = undefined;

  add(binding: Binding): void {
    this.bindings.add(binding);
    this.choices = undefined;
  }

  remove(binding: Binding): void {
    this.bindings.delete(binding);
    this.choices = undefined;
  }

  match([routingKey = '']: ReadonlySet<string>): Iterable<Binding> {
    this.choices ??= [...new Map([...this.bindings].map((one) => [one.destinationKey, one])).values()].sort((a, b) =>
      a.destinationKey < b.destinationKey ? -1 : 1,
    );
    const choice = this.choices[this.pick(routingKey, this.choices.length)];
    return choice ? [choice] : [];
  }

  protected abstract pick(routingKey: string, count: number): number;
}

export class RandomMatcher<Binding extends BindingRule> extends OneOfMatcher<Binding> {
  /** It reads nothing, but its answer must not be cached. */
  readonly readsMessage = true;

  protected pick(_routingKey: string, count: number): number {
    return Math.floor(Math.random() * count);
  }
}

export class ModulusHashMatcher<Binding extends BindingRule> extends OneOfMatcher<Binding> {
  readonly readsMessage = false;

  protected pick(routingKey: string, count: number): number {
    return crc32(routingKey) % count;
  }
}
