// What it costs to start a broker and to watch it.
import { atLeast, atMost, quantile } from '../figures.ts';
import { plainQueues } from '../load/topologies.ts';
import { Traffic } from '../load/traffic.ts';
import type { Run } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import { ACKED } from './common.ts';

async function startup(run: Run): Promise<void> {
  run.report("to the first connection, ms (goal: 1/50 of RabbitMQ's)", run.localBroker.startupMs);
  await run.sleep(run.settings.seconds);
  run.report('idle memory, MB', await run.restingMemoryMb(), atMost(25));
}

async function scrapedMetrics(run: Run): Promise<void> {
  const { localBroker } = run;
  const scrape = (): Promise<unknown> => localBroker.http('GET', '/metrics');
  const traffic = await new Traffic(run, await plainQueues(run, run.settings.size), ACKED).start();
  const rateForOneSecond = async (meanwhile?: () => Promise<unknown>): Promise<number> => {
    const span = await run.measure(
      () => traffic.ledger.delivered,
      () => Promise.all([run.sleep(1), meanwhile?.()]),
    );
    return span.perSecond;
  };
  await scrape();
  await run.sleep(run.settings.warmupSeconds);

  // Seconds with and without a scrape take turns, so that a drift of the machine falls on both.
  const plainRates: number[] = [];
  const scrapedRates: number[] = [];
  for (let second = 0; second < run.settings.seconds; second++) {
    plainRates.push(await rateForOneSecond());
    scrapedRates.push(await rateForOneSecond(scrape));
  }
  await traffic.finish();
  const scrapedRate = quantile(scrapedRates, 0.5);
  run.report('deliveries/s', scrapedRate);
  run.report('rate over that without scrapes', scrapedRate / quantile(plainRates, 0.5), atLeast(0.95));
}

export const OPERATION: readonly Scenario[] = [
  { name: 'startup', about: 'launch on an empty data folder, then rest', run: startup },
  { name: 'metrics', about: 'as acked, over N queues, with /metrics read every second', size: 10, run: scrapedMetrics },
];
