// MODEL_RUNS=500 makes it longer, and MODEL_SEED=17 starts at that seed.
import { expect, test } from 'vitest';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { folderWith } from '../support/folders.ts';
import { laggingEngine } from './lagging-engine.ts';
import { Walk } from './walk.ts';

const RUNS = Number(process.env.MODEL_RUNS ?? 12);
const FIRST_SEED = Number(process.env.MODEL_SEED ?? 0);
const STEPS = 250;
const REPORTED_STEPS = 60;
/** All in memory, a few pages in memory, and every page from the store. */
const CACHE_SIZES = [48 * 1024 * 1024, 60_000, 1];
const STORES = ['LMDB', 'lagging memory', 'memory', 'lagging memory'];

const runs = Array.from({ length: RUNS }, (_, index) => FIRST_SEED + index).map((seed) => ({
  seed,
  messageCacheBytes: CACHE_SIZES[seed % CACHE_SIZES.length],
  store: STORES[seed % STORES.length],
}));
const happened = new Set<string>();

test.for(runs)('seed $seed agrees with the model, on $store with a cache of $messageCacheBytes', async (run) => {
  const { seed, messageCacheBytes, store } = run;
  const engine = store === 'memory' ? new MemoryEngine() : laggingEngine(seed);
  const walk =
    store === 'LMDB'
      ? new Walk(seed, { messageCacheBytes, dataDir: folderWith() }, {})
      : new Walk(seed, { messageCacheBytes }, { engine });
  try {
    await walk.run(STEPS);
  } catch (error) {
    const queues = [...walk.model.queues.values()].map(({ name, settings }) => `${name} ${JSON.stringify(settings)}`);
    (error as Error).message += ['', ...queues, ...walk.trail.slice(-REPORTED_STEPS)].join('\n');
    throw error;
  }
  for (const kind of walk.model.happened) happened.add(kind);
});

test('the runs together have met every way out of a queue and into one', () => {
  expect([...happened].sort().join(' ')).toBe(
    'cancelled delivery_limit due duplicate expired loop maxlen refused rejected retried',
  );
});
