/** Checks what a file holds for one vhost against what is there, on the node that owns the vhost. */

import { isDeepStrictEqual } from 'node:util';
import { InvalidInput } from '../base/input.ts';
import { exportedNameOf } from '../broker/auth/link-creators.ts';
import { checkName } from '../broker/auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import * as rules from '../broker/topology/declaration-rules.ts';
import { Binding, type ExchangeSpec } from '../broker/topology/exchange.ts';
import { builtInExchangesOf } from '../broker/topology/exchanges.ts';
import type { Topology } from '../broker/topology/topology.ts';
import type { Declaration } from '../broker/vhost/pending-imports.ts';
import { tableFromJson, textOf } from '../codec/field-values.ts';
import type { QueueType } from '../model/broker-settings.ts';
import { AmqpError, notFound, type ResourceKind, resourceLabel } from '../model/errors.ts';
import {
  DELAYED_TYPE,
  EXCHANGE_SETTINGS,
  EXCHANGE_TYPES,
  type RoutingType,
  routingTypeNamed,
} from '../model/exchange-settings.ts';
import { checkLinkParameter } from '../model/links/link-parameters.ts';
import { RESERVED_PREFIX } from '../model/names.ts';
import { checkPolicy, isIgnoredPolicyKey, type PolicySpec } from '../model/policy.ts';
import type { QueueSpec } from '../queue/queue.ts';
import { QUEUE_TYPES } from '../queue/queue-types.ts';
import { checkBinding } from '../routing/matchers.ts';
import type { Parameter, VhostParameters } from '../store/metadata/parameters.ts';
import { checkEntry, type DefinitionsFile } from './file.ts';
import type { Skipped, VhostReport } from './report.ts';

type Entry<Section extends 'exchanges' | 'queues' | 'bindings'> = DefinitionsFile[Section][number];

/** Plain JSON, since it may go to another node. */
export interface VhostContents extends Pick<DefinitionsFile, 'exchanges' | 'queues' | 'bindings'> {
  readonly vhost: string;
  /** As it will be after the import. */
  readonly defaultQueueType: QueueType;
  /** Negative for no limit. */
  readonly maxQueues: number;
  readonly policies: PolicySpec[];
  /** Those of links. A node of an earlier release sends none. */
  readonly parameters?: Parameter[];
}

export interface CheckedContents {
  /** Without what is skipped or exists already. */
  readonly declarations: Declaration[];
  readonly report: VhostReport;
  readonly skipped: Skipped[];
}

type Outcome = Declaration | 'unchanged' | 'skipped';

const routingTypeOf = ({ type, arguments: given }: ExchangeSpec): RoutingType =>
  routingTypeNamed(type === DELAYED_TYPE ? textOf(given.get(EXCHANGE_SETTINGS.delayedType.argument)) : type) ??
  'fanout';

const policyKey = ({ operator, name }: PolicySpec): string => `${operator} ${name}`;

/** Goes through the entries as if it declared them. Each method throws if its entry could not be declared. */
class DryRun {
  readonly skipped: Skipped[] = [];
  private readonly contents: VhostContents;
  private readonly topology: Topology | undefined;
  private readonly policies: Map<string, PolicySpec>;
  private readonly queues: Map<string, QueueSpec>;
  private readonly exchanges: Map<string, ExchangeSpec>;
  private readonly parameters: VhostParameters | undefined;
  private readonly leftOut = { queue: new Set<string>(), exchange: new Set<string>() };

  constructor(broker: Broker, contents: VhostContents) {
    const { topology, policies, parameters } = broker.vhosts.get(contents.vhost) ?? {};
    this.contents = contents;
    this.topology = topology;
    this.policies = new Map(policies?.all().map((policy) => [policyKey(policy), policy]));
    this.queues = new Map(topology?.queues);
    const builtIn = builtInExchangesOf(contents.vhost, broker.context.settings);
    this.parameters = parameters;
    this.exchanges = new Map(topology?.exchanges ?? builtIn.map((spec) => [spec.name, spec]));
  }

