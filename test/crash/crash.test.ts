// CRASH_ROUNDS and CRASH_SEED set up a longer run.
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { KIND } from '../../src/store/keys.ts';
import { BrokerProcess, type ProcessOptions } from '../support/broker-process.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { hasPostgres, sql, startPostgres } from '../support/postgres.ts';
import { isInstalled } from '../support/programs.ts';
import { ARCHIVE_CACHE_BYTES } from './activities/archive.ts';
import type { Replay } from './activity.ts';
import { Random } from './random.ts';
import { TracedDisk } from './traced-disk.ts';
import { ACTIVITY_KINDS, LOAD_RECORD_KINDS, Workload } from './workload.ts';

const { CRASH_ROUNDS = '8', CRASH_SEED = '1' } = process.env;
const ROUNDS = Number(CRASH_ROUNDS);
const SPARE_ROUNDS = 30;

async function replayAt(port: number): Promise<Replay> {
  // The first request loads the HTTP API, which may take longer than a round.
  await (await fetch(`http://127.0.0.1:${port}/api/overview`)).text();
  return (queue, request) =>
    fetch(`http://127.0.0.1:${port}/api/queues/%2F/${queue}/replay`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: JSON.stringify(request),
    })
      .then((response) => response.json())
      .then(
        (answer) => answer.moved ?? Promise.reject(new Error(JSON.stringify(answer))),
        () => 0,
      );
}

interface Plan {
  rounds: number;
  options?: ProcessOptions;
  afterKill?: () => unknown;
  /** What has still to be met, given the kinds of activity that never got far enough to be audited. */
  untried: (idleKinds: string[]) => unknown[];
}

async function crashAndAudit({ rounds, options = {}, afterKill, untried }: Plan) {
  const random = new Random(CRASH_SEED);
  const broker = await BrokerProcess.start({
    ...options,
    args: ['--config', fileWith(`leveret.message_cache_size = ${ARCHIVE_CACHE_BYTES}`), ...(options.args ?? [])],
  });
  onTestFinished(() => broker.dispose());
  const totals = new Map<string, number>();
  const missing = () => untried(ACTIVITY_KINDS.filter((kind) => !totals.get(kind)));

  // On a busy machine the kills come before much has happened, so it may take more and later ones to try everything.
  let round = 0;
  while (round < rounds || (missing().length > 0 && round < rounds + SPARE_ROUNDS)) {
    const workload = new Workload(`${CRASH_SEED}-${round}`, { hasArchive: !totals.get('archive') || random.oneIn(6) });
    await workload.declare(broker.url);
    // Several kills in a row, so that some hit what an earlier recovery left.
    do {
      const replay = random.oneIn(2) ? await replayAt(broker.managementPort) : undefined;
      const { ended } = await workload.start(broker.url, replay);
      // The moment of the kill is the test's input.
      await setTimeout(random.below(700) + 200 * Math.max(0, round - rounds + 1));
      expect(await broker.stop('SIGKILL'), broker.output.join('\n')).toEqual({ code: null, signal: 'SIGKILL' });
      expect(await ended).toEqual([]);
      expect(broker.output.filter((line) => /"level":"(error|fatal)"/.test(line))).toEqual([]);
      await afterKill?.();
      await broker.start();
    } while (++round < rounds && !random.oneIn(3));
    await workload.audit(broker.url, totals);
  }

  console.log(`Checked after ${round} kills: ${JSON.stringify(Object.fromEntries(totals))}`);
  expect(missing()).toEqual([]);
}

const timeout = 30_000 + ROUNDS * 20_000;

test(`nothing confirmed is lost in ${ROUNDS} kills`, { timeout }, async () => {
  await crashAndAudit({ rounds: ROUNDS, untried: (idleKinds) => idleKinds });
});

test.skipIf(!hasPostgres)('nor on PostgreSQL (needs PostgreSQL)', { timeout }, async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.dispose());
  const url = postgres.url();
  const unseen = new Set(LOAD_RECORD_KINDS.map((kind) => KIND[kind]));
  const afterKill = async () => {
    const query = 'select distinct get_byte(key, 0) as kind from leveret.records where keyspace = 1';
    for (const { kind } of await sql(url, query)) unseen.delete(kind);
    // The next start need not wait for the dead node's lease.
    await sql(url, "update leveret.nodes set expires_at = '2000-01-01'");
  };
  await crashAndAudit({
    rounds: Math.ceil(ROUNDS / 4),
    options: { args: ['--store', url] },
    afterKill,
    untried: () => [...unseen],
  });
});

test.skipIf(!isInstalled('strace'))('nor when each kill is a power cut (needs strace)', { timeout }, async () => {
  const dataDir = folderWith();
  const random = new Random(CRASH_SEED);
  let disk: TracedDisk;
  const launcher = () => {
    disk = new TracedDisk(dataDir);
    return disk.launcher;
  };
  const afterKill = () => {
    for (const _ of disk.replay());
    disk.cutPower(dataDir, random);
  };
  const untried = (idleKinds: string[]) => idleKinds.filter((kind) => ['manyQueues', 'archive'].includes(kind));
  await crashAndAudit({ rounds: Math.ceil(ROUNDS / 3), options: { dataDir, launcher }, afterKill, untried });
});
