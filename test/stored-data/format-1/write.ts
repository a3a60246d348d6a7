// How the two files beside this one were made, by Leveret 0.1.0: `npx tsx write.ts <folder>`, with pg_dump on the PATH.
// They are never made again.
import { ManualClock } from '../../../src/base/manual-clock.ts';
import type { Broker } from '../../../src/broker/broker.ts';
import type { Vhost } from '../../../src/broker/vhost/vhost.ts';
import { launch } from '../../../src/server/launch.ts';
import { type Store, writeDataSet } from '../write-data-set.ts';
import { beginUnfinishedWork, declareAll, publishAll } from './contents.ts';

const START_MS = 1_700_000_000_000;

/** Leaves a broker running, with its store as a crash in the middle of its work would leave it. */
async function fill(store: Store) {
  let isStalled = false;
  const stallReads = ({ engine }: Broker) => {
    const open = engine.keyspace.bind(engine);
    engine.keyspace = (id) => {
      const keyspace = open(id);
      const read = <T>(start: () => Promise<T>) => (isStalled && id !== 0 ? new Promise<T>(() => {}) : start());
      return {
        commit: (writes) => keyspace.commit(writes),
        get: (key) => read(() => keyspace.get(key)),
        range: (range) => read(() => keyspace.range(range)),
        keys: (range) => read(() => keyspace.keys(range)),
      };
    };
  };
  const messageClock = new ManualClock(START_MS);
  // With no cache every page leaves memory, so transient ones are spilled, and a message must be read to leave.
  const config = { host: '127.0.0.1', port: 0, managementPort: 0, nodeName: 'leveret@one', messageCacheBytes: 1 };
  const server = await launch({ ...config, ...store }, { messageClock, onBroker: stallReads });
  const { vhosts } = server.broker;

  await declareAll(server);
  await publishAll(server);
  await server.idle();
  messageClock.advance(1000);
  await server.idle();

  const { store: vhostStore } = vhosts.get('/') as Vhost;
  await beginUnfinishedWork(server, () => {
    isStalled = true;
    vhostStore.garbage.add = () => {};
  });
  await vhostStore.committer.flush();
  await vhosts.unload(vhosts.get('shop') as Vhost, 'a clean stop');
  await vhosts.delete('deleted');
  return server;
}

await writeDataSet(fill);
