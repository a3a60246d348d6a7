import { existsSync, linkSync, mkdirSync, promises, readdirSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { silentLogger } from '../../../src/base/logger.ts';
import { ManualClock } from '../../../src/base/manual-clock.ts';
import { Database } from '../../../src/store/kv/lmdb/database.ts';
import { LiveCopy } from '../../../src/store/kv/lmdb/live-copy.ts';
import { openLmdb } from '../../../src/store/kv/lmdb.ts';
import { checkLmdb } from '../../../src/store/kv/lmdb-offline.ts';
import { MemoryEngine } from '../../../src/store/kv/memory.ts';
import { Random } from '../../crash/random.ts';
import { dump, dumpFolder, pages, put, remove, tempFolder, withFreePages } from './support.ts';

vi.mock('node:fs/promises', async (original) => {
  const actual = await original<typeof import('node:fs/promises')>();
  return { ...actual, statfs: vi.fn(actual.statfs) };
});

const MiB = 1024 * 1024;

async function start(dir = tempFolder()) {
  const clock = new ManualClock();
  const at = vi.spyOn(clock, 'at');
  const log = { ...silentLogger, info: vi.fn(), warn: vi.fn() };
  const engine = await openLmdb(dir, clock);
  onTestFinished(async () => {
    vi.restoreAllMocks();
    vi.mocked(statfs).mockReset();
    await engine.close();
  });
  await engine.keyspace(1).commit([put('kept', '1')]);
  await withFreePages(engine);
  engine.startCompacting(log);

  const timersSet = () => at.mock.calls.filter(([, callback]) => String(callback).includes('sample'));
  const nextSample = (count: number) => vi.waitUntil(() => timersSet()[count]?.[0], { interval: 2, timeout: 20_000 });
  let samples = 0;
  /** Moves the clock through that many of the compactor's samples, and waits for what they start. */
  const sample = async (count: number) => {
    for (let left = count; left > 0; left--) clock.advance((await nextSample(samples++)) - clock.now());
    await nextSample(samples);
  };
  return { dir, engine, log, sample, fileMiB: () => engine.disk.fileBytes() / MiB };
}

/** Runs `before` ahead of each step of the copy. */
function onStep(before: (copy: LiveCopy) => unknown) {
  const { step } = LiveCopy.prototype;
  vi.spyOn(LiveCopy.prototype, 'step').mockImplementation(async function (this: LiveCopy) {
    await before(this);
    return step.call(this);
  });
}

const setFreeDisk = (bytes: number) =>
  vi.mocked(statfs).mockResolvedValue({ bsize: 1, blocks: 2 ** 30, bavail: bytes } as never);

test('a file that has been mostly free for five samples shrinks, with what was in the log', async () => {
  const { dir, engine, sample, fileMiB } = await start();
  await sample(4);
  expect(fileMiB()).toBeGreaterThan(26);
  onStep((copy) => copy.isScanned || engine.keyspace(0).commit([put('logged', '2')]));
  await sample(1);
  expect(fileMiB()).toBeLessThan(1);
  await engine.keyspace(1).commit([put('later', '3')]);
  await engine.close();
  expect(await dumpFolder(dir)).toEqual(['0 logged 2', '1 kept 1', '1 later 3']);
  expect(readdirSync(dir).sort()).toEqual(['data.mdb', 'leveret.lock', 'lock.mdb', 'reserve']);
  expect(statSync(join(dir, 'data.mdb')).mode & 0o777).toBe(0o600);
});

test('a file that has shrunk once shrinks again', async () => {
  const { engine, log, sample, fileMiB } = await start();
  await sample(5);
  await withFreePages(engine);
  await sample(5);
  expect(log.info).toHaveBeenCalledTimes(2);
  expect(fileMiB()).toBeLessThan(1);
  expect(await dump(engine)).toEqual(['1 kept 1']);
});

test('a file that fills and empties again keeps its room', async () => {
  const { engine, log, sample } = await start();
  for (let round = 0; round < 2; round++) {
    // LMDB reuses a freed page only two commits later.
    for (const prefix of ['a', 'b']) await engine.keyspace(3).commit(pages(3, prefix));
    await engine.keyspace(2).commit(pages(1500));
    await sample(1);
    await engine.keyspace(2).commit(pages(1500).map(({ key }) => ({ key, value: undefined })));
    await sample(4);
  }
  expect(log.info).not.toHaveBeenCalled();
});

test('commits on both sides of the scan, in old and new keyspaces, are all in the new file', async () => {
  const { dir, engine, log, sample } = await start();
  const model = new MemoryEngine();
  await model.keyspace(1).commit([put('kept', '1')]);
  for (const each of [engine, model]) for (const id of [2, 4]) await each.keyspace(id).commit(pages(300));
  await withFreePages(engine);
  const random = new Random(1);
  const traffic = async (ids: number[]) => {
    for (let round = 0; log.info.mock.calls.length === 0; round++) {
      const id = random.pick(ids);
      const keys = Array.from({ length: random.pick([1, 3, 40]) }, () => `page000${100 + random.below(220)}`);
      const writes = keys.map((key) =>
        random.oneIn(5) ? remove(key) : put(key, `${round}`.repeat(id === 2 ? 4000 : 1)),
      );
      await Promise.all([engine, model].map((each) => each.keyspace(id).commit(writes)));
    }
  };
  await sample(4);
  await Promise.all([traffic([0, 2, 5]), traffic([3, 4]), sample(1)]);
  await engine.close();
  expect(await checkLmdb(dir)).toEqual([]);
  expect((await dumpFolder(dir)).join() === (await dump(model)).join()).toBe(true);
});

test('the copy is given up when the backlog comes back', async () => {
  const { dir, engine, log, sample } = await start();
  await engine.keyspace(2).commit(pages(300));
  await withFreePages(engine);
  onStep(() => engine.keyspace(3).commit(pages(1000)));
  await sample(5);
  expect(log.info).not.toHaveBeenCalled();
  expect(existsSync(join(dir, 'unfinished'))).toBe(false);
});

test.each([
  ['a write', () => vi.spyOn(LiveCopy.prototype, 'step').mockRejectedValueOnce(new Error('no room'))],
  ['the rename', () => vi.spyOn(promises, 'rename').mockRejectedValueOnce(new Error('busy'))],
])('if %s fails, the old file stays in use until the next attempt', async (_, fail) => {
  const { dir, engine, log, sample, fileMiB } = await start();
  fail();
  await sample(5);
  expect(log.warn).toHaveBeenCalledOnce();
  expect(existsSync(join(dir, 'unfinished'))).toBe(false);
  await engine.keyspace(1).commit([put('later', '2')]);
  await sample(5);
  expect(fileMiB()).toBeLessThan(1);
  expect(await dump(engine)).toEqual(['1 kept 1', '1 later 2']);
});

test('nothing is copied from a failed commit until one succeeds', async () => {
  const { engine, sample, fileMiB } = await start();
  vi.spyOn(Database.prototype, 'write').mockRejectedValueOnce(new Error('no room'));
  await expect(engine.keyspace(1).commit(pages(3))).rejects.toThrow('no room');
  await sample(6);
  expect(fileMiB()).toBeGreaterThan(26);
  await engine.keyspace(1).commit(pages(3));
  await sample(1);
  expect(fileMiB()).toBeLessThan(1);
});

test('on a full disk the copy takes the room of the reserve, and waits if that is too little', async () => {
  const { dir, sample, fileMiB } = await start();
  setFreeDisk(0);
  await sample(6);
  expect(fileMiB()).toBeGreaterThan(26);
  await promises.writeFile(join(dir, 'reserve'), Buffer.alloc(8 * MiB));
  await sample(1);
  expect(fileMiB()).toBeLessThan(1);
  expect(existsSync(join(dir, 'reserve'))).toBe(false);
});

test('a backup holds live data only, and outlives the file that it reads', async () => {
  const { engine, sample, fileMiB } = await start();
  const target = tempFolder();
  await engine.keyspace(2).commit(pages(300));
  await withFreePages(engine);
  let sampled: Promise<void> | undefined;
  const { write } = Database.prototype;
  vi.spyOn(Database.prototype, 'write').mockImplementationOnce(async function (this: Database, commits) {
    sampled = sample(5);
    await vi.waitUntil(() => fileMiB() < 6, 20_000);
    return write.call(this, commits);
  });
  await engine.backup(target);
  await sampled;
  expect(statSync(join(target, 'data.mdb')).size / MiB).toBeLessThan(6);
  expect((await dumpFolder(target)).join() === (await dump(engine)).join()).toBe(true);
});

test('a hard link to the old file keeps its bytes', async () => {
  const { dir, engine, sample, fileMiB } = await start();
  await withFreePages(engine, 2200);
  const bytes = engine.disk.fileBytes();
  linkSync(join(dir, 'data.mdb'), join(dir, 'kept.mdb'));
  await sample(5);
  expect(fileMiB()).toBeLessThan(1);
  expect(statSync(join(dir, 'kept.mdb')).size).toBe(bytes);
});

test('a data file that is a symbolic link stays where it is', async () => {
  const { dir, sample, fileMiB } = await start();
  const elsewhere = join(tempFolder(), 'data.mdb');
  renameSync(join(dir, 'data.mdb'), elsewhere);
  symlinkSync(elsewhere, join(dir, 'data.mdb'));
  await sample(6);
  expect(fileMiB()).toBeGreaterThan(26);
});

test('a stop gives up the copy, and a start removes what a crash has left of one', async () => {
  const { dir, engine, sample } = await start();
  await sample(4);
  const closed = new Promise((resolve) => onStep(() => void resolve(engine.close())));
  sample(1).catch(() => undefined);
  await closed;
  expect(existsSync(join(dir, 'unfinished'))).toBe(false);
  expect(await dumpFolder(dir)).toEqual(['1 kept 1']);

  mkdirSync(join(dir, 'unfinished'));
  await (await start(dir)).sample(0);
  expect(existsSync(join(dir, 'unfinished'))).toBe(false);
});
