// Queues with `x-group-by`: their speed beside a plain queue, and their memory.
import { bodyFrames, publishFrames } from '../client/wire.ts';
import { atLeast, atMost } from '../figures.ts';
import { SEQUENCE } from '../load/messages.ts';
import { plainQueues, withProperties } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import { type Run, times } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { BACKLOG, DURABLE, measureStream, reportBystander, reportSpan } from './common.ts';

const GROUPED = { 'x-group-by': 'header:customer' };
const GROUP_COUNT = 1000;
const WORKERS: Workload = { ...DURABLE, consumers: 100, prefetch: 50, reorders: true };

async function besidePlain(run: Run): Promise<void> {
  const customers = times(GROUP_COUNT, (number) => ({ headers: { customer: `customer-${number}` } }));
  const plain = await measureStream(run, withProperties(await plainQueues(run), customers), WORKERS);
  const grouped = await measureStream(run, withProperties(await plainQueues(run, 1, GROUPED), customers), WORKERS);
  reportSpan(run, 'deliveries', grouped);
  run.report('rate, as a share of that without groups', grouped.perSecond / plain.perSecond, atLeast(0.5));
}

async function backlogOf(run: Run, customers: readonly string[]): Promise<Traffic> {
  const variants = customers.map((customer) => ({ headers: { customer } }));
  const topology = withProperties(await plainQueues(run, 1, GROUPED), variants);
  const traffic = new Traffic(run, topology, { ...BACKLOG, reorders: true });
  await traffic.publishUpTo(run.settings.size);
  return traffic;
}

const behindBlocked =
  (groupCount: number) =>
  async (run: Run): Promise<void> => {
    const key = (await backlogOf(run, times(groupCount, String))).topology.queues[0] as string;
    const connection = await run.connect();
    let owed = groupCount + 1;
    connection.onMessage = (): void => {
      owed--;
    };
    connection.socket.append(publishFrames({ exchange: '', key, properties: { headers: { customer: 'free' } } }, 1));
    connection.socket.append(bodyFrames(Buffer.alloc(1)));
    await reportBystander(run, async () => {
      const startMs = performance.now();
      await connection.consume(key, 0, false);
      await run.untilNone('messages did not arrive', () => owed);
      run.report('until the message behind them comes, ms', performance.now() - startMs);
    });
    run.report('memory, MB', await run.restingMemoryMb(), atMost(200));
  };

async function manyGroups(run: Run): Promise<void> {
  reportSpan(run, 'deliveries', await (await backlogOf(run, [SEQUENCE])).drain());
  run.report('memory, MB', await run.restingMemoryMb(), atMost(200));
}

export const ORDER_BY_KEY: readonly Scenario[] = [
  { name: 'grouped', about: '1 KiB, confirmed, in 1,000 groups, to 100 consumers that ack', run: besidePlain },
  { name: 'blocked-group', about: 'one message behind N of a blocked group', size: 1_000_000, run: behindBlocked(1) },
  {
    name: 'blocked-groups',
    about: 'one message behind N of 1,000 blocked groups that take turns',
    size: 1_000_000,
    run: behindBlocked(GROUP_COUNT),
  },
  { name: 'many-groups', about: 'consuming N messages, each in a group of its own', size: 1_000_000, run: manyGroups },
];
