import type { Broker } from '../broker/broker.ts';
import { PRODUCT_VERSION } from '../model/product.ts';

const MESSAGES = {
  new: 'Made a new store',
  clean: 'Opened the store, which was stopped cleanly',
  recovered: 'Recovered the store after a crash',
  running: 'Joined the nodes that are running on the store',
} as const;

/** Says what the broker has found in its store. In a cluster the counts are those of this node's vhosts. */
export function logStart(broker: Pick<Broker, 'context' | 'metadata' | 'vhosts'>, hasOtherNodes: boolean): void {
  const { log, location } = broker.context;
  const vhosts = broker.vhosts.loaded();
  const queues = vhosts.flatMap(({ topology }) => [...topology.queues.values()]);
  const messages = queues.reduce((sum, queue) => sum + queue.stats().messages, 0);
  let state: keyof typeof MESSAGES = hasOtherNodes ? 'running' : 'clean';
  if (vhosts.some(({ store }) => store.wasRecovered)) state = 'recovered';
  if (broker.metadata.isNew) state = 'new';
  const counts = { vhosts: vhosts.length, queues: queues.length, messages };
  log.info({ version: PRODUCT_VERSION, store: location, state, ...counts }, MESSAGES[state]);
}
