// CRASH_ROUNDS, CRASH_SEED and CRASH_STORE (a postgres:// URL) set up a longer run.
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { fileWith } from '../support/folders.ts';
import { Random } from './random.ts';
import { ACTIVITY_KINDS, Workload } from './workload.ts';

const { CRASH_ROUNDS = '8', CRASH_SEED = '1', CRASH_STORE } = process.env;
const ROUNDS = Number(CRASH_ROUNDS);

test(`nothing confirmed is lost in ${ROUNDS} kills`, { timeout: 30_000 + ROUNDS * 20_000 }, async () => {
  const random = new Random(CRASH_SEED);
  const store = CRASH_STORE ? ['--store', CRASH_STORE] : [];
  const broker = await BrokerProcess.start({
    args: ['--config', fileWith('leveret.message_cache_size = 1MiB'), ...store],
  });
  onTestFinished(() => broker.dispose());
  const totals = new Map<string, number>();

  for (let round = 0; round < ROUNDS; ) {
    const workload = new Workload(`${CRASH_SEED}-${round}`);
    await workload.declare(broker.url);
    // Several kills in a row, so that some hit what an earlier recovery left.
    do {
      const { ended } = await workload.start(broker.url);
      // The moment of the kill is the test's input.
      await setTimeout(random.below(500));
      expect(await broker.stop('SIGKILL'), broker.output.join('\n')).toEqual({ code: null, signal: 'SIGKILL' });
      expect(await ended).toEqual([]);
      expect(broker.output.filter((line) => /"level":(50|60|"error"|"fatal")/.test(line))).toEqual([]);
      await broker.start();
    } while (++round < ROUNDS && !random.oneIn(3));
    await workload.audit(broker.url, totals);
  }

  console.log(`Checked after ${ROUNDS} kills: ${JSON.stringify(Object.fromEntries(totals))}`);
  for (const kind of ACTIVITY_KINDS) expect(totals.get(kind), kind).toBeGreaterThan(0);
});
