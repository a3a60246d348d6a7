import { EMPTY_TABLE } from '../../codec/field-table.ts';
import { textOf } from '../../codec/field-values.ts';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import { accessRefused, notFound, preconditionFailed, resourceLabel } from '../../model/errors.ts';
import { EXCHANGE_SETTINGS, type ExchangeType, FORMAT_1_TYPES } from '../../model/exchange-settings.ts';
import { cleanName, EVENT_EXCHANGE, RESERVED_PREFIX, TRACE_EXCHANGE } from '../../model/names.ts';
import type { Caller } from '../auth/authorizer.ts';
import type { BrokerContext } from '../context.ts';
import type { Initiator } from '../events.ts';
import {
  checkNewExchange,
  checkNewName,
  checkNotDefaultExchange,
  checkSameExchange,
  type ExchangeRequest,
  exchangeTypeOf,
} from './declaration-rules.ts';
import type { Exchange, ExchangeSpec } from './exchange.ts';
import { createExchange, type ExchangeServices } from './exchange-types.ts';
import type { Policies } from './policies.ts';
import { DEFINITION_WORK, type Topology } from './topology.ts';

const MOST_BINDINGS_IN_TURN = 1000;

function builtIn(name: string, type: ExchangeType, internal = false): ExchangeSpec {
  return { name, type, internal, durable: true, autoDelete: false, arguments: EMPTY_TABLE };
}

/** Every vhost has these. They are not stored. */
const BUILT_IN_EXCHANGES: readonly ExchangeSpec[] = [
  builtIn('', 'direct'),
  builtIn('amq.direct', 'direct'),
  builtIn('amq.fanout', 'fanout'),
  builtIn('amq.headers', 'headers'),
  builtIn('amq.match', 'headers'),
  builtIn('amq.topic', 'topic'),
  builtIn(TRACE_EXCHANGE, 'topic', true),
];

export const EVENT_EXCHANGE_SPEC: ExchangeSpec = builtIn(EVENT_EXCHANGE, 'topic', true);

/** The one vhost that has the event exchange. Its readers learn what happens in all the others. */
export const eventVhostOf = ({ eventVhost, defaultVhost }: BrokerSettings): string => eventVhost ?? defaultVhost;

export const builtInExchangesOf = (vhost: string, settings: BrokerSettings): readonly ExchangeSpec[] =>
  vhost === eventVhostOf(settings) ? [...BUILT_IN_EXCHANGES, EVENT_EXCHANGE_SPEC] : BUILT_IN_EXCHANGES;

/** The commands on a vhost's exchanges. A reply to one waits for `definitions.saved()`. */
export class Exchanges {
  private readonly topology: Topology;
  private readonly policies: Policies;
  private readonly services: ExchangeServices;
  private readonly room: Pick<BrokerContext, 'heapRoom' | 'objectLimits'>;

  constructor(topology: Topology, policies: Policies, services: ExchangeServices, room: Exchanges['room']) {
    this.topology = topology;
    this.policies = policies;
    this.services = services;
    this.room = room;
  }

  /** Throws 404 if it is missing. Checks no permission. */
  find(name: string): Exchange {
    const exchange = this.topology.exchanges.get(cleanName(name));
    if (!exchange) throw notFound('exchange', cleanName(name), this.topology.vhost);
    return exchange;
  }

  declare({ authorizer }: Caller, request: ExchangeRequest): Exchange {
    const type = exchangeTypeOf(request);
    const name = cleanName(request.name);
    const label = resourceLabel('exchange', name, this.topology.vhost);
    checkNotDefaultExchange(name);
    authorizer.check('configure', 'exchange', name);

    const existing = this.topology.exchanges.get(name);
    if (existing) {
      checkSameExchange(request, existing, label);
      return existing;
    }
    checkNewName('exchange', name);
    checkNewExchange(request, label);
    const alternate = textOf(request.arguments.get(EXCHANGE_SETTINGS.alternateExchange.argument));
    if (alternate !== undefined) {
      authorizer.check('read', 'exchange', name);
      authorizer.check('write', 'exchange', alternate);
    }
    this.room.heapRoom.checkRoomFor('exchange');
    if (!request.ignoresLimit) this.room.objectLimits.checkRoomFor('exchange', name);
    const types = [type, textOf(request.arguments.get(EXCHANGE_SETTINGS.delayedType.argument)) ?? type];
    if (request.durable && !types.every((each) => FORMAT_1_TYPES.includes(each))) {
      this.services.store.context.features.use('exchange-types');
    }
    const exchange = this.build(this.services.store.nextId(), { ...request, name, type });
    this.topology.createExchange(exchange, authorizer.user);
    return exchange;
  }

  /** There is a promise if it has so many bindings that they are removed first, over several turns. */
  delete({ authorizer }: Caller, givenName: string, ifUnused = false): Promise<void> | undefined {
    const name = cleanName(givenName);
    const label = resourceLabel('exchange', name, this.topology.vhost);
    checkNotDefaultExchange(name);
    if (name.startsWith(RESERVED_PREFIX)) throw accessRefused(`deletion of system ${label} not allowed`);
    authorizer.check('configure', 'exchange', name);
    const exchange = this.topology.exchanges.get(name);
    if (!exchange) return undefined;
    if (ifUnused && exchange.bindings.size > 0) throw preconditionFailed(`${label} in use`);
    if (exchange.bindings.size > MOST_BINDINGS_IN_TURN) return this.removeInTurns(exchange, authorizer.user);
    this.topology.removeExchange(exchange, authorizer.user);
    return undefined;
  }

  restore(id: number, spec: ExchangeSpec): void {
    this.topology.addExchange(this.build(id, spec));
  }

  private async removeInTurns(exchange: Exchange, user: Initiator): Promise<void> {
    const { topology } = this;
    const { store } = this.services;
    for (const binding of [...exchange.bindings.values()].slice(MOST_BINDINGS_IN_TURN)) {
      if (store.pacer.mustWait(DEFINITION_WORK)) await store.pacer.rest();
      if (store.closed) throw notFound('exchange', exchange.name, topology.vhost);
      // It may have been unbound, and bound again, meanwhile.
      if (exchange.bindings.get(binding.identity) === binding) topology.removeBindings([binding], user);
    }
    if (topology.exchanges.get(exchange.name) === exchange) topology.removeExchange(exchange, user);
  }

  private build(id: number, spec: ExchangeSpec): Exchange {
    return createExchange(id, spec, this.policies.exchangeSettings(spec), this.services);
  }
}