  policy(policy: PolicySpec): Outcome {
    checkName('policy', policy.name);
    checkPolicy(policy);
    const ignored = Object.keys(policy.definition).filter(isIgnoredPolicyKey);
    if (ignored.length > 0) this.skip('keys of policy', policy.name, `no effect here: ${ignored.join(', ')}`);
    if (isDeepStrictEqual(policy, this.policies.get(policyKey(policy)))) return 'unchanged';
    this.policies.set(policyKey(policy), policy);
    return { kind: 'policy', policy };
  }

  exchange({ name, type, durable, auto_delete: autoDelete, internal, arguments: given }: Entry<'exchanges'>): Outcome {
    const declaration = { kind: 'exchange', name, type, durable, autoDelete, internal, arguments: given } as const;
    const request = { ...declaration, arguments: tableFromJson(given) };
    const label = resourceLabel('exchange', name, this.contents.vhost);
    const current = this.exchanges.get(name);
    if (current) return this.keep('exchange', name, () => rules.checkSameExchange(request, current, label));
    if (name.startsWith(RESERVED_PREFIX)) return this.leaveOut('exchange', name, 'its name is reserved');
    if (type.startsWith('x-') && !EXCHANGE_TYPES.some((known) => known === type)) {
      return this.leaveOut('exchange', name, `the exchange type '${type}' is not supported`);
    }
    rules.checkNewExchange(request, label);
    this.exchanges.set(name, { ...request, type: rules.exchangeTypeOf(request) });
    return declaration;
  }

  queue({ name, durable, auto_delete: autoDelete, arguments: given, paused }: Entry<'queues'>): Outcome {
    const { vhost, defaultQueueType, maxQueues } = this.contents;
    const declaration = { kind: 'queue', name, durable, autoDelete, exclusive: false, arguments: given } as const;
    const request = { ...declaration, arguments: tableFromJson(given) };
    const label = resourceLabel('queue', name, vhost);
    if (name.startsWith(RESERVED_PREFIX)) return this.leaveOut('queue', name, 'its name is reserved');
    const type = rules.requestedQueueType(request, defaultQueueType, label);
    const current = this.queues.get(name);
    if (current?.owner) return this.leaveOut('queue', name, 'an exclusive queue has that name');
    rules.checkNewQueue(request, type, label);
    if (current) return this.keep('queue', name, () => rules.checkSameQueue(request, type, current, label));
    if (maxQueues >= 0 && this.queues.size >= maxQueues) {
      throw new InvalidInput(`the limit of ${maxQueues} queues is reached`);
    }
    this.queues.set(name, { ...request, type, owner: undefined });
    if (paused && QUEUE_TYPES[type].keepsMessages) throw new InvalidInput(`a ${type} cannot be paused`);
    return paused ? { ...declaration, isPaused: true } : declaration;
  }

  binding(entry: Entry<'bindings'>): Outcome {
    const { source, destination, destination_type: kind, routing_key: routingKey, arguments: given } = entry;
    const { vhost } = this.contents;
    if (source === '' && kind === 'queue' && routingKey === destination) return 'unchanged';
    if (this.isUnavailable('exchange', source) || this.isUnavailable(kind, destination)) {
      return this.skip('binding', `${source} -> ${destination}`, 'one of its ends is skipped or exclusive');
    }
    rules.checkNotDefaultExchange(source);
    if (kind === 'exchange') rules.checkNotDefaultExchange(destination);
    const exchange = this.exchanges.get(source);
    if (!exchange) throw notFound('exchange', source, vhost);
    if (!(kind === 'queue' ? this.queues : this.exchanges).has(destination)) throw notFound(kind, destination, vhost);
    const table = tableFromJson(given);
    checkBinding(routingTypeOf(exchange), routingKey, table);

    const from = this.topology?.exchanges.get(source);
    const to = this.topology?.[`${kind}s`].get(destination);
    if (from && to && from.bindings.has(new Binding(from, to, routingKey, table).identity)) return 'unchanged';
    return { kind: 'binding', source, destinationKind: kind, destination, routingKey, arguments: given };
  }

