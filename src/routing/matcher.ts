import type { FieldTable } from '../codec/field-table.ts';
import type { Message } from '../model/message.ts';

export interface BindingRule {
  readonly routingKey: string;
  readonly arguments: FieldTable;
  /** The same for all bindings to one destination, in every run of the broker. */
  readonly destinationKey: string;
}

/** Finds the bindings of one exchange that a message matches. */
export interface Matcher<Binding extends BindingRule> {
  /** False if the routing key alone decides, so that the answer can be cached. */
  readonly readsMessage: boolean;
  add(binding: Binding): void;
  remove(binding: Binding): void;
  /** The bindings that any of the keys match, each once. A message can have thousands of keys, through `CC`. */
  match(routingKeys: ReadonlySet<string>, message: Message): Iterable<Binding>;
}
