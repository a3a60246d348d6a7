import { atLeast, atMost, ofFirstTarget } from '../figures.ts';
import { fanout, plainQueues, type Topology, topic } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import type { Run, Span } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import {
  ACKED,
  DURABLE,
  measureStream,
  ROUTED,
  reportSpan,
  reportTimes,
  type SpanGoals,
  STORED,
  TRANSIENT,
} from './common.ts';

/** Keeps a fast broker from filling the disk. */
const MAX_STORED = 2_000_000;

const timesFaster = (ratio: number): SpanGoals => ({ rate: ofFirstTarget(atLeast(ratio)) });

const stream =
  (declare: (run: Run) => Promise<Topology>, workload: Workload, ratio: number) =>
  async (run: Run): Promise<void> =>
    reportSpan(run, 'deliveries', await measureStream(run, await declare(run), workload), timesFaster(ratio));

/** Publishes to queues with no consumer. */
async function store(run: Run, workload: Workload, queueCount = 1): Promise<{ traffic: Traffic; span: Span }> {
  const traffic = new Traffic(run, await plainQueues(run, queueCount), workload);
  const publishFor = async (seconds: number, limit: number): Promise<void> => {
    await traffic.startPublishing(limit);
    const endMs = performance.now() + seconds * 1000;
    while (performance.now() < endMs && traffic.confirmed < limit) await run.sleep(0.01);
  };
  await publishFor(run.settings.warmupSeconds, MAX_STORED / 4);
  traffic.confirmTimesMs = [];
  const span = await run.measure(
    () => traffic.confirmed,
    () => publishFor(run.settings.seconds, MAX_STORED),
  );
  await traffic.stopPublishing();
  return { traffic, span };
}

const storeAndDrain =
  (ratio: number) =>
  async (run: Run): Promise<void> => {
    const { traffic, span } = await store(run, STORED, run.settings.size || 1);
    reportSpan(run, 'confirms', span, timesFaster(ratio));
    await traffic.drain();
  };

async function churn(run: Run): Promise<void> {
  const connection = await run.connect();
  let cycles = 0;
  const cycleFor = async (seconds: number): Promise<void> => {
    for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; cycles++) {
      const queue = run.newName();
      await connection.declareQueue(queue, 'durable', { 'x-queue-type': run.settings.queueType });
      await connection.bind(queue, 'amq.direct', queue);
      await connection.deleteQueue(queue);
    }
  };
  await cycleFor(run.settings.warmupSeconds);
  const span = await run.measure(
    () => cycles,
    () => cycleFor(run.settings.seconds),
  );
  reportSpan(run, 'cycles', span, timesFaster(3.5));
}

async function latency(run: Run): Promise<void> {
  const workload = { bodyBytes: 256, perSecond: 10_000, timed: true };
  const traffic = await new Traffic(run, await plainQueues(run), workload).start();
  const span = await run.measureFlow(
    () => traffic.ledger.delivered,
    () => traffic.arrivals.splice(0),
  );
  await traffic.finish();
  const timesMs = traffic.arrivals.map((arrival) => arrival.tookMs);
  reportTimes(run, 'latency', timesMs, ofFirstTarget(atMost(0.5)));
  run.report('CPU µs each', span.cpuUs);
}

export const CORE: readonly Scenario[] = [
  {
    name: 'transient',
    about: '16 B, one producer, one consumer without acks',
    run: stream(plainQueues, TRANSIENT, 15),
  },
  { name: 'acked', about: '1 KiB, transient, prefetch 500, an ack for each', run: stream(plainQueues, ACKED, 14) },
  {
    name: 'fanout',
    about: '256 B to 10 queues, without acks',
    run: stream((run) => fanout(run, 10), { ...ROUTED, window: 2000 }, 16),
  },
  {
    name: 'topic',
    about: '256 B, 10,000 keys, 1,000 bindings (800 with wildcards), 100 queues',
    run: stream((run) => topic(run, 1000), ROUTED, 15),
  },
  {
    name: 'durable',
    about: 'as acked, but persistent, with at most 1,000 unconfirmed',
    queueType: 'quorum',
    run: stream(plainQueues, DURABLE, 12),
  },
  {
    name: 'durable-spread',
    about: 'as durable, over N queues in turn',
    size: 1000,
    queueType: 'quorum',
    run: stream((run) => plainQueues(run, run.settings.size), DURABLE, 10),
  },
  {
    name: 'durable-store',
    about: 'as durable, with no consumer until afterwards',
    queueType: 'quorum',
    run: storeAndDrain(7),
  },
  {
    name: 'store-spread',
    about: 'as durable-store, over N queues in turn',
    size: 1000,
    queueType: 'quorum',
    run: storeAndDrain(5),
  },
  {
    name: 'drain',
    about: 'consuming a queue that was filled as in durable-store',
    async run(run): Promise<void> {
      const { traffic } = await store(run, STORED);
      reportSpan(run, 'deliveries', await traffic.drain(), timesFaster(15));
    },
  },
  {
    name: 'sync-confirm',
    about: '1 KiB, persistent, one unconfirmed publish at a time',
    queueType: 'quorum',
    async run(run): Promise<void> {
      const { traffic, span } = await store(run, { ...STORED, unconfirmed: 1 });
      reportSpan(run, 'confirms', span, timesFaster(1.1));
      reportTimes(run, 'confirm', traffic.confirmTimesMs);
      await traffic.drain();
    },
  },
  { name: 'churn', about: 'declaring, binding and deleting a durable queue, one request at a time', run: churn },
  { name: 'latency', about: '256 B at 10,000 a second, in a burst each millisecond', run: latency },
];
