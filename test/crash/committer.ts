// Run as a program, it commits to the store in a folder until that has been compacted, and reports each commit's number.
import { openSync, writeSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { type Clock, systemClock } from '../../src/base/clock.ts';
import { silentLogger } from '../../src/base/logger.ts';
import { openLmdb } from '../../src/store/kv/lmdb.ts';
import { Random } from './random.ts';

export const COMMITTER = fileURLToPath(import.meta.url);
const SPEED = 100;
const COMMITS_AFTER_COMPACTION = 8;

/** Most go to the log, and some to the data file. Each leaves its number in the store. */
export function numberedCommit(number: number) {
  const random = new Random(number);
  const writes = Array.from({ length: 1 + random.below(3) }, () => ({
    key: Buffer.from(`${random.pick(['a', 'page', 'z'])}${String(random.below(20) * 15).padStart(6, '0')}`),
    value: random.oneIn(4) ? undefined : Buffer.alloc(random.oneIn(6) ? 33_000 : 1 + random.below(3000), `${number},`),
  }));
  return [...writes, { key: Buffer.from('number'), value: Buffer.from(String(number)) }];
}

async function commitUntilCompacted(dataDir: string, progressFile: string) {
  const fastClock: Clock = {
    now: () => systemClock.now() * SPEED,
    at: (dueAtMs, callback) => systemClock.at(dueAtMs / SPEED, callback),
  };
  const progress = openSync(progressFile, 'w');
  const engine = await openLmdb(dataDir, fastClock);
  let number = 0;
  let lastNumber = Infinity;
  engine.startCompacting({ ...silentLogger, info: () => (lastNumber = number + COMMITS_AFTER_COMPACTION) });
  while (++number <= lastNumber) {
    await engine.keyspace(1).commit(numberedCommit(number));
    writeSync(progress, String(number));
  }
  await engine.close();
}

if (process.argv[1] === COMMITTER) await commitUntilCompacted(process.argv[2] as string, process.argv[3] as string);
