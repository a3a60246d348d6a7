/** The part of an import that lies inside one vhost, and so runs on the node that has loaded it. */

import { isDeepStrictEqual } from 'node:util';
import { InvalidInput } from '../base/json.ts';
import { eachPaced } from '../base/pacing.ts';
import { OPERATOR } from '../broker/auth/authorizer.ts';
import { checkName } from '../broker/auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import * as rules from '../broker/topology/declaration-rules.ts';
import type { ExchangeSpec } from '../broker/topology/exchange.ts';
import { BUILT_IN_EXCHANGES } from '../broker/topology/exchanges.ts';
import { tableFromJson, textOf } from '../codec/field-values.ts';
import type { QueueType } from '../model/broker-settings.ts';
import { AmqpError, notFound, type ResourceKind, resourceLabel, VhostNotServed } from '../model/errors.ts';
import { DELAYED_TYPE, EXCHANGE_SETTINGS, EXCHANGE_TYPES, type RoutingType } from '../model/exchange-settings.ts';
import { RESERVED_PREFIX } from '../model/names.ts';
import { checkPolicy, isIgnoredPolicyKey, type PolicySpec } from '../model/policy.ts';
import { QUEUE_TYPE_ARGUMENT } from '../model/queue-settings.ts';
import type { QueueSpec } from '../queue/classic/classic-queue.ts';
import { checkBinding } from '../routing/matchers.ts';
import { checkEntry, type DefinitionsFile } from './file.ts';

export interface Skipped {
  kind: string;
  name: string;
  vhost?: string | undefined;
  reason: string;
}

type Entry<Section extends keyof DefinitionsFile> = DefinitionsFile[Section][number];

/** Plain JSON, since it may go to another node. */
export interface VhostContents extends Pick<DefinitionsFile, 'exchanges' | 'queues' | 'bindings'> {
  readonly vhost: string;
  /** As they will be once the file's vhosts and limits are in the metadata store. */
  readonly defaultQueueType: QueueType;
  readonly maxQueues: number;
  readonly policies: PolicySpec[];
}

export interface CheckedContents {
  /** Without what is skipped or exists already. */
  readonly contents: VhostContents;
  readonly skipped: Skipped[];
}

function queueRequest({ name, durable, auto_delete, arguments: given }: Entry<'queues'>): rules.QueueRequest {
  return { name, durable, autoDelete: auto_delete, exclusive: false, arguments: tableFromJson(given) };
}

function exchangeRequest({
  name,
  type,
  durable,
  auto_delete,
  internal,
  arguments: given,
}: Entry<'exchanges'>): rules.ExchangeRequest {
  return { name, type, durable, autoDelete: auto_delete, internal, arguments: tableFromJson(given) };
}

const routingTypeOf = ({ type, arguments: given }: ExchangeSpec): RoutingType =>
  type === DELAYED_TYPE ? (textOf(given.get(EXCHANGE_SETTINGS.delayedType.argument)) as RoutingType) : type;

/** Goes through the entries as if it declared them. Each method returns whether its entry is to be declared. */
class DryRun {
  readonly skipped: Skipped[] = [];
  private readonly contents: VhostContents;
  private readonly queues: Map<string, QueueSpec>;
  private readonly exchanges: Map<string, ExchangeSpec>;
  private readonly leftOut = { queue: new Set<string>(), exchange: new Set<string>() };

  constructor(broker: Broker, contents: VhostContents) {
    const topology = broker.vhosts.get(contents.vhost)?.topology;
    this.contents = contents;
    this.queues = new Map(topology?.queues);
    this.exchanges = new Map(topology?.exchanges ?? BUILT_IN_EXCHANGES.map((spec) => [spec.name, spec]));
  }

  policy(policy: PolicySpec): boolean {
    checkName('policy', policy.name);
    checkPolicy(policy);
    const ignored = Object.keys(policy.definition).filter(isIgnoredPolicyKey);
    if (ignored.length > 0) this.skip('keys of policy', policy.name, `no effect here: ${ignored.join(', ')}`);
    return true;
  }

  exchange(entry: Entry<'exchanges'>): boolean {
    const request = exchangeRequest(entry);
    const { name } = request;
    const label = resourceLabel('exchange', name, this.contents.vhost);
    const current = this.exchanges.get(name);
    if (current) return this.keep('exchange', name, () => rules.checkSameExchange(request, current, label));
    if (name.startsWith(RESERVED_PREFIX)) return this.leaveOut('exchange', name, 'its name is reserved');
    if (request.type.startsWith('x-') && !EXCHANGE_TYPES.some((type) => type === request.type)) {
      return this.leaveOut('exchange', name, `the exchange type '${request.type}' is not supported`);
    }
    rules.checkNewExchange(request, label);
    this.exchanges.set(name, { ...request, type: rules.exchangeTypeOf(request) });
    return true;
  }

