import type { FieldTable } from '../../codec/field-table.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed, type ResourceKind } from '../../model/errors.ts';
import { cleanName, EVENT_EXCHANGE } from '../../model/names.ts';
import { checkBinding } from '../../routing/matchers.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { type Caller, OPERATOR } from '../auth/authorizer.ts';
import type { HeapRoom } from '../context.ts';
import { checkNotDefaultExchange } from './declaration-rules.ts';
import { Binding } from './exchange.ts';
import type { Exchanges } from './exchanges.ts';
import type { Queues } from './queues.ts';
import type { Topology } from './topology.ts';

export interface BindingRequest {
  readonly source: string;
  readonly destinationKind: ResourceKind;
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** The commands on a vhost's bindings. A reply to one waits for `definitions.saved()`. */
export class Bindings {
  private readonly topology: Topology;
  private readonly exchanges: Exchanges;
  private readonly queues: Queues;
  private readonly store: VhostStore;
  private readonly heapRoom: HeapRoom;

  constructor(topology: Topology, exchanges: Exchanges, queues: Queues, store: VhostStore, heapRoom: HeapRoom) {
    this.topology = topology;
    this.exchanges = exchanges;
    this.queues = queues;
    this.store = store;
    this.heapRoom = heapRoom;
  }

  bind(caller: Caller, request: BindingRequest): Binding {
    this.authorize(caller, request);
    const binding = this.resolve(caller, request);
    const { source, destination, routingKey } = binding;
    const existing = source.bindings.get(binding.identity);
    if (existing) return existing;
    if (!fitsShortString(routingKey)) throw preconditionFailed('the routing key is longer than 255 bytes');
    checkBinding(source.routingType, routingKey, binding.arguments);
    this.heapRoom.checkRoomFor('binding');

    if (source.isStored && destination.isStored) {
      if ([source.name, destination.name].includes(EVENT_EXCHANGE)) this.store.context.features.use('event-bindings');
      binding.id = this.store.nextId();
    }
    this.topology.createBinding(binding, caller.authorizer.user);
    return binding;
  }

  /** Returns whether there was such a binding. */
  unbind(caller: Caller, request: BindingRequest): boolean {
    const { topology } = this;
    this.authorize(caller, request);
    const destinations = request.destinationKind === 'queue' ? topology.queues : topology.exchanges;
    if (!topology.exchanges.has(cleanName(request.source)) || !destinations.has(cleanName(request.destination))) {
      return false;
    }
    const { source, identity } = this.resolve(caller, request);
    const existing = source.bindings.get(identity);
    if (existing) topology.removeBindings([existing], caller.authorizer.user);
    return existing !== undefined;
  }

  restore(id: number, request: BindingRequest): void {
    const binding = this.resolve(OPERATOR, request);
    binding.id = id;
    this.topology.addBinding(binding);
  }

  /** Throws the 403 that binding or unbinding would. */
  authorize({ authorizer }: Caller, request: BindingRequest): void {
    const [source, destination] = [cleanName(request.source), cleanName(request.destination)];
    authorizer.check('write', request.destinationKind, destination);
    checkNotDefaultExchange(source);
    if (request.destinationKind === 'exchange') checkNotDefaultExchange(destination);
    authorizer.check('read', 'exchange', source);
    if (this.topology.exchanges.get(source)?.routingType === 'topic') {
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
