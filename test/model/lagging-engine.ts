import { yieldTurn } from '../../src/base/clock.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Random } from './random.ts';

/** Like a database across a network: requests and answers take some turns, so reads and commits overtake each other. */
export function laggingEngine(seed: number): Engine {
  const engine = new MemoryEngine();
  const random = new Random(seed);
  const travel = async () => {
    for (let turns = random.pick([0, 1, 3, 20]); turns > 0; turns--) await yieldTurn();
  };
  const late = <Answer>(request: () => Promise<Answer>) => travel().then(request).finally(travel);
  return {
    location: engine.location,
    keyspaceIds: () => engine.keyspaceIds(),
    close: () => engine.close(),
    keyspace(id) {
      const keyspace = engine.keyspace(id);
      return {
        commit: (writes) => late(() => keyspace.commit(writes)),
        get: (key) => late(() => keyspace.get(key)),
        range: (range) => late(() => keyspace.range(range)),
        keys: (range) => late(() => keyspace.keys(range)),
      };
    },
  };
}