  queue(entry: Entry<'queues'>): boolean {
    const { vhost, defaultQueueType, maxQueues } = this.contents;
    const request = queueRequest(entry);
    const { name } = request;
    const label = resourceLabel('queue', name, vhost);
    if (entry.arguments[QUEUE_TYPE_ARGUMENT] === 'stream')
      return this.leaveOut('queue', name, 'streams are not supported');
    if (name.startsWith(RESERVED_PREFIX)) return this.leaveOut('queue', name, 'its name is reserved');
    const type = rules.requestedQueueType(request, defaultQueueType, label);
    const current = this.queues.get(name);
    if (current?.owner) return this.leaveOut('queue', name, 'an exclusive queue has that name');
    rules.checkNewQueue(request, type, label);
    if (current) return this.keep('queue', name, () => rules.checkSameQueue(request, type, current, label));
    if (maxQueues >= 0 && this.queues.size >= maxQueues)
      throw new InvalidInput(`the limit of ${maxQueues} queues is reached`);
    this.queues.set(name, { ...request, type, owner: undefined });
    return true;
  }

  binding({ source, destination, destination_type: kind, routing_key, arguments: given }: Entry<'bindings'>): boolean {
    const { vhost } = this.contents;
    if (source === '' && kind === 'queue' && routing_key === destination) return false;
    const isLocked = kind === 'queue' && this.queues.get(destination)?.owner !== undefined;
    if (this.leftOut.exchange.has(source) || this.leftOut[kind].has(destination) || isLocked) {
      return this.skip('binding', `${source} -> ${destination}`, 'one of its ends is skipped or exclusive');
    }
    rules.checkNotDefaultExchange(source);
    if (kind === 'exchange') rules.checkNotDefaultExchange(destination);
    const exchange = this.exchanges.get(source);
    if (!exchange) throw notFound('exchange', source, vhost);
    if (!(kind === 'queue' ? this.queues : this.exchanges).has(destination)) throw notFound(kind, destination, vhost);
    checkBinding(routingTypeOf(exchange), routing_key, tableFromJson(given));
    return true;
  }

  /** What exists stays as it is, since replacing a queue would lose its messages. */
  private keep(kind: ResourceKind, name: string, checkSame: () => void): false {
    try {
      checkSame();
      return false;
    } catch (error) {
      if (!(error instanceof AmqpError)) throw error;
      return this.skip(kind, name, `it exists with other settings, which stay: ${error.detail}`);
    }
  }

  private leaveOut(kind: ResourceKind, name: string, reason: string): false {
    this.leftOut[kind].add(name);
    return this.skip(kind, name, reason);
  }

  private skip(kind: string, name: string, reason: string): false {
    this.skipped.push({ kind, name, vhost: this.contents.vhost, reason });
    return false;
  }
}

/** Changes nothing. Throws at the first entry that could not be declared. */
export async function checkContents(broker: Broker, contents: VhostContents): Promise<CheckedContents> {
  const dryRun = new DryRun(broker, contents);
  async function sift<Item>(
    items: Item[],
    label: (item: Item) => string,
    isWanted: (item: Item) => boolean,
  ): Promise<Item[]> {
    const wanted: Item[] = [];
    await eachPaced(items, (item) => {
      if (checkEntry(`${label(item)} in vhost '${contents.vhost}'`, () => isWanted(item))) wanted.push(item);
    });
    return wanted;
  }
  const policies = await sift(
    contents.policies,
    ({ name }) => `policy '${name}'`,
    (policy) => dryRun.policy(policy),
  );
  const exchanges = await sift(
    contents.exchanges,
    ({ name }) => `exchange '${name}'`,
    (entry) => dryRun.exchange(entry),
  );
  const queues = await sift(
    contents.queues,
    ({ name }) => `queue '${name}'`,
    (entry) => dryRun.queue(entry),
  );
  const bindings = await sift(
    contents.bindings,
    ({ source, destination }) => `binding from '${source}' to '${destination}'`,
    (entry) => dryRun.binding(entry),
  );
  return { contents: { ...contents, policies, exchanges, queues, bindings }, skipped: dryRun.skipped };
}

/** Takes checked contents, and resolves when they are on disk. */
export async function declareContents(broker: Broker, contents: VhostContents): Promise<void> {
  const vhost = broker.vhosts.get(contents.vhost);
  if (!vhost) throw new VhostNotServed(contents.vhost);
  const { policies } = vhost;
  const changed = contents.policies.filter((spec) => !isDeepStrictEqual(spec, policies.get(spec.name, spec.operator)));
  await Promise.all(changed.map((spec) => policies.set(spec)));
  await eachPaced(contents.exchanges, (entry) => vhost.exchanges.declare(OPERATOR, exchangeRequest(entry)));
  await eachPaced(contents.queues, (entry) => vhost.queues.declare(OPERATOR, queueRequest(entry)));
  await eachPaced(contents.bindings, ({ source, destination, destination_type, routing_key, arguments: given }) => {
    const rule = { routingKey: routing_key, arguments: tableFromJson(given) };
    vhost.bindings.bind(OPERATOR, { source, destination, destinationKind: destination_type, ...rule });
  });
  await vhost.definitions.saved();
}
