import type { FieldTable } from '../../codec/field-table.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed, type ResourceKind } from '../../model/errors.ts';
import { cleanName } from '../../model/names.ts';
import { checkBinding } from '../../routing/matchers.ts';
import { type Caller, OPERATOR } from '../auth/authorizer.ts';
import type { VhostCore } from '../vhost/core.ts';
import { checkNotDefaultExchange } from './declaration-rules.ts';
import { Binding } from './exchange.ts';
import type { Exchanges } from './exchanges.ts';
import type { Queues } from './queues.ts';

export interface BindingRequest {
  readonly source: string;
  readonly destinationKind: ResourceKind;
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** The commands on a vhost's bindings. A reply to one waits for `definitions.saved()`. */
export class Bindings {
  private readonly vhost: VhostCore;
  private readonly exchanges: Exchanges;
  private readonly queues: Queues;

  constructor(vhost: VhostCore, exchanges: Exchanges, queues: Queues) {
    this.vhost = vhost;
    this.exchanges = exchanges;
    this.queues = queues;
  }

  bind(caller: Caller, request: BindingRequest): Binding {
    this.authorise(caller, request);
    const binding = this.resolve(caller, request);
    const { source, destination, destinationKind, routingKey } = binding;
    const existing = source.bindings.get(binding.identity);
    if (existing) return existing;
    if (!fitsShortString(routingKey)) throw preconditionFailed('the routing key is longer than 255 bytes');
    checkBinding(source.routingType, routingKey, binding.arguments);
    this.vhost.context.heapRoom.checkRoomFor('binding');

    if (source.isStored && destination.isStored) {
      binding.id = this.vhost.store.nextId();
      this.vhost.definitions.put(binding.id, {
        kind: 'binding',
        source: source.name,
        destinationKind,
        destination: destination.name,
        routingKey,
        arguments: binding.arguments,
      });
    }
    this.vhost.topology.addBinding(binding);
    return binding;
  }

  /** Returns whether there was such a binding. */
  unbind(caller: Caller, request: BindingRequest): boolean {
    const { topology } = this.vhost;
    this.authorise(caller, request);
    const destinations = request.destinationKind === 'queue' ? topology.queues : topology.exchanges;
    if (!topology.exchanges.has(cleanName(request.source)) || !destinations.has(cleanName(request.destination))) {
      return false;
    }
    const { source, identity } = this.resolve(caller, request);
    const existing = source.bindings.get(identity);
    if (existing) topology.removeBindings([existing]);
    return existing !== undefined;
  }

  restore(id: number, request: BindingRequest): void {
    const binding = this.resolve(OPERATOR, request);
    binding.id = id;
    this.vhost.topology.addBinding(binding);
  }

  private authorise({ authorizer }: Caller, request: BindingRequest): void {
    const [source, destination] = [cleanName(request.source), cleanName(request.destination)];
    authorizer.check('write', request.destinationKind, destination);
    checkNotDefaultExchange(source);
    if (request.destinationKind === 'exchange') checkNotDefaultExchange(destination);
    authorizer.check('read', 'exchange', source);
    if (this.vhost.topology.exchanges.get(source)?.routingType === 'topic') {
      authorizer.checkTopic('read', source, request.routingKey);
    }
  }

  private resolve(caller: Caller, request: BindingRequest): Binding {
    const source = this.exchanges.find(request.source);
    const destination =
      request.destinationKind === 'queue'
        ? this.queues.find(caller, request.destination)
        : this.exchanges.find(request.destination);
    return new Binding(source, destination, request.routingKey, request.arguments);
  }
}
