/** What deleting a queue, an exchange or a binding, or closing a connection, would take along. */

import { Multimap } from '../../../base/multimap.ts';
import type { Client } from '../../../broker/session/client.ts';
import { type Binding, type Destination, Exchange } from '../../../broker/topology/exchange.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { ConnectionImpact, Impact } from '../../api-types.ts';
import { messagesIn } from '../../stats/statistics.ts';
import { deadLetterSourcesOf } from './dead-letter-sources.ts';
import { shovelsUsing } from './shovels.ts';

const NAMES_SHOWN = 10;

const someOf = (names: ReadonlySet<string>): { count: number; names: string[] } => ({
  count: names.size,
  names: [...names].slice(0, NAMES_SHOWN),
});

/** Follows `Topology.removeBindings`, and changes nothing. Adds to both sets. */
async function cascade(
  { vhost: { topology }, pacer }: RequestContext,
  bindings: Set<Binding>,
  exchanges: Set<Exchange>,
): Promise<void> {
  const remaining = new Map<Exchange, number>();
  // A set's iterator also visits what is added on the way.
  for (const { source } of bindings) {
    if (pacer.isDue()) await pacer.rest();
    remaining.set(source, (remaining.get(source) ?? source.bindings.size) - 1);
    if (!source.autoDelete || remaining.get(source) !== 0) continue;
    exchanges.add(source);
    await pacer.each(topology.bindingsTo(source), (upstream) => bindings.add(upstream));
  }
}

async function describeExchanges(
  { vhost: { topology }, broker }: RequestContext,
  exchanges: ReadonlySet<Exchange>,
): Promise<Impact['exchanges']> {
  if (exchanges.size === 0) return [];
  const { pacer } = broker.context.tasks;
  const [deadLetterUsers, alternateUsers] = [new Multimap<string, string>(), new Multimap<string, string>()];
  await pacer.each(topology.queues.values(), ({ name, settings }) => {
    if (settings.deadLetterExchange !== undefined) deadLetterUsers.add(settings.deadLetterExchange, name);
  });
  await pacer.each(topology.exchanges.values(), (exchange) => {
    const { alternateExchange } = exchange.settings;
    if (alternateExchange !== undefined && !exchanges.has(exchange))
      alternateUsers.add(alternateExchange, exchange.name);
  });
  return [...exchanges].map((exchange) => ({
    name: exchange.name,
    bindings_from: exchange.bindings.size,
    bindings_to: topology.bindingsTo(exchange).size,
    messages_delayed: exchange.heldCount ?? 0,
    dead_letter_exchange_of: someOf(deadLetterUsers.get(exchange.name)),
    alternate_exchange_of: someOf(alternateUsers.get(exchange.name)),
  }));
}

export async function impactOf(context: RequestContext, target: Destination | Binding): Promise<Impact> {
  const { topology } = context.vhost;
  const isBinding = 'source' in target;
  const queue = isBinding || target instanceof Exchange ? undefined : target;
  const exchanges = new Set(target instanceof Exchange ? [target] : []);
  const bindings = new Set<Binding>();
  const add = (binding: Binding): void => void bindings.add(binding);
  await context.pacer.each(isBinding ? [target] : topology.bindingsTo(target), add);
  if (target instanceof Exchange) await context.pacer.each(target.bindings.values(), add);
  await cascade(context, bindings, exchanges);
  const shovels = someOf(await shovelsUsing(context, queue ? [queue, ...exchanges] : exchanges));
  const seesShovels = context.actor.is('policymaker') || context.actor.is('monitoring');
  return {
    shovels: seesShovels ? shovels : { ...shovels, names: [] },
    exchanges: await describeExchanges(context, exchanges),
    dead_letter_queue_of: someOf(queue ? await deadLetterSourcesOf(context, queue) : new Set()),
    bindings: bindings.size,
    messages: queue ? messagesIn(queue) : 0,
    consumers: queue?.consumers.size ?? 0,
  };
}

export function impactOfClosing(client: Client): ConnectionImpact {
  const sessions = [...client.sessions.values()];
  const queues = [...client.vhost.queues.ownedBy(client)];
  return {
    channels: sessions.length,
    messages_unacknowledged: sessions.reduce((total, session) => total + session.status().unackedCount, 0),
    exclusive_queues: queues.length,
    messages: queues.reduce((total, queue) => total + messagesIn(queue), 0),
  };
}
