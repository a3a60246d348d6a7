import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { StoreUnusable } from '../../src/store/engines/engine.ts';
import { Database } from '../../src/store/engines/lmdb/database.ts';
import { openLmdb } from '../../src/store/engines/lmdb.ts';
import { checkLmdb, compactLmdb } from '../../src/store/engines/lmdb-offline.ts';
import { MemoryEngine } from '../../src/store/engines/memory.ts';
import { dump, dumpFolder, overwrite, pages, put, remove, tempFolder } from './support.ts';

const SLOT = 32 * 1024;

/** A folder with these files of `dir`, as a crash would leave them. */
function crashed(dir: string, names = ['data.mdb', 'data.wal']) {
  const copy = tempFolder();
  for (const name of names) if (existsSync(join(dir, name))) copyFileSync(join(dir, name), join(copy, name));
  return copy;
}

async function start(dir = tempFolder()) {
  const clock = new ManualClock();
  const engine = await openLmdb(dir, clock);
  onTestFinished(() => engine.close());
  return { dir, clock, engine, keyspace: engine.keyspace(1) };
}

/** A crashed store with `a` in its data file, and three commits in its log. */
async function crashedWithLog() {
  const { dir, keyspace } = await start();
  await keyspace.commit([put('a', 'old'), ...pages(3)]);
  await keyspace.commit([put('b', '1'), ...pages(3).map(({ key }) => ({ key, value: undefined }))]);
  await keyspace.commit([put('c', '2')]);
  await keyspace.commit([put('d', '3'), remove('a')]);
  const copy = crashed(dir);
  return { dir: copy, log: join(copy, 'data.wal') };
}
const AFTER_LOG = ['1 b 1', '1 c 2', '1 d 3'];

async function checked(dir: string) {
  const salvage = new MemoryEngine();
  const findings = await checkLmdb(dir, (id, records) => salvage.keyspace(id).commit(records));
  return { findings, records: await dump(salvage) };
}

