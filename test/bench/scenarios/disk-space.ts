// Whether the room of a backlog comes back, and what others notice of that.
import { atMost, quantile } from '../figures.ts';
import { plainQueues } from '../load/topologies.ts';
import { Traffic } from '../load/traffic.ts';
import type { Run } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { DURABLE, STORED } from './common.ts';

const SMALL_MB = 100;
const GOAL_SECONDS = 60;

const afterBacklog =
  (remove: (run: Run, backlog: Traffic) => Promise<unknown>) =>
  async (run: Run): Promise<void> => {
    const { localBroker } = run;
    const backlog = new Traffic(run, await plainQueues(run), STORED);
    await backlog.publishUpTo(run.settings.size);
    run.report('disk use with the backlog, MB', localBroker.diskUseMb());

    // Acks lag, since a message that is acked before its commit need never be written.
    const workload = { ...DURABLE, perSecond: 1000, prefetch: 0, heldUnacked: 500 };
    const bystander = await new Traffic(run, await plainQueues(run), workload).start();
    await remove(run, backlog);
    const startMs = performance.now();
    const seconds = (): number => (performance.now() - startMs) / 1000;
    while (localBroker.diskUseMb() >= SMALL_MB && seconds() < 2 * GOAL_SECONDS) await run.sleep(0.5);
    run.report(`seconds until below ${SMALL_MB} MB`, seconds(), atMost(GOAL_SECONDS));
    await run.sleep(run.settings.seconds);
    await bystander.finish();
    run.report('disk use afterwards, MB', localBroker.diskUseMb(), atMost(SMALL_MB));
    run.report("another connection's confirm, worst ms", quantile(bystander.confirmTimesMs, 1), atMost(1000));
  };

export const DISK_SPACE: readonly Scenario[] = [
  {
    name: 'space-after-drain',
    about: 'disk use after N messages of 1 KiB are consumed, beside 1,000 confirms a second',
    size: 2_000_000,
    run: afterBacklog((_run, backlog) => backlog.drain()),
  },
  {
    name: 'space-after-purge',
    about: 'the same after a purge',
    size: 2_000_000,
    run: afterBacklog(async (run, { topology }) => (await run.control()).purgeQueue(topology.queues[0] as string)),
  },
];
