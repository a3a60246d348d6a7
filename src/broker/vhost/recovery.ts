import { yieldTurn } from '../../base/clock.ts';
import { DedupCache } from '../../store/deduplication/dedup-cache.ts';
import type { Keyspace, OwnershipLost } from '../../store/kv/engine.ts';
import type { Definition } from '../../store/metadata/definitions.ts';
import { recoverSegments } from '../../store/segments/recovery.ts';
import { VhostStore } from '../../store/vhost-store.ts';
import type { BrokerContext } from '../context.ts';
import { BUILT_IN_EXCHANGES } from '../topology/exchanges.ts';
import type { VhostSpec } from './core.ts';
import { Vhost } from './vhost.ts';

const DEFINITIONS_PER_TURN = 2000;

/** Builds a vhost from its keyspace. Nothing expires or falls due before all of it is there. */
export async function recoverVhost(
  spec: VhostSpec,
  keyspace: Keyspace,
  context: BrokerContext,
  onOwnershipLost: (error: OwnershipLost) => void,
): Promise<Vhost> {
  const store = await VhostStore.open(keyspace, context, onOwnershipLost);
  const vhost = new Vhost(spec, context, store);
  await restoreDefinitions(vhost);
  await vhost.parameters.load();

  const queues = [...vhost.topology.queues.values()];
  const schedulers = [...vhost.topology.exchanges.values()].flatMap(({ scheduler }) => scheduler ?? []);
  const freeUnowned = await recoverSegments(vhost.segments, new Map(queues.map(({ id, backlog }) => [id, backlog])));
  const dedupCache = await DedupCache.recover(store);
  for (const { index } of schedulers) await index.recover();

  await store.begin();
  freeUnowned();
  for (const queue of queues) queue.dedupCache = dedupCache.get(queue.id);
  for (const queue of queues) {
    queue.touch();
    queue.resume();
  }
  for (const scheduler of schedulers) scheduler.advance();
  return vhost;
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

  for (const exchange of BUILT_IN_EXCHANGES) vhost.exchanges.restore(0, exchange);
  for (const [index, [id, definition]] of stored.entries()) {
    if (index % DEFINITIONS_PER_TURN === DEFINITIONS_PER_TURN - 1) await yieldTurn();
    if (definition.kind === 'exchange') vhost.exchanges.restore(id, { ...definition, durable: true });
    if (definition.kind === 'queue') vhost.queues.restore(id, { ...definition, durable: true, owner: undefined });
    if (definition.kind === 'binding') vhost.bindings.restore(id, definition);
  }
}
