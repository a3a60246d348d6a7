// MODEL_RUNS=500 makes it longer, and MODEL_SEED=17 starts at that seed.
import { expect, test } from 'vitest';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import type { LaunchOptions } from '../../src/server/launch.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { folderWith } from '../support/folders.ts';
import { DeliveryWalk } from './delivery-walk.ts';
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

function brokerFor({ seed, messageCacheBytes, store }: (typeof runs)[number]): [ServerConfig, LaunchOptions] {
  if (store === 'LMDB') return [{ messageCacheBytes, dataDir: folderWith() }, {}];
  return [{ messageCacheBytes }, { engine: store === 'memory' ? new MemoryEngine() : laggingEngine(seed) }];
}

/** Adds the last steps to the report of a failure. */
async function follow(walk: Walk | DeliveryWalk, describe: () => string[]): Promise<void> {
  try {
    await walk.run(STEPS);
  } catch (error) {
    (error as Error).message += ['', ...describe(), ...walk.trail.slice(-REPORTED_STEPS)].join('\n');
    throw error;
  }
  for (const kind of walk.model.happened) happened.add(kind);
}

test.for(runs)('seed $seed agrees with the model, on $store with a cache of $messageCacheBytes', async (run) => {
  const walk = new Walk(run.seed, ...brokerFor(run));
  const { queues } = walk.model;
  await follow(walk, () => [...queues.values()].map(({ name, settings }) => `${name} ${JSON.stringify(settings)}`));
});

test.for(runs)('seed $seed delivers as the model does, on $store with a cache of $messageCacheBytes', async (run) => {
  const walk = new DeliveryWalk(run.seed, ...brokerFor(run));
  await follow(walk, () => [JSON.stringify(walk.model.rules)]);
});

test('the runs together have met every way out of a queue and into one, and every cause for a wait', () => {
  expect([...happened].sort().join(' ')).toBe(
    'cancelled delivery_limit due duplicate expired isolating loop maxlen overtaken paused rate-limited recurred refused rejected ' +
      'retried unacked-limited',
  );
});
