// Long queues: what they cost in memory, and what others notice of them.
import { type Connection, STALL_MS } from '../client/connection.ts';
import { atLeast, atMost, quantile } from '../figures.ts';
import { deadLettering, plainQueues, priorityQueue, type Topology, withProperties } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import type { Run } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import {
  BACKLOG,
  latenessOf,
  randomIntegers,
  reportBystander,
  reportLateness,
  reportRestarts,
  reportSpan,
} from './common.ts';

const LONG = 10_000_000;
const HOUR_MS = 3_600_000;
const DISTINCT_TTLS = 10_007;
/** A TTL is chosen so that publishing at this rate ends before the first message expires. */
const SLOW_FILL_PER_MS = 200;

/** Fills in two steps. `settle` brings the messages to where they are to be held. */
async function reportMemory(run: Run, traffic: Traffic, settle?: () => Promise<void>): Promise<void> {
  const memoryMbAt = async (total: number): Promise<number> => {
    await traffic.publishUpTo(total);
    await settle?.();
    return run.restingMemoryMb();
  };
  const tenthMb = await memoryMbAt(Math.ceil(run.settings.size / 10));
  const fullMb = await memoryMbAt(run.settings.size);
  run.report('memory at a tenth, MB', tenthMb);
  run.report('memory, MB', fullMb, atMost(200));
  run.report('growth from a tenth, MB', fullMb - tenthMb, atMost(30));
}

async function shortQueueDrainRate(run: Run): Promise<number> {
  const rates: number[] = [];
  for (let round = 0; round < 5; round++) {
    const traffic = new Traffic(run, await plainQueues(run), BACKLOG);
    await traffic.publishUpTo(Math.ceil(run.settings.size / 100));
    rates.push((await traffic.drain()).perSecond);
  }
  return quantile(rates, 0.5);
}

async function longQueue(run: Run): Promise<void> {
  const { localBroker } = run;
  const traffic = new Traffic(run, await plainQueues(run), BACKLOG);
  await reportMemory(run, traffic);
  run.report('disk use, MB', localBroker.diskUseMb());
  await reportRestarts(run);
  const { perSecond } = await traffic.drain();
  run.report('drained/s', perSecond);
  run.report('drain rate over that of N/100 messages', perSecond / (await shortQueueDrainRate(run)), atLeast(0.8));
}

const spill =
  (declare: (run: Run) => Promise<Topology>, workload: Workload) =>
  async (run: Run): Promise<void> => {
    const traffic = new Traffic(run, await declare(run), workload);
    await reportMemory(run, traffic);
    run.report('drained/s', (await traffic.drain()).perSecond);
  };

async function spillUnacked(run: Run): Promise<void> {
  const traffic = new Traffic(run, await plainQueues(run), { ...BACKLOG, prefetch: 0, heldUnacked: run.settings.size });
  await traffic.startConsumers();
  await reportMemory(run, traffic, () => traffic.untilArrived());
  await traffic.finish();
}

const expiringAfter = (topology: Topology, ttlsMs: readonly number[]): Topology =>
  withProperties(
    topology,
    ttlsMs.map((ttlMs) => ({ expiration: String(ttlMs) })),
  );

async function queueWithTtls(run: Run): Promise<Topology> {
  const queue = await plainQueues(run, 1, { 'x-message-ttl': 2 * HOUR_MS });
  return expiringAfter(queue, randomIntegers(DISTINCT_TTLS, HOUR_MS, 3 * HOUR_MS));
}

async function fill(run: Run, topology: Topology): Promise<string> {
  await new Traffic(run, topology, BACKLOG).publishUpTo(run.settings.size);
  return topology.queues[0] as string;
}

const removal =
  (remove: (control: Connection, queue: string) => Promise<number>) =>
  async (run: Run): Promise<void> => {
    const queue = await fill(run, await plainQueues(run));
    await reportBystander(run, async () => {
      const startMs = performance.now();
      const removed = await remove(await run.control(), queue);
      run.report('answer, ms', performance.now() - startMs);
      if (removed !== run.settings.size) throw new Error(`the queue held ${removed} messages of ${run.settings.size}`);
    });
  };

