import { Multimap } from '../../base/multimap.ts';
import type { Queue } from '../../queue/queue.ts';
import type { Definitions } from '../../store/metadata/definitions.ts';
import type { Announce, Initiator, QueueDeletionCause } from '../events.ts';
import type { Binding, Destination, Exchange } from './exchange.ts';

/** For the pacer: what it costs to make or remove a queue, an exchange or a binding. */
export const DEFINITION_WORK = 16;

/**
 * A vhost's exchanges, queues and bindings. `add…` takes one that is stored already; `create…` and `remove…` also store
 * and announce the change. It refuses nothing: the rules are in the classes that call it.
 */
export class Topology {
  readonly vhost: string;
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, Queue>();
  readonly announce: Announce;
  /** Rises with every change that could alter a route. */
  version = 0;
  private readonly incoming = new Multimap<Destination, Binding>();
  private readonly definitions: Definitions;

  constructor(vhost: string, definitions: Definitions, announce: Announce) {
    this.vhost = vhost;
    this.definitions = definitions;
    this.announce = announce;
  }

  /** Without the default exchange's implicit one. */
  bindingsTo(destination: Destination): ReadonlySet<Binding> {
    return this.incoming.get(destination);
  }

  addExchange(exchange: Exchange): void {
    this.exchanges.set(exchange.name, exchange);
    this.version++;
  }

  addQueue(queue: Queue): void {
    this.queues.set(queue.name, queue);
    this.version++;
  }

  addBinding(binding: Binding): void {
    binding.source.bindings.set(binding.identity, binding);
    binding.source.matcher.add(binding);
    this.incoming.add(binding.destination, binding);
    this.version++;
  }

  createExchange(exchange: Exchange, user: Initiator): void {
    const { id, name, type, autoDelete, internal, arguments: given } = exchange;
    if (exchange.isStored)
      this.definitions.put(id, { kind: 'exchange', name, type, autoDelete, internal, arguments: given });
    this.addExchange(exchange);
    exchange.created();
    this.announce({ type: 'exchange.created', user, exchange });
  }

  createQueue(queue: Queue, user: Initiator): void {
    this.storeQueue(queue);
    this.addQueue(queue);
    this.announce({ type: 'queue.created', user, queue });
  }

  storeQueue({ id, name, type, autoDelete, arguments: given, isStored, state }: Queue): void {
    const pause = state === 'paused' && ({ isPaused: true } as const);
    if (isStored) this.definitions.put(id, { kind: 'queue', name, type, autoDelete, arguments: given, ...pause });
  }

  createBinding(binding: Binding, user: Initiator): void {
    const { id, source, destination, destinationKind, routingKey, arguments: given } = binding;
    const ends = { source: source.name, destinationKind, destination: destination.name };
    if (id !== undefined) this.definitions.put(id, { kind: 'binding', ...ends, routingKey, arguments: given });
    this.addBinding(binding);
    this.announce({ type: 'binding.created', user, binding });
    source.bound(binding);
  }

  /** Returns how many messages it removed. */
  purgeQueue(queue: Queue, user: Initiator): number {
    const messages = queue.purge();
    if (queue.isStored) this.definitions.changed();
    this.announce({ type: 'queue.purged', user, queue, messages });
    return messages;
  }

  removeQueue(queue: Queue, user: Initiator, cause: QueueDeletionCause): void {
    const { messages } = queue.stats();
    this.queues.delete(queue.name);
    if (queue.isStored) this.definitions.delete(queue.id);
    this.removeBindings([...this.bindingsTo(queue)], user);
    queue.delete();
    this.announce({ type: 'queue.deleted', user, queue, messages, cause });
  }

  removeExchange(exchange: Exchange, user: Initiator): void {
    this.removeBindings(this.deleteExchange(exchange, user), user);
  }

  /** An auto-delete exchange goes with its last binding, and takes those that lead to it along. */
  removeBindings(bindings: Binding[], user: Initiator): void {
    this.version++;
    for (let binding = bindings.pop(); binding; binding = bindings.pop()) {
      const { source } = binding;
      if (!source.bindings.delete(binding.identity)) continue;
      source.matcher.remove(binding);
      this.incoming.delete(binding.destination, binding);
      if (binding.id !== undefined) this.definitions.delete(binding.id);
      this.announce({ type: 'binding.deleted', user, binding });
      if (source.autoDelete && source.bindings.size === 0 && this.exchanges.get(source.name) === source) {
        for (const upstream of this.deleteExchange(source, user)) bindings.push(upstream);
      }
    }
  }

  /** Deletes an exchange, and returns the bindings from and to it, which the caller must remove. */
  private deleteExchange(exchange: Exchange, user: Initiator): Binding[] {
    const messages = exchange.heldCount ?? 0;
    this.exchanges.delete(exchange.name);
    if (exchange.isStored) this.definitions.delete(exchange.id);
    exchange.delete();
    this.announce({ type: 'exchange.deleted', user, exchange, messages });
    return [...exchange.bindings.values(), ...this.bindingsTo(exchange)];
  }
}
