import { atMost, type Goal, quantile } from '../figures.ts';
import { plainQueues, type Topology } from '../load/topologies.ts';
import { Traffic, type Workload } from '../load/traffic.ts';
import type { Run, Span } from '../run.ts';

export const TRANSIENT: Workload = { bodyBytes: 16, window: 20_000 };
export const ACKED: Workload = { bodyBytes: 1024, window: 4000, prefetch: 500 };
export const DURABLE: Workload = { ...ACKED, persistent: true, unconfirmed: 1000 };
export const STORED: Workload = { ...DURABLE, window: undefined };
export const BACKLOG: Workload = { ...STORED, bodyBytes: 256 };
export const ROUTED: Workload = { bodyBytes: 256, window: 5000 };

/** The most that a cost may grow and still be called flat: a little above the noise between runs. */
export const FLAT = atMost(1.25);
export const RESTART_GOAL_MS = atMost(2000);

export interface SpanGoals {
  readonly rate?: Goal;
  readonly cpu?: Goal;
}

export function reportSpan(run: Run, unit: string, span: Span, goals: SpanGoals = {}): void {
  run.report(`${unit}/s`, span.perSecond, goals.rate);
  run.report('CPU µs each', span.cpuUs, goals.cpu);
}

export function reportTimes(run: Run, what: string, timesMs: readonly number[], p99Goal?: Goal): void {
  run.report(`${what}, median ms`, quantile(timesMs, 0.5));
  run.report(`${what}, p99 ms`, quantile(timesMs, 0.99), p99Goal);
}

/** Counts deliveries while producers and consumers run together. */
export async function measureStream(run: Run, topology: Topology, workload: Workload): Promise<Span> {
  const traffic = await new Traffic(run, topology, workload).start();
  const span = await run.measureFlow(() => traffic.ledger.delivered);
  await traffic.finish();
  return span;
}

export async function reportRestarts(run: Run): Promise<void> {
  run.report('restart after a kill, ms', await run.restart('SIGKILL'), RESTART_GOAL_MS);
  run.report('restart after a clean stop, ms', await run.restart('SIGTERM'), RESTART_GOAL_MS);
}

/** Times a bystander's messages during `work`, and until the broker has come to rest after it. */
export async function reportBystander(run: Run, work: () => Promise<void>): Promise<void> {
  const workload = { bodyBytes: 16, perSecond: 200, timed: true };
  const bystander = await new Traffic(run, await plainQueues(run), workload).start();
  await run.sleep(run.settings.warmupSeconds);
  bystander.arrivals = [];
  await work();
  await run.untilIdle();
  await bystander.finish();
  const timesMs = bystander.arrivals.map((arrival) => arrival.tookMs);
  run.report("another connection's round trip, p99 ms", quantile(timesMs, 0.99));
  run.report("another connection's round trip, worst ms", quantile(timesMs, 1), atMost(50));
}

/** Park and Miller's generator, so that every target gets the same numbers. */
export function randomIntegers(count: number, low: number, high: number): number[] {
  const modulus = 2 ** 31 - 1;
  let state = 20_011;
  return Array.from({ length: count }, () => {
    state = (state * 48_271) % modulus;
    return low + Math.floor((state / modulus) * (high - low));
  });
}

/** For one producer whose route `r` holds a message back for `waitsMs[r]`. The way there and back counts as late. */
export function latenessOf(traffic: Traffic, waitsMs: readonly number[]): number[] {
  return traffic.arrivals.map(({ sequence, tookMs }) => tookMs - (waitsMs[sequence % waitsMs.length] as number));
}

export function reportLateness(run: Run, what: string, lateMs: readonly number[], p99Goal?: Goal): void {
  reportTimes(run, what, lateMs, p99Goal);
  const earlyMs = lateMs.filter((ms) => ms < 0);
  run.report(`${what}, early messages`, earlyMs.length, atMost(0));
  // A median over the rounds could hide them.
  if (earlyMs.length > 0)
    run.notes.add(`${earlyMs.length} messages came up to ${-quantile(earlyMs, 0).toFixed(2)} ms early`);
}
