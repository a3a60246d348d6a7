import { atMost, type Goal } from '../figures.ts';
import { plainQueues, topic } from '../load/topologies.ts';
import { Traffic } from '../load/traffic.ts';
import type { Run, Span } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { ACKED, FLAT, measureStream, ROUTED, STORED } from './common.ts';

const tenfold =
  (measure: (run: Run, count: number) => Promise<Span>, goal: Goal = FLAT) =>
  async (run: Run): Promise<void> => {
    const usual = await measure(run, run.settings.size);
    const large = await measure(run, run.settings.size * 10);
    run.report('deliveries a second at N', usual.perSecond);
    run.report('deliveries a second at 10 N', large.perSecond);
    run.report('CPU µs each at N', usual.cpuUs);
    run.report('CPU µs each at 10 N', large.cpuUs);
    run.report('CPU at 10 N over CPU at N', large.cpuUs / usual.cpuUs, goal);
  };

/** Several times what the message cache holds. */
const SPREAD_BACKLOG = 250_000;

async function drainOneByOne(run: Run, queueCount: number): Promise<Span> {
  const traffic = new Traffic(run, await plainQueues(run, queueCount), { ...STORED, prefetch: 1 });
  await traffic.publishUpTo(SPREAD_BACKLOG);
  return traffic.drain();
}

export const SCALE: readonly Scenario[] = [
  {
    name: 'more-queues',
    about: 'as acked, over N queues and over 10 N',
    size: 1000,
    run: tenfold(async (run, count) => measureStream(run, await plainQueues(run, count), ACKED)),
  },
  {
    name: 'more-backlogs',
    about: 'consuming a backlog with prefetch 1 from N queues and from 10 N',
    size: 100,
    run: tenfold(drainOneByOne, atMost(2)),
  },
  {
    name: 'more-bindings',
    about: 'as topic, with N bindings and with 10 N',
    size: 1000,
    run: tenfold(async (run, count) => measureStream(run, await topic(run, count), ROUTED)),
  },
  {
    name: 'more-consumers',
    about: 'as acked, with N consumers on the queue and with 10 N, over 10 connections',
    size: 100,
    run: tenfold(async (run, consumers) => measureStream(run, await plainQueues(run), { ...ACKED, consumers })),
  },
  {
    name: 'more-unacked',
    about: 'as acked, with the latest N deliveries unacked and with 10 N',
    size: 5000,
    run: tenfold(async (run, heldUnacked) =>
      measureStream(run, await plainQueues(run), { ...ACKED, prefetch: 0, heldUnacked }),
    ),
  },
];
