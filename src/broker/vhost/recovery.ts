import { EVENT_EXCHANGE } from '../../model/names.ts';
import { recoverQueues } from '../../queue/recovery.ts';
import type { Keyspace, OwnershipLost } from '../../store/kv/engine.ts';
import type { Definition } from '../../store/metadata/definitions.ts';
import { VhostStore } from '../../store/vhost-store.ts';
import type { BrokerContext } from '../context.ts';
import { builtInExchangesOf, EVENT_EXCHANGE_SPEC } from '../topology/exchanges.ts';
import { Vhost } from './vhost.ts';
import type { VhostSpec } from './vhost-spec.ts';

/** Builds a vhost from its keyspace. Nothing expires or falls due before all of it is there. */
export async function recoverVhost(
  spec: VhostSpec,
  keyspace: Keyspace,
  context: BrokerContext,
  onOwnershipLost: (error: OwnershipLost) => void,
): Promise<Vhost> {
  const store = await VhostStore.open(keyspace, context, onOwnershipLost);
  const vhost = new Vhost(spec, context, store);
  try {
    await restoreAndStart(vhost);
    return vhost;
  } catch (error) {
    // A cluster tries again and again, and the node's clock and cache would keep each attempt alive.
    store.abandon(new Error('the vhost could not be loaded'));
    vhost.close();
    throw error;
  }
}

async function restoreAndStart(vhost: Vhost): Promise<void> {
  await restoreDefinitions(vhost);
  await vhost.parameters.load();

  const { queues, exchanges } = vhost.topology;
  const startQueues = await recoverQueues([...queues.values()], vhost.segments);
  for (const exchange of exchanges.values()) await exchange.recover();
  const resumeFanOuts = await vhost.router.fanOuts.recover(queues.values());

  await vhost.store.begin();
  const lost = resumeFanOuts();
  if (lost > 0) vhost.drops.damaged({ queue: undefined, exchange: '' }, new Error('a fan-out has lost a piece'), lost);
  startQueues();
  for (const exchange of exchanges.values()) exchange.start();
}

async function restoreDefinitions(vhost: Vhost): Promise<void> {
  const stored: [number, Definition][] = [];
  await vhost.definitions.load((id, definition) => {
    if (definition.kind !== 'policy') {
      stored.push([id, definition]);
      return;
    }
    const { kind: _, ...policy } = definition;
    vhost.policies.restore(id, policy);
  });

  for (const exchange of builtInExchangesOf(vhost.name, vhost.context.settings)) vhost.exchanges.restore(0, exchange);
  await vhost.tasks.pacer.each(stored, ([id, definition]) => {
    if (definition.kind === 'exchange') vhost.exchanges.restore(id, { ...definition, durable: true });
    if (definition.kind === 'queue') vhost.queues.restore(id, { ...definition, durable: true, owner: undefined });
    if (definition.kind !== 'binding') return;
    // The events may have been given to another vhost since this was bound.
    const namesEvents = definition.source === EVENT_EXCHANGE || definition.destination === EVENT_EXCHANGE;
    if (namesEvents && !vhost.topology.exchanges.has(EVENT_EXCHANGE)) vhost.exchanges.restore(0, EVENT_EXCHANGE_SPEC);
    vhost.bindings.restore(id, definition);
  });
}