async function spyOnSync() {
  const handle = await open(import.meta.filename);
  await handle.close();
  const spy = vi.spyOn(Object.getPrototypeOf(handle), 'datasync');
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test('a small commit ends only after the log has synced', async () => {
  const { dir, engine, keyspace } = await start();
  let endSync = () => {};
  const sync = (await spyOnSync()).mockReturnValueOnce(new Promise<void>((resolve) => (endSync = resolve)));
  const onCommitted = vi.fn();
  const committed = keyspace.commit([put('a', '1')]).then(onCommitted);
  await vi.waitFor(() => expect(sync).toHaveBeenCalled());
  expect(await dumpFolder(crashed(dir))).toEqual(['1 a 1']);
  expect(await dump(engine)).toEqual([]);
  expect(onCommitted).not.toHaveBeenCalled();
  endSync();
  await committed;
  expect(await dump(engine)).toEqual(['1 a 1']);
});

test('the data file takes in the log after a second, at a stop, and for a backup', async () => {
  const { dir, clock, engine, keyspace } = await start();
  const inDataFile = () => dumpFolder(crashed(dir, ['data.mdb']));
  await keyspace.commit([put('a', '1')]);
  clock.advance(999);
  await keyspace.commit([]);
  expect(await inDataFile()).toEqual([]);
  clock.advance(1);
  await keyspace.commit([]);
  expect(await inDataFile()).toEqual(['1 a 1']);

  await keyspace.commit([put('b', '2')]);
  await engine.backup(join(dir, 'backup'));
  expect(await dumpFolder(join(dir, 'backup'))).toEqual(['1 a 1', '1 b 2']);

  await keyspace.commit([remove('a')]);
  await engine.close();
  expect(await inDataFile()).toEqual(['1 b 2']);
  expect(existsSync(join(dir, 'data.wal'))).toBe(false);
});

test('any commits survive any number of crashes, and the check sees the same records', async () => {
  const value = fc.oneof({ weight: 30, arbitrary: fc.string() }, fc.constant('x'.repeat(SLOT)));
  const write = fc.tuple(fc.constantFrom('', 'a', 'b', 'c', 'd'), fc.option(value, { freq: 2 }));
  const commit = fc.tuple(fc.nat(2), fc.array(write, { maxLength: 3 }));
  const lives = fc.sample(fc.array(commit, { maxLength: 12 }), { seed: 1, numRuns: 60 });
  const model = new MemoryEngine();
  let dir = tempFolder();
  for (const commits of lives) {
    const { engine } = await start(dir);
    for (const [id, pairs] of commits) {
      const writes = pairs.map(([key, text]) => (text === null ? remove(key) : put(key, text)));
      await Promise.all([engine, model].map((each) => each.keyspace(id).commit(writes)));
    }
    dir = crashed(dir);
    expect(await dump(engine)).toEqual(await dump(model));
    expect(await checked(dir)).toEqual({ findings: [], records: await dump(model) });
    await engine.close();
  }
});

test('a log that has filled starts again, and its old entries do not come back', async () => {
  const { dir, keyspace } = await start();
  for (let round = 0; round < 300; round++) await keyspace.commit([put('a', `${round}`)]);
  expect(readFileSync(join(dir, 'data.wal')).length).toBeLessThanOrEqual(128 * SLOT);
  expect(await dumpFolder(crashed(dir))).toEqual(['1 a 299']);
});

test('entries that changed nothing do not undo a later one', async () => {
  const { dir, clock, keyspace } = await start();
  for (const key of ['a', 'b', 'c']) await keyspace.commit([remove(key)]);
  clock.advance(1000);
  await keyspace.commit([]);
  await keyspace.commit([put('c', '1')]);
  expect(await dumpFolder(crashed(dir))).toEqual(['1 c 1']);
});

test('compacting a crashed store keeps what is in its log', async () => {
  const { dir, log } = await crashedWithLog();
  await compactLmdb(dir);
  expect(existsSync(log)).toBe(false);
  expect(await dumpFolder(dir)).toEqual(AFTER_LOG);
});

describe('a failure', () => {
  test('of the log sends the commit to the data file', async () => {
    const { dir, keyspace } = await start();
    mkdirSync(join(dir, 'data.wal'));
    await keyspace.commit([put('a', '1')]);
    rmSync(join(dir, 'data.wal'), { recursive: true });
    (await spyOnSync()).mockRejectedValueOnce(new Error('EIO'));
    await keyspace.commit([put('a', '2')]);
    expect(await dumpFolder(crashed(dir, ['data.mdb']))).toEqual(['1 a 2']);
    await keyspace.commit([put('a', '3')]);
    expect(await dumpFolder(crashed(dir))).toEqual(['1 a 3']);
  });

  test('of the data file keeps the log, which reads and the next start use', async () => {
    const { dir, engine, keyspace } = await start();
    await keyspace.commit([put('a', '1')]);
    const write = vi.spyOn(Database.prototype, 'write').mockRejectedValue(new Error('no room'));
    onTestFinished(() => write.mockRestore());
    await expect(keyspace.commit(pages(3))).rejects.toThrow('no room');
    expect(await dump(engine)).toEqual(['1 a 1']);
    await engine.close();
    expect(await dumpFolder(dir)).toEqual(['1 a 1']);
  });

  test('that has reached the data file all the same does not cost a later commit', async () => {
    const { dir, keyspace } = await start();
    const { write } = Database.prototype;
    const spy = vi.spyOn(Database.prototype, 'write').mockImplementationOnce(async function (commits) {
      await write.call(this, commits);
      throw new Error('EIO');
    });
    onTestFinished(() => spy.mockRestore());
    await expect(keyspace.commit(pages(3))).rejects.toThrow('EIO');
    await keyspace.commit([put('a', '1')]);
    expect(await dumpFolder(crashed(dir))).toContain('1 a 1');
  });
});

describe('a log', () => {
  test.each<[string, (log: string) => void]>([
    ['cut short', (log) => truncateSync(log, 2 * SLOT + 20)],
    ['half written', (log) => overwrite(log, 2 * SLOT + 20, Buffer.alloc(20))],
  ])('whose last entry is %s loses that commit alone, and goes on', async (_, tear) => {
    const { dir, log } = await crashedWithLog();
    tear(log);
    const { keyspace } = await start(dir);
    await keyspace.commit([put('e', '4')]);
    expect(await dumpFolder(crashed(dir))).toEqual(['1 a old', '1 b 1', '1 c 2', '1 e 4']);
  });

  test('with any changed byte in an earlier entry is refused, and gives up the other entries', async () => {
    const { dir, log } = await crashedWithLog();
    const sound = readFileSync(log);
    const cause = '1 of its 3 commits cannot be read';
    for (let at = SLOT; at < SLOT + 8 + sound.readUInt32BE(SLOT + 4); at++) {
      overwrite(log, at, Buffer.of(~sound[at]));
      await expect(openLmdb(dir)).rejects.toThrow(`cannot use the log ${log}: ${cause}`);
      expect(await checked(dir)).toEqual({ findings: [`${log}: ${cause}`], records: ['1 b 1', '1 d 3'] });
      writeFileSync(log, sound);
    }
    expect(await dumpFolder(dir)).toEqual(AFTER_LOG);
  });

  test('beside an older data file is refused', async () => {
    const { dir, log } = await crashedWithLog();
    copyFileSync(join((await start()).dir, 'data.mdb'), join(dir, 'data.mdb'));
    const error = await openLmdb(dir).catch((error) => error);
    expect(error).toBeInstanceOf(StoreUnusable);
    expect(error.message).toContain(`${log}: it belongs to a later data.mdb than the one beside it`);
  });
});
