// SIMULATION_RUNS and SIMULATION_SEED (the first run's) set up a longer run.
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { yieldTurn } from '../../src/base/clock.ts';
import { silentLogger } from '../../src/base/logger.ts';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { Pacer } from '../../src/base/pacer.ts';
import { OPERATOR } from '../../src/broker/auth/authorizer.ts';
import { replay } from '../../src/broker/dead-letter/replay.ts';
import type { Vhost } from '../../src/broker/vhost/vhost.ts';
import { launch } from '../../src/server/launch.ts';
import { ARCHIVE_FROM_DELAY_MS } from '../../src/store/delays/pending-delays.ts';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import { ALL_KEYS, type Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { ARCHIVE_CACHE_BYTES } from '../crash/activities/archive.ts';
import { Random } from '../crash/random.ts';
import { ACTIVITY_KINDS, LOAD_RECORD_KINDS, Workload } from '../crash/workload.ts';
import { connectThroughMemory } from './memory-sockets.ts';
import { UnreliableEngine } from './unreliable-engine.ts';

const { SIMULATION_RUNS = '12', SIMULATION_SEED = '1' } = process.env;
const SEEDS = Array.from({ length: Number(SIMULATION_RUNS) }, (_, run) => Number(SIMULATION_SEED) + run);
const START_MS = Date.UTC(2030, 0);
const totals = new Map<string, number>();
const count = (name: string, amount: number) => totals.set(name, (totals.get(name) ?? 0) + amount);

/** Time passes with each turn of the event loop, however long that takes. */
function turningClocks() {
  const clocks = { messageClock: new ManualClock(START_MS), networkClock: new ManualClock(START_MS) };
  let next = setImmediate(function turn() {
    clocks.messageClock.advance(1);
    clocks.networkClock.advance(20);
    next = setImmediate(turn);
  });
  onTestFinished(() => clearImmediate(next));
  return clocks;
}

/** Its slices end by the work done, since real time would make each run of a seed another. */
function countingPacer() {
  let readings = 0;
  return new Pacer(() => readings++ / 2);
}

async function someTurns() {
  for (let left = 20; left > 0; left--) await yieldTurn();
}

async function recordsLeftInVhost(disk: Engine) {
  const keys = await disk.keyspace(1).keys({ ...ALL_KEYS, limit: 20 });
  return keys.filter((key) => key[0] !== KIND.state).map((key) => key.toString('hex'));
}

test.each(SEEDS)('promises hold through slow, failed and forgotten commits, seed %i', async (seed) => {
  const errors: object[] = [];
  onTestFailed(() => {
    console.error(
      `Repeat it with: SIMULATION_SEED=${seed} SIMULATION_RUNS=1 npx vitest run test/simulation -t promises`,
    );
    console.error("The broker's last errors:", errors.slice(-3));
  });
  connectThroughMemory();
  const random = new Random(seed);
  const hasArchive = seed % 6 === 2;
  const disk = new MemoryEngine();
  const clocks = turningClocks();
  const faults: unknown[] = [];
  const logger = {
    ...silentLogger,
    error(fields: { err?: Error }, message: string) {
      errors.push({ message, ...fields });
      if (fields.err?.message !== 'a simulated failure') faults.push({ message, ...fields });
    },
  };
  const boot = async () => {
    const engine = new UnreliableEngine(disk, new Random(random.below(2 ** 32)));
    const messageCacheBytes = hasArchive ? ARCHIVE_CACHE_BYTES : random.pick([1, 30_000, 300_000]);
    const config = { host: '127.0.0.1', port: 0, heartbeatSeconds: 0, messageCacheBytes };
    const server = await launch(config, {
      ...clocks,
      pacer: countingPacer(),
      engine,
      logger,
      onFatal: (error) => faults.push(error),
    });
    const stop = () => server.close().catch(() => undefined);
    onTestFinished(stop);
    return { engine, server, stop };
  };
  onTestFinished(() => expect(faults).toEqual([]));

  const workload = new Workload(String(seed), { hasArchive });
  let { engine, server, stop } = await boot();
  await workload.declare(server.url);
  for (let cuts = 1 + random.below(5); cuts > 0; cuts--) {
    for (const kind of LOAD_RECORD_KINDS) {
      count(kind, (await disk.keyspace(1).keys({ ...under(keyOf(KIND[kind])), limit: 1 })).length);
    }
    const vhost = server.broker.vhosts.get('/') as Vhost;
    const { ended } = await workload.start(server.url, (queue, request) =>
      replay(vhost, OPERATOR, queue, request).then(
        ({ moved }) => moved,
        (error) => (vhost.stopping ? 0 : Promise.reject(error)),
      ),
    );
    engine.isFailing = true;
    if (random.oneIn(3)) clocks.messageClock.advance(ARCHIVE_FROM_DELAY_MS);
    await engine.afterSteps(random.below(80), () => random.oneIn(5) || engine.cut());
    await stop();
    expect(await ended).toEqual([]);
    count('cuts', 1);
    count('failures', engine.failures);
    count('pageReads', engine.pageReads);
    ({ engine, server, stop } = await boot());
  }
  await workload.audit(server.url, totals, someTurns);

  // The audit has deleted everything, so a record that outlives a cut and the next start is a leak.
  engine.cut();
  await stop();
  ({ server } = await boot());
  await server.idle();
  expect(await recordsLeftInVhost(disk)).toEqual([]);
});

test('the runs have met failures and paging, and every kind of traffic', () => {
  console.log(`Checked in ${SEEDS.length} runs: ${JSON.stringify(Object.fromEntries(totals))}`);
  for (const name of [...ACTIVITY_KINDS, ...LOAD_RECORD_KINDS, 'failures', 'pageReads'])
    expect(totals.get(name), name).toBeGreaterThan(0);
});
