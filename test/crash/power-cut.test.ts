// POWER_CUTS and CRASH_SEED set up a longer run.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { openLmdb } from '../../src/store/kv/lmdb.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { dump, pages, tempFolder, withFreePages } from '../store/kv/support.ts';
import { isInstalled } from '../support/programs.ts';
import { COMMITTER, numberedCommit } from './committer.ts';
import { Random } from './random.ts';
import { TracedDisk } from './traced-disk.ts';

const { POWER_CUTS = '25', CRASH_SEED = '1' } = process.env;
/** The moments after a compaction's rename, at all of which the power is cut. */
const MOMENTS_AFTER_RENAME = 40;

test.skipIf(!isInstalled('strace'))(
  'a power cut leaves whole commits, and all that had ended, also during a compaction (needs strace)',
  { timeout: 60_000 + Number(POWER_CUTS) * 1000 },
  async () => {
    const random = new Random(CRASH_SEED);
    const dir = tempFolder();
    const model = new MemoryEngine();
    const first = await openLmdb(dir);
    for (const engine of [first, model]) await engine.keyspace(1).commit(pages(280));
    await withFreePages(first);
    await first.close();

    const disk = new TracedDisk(dir);
    const [program, ...args] = [...disk.launcher, process.execPath, '--import', 'tsx', COMMITTER];
    await promisify(execFile)(program as string, [...args, dir, disk.progressFile]);

    const target = tempFolder();
    let modelNumber = 0;
    let sinceRename = Infinity;
    for (const { call, momentCount } of disk.replay()) {
      sinceRename = call.startsWith('rename') ? 0 : sinceRename + 1;
      if (sinceRename > MOMENTS_AFTER_RENAME && random.below(momentCount) >= Number(POWER_CUTS)) continue;
      disk.cutPower(target, random);
      const engine = await openLmdb(target);
      const number = Number((await engine.keyspace(1).get(Buffer.from('number'))) ?? 0);
      const records = await dump(engine);
      await engine.close();

      while (modelNumber < Number(disk.progress)) await model.keyspace(1).commit(numberedCommit(++modelNumber));
      expect([modelNumber, modelNumber + 1]).toContain(number);
      const expected = new Map((await dump(model)).map((line) => [line.split(' ', 2)[1], line]));
      for (const { key, value } of number > modelNumber ? numberedCommit(number) : []) {
        if (value) expected.set(String(key), `1 ${key} ${value}`);
        else expected.delete(String(key));
      }
      expect(records.join() === [...expected.values()].sort().join(), `after commit ${number}`).toBe(true);
    }
    expect(sinceRename).toBeLessThan(Infinity);
  },
);
