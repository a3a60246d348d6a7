import { setTimeout } from 'node:timers/promises';
import { Random } from '../crash/random.ts';
import { Deployment, type Store } from './deployment.ts';
import { backlog, surges } from './flows/backlog.ts';
import { delays } from './flows/delays.ts';
import { groups } from './flows/groups.ts';
import { logins } from './flows/logins.ts';
import { mqtt } from './flows/mqtt.ts';
import { retries } from './flows/retries.ts';
import { schedules } from './flows/schedules.ts';
import { shovels } from './flows/shovels.ts';
import { stream } from './flows/stream.ts';
import { Issuer } from './issuer.ts';
import { levelOf, type Sample } from './levels.ts';
import { Traffic, type TrafficOptions } from './traffic.ts';

const FLOWS = [groups, retries, delays, schedules, stream, shovels, logins, mqtt, backlog, surges];
const SAMPLE_MS = 5000;
const DRAIN_MS = 120_000;
/** The part of the run without kills, in which a leak has time to show. */
const CALM = { from: 0.3, to: 0.8 };
/** A shorter run ends before the backlogs have their full size. */
const LEVELS_NEED_MS = 15 * 60_000;

export interface SoakOptions extends TrafficOptions {
  store: Store;
  folder: string;
  port: number;
  killEveryMs: number;
}

/** Kills and measures until publishing ends. */
async function disturb(traffic: Traffic, { durationMs, killEveryMs, seed, say }: SoakOptions) {
  const { deployment } = traffic;
  const random = new Random(`kills ${seed}`);
  const samples: Sample[] = [];
  const isCalm = (atMs: number) => atMs > CALM.from * durationMs && atMs < CALM.to * durationMs;
  const pause = () => killEveryMs / 2 + random.below(killEveryMs);
  for (let nextKillMs = pause(); traffic.remainingMs > 0; await setTimeout(SAMPLE_MS - random.below(500))) {
    const atMs = durationMs - traffic.remainingMs;
    const sample = { atMs, memoryMb: deployment.memoryMb(), diskMb: await deployment.diskMb() };
    if (samples.push(sample) % 6 === 0) {
      const outstanding = traffic.accounts.reduce((sum, account) => sum + account.missing().length, 0);
      const sizes = `memory ${sample.memoryMb.toFixed()} MB, disk ${sample.diskMb.toFixed()} MB`;
      say(`${sizes}, ${outstanding} messages on their way, ${traffic.faultCount} faults`);
    }
    if (atMs < nextKillMs || isCalm(atMs)) continue;
    say(`killed and started node${await deployment.killAndRestart(random)}`);
    nextKillMs = atMs + pause();
  }
  if (durationMs < LEVELS_NEED_MS) return;
  const levels = {
    'memory without kills': levelOf(
      samples.filter(({ atMs }) => isCalm(atMs)),
      'memoryMb',
    ),
    disk: levelOf(samples, 'diskMb'),
  };
  for (const [name, { earlierMb, laterMb, isLevel }] of Object.entries(levels)) {
    say(`${name}: a peak of ${earlierMb} MB, and then of ${laterMb} MB`);
    traffic.check(isLevel, `${name} does not level off`);
  }
}

/** Waits for all that is on its way. */
async function audit(traffic: Traffic, { say }: SoakOptions) {
  const deadlineMs = Date.now() + DRAIN_MS;
  const isComplete = () => traffic.accounts.every((account) => account.missing().length === 0);
  while (!isComplete() && Date.now() < deadlineMs) await setTimeout(1000);
  for (const account of traffic.accounts) {
    const missing = account.missing();
    say(`${account.name}: ${account.summary()}`);
    traffic.check(missing.length === 0, `${account.name}: ${missing.length} missing, such as ${missing.slice(0, 5)}`);
  }
}

/** Gives the number of broken promises. */
export async function soak(options: SoakOptions): Promise<number> {
  const issuer = await Issuer.start();
  const deployment = new Deployment(options.folder);
  const traffic = new Traffic(deployment, issuer, options);
  try {
    await deployment.start(options.store, options.port, issuer);
    for (const flow of FLOWS) await flow(traffic);
    await disturb(traffic, options);
    await audit(traffic, options);
  } catch (error) {
    traffic.check(false, (error as Error).stack ?? String(error));
  }
  traffic.stop();
  for (const code of await deployment.stop()) traffic.check(code === 0, `a node stopped with ${code}`);
  for (const [complaint, count] of deployment.complaints) options.say(`logged ${count} times: ${complaint}`);
  return traffic.faultCount;
}
