import { Multimap } from '../../base/multimap.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import type { Binding, Destination, Exchange } from './exchange.ts';

/** Where the topology's changes are stored. */
export interface DefinitionEraser {
  delete(id: number): void;
}

/** A vhost's exchanges, queues and bindings. It refuses nothing: the rules are in the classes that call it. */
export class Topology {
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, Queue>();
  /** Rises with every change that could alter a route. */
  version = 0;
  private readonly incoming = new Multimap<Destination, Binding>();
  private readonly definitions: DefinitionEraser;

  constructor(definitions: DefinitionEraser) {
    this.definitions = definitions;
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

  removeQueue(queue: Queue): void {
    this.queues.delete(queue.name);
    if (queue.isStored) this.definitions.delete(queue.id);
    this.removeBindings([...this.bindingsTo(queue)]);
    queue.delete();
  }

  removeExchange(exchange: Exchange): void {
    this.removeBindings(this.takeOut(exchange));
  }

  /** An auto-delete exchange goes with its last binding, and takes those that lead to it along. */
  removeBindings(bindings: Binding[]): void {
    this.version++;
    for (let binding = bindings.pop(); binding; binding = bindings.pop()) {
      const { source } = binding;
      if (!source.bindings.delete(binding.identity)) continue;
      source.matcher.remove(binding);
      this.incoming.delete(binding.destination, binding);
      if (binding.id !== undefined) this.definitions.delete(binding.id);
      if (source.autoDelete && source.bindings.size === 0 && this.exchanges.get(source.name) === source) {
        for (const upstream of this.takeOut(source)) bindings.push(upstream);
      }
    }
  }

  /** Returns the bindings that it leaves loose. */
  private takeOut(exchange: Exchange): Binding[] {
    this.exchanges.delete(exchange.name);
    if (exchange.isStored) this.definitions.delete(exchange.id);
    exchange.scheduler?.delete();
    return [...exchange.bindings.values(), ...this.bindingsTo(exchange)];
  }
}
