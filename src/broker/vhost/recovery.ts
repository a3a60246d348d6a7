import { yieldTurn } from '../../base/clock.ts';
import type { Definition } from '../../store/definitions.ts';
import type { Keyspace, OwnershipLost } from '../../store/engines/engine.ts';
import { recoverRuns } from '../../store/run-recovery.ts';
import { SeenKeys } from '../../store/seen-keys.ts';
import { Space } from '../../store/space.ts';
import type { BrokerContext } from '../context.ts';
import type { VhostSpec } from './core.ts';
import { BUILT_IN_EXCHANGES } from './exchanges.ts';
import { Vhost } from './vhost.ts';

const DEFINITIONS_PER_TURN = 2000;

/** Builds a vhost from its keyspace. Nothing expires or falls due before all of it is there. */
export async function recoverVhost(
  spec: VhostSpec,
  keyspace: Keyspace,
  context: BrokerContext,
  onOwnershipLost: (error: OwnershipLost) => void,
): Promise<Vhost> {
  const space = await Space.open(keyspace, context, onOwnershipLost);
  const vhost = new Vhost(spec, context, space);
  await restoreDefinitions(vhost);

  const queues = [...vhost.topology.queues.values()];
  const schedules = [...vhost.topology.exchanges.values()].flatMap(({ schedule }) => schedule ?? []);
  const freeUnowned = await recoverRuns(vhost.runs, new Map(queues.map(({ id, backlog }) => [id, backlog])));
  const seenKeys = await SeenKeys.recover(space);
  for (const { timeline } of schedules) await timeline.recover();

  await space.begin();
  freeUnowned();
  for (const queue of queues) queue.seenKeys = seenKeys.get(queue.id);
  for (const queue of queues) {
    queue.touch();
    queue.resume();
  }
  for (const schedule of schedules) schedule.advance();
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
