import { EMPTY_TABLE } from '../../codec/field-table.ts';
import { textOf } from '../../codec/field-values.ts';
import { accessRefused, notFound, preconditionFailed, resourceLabel } from '../../model/errors.ts';
import { DELAYED_TYPE, EXCHANGE_SETTINGS, type ExchangeType } from '../../model/exchange-settings.ts';
import { cleanName, RESERVED_PREFIX, TRACE_EXCHANGE } from '../../model/names.ts';
import type { Caller } from '../auth/authorizer.ts';
import type { DelayScheduler } from '../delay/delay-scheduler.ts';
import type { VhostCore } from '../vhost/core.ts';
import {
  checkNewExchange,
  checkNewName,
  checkNotDefaultExchange,
  checkSameExchange,
  type ExchangeRequest,
  exchangeTypeOf,
} from './declaration-rules.ts';
import { Exchange, type ExchangeSpec } from './exchange.ts';
import type { Policies } from './policies.ts';

function builtIn(name: string, type: ExchangeType, internal = false): ExchangeSpec {
  return { name, type, internal, durable: true, autoDelete: false, arguments: EMPTY_TABLE };
}

/** Every vhost has these. They are not stored. */
export const BUILT_IN_EXCHANGES: readonly ExchangeSpec[] = [
  builtIn('', 'direct'),
  builtIn('amq.direct', 'direct'),
  builtIn('amq.fanout', 'fanout'),
  builtIn('amq.headers', 'headers'),
  builtIn('amq.match', 'headers'),
  builtIn('amq.topic', 'topic'),
  builtIn(TRACE_EXCHANGE, 'topic', true),
];

/** The commands on a vhost's exchanges. A reply to one waits for `definitions.saved()`. */
export class Exchanges {
  private readonly vhost: VhostCore;
  private readonly policies: Policies;
  private readonly scheduleFor: (exchange: Exchange) => DelayScheduler;

  constructor(vhost: VhostCore, policies: Policies, scheduleFor: (exchange: Exchange) => DelayScheduler) {
    this.vhost = vhost;
    this.policies = policies;
    this.scheduleFor = scheduleFor;
  }

  /** Throws 404 if it is missing. Checks no permission. */
  find(name: string): Exchange {
    const exchange = this.vhost.topology.exchanges.get(cleanName(name));
    if (!exchange) throw notFound('exchange', cleanName(name), this.vhost.name);
    return exchange;
  }

  declare({ authorizer }: Caller, request: ExchangeRequest): Exchange {
    const type = exchangeTypeOf(request);
    const name = cleanName(request.name);
    const label = resourceLabel('exchange', name, this.vhost.name);
    checkNotDefaultExchange(name);
    authorizer.check('configure', 'exchange', name);

    const existing = this.vhost.topology.exchanges.get(name);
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
    this.vhost.context.heapRoom.checkRoomFor('exchange');
    return this.create({ ...request, name, type });
  }

  delete({ authorizer }: Caller, givenName: string, ifUnused = false): void {
    const name = cleanName(givenName);
    const label = resourceLabel('exchange', name, this.vhost.name);
    checkNotDefaultExchange(name);
    if (name.startsWith(RESERVED_PREFIX)) throw accessRefused(`deletion of system ${label} not allowed`);
    authorizer.check('configure', 'exchange', name);
    const exchange = this.vhost.topology.exchanges.get(name);
    if (!exchange) return;
    if (ifUnused && exchange.bindings.size > 0) throw preconditionFailed(`${label} in use`);
    this.vhost.topology.removeExchange(exchange);
  }

  restore(id: number, spec: ExchangeSpec): Exchange {
    const exchange = new Exchange(id, spec, this.policies.exchangeSettings(spec));
    if (spec.type === DELAYED_TYPE) exchange.scheduler = this.scheduleFor(exchange);
    this.vhost.topology.addExchange(exchange);
    return exchange;
  }

  private create(spec: ExchangeSpec): Exchange {
    const exchange = this.restore(this.vhost.store.nextId(), spec);
    const { id, name, type, autoDelete, internal } = exchange;
    if (exchange.isStored) {
      this.vhost.definitions.put(id, { kind: 'exchange', name, type, autoDelete, internal, arguments: spec.arguments });
    } else {
      exchange.scheduler?.index.deleteAtNextStart();
    }
    return exchange;
  }
}