  /** RabbitMQ's links may use what Leveret lacks, such as AMQP 1.0. That must not keep the rest of its export out. */
  parameter(parameter: Parameter): Outcome {
    const { component, name, value, creator } = parameter;
    checkName('parameter', name);
    try {
      checkLinkParameter(component, name, value);
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      return this.skip(component, name, error.message);
    }
    const stored = this.parameters?.get(component, name);
    // The creator decides the link's rights. A file that names none leaves them as they are.
    const hasSameCreator = !creator || creator.name === (stored?.creator && exportedNameOf(stored.creator));
    return hasSameCreator && isDeepStrictEqual(value, stored?.value) ? 'unchanged' : { kind: 'parameter', parameter };
  }

  /** RabbitMQ exports the bindings of its plugins' `amq.*` exchanges, such as `amq.rabbitmq.log`, without them. */
  private isUnavailable(kind: ResourceKind, name: string): boolean {
    if (this.leftOut[kind].has(name)) return true;
    if (kind === 'queue') return this.queues.get(name)?.owner !== undefined;
    return name.startsWith('amq.rabbitmq.') && !this.exchanges.has(name);
  }

  /** What exists stays as it is, since replacing a queue would lose its messages. */
  private keep(kind: ResourceKind, name: string, checkSame: () => void): Outcome {
    try {
      checkSame();
      return 'unchanged';
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      return this.skip(kind, name, `it exists with other settings, which stay: ${error.detail}`, { exists: true });
    }
  }

  private leaveOut(kind: ResourceKind, name: string, reason: string): Outcome {
    this.leftOut[kind].add(name);
    return this.skip(kind, name, reason);
  }

  private skip(kind: string, name: string, reason: string, more?: Pick<Skipped, 'exists'>): Outcome {
    this.skipped.push({ kind, name, vhost: this.contents.vhost, reason, ...more });
    return 'skipped';
  }
}

/** Changes nothing. Throws at the first entry that could not be declared. */
export async function checkContents(broker: Broker, contents: VhostContents): Promise<CheckedContents> {
  const dryRun = new DryRun(broker, contents);
  const declarations: Declaration[] = [];
  async function checkEach<Item extends { name: string } | Entry<'bindings'>>(
    kind: Declaration['kind'],
    items: Item[],
    check: (item: Item) => Outcome,
  ): Promise<VhostReport['queues']> {
    const counts = { written: 0, unchanged: 0 };
    await broker.context.tasks.pacer.each(items, (item) => {
      const name = 'name' in item ? `'${item.name}'` : `from '${item.source}' to '${item.destination}'`;
      const outcome = checkEntry(`${kind} ${name} in vhost '${contents.vhost}'`, () => check(item));
      if (outcome === 'unchanged') counts.unchanged++;
      if (typeof outcome === 'string') return;
      counts.written++;
      declarations.push(outcome);
    });
    return counts;
  }
  const report = {
    name: contents.vhost,
    policies: await checkEach('policy', contents.policies, (policy) => dryRun.policy(policy)),
    exchanges: await checkEach('exchange', contents.exchanges, (entry) => dryRun.exchange(entry)),
    queues: await checkEach('queue', contents.queues, (entry) => dryRun.queue(entry)),
    bindings: await checkEach('binding', contents.bindings, (entry) => dryRun.binding(entry)),
    // Last, so that a link finds the queues that it names.
    ...(contents.parameters?.length && {
      links: await checkEach('parameter', contents.parameters, (entry) => dryRun.parameter(entry)),
    }),
  };
  return { declarations, report, skipped: dryRun.skipped };
}