const ttlBeyondFillMs = (run: Run): number =>
  Math.ceil(run.settings.size / SLOW_FILL_PER_MS + (run.settings.warmupSeconds + 1) * 1000);

async function expire(run: Run): Promise<void> {
  const ttlMs = ttlBeyondFillMs(run);
  const queue = await fill(run, await plainQueues(run, 1, { 'x-message-ttl': ttlMs }));
  const control = await run.control();
  const depth = (): Promise<number> => control.declareQueue(queue, 'passive');
  await reportBystander(run, async () => {
    run.report('messages left when timing began', await depth());
    await run.untilNone('messages did not expire', depth, ttlMs + STALL_MS);
  });
}

async function randomTtls(run: Run): Promise<void> {
  const shortestMs = ttlBeyondFillMs(run);
  const ttlsMs = randomIntegers(DISTINCT_TTLS, shortestMs, 2 * shortestMs);
  const topology = expiringAfter(await deadLettering(run), ttlsMs);
  const traffic = new Traffic(run, topology, { ...BACKLOG, reorders: true, timed: true });
  await traffic.startConsumers();
  await traffic.publishUpTo(run.settings.size);
  await reportBystander(run, () => traffic.finish());
  reportLateness(run, 'lateness', latenessOf(traffic, ttlsMs));
}

/** The messages expire while the broker is stopped, so that all are due at its start. */
async function massExpiry(run: Run): Promise<void> {
  const ttlMs = 2 * ttlBeyondFillMs(run);
  const queue = await fill(run, await deadLettering(run, { 'x-message-ttl': ttlMs }));
  await run.restart('SIGTERM', ttlMs / 1000);
  const control = await run.control();
  let arrived = await control.declareQueue(queue, 'passive');
  const owed = async (): Promise<number> => {
    arrived = await control.declareQueue(queue, 'passive');
    return run.settings.size - arrived;
  };
  const span = await run.measure(
    () => arrived,
    () => run.untilNone('dead letters did not arrive', owed),
  );
  reportSpan(run, 'dead letters', span, { rate: atLeast(150_000) });
}

export const BACKLOGS: readonly Scenario[] = [
  {
    name: 'long-queue',
    about: 'N persistent 256 B messages: memory, restarts, drain rate',
    size: LONG,
    run: longQueue,
  },
  {
    name: 'long-transient',
    about: 'N transient messages',
    size: LONG,
    run: spill(plainQueues, { ...BACKLOG, persistent: false }),
  },
  {
    name: 'long-priority',
    about: 'N messages of 10 priorities',
    size: LONG,
    run: spill(priorityQueue, { ...BACKLOG, reorders: true }),
  },
  { name: 'long-ttl', about: 'N messages with random TTLs of hours', size: LONG, run: spill(queueWithTtls, BACKLOG) },
  { name: 'long-unacked', about: 'N deliveries held by a consumer without prefetch', size: LONG, run: spillUnacked },
  {
    name: 'medium-queues',
    about: 'N messages over 1,000 queues',
    size: LONG,
    run: spill((run) => plainQueues(run, 1000), BACKLOG),
  },
  {
    name: 'purge',
    about: 'purging N messages',
    size: LONG,
    run: removal((control, queue) => control.purgeQueue(queue)),
  },
  {
    name: 'delete',
    about: 'deleting a queue of N messages',
    size: LONG,
    run: removal((control, queue) => control.deleteQueue(queue)),
  },
  { name: 'expire', about: 'N messages expire, as fast as they came', size: LONG, run: expire },
  {
    name: 'mass-expiry',
    about: 'N messages expire together into a dead-letter queue',
    size: 1_000_000,
    run: massExpiry,
  },
  {
    name: 'random-ttl',
    about: 'N messages with random TTLs expire into a dead-letter queue',
    size: 1_000_000,
    run: randomTtls,
  },
];
