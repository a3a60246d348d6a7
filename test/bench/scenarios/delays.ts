import { METHOD, publishFrames, uint } from '../client/wire.ts';
import { atLeast, atMost, quantile } from '../figures.ts';
import { SEQUENCE, sequenceText } from '../load/messages.ts';
import { delayedExchange, withProperties } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import type { Run } from '../run.ts';
import type { Scenario } from '../scenario.ts';
import {
  BACKLOG,
  latenessOf,
  randomIntegers,
  reportLateness,
  reportRestarts,
  reportSpan,
  reportTimes,
} from './common.ts';

const HOUR_MS = 3_600_000;
const DISTINCT_DELAYS = 100_003;
const CANCELS = 200;
const DUE_PER_SECOND = 10_000;
const SPREAD_MS = 1000;
const PAGE_SIZE = 500;
/** Time enough to schedule and then list the messages of one second. */
const LISTING_MS_PER_SECOND = 7000;

async function delayedTraffic(run: Run, delaysMs: readonly number[], workload: Workload): Promise<Traffic> {
  const variants = delaysMs.map((delayMs) => ({ headers: { 'x-delay': delayMs }, messageId: SEQUENCE }));
  return new Traffic(run, withProperties(await delayedExchange(run), variants), workload);
}

/** Cancels messages from all over a range of sequence numbers, one confirm at a time. A miss is returned, and fails. */
async function timeCancels(run: Run, exchange: string, from: number, to: number): Promise<number[]> {
  const connection = await run.connect();
  await connection.call(METHOD.confirmSelect, uint(1, 0));
  const timesMs: number[] = [];
  for (const sequence of new Set(randomIntegers(CANCELS, from, to))) {
    const properties = { headers: { 'x-delay-cancel': sequenceText(sequence) } };
    const startMs = performance.now();
    await connection.request(publishFrames({ exchange, key: '', mandatory: true, properties }, 0), METHOD.basicAck);
    timesMs.push(performance.now() - startMs);
  }
  return timesMs;
}

/** Schedules messages at the rate at which they are to fall due, for `seconds`. */
async function schedule(run: Run, shortestMs: number, seconds: number): Promise<[Traffic, delaysMs: number[]]> {
  const delaysMs = randomIntegers(DUE_PER_SECOND, shortestMs, shortestMs + SPREAD_MS);
  const workload = { ...BACKLOG, perSecond: DUE_PER_SECOND, reorders: true, timed: true };
  const traffic = await delayedTraffic(run, delaysMs, workload);
  await traffic.startConsumers();
  await traffic.publishUpTo(seconds * DUE_PER_SECOND);
  return [traffic, delaysMs];
}

/** By message id, in ms since the epoch. */
async function dueTimesOf(run: Run, traffic: Traffic): Promise<Map<string, number>> {
  const path = `/api/delayed/%2F/${traffic.topology.routes[0]?.exchange}?page_size=${PAGE_SIZE}`;
  const dueAtMs = new Map<string, number>();
  for (let page = 1; page <= Math.ceil(traffic.confirmed / PAGE_SIZE); page++) {
    type Answer = { items: { message_id: string; due_at: number }[] };
    const { items } = await run.localBroker.getJson<Answer>(`${path}&page=${page}`);
    for (const { message_id, due_at } of items) dueAtMs.set(message_id, due_at);
  }
  if (dueAtMs.size !== traffic.confirmed) throw new Error('messages fell due before all were listed');
  return dueAtMs;
}

async function reportPunctuality(run: Run): Promise<void> {
  // The full rate falls due only once the spread has passed.
  const seconds = SPREAD_MS / 1000 + run.settings.seconds;
  await (await schedule(run, SPREAD_MS, run.settings.warmupSeconds + SPREAD_MS / 1000))[0].finish();

  const firstDueAtMs = performance.now() + seconds * LISTING_MS_PER_SECOND;
  const [traffic, delaysMs] = await schedule(run, seconds * LISTING_MS_PER_SECOND, seconds);
  const dueAtMs = await dueTimesOf(run, traffic);
  await run.sleep((firstDueAtMs - performance.now()) / 1000);
  await traffic.finish();
  const lateMs = traffic.arrivals.map(
    ({ sequence, atMs }) => performance.timeOrigin + atMs - (dueAtMs.get(sequenceText(sequence)) as number),
  );
  reportTimes(run, 'arrival after due_at', lateMs, atMost(10));
  reportLateness(run, 'arrival after publish and delay', latenessOf(traffic, delaysMs));

  const [busy, busyDelaysMs] = await schedule(run, SPREAD_MS, seconds);
  await busy.finish();
  reportLateness(run, 'the same while as many are scheduled', latenessOf(busy, busyDelaysMs));
}

async function pendingDelays(run: Run): Promise<void> {
  const { localBroker } = run;
  const { size } = run.settings;
  const tenth = Math.ceil(size / 10);
  const traffic = await delayedTraffic(run, randomIntegers(DISTINCT_DELAYS, HOUR_MS, 24 * HOUR_MS), BACKLOG);
  const exchange = traffic.topology.routes[0]?.exchange as string;

  await traffic.publishUpTo(tenth);
  const earlyCancelsMs = await timeCancels(run, exchange, 0, tenth);
  const span = await run.measure(
    () => traffic.confirmed,
    () => traffic.publishUpTo(size),
  );
  reportSpan(run, 'scheduled', span, { rate: atLeast(100_000) });
  run.report('memory, MB', await run.restingMemoryMb(), atMost(250));
  await reportRestarts(run);

  const cancelsMs = await timeCancels(run, exchange, tenth, size);
  const medianMs = quantile(cancelsMs, 0.5);
  run.report('cancel, median ms', medianMs);
  run.report('cancel, worst ms', quantile(cancelsMs, 1));
  // A scan would take ten times as long.
  run.report('cancel time over that at a tenth', medianMs / quantile(earlyCancelsMs, 0.5), atMost(2));

  await reportPunctuality(run);

  const page = await localBroker.getJson<{ total_count: number }>(`/api/delayed/%2F/${exchange}`);
  const expected = size - earlyCancelsMs.length - cancelsMs.length;
  if (page.total_count !== expected)
    throw new Error(`${page.total_count} messages are pending in place of ${expected}`);
}

export const DELAYS: readonly Scenario[] = [
  {
    name: 'pending-delays',
    about: 'N messages with random delays of hours: memory, restarts, cancels, and 10,000 others due each second',
    size: 5_000_000,
    run: pendingDelays,
  },
];
