// Runs many features together against real brokers that are killed now and then. docs/contributing.md describes it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { STORES, type Store } from './deployment.ts';
import { soak } from './soak.ts';

const PORTS_PER_STORE = 10;

function positive(text: string) {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

const { stores, minutes, killEvery, scale, port, seed } = new Command('npm run soak --')
  .addOption(new Option('--stores <stores...>', 'what to run, side by side').choices(STORES).default(STORES))
  .option('--minutes <number>', 'how long to publish', positive, 20)
  .option('--kill-every <seconds>', 'the mean time between kills', positive, 45)
  .option('--scale <factor>', 'multiplies the rates of messages', positive, 1)
  .option('--port <number>', `the first of ${PORTS_PER_STORE} ports for each store`, positive, 5700)
  .option('--seed <text>', 'fixes the choices, but not the timing', '1')
  .parse()
  .opts();

const folder = mkdtempSync(join(tmpdir(), 'leveret-soak-'));
const startMs = Date.now();

async function passes(store: Store, index: number) {
  const say = (line: string) =>
    console.log(`${new Date(Date.now() - startMs).toISOString().slice(11, 19)} ${store}: ${line}`);
  const faultCount = await soak({
    store,
    folder: join(folder, store),
    port: port + index * PORTS_PER_STORE,
    durationMs: minutes * 60_000,
    killEveryMs: killEvery * 1000,
    scale,
    seed,
    say,
  });
  say(faultCount === 0 ? 'passed' : `failed with ${faultCount} faults`);
  return faultCount === 0;
}

const hasPassed = (await Promise.all(stores.map(passes))).every(Boolean);
if (hasPassed) rmSync(folder, { recursive: true });
else console.log(`The brokers' logs are in ${folder}`);
// The clients would go on trying to reconnect.
process.exit(hasPassed ? 0 : 1);
