// Many of everything, and for a long time.
import type { Connection } from '../client/connection.ts';
import { atMost, quantile } from '../figures.ts';
import { plainQueues, toQueues } from '../load/topologies.ts';
import { Traffic } from '../load/traffic.ts';
import { inBatches, type Run, times } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { BACKLOG, DURABLE, FLAT, reportSpan } from './common.ts';

const CHURNING_CLIENTS = 10;

async function connectWithQueue(run: Run, queue: string): Promise<Connection> {
  const connection = await run.connect();
  await connection.declareQueue(queue, 'exclusive');
  return connection;
}

async function idleConnections(run: Run): Promise<void> {
  const { size } = run.settings;
  const queues = times(size, () => run.newName());
  const traffic = new Traffic(run, toQueues(queues), { bodyBytes: 16 });
  const beforeMb = await run.restingMemoryMb();
  await traffic.startConsumers(await inBatches(queues, (queue) => connectWithQueue(run, queue)));
  const afterMb = await run.restingMemoryMb();
  run.report('memory, MB', afterMb);
  run.report('memory for each, kB', ((afterMb - beforeMb) * 1024) / size, atMost(30));
  await traffic.publishUpTo(size);
  await traffic.finish();
}

async function manyQueues(run: Run): Promise<void> {
  const { size } = run.settings;
  const beforeMb = await run.restingMemoryMb();
  let queues: string[] = [];
  const span = await run.measure(
    () => queues.length,
    async () => {
      queues = await run.declareQueues(size);
    },
  );
  reportSpan(run, 'declarations', span);
  const traffic = new Traffic(run, toQueues(queues), BACKLOG);
  await traffic.publishUpTo(size);
  const afterMb = await run.restingMemoryMb();
  run.report('memory, MB', afterMb, atMost(200));
  run.report('memory for each, kB', ((afterMb - beforeMb) * 1024) / size);
  if (run.hasLocalBroker) run.report('restart after a clean stop, ms', await run.restart('SIGTERM'));
  await traffic.drain();
}

async function connectionChurn(run: Run): Promise<void> {
  let rounds = 0;
  const client = async (total: number): Promise<void> => {
    while (rounds < total) {
      rounds++;
      const queue = run.newName();
      const connection = await connectWithQueue(run, queue);
      await connection.consume(queue, 0, true);
      await connection.close();
    }
  };
  const churnUpTo = (total: number): Promise<unknown> => Promise.all(times(CHURNING_CLIENTS, () => client(total)));
  await churnUpTo(Math.floor(run.settings.size / 10));
  const tenthMb = await run.restingMemoryMb();
  const span = await run.measure(
    () => rounds,
    () => churnUpTo(run.settings.size),
  );
  const endMb = await run.restingMemoryMb();
  reportSpan(run, 'rounds', span);
  run.report('memory, MB', endMb);
  run.report('memory over that after a tenth', endMb / tenthMb, FLAT);
}

async function steadyTraffic(run: Run): Promise<void> {
  const { localBroker } = run;
  const topology = await plainQueues(run);
  const unconsumed = new Traffic(run, await plainQueues(run), DURABLE);
  await unconsumed.publishUpTo(1);
  const unacked = new Traffic(run, topology, { ...DURABLE, prefetch: 1, heldUnacked: 1 });
  await unacked.startConsumers();
  await unacked.publishUpTo(1);
  await unacked.untilArrived();

  // Acks lag by half a second, since a message that is acked before its commit need never be written.
  const workload = { ...DURABLE, perSecond: 20_000, prefetch: 0, heldUnacked: 10_000 };
  const traffic = await new Traffic(run, topology, workload).start();
  const quarter = async (): Promise<{ confirmMs: number; diskMb: number; perSecond: number }> => {
    traffic.confirmTimesMs = [];
    const { perSecond } = await run.measure(
      () => traffic.confirmed,
      () => run.sleep(run.settings.size / 4),
    );
    return { confirmMs: quantile(traffic.confirmTimesMs, 0.5), diskMb: localBroker.diskUseMb(), perSecond };
  };
  const first = await quarter();
  await quarter();
  await quarter();
  const last = await quarter();
  await traffic.finish();
  await unacked.finish();
  await unconsumed.drain();

  run.report('confirms a second in the last quarter', last.perSecond);
  run.report('disk use, MB', last.diskMb);
  run.report('disk use over that after the first quarter', last.diskMb / first.diskMb, FLAT);
  run.report('confirm in the last quarter, median ms', last.confirmMs);
  run.report('confirm time over that in the first quarter', last.confirmMs / first.confirmMs, FLAT);
}

export const CAPACITY: readonly Scenario[] = [
  {
    name: 'connections',
    about: 'N idle connections, each with a channel, a queue and a consumer',
    size: 10_000,
    run: idleConnections,
  },
  { name: 'queues', about: 'N durable queues with a message in each', size: 100_000, run: manyQueues },
  {
    name: 'connection-churn',
    about: 'N rounds of connect, declare, consume and close',
    size: 100_000,
    run: connectionChurn,
  },
  {
    name: 'steady',
    about: 'N seconds of 20,000 persistent messages a second, while one stays unacked and one unconsumed',
    size: 1200,
    run: steadyTraffic,
  },
];
