import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ManualClock } from '../../../src/base/manual-clock.ts';
import { StoreUnusable } from '../../../src/store/kv/engine.ts';
import { LMDB_PAGE_BYTES } from '../../../src/store/kv/lmdb/data-file.ts';
import { Database } from '../../../src/store/kv/lmdb/database.ts';
import { openLmdb } from '../../../src/store/kv/lmdb.ts';
import { checkLmdb, compactLmdb } from '../../../src/store/kv/lmdb-offline.ts';
import { MemoryEngine } from '../../../src/store/kv/memory.ts';
import { dump, dumpFolder, everything, overwrite, pages, put, remove, tempFolder } from './support.ts';

const SLOT = 32 * 1024;

/** A copy of the folder, as a crash would leave it. */
function crashed(dir: string) {
  const copy = tempFolder();
  for (const name of ['data.mdb', 'data.wal'])
    if (existsSync(join(dir, name))) copyFileSync(join(dir, name), join(copy, name));
  return copy;
}

async function start(dir = tempFolder()) {
  const clock = new ManualClock();
  const engine = await openLmdb(dir, clock);
  onTestFinished(() => engine.close().catch(() => undefined));
  const keyspace = engine.keyspace(1);
  // The first commit makes the log, and does not go through it.
  await keyspace.commit([]);
  return { dir, clock, engine, keyspace };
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

async function inDataFile(dir: string) {
  const copy = crashed(dir);
  rmSync(join(copy, 'data.wal'), { force: true });
  return (await checked(copy)).records;
}

function fillDisk() {
  const write = vi.spyOn(Database.prototype, 'write').mockRejectedValue(new Error('no room'));
  onTestFinished(() => write.mockRestore());
  return write;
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
  await expect.poll(() => sync).toHaveBeenCalled();
  expect(await dumpFolder(crashed(dir))).toEqual(['1 a 1']);
  expect(await dump(engine)).toEqual([]);
  expect(onCommitted).not.toHaveBeenCalled();
  endSync();
  await committed;
  expect(await dump(engine)).toEqual(['1 a 1']);
});

test('the data file takes in the log after a second, and at a stop', async () => {
  const { dir, clock, engine, keyspace } = await start();
  await keyspace.commit([put('a', '1')]);
  clock.advance(999);
  await keyspace.commit([]);
  expect(await inDataFile(dir)).toEqual([]);
  clock.advance(1);
  await keyspace.commit([]);
  expect(await inDataFile(dir)).toEqual(['1 a 1']);

  await keyspace.commit([put('b', '2')]);
  await keyspace.commit([remove('a')]);
  await engine.close();
  expect(existsSync(join(dir, 'data.wal'))).toBe(false);
  expect(await dumpFolder(dir)).toEqual(['1 b 2']);
});

test('a backup holds what is in the log, and writes nothing to the store', async () => {
  const { dir, engine, keyspace } = await start();
  await keyspace.commit([put('a', '1')]);
  await engine.backup(join(dir, 'backup'));
  expect(await inDataFile(dir)).toEqual([]);
  expect(await dumpFolder(join(dir, 'backup'))).toEqual(['1 a 1']);
});

test('a backup is the store at one moment, whatever the log and the data file take later', async () => {
  const { dir, engine, keyspace } = await start();
  await keyspace.commit([put('a', 'logged'), ...pages(600)]);
  await keyspace.commit([put('b', 'logged')]);
  const before = await dump(engine);
  const { write } = Database.prototype;
  const spy = vi.spyOn(Database.prototype, 'write').mockImplementationOnce(async function (commits) {
    await keyspace.commit([put('b', 'later'), remove('page000599'), ...pages(3, 'z')]);
    expect(await keyspace.range({ ...everything, limit: 5, allocate: Buffer.alloc })).toHaveLength(5);
    await write.call(this, commits);
  });
  onTestFinished(() => spy.mockRestore());
  await engine.backup(join(dir, 'backup'));
  expect((await dumpFolder(join(dir, 'backup'))).join() === before.join()).toBe(true);
});

test('a backup maps no file with a hole, which on a full disk would end the process', async () => {
  const { engine } = await start();
  const target = tempFolder();
  const holeBytes: number[] = [];
  fillDisk().mockImplementationOnce(async () => {
    const { size, blocks } = statSync(join(target, 'unfinished', 'lock.mdb'));
    holeBytes.push(size - blocks * 512);
  });
  await engine.backup(target);
  expect(holeBytes).toEqual([0]);
});

test('reading a crashed store changes neither file', async () => {
  const { dir, log } = await crashedWithLog();
  const contents = () => Buffer.concat([readFileSync(join(dir, 'data.mdb')), readFileSync(log)]);
  const before = contents();
  expect(await dumpFolder(dir)).toEqual(AFTER_LOG);
  expect(contents().equals(before)).toBe(true);
});

test('any commits survive any number of crashes, and the check sees the same records', async () => {
  const value = fc.oneof({ weight: 30, arbitrary: fc.string() }, fc.constant('x'.repeat(SLOT)));
  const write = fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.option(value, { freq: 2 }));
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
  expect(readFileSync(join(dir, 'data.wal'))).toHaveLength(128 * SLOT);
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

test('entries that cancel each other stop counting after a second, so damage cannot bring one back', async () => {
  const { dir, clock, keyspace } = await start();
  await keyspace.commit([put('a', '1')]);
  await keyspace.commit([remove('a')]);
  clock.advance(1000);
  await keyspace.commit([]);
  const copy = crashed(dir);
  expect((await start(crashed(dir))).engine.warning).toBeUndefined();
  overwrite(join(copy, 'data.wal'), 2 * SLOT, Buffer.alloc(4));
  expect(await dumpFolder(copy)).toEqual([]);
});

test('compacting a crashed store keeps what is in its log', async () => {
  const { dir, log } = await crashedWithLog();
  await compactLmdb(dir);
  expect(existsSync(log)).toBe(false);
  expect(await dumpFolder(dir)).toEqual(AFTER_LOG);
});

describe('a failure', () => {
  test('of the log sends the commit to the data file', async () => {
    const dir = tempFolder();
    mkdirSync(join(dir, 'data.wal'));
    const { keyspace } = await start(dir);
    await keyspace.commit([put('a', '0')]);
    rmSync(join(dir, 'data.wal'), { recursive: true });
    expect(await dumpFolder(crashed(dir))).toEqual(['1 a 0']);
    await keyspace.commit([put('a', '1')]);
    (await spyOnSync()).mockRejectedValueOnce(new Error('EIO'));
    await keyspace.commit([put('a', '2')]);
    expect(await inDataFile(dir)).toEqual(['1 a 2']);
    await keyspace.commit([put('a', '3')]);
    expect(await dumpFolder(crashed(dir))).toEqual(['1 a 3']);
  });

  test('of the data file keeps the log, which reads and the next start use', async () => {
    const { dir, engine, keyspace } = await start();
    await keyspace.commit([put('a', '1')]);
    fillDisk();
    await expect(keyspace.commit(pages(3))).rejects.toThrow('no room');
    expect(await dump(engine)).toEqual(['1 a 1']);
    await expect(engine.close()).rejects.toThrow('no room');
    expect(await dumpFolder(dir)).toEqual(['1 a 1']);
  });

  test('to take in the log after a second fails the next commit, and is tried again', async () => {
    const { dir, clock, keyspace } = await start();
    await keyspace.commit([put('a', '1')]);
    const write = fillDisk();
    clock.advance(1000);
    await expect.poll(() => write).toHaveBeenCalled();
    await expect(keyspace.commit([put('b', '2')])).rejects.toThrow('no room');
    write.mockRestore();
    clock.advance(1000);
    await expect.poll(() => inDataFile(dir)).toEqual(['1 a 1']);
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

  test('that has reached the data file is not half undone by the log', async () => {
    const { dir, engine, keyspace } = await start();
    await keyspace.commit([put('a', 'old')]);
    const { write } = Database.prototype;
    const spy = vi.spyOn(Database.prototype, 'write').mockImplementationOnce(async function (commits) {
      await write.call(this, commits);
      throw new Error('EIO');
    });
    onTestFinished(() => spy.mockRestore());
    await expect(keyspace.commit([put('a', 'new'), put('b', 'new'), ...pages(3)])).rejects.toThrow('EIO');
    await engine.keyspace(2).commit([put('c', '1')]);
    expect((await dumpFolder(crashed(dir))).slice(0, 2)).toEqual(['1 a new', '1 b new']);
  });
});

describe('a log', () => {
  test('whose last entry is half written loses that commit alone, and goes on', async () => {
    const { dir, log } = await crashedWithLog();
    overwrite(log, 3 * SLOT + 20, Buffer.alloc(20));
    const { engine, keyspace } = await start(dir);
    expect(engine.warning).toContain(`The last entry of ${log} cannot be read`);
    await keyspace.commit([put('e', '4')]);
    expect(await dumpFolder(crashed(dir))).toEqual(['1 a old', '1 b 1', '1 c 2', '1 e 4']);
  });

  test('with any changed byte in an earlier entry is refused, and gives up the other entries', async () => {
    const { dir, log } = await crashedWithLog();
    const sound = readFileSync(log);
    const cause = '1 of its 3 commits cannot be read';
    for (let at = 2 * SLOT; at < 2 * SLOT + 8 + sound.readUInt32BE(2 * SLOT + 4); at++) {
      overwrite(log, at, Buffer.of(~sound[at]));
      await expect(openLmdb(dir)).rejects.toThrow(`cannot use the log ${log}: ${cause}`);
      expect(await checked(dir)).toEqual({ findings: [`${log}: ${cause}`], records: ['1 b 1', '1 d 3'] });
      writeFileSync(log, sound);
    }
    expect(await dumpFolder(dir)).toEqual(AFTER_LOG);
  });

  test.each<[string, (log: string) => unknown, string]>([
    ['deleted', (log) => rmSync(log), 'it is missing'],
    ['emptied', (log) => truncateSync(log, 0), 'it is damaged'],
    ['cut after its header', (log) => truncateSync(log, SLOT), 'it is truncated'],
    ['overwritten', (log) => writeFileSync(log, Buffer.alloc(128 * SLOT, 0xab)), 'it is damaged'],
    ["another store's", async (log) => copyFileSync((await crashedWithLog()).log, log), "is not this data.mdb's"],
    [
      'unreadable',
      (log) => {
        rmSync(log);
        mkdirSync(log);
      },
      'it is unreadable (EISDIR)',
    ],
  ])('that is %s is refused, and the data file can be salvaged', async (_, damage, cause) => {
    const { dir, log } = await crashedWithLog();
    await damage(log);
    const error = await openLmdb(dir).catch((error) => error);
    expect(error).toBeInstanceOf(StoreUnusable);
    expect(error.message).toContain(log);
    expect(error.message).toContain(cause);
    const { findings, records } = await checked(dir);
    expect(findings).toEqual([expect.stringContaining(cause)]);
    expect(records.map((line) => line.slice(0, 7))).toEqual(['1 a old', '1 page0', '1 page0', '1 page0']);
  });

  test('that is newer than the data file is refused, and none of it is salvaged', async () => {
    const { dir, clock, keyspace } = await start();
    const older = crashed(dir);
    for (const key of ['a', 'b']) await keyspace.commit([put(key, '1')]);
    clock.advance(1000);
    await keyspace.commit([]);
    await keyspace.commit([put('c', '1')]);
    copyFileSync(join(dir, 'data.wal'), join(older, 'data.wal'));
    await expect(openLmdb(older)).rejects.toThrow('it is newer than the data.mdb beside it');
    expect((await checked(older)).records).toEqual([]);
  });

  test('is salvaged when the leaf that names it is lost', async () => {
    const { dir, keyspace } = await start();
    const keys = Array.from({ length: 100 }, (_, n) => `key${1000 + n}`);
    await keyspace.commit(keys.map((key) => put(key, 'v'.repeat(500))));
    await keyspace.commit([put('logged', '1')]);
    const copy = crashed(dir);
    const file = join(copy, 'data.mdb');
    const at = readFileSync(file).indexOf(`${keys[0]}vvv`);
    overwrite(file, at - (at % LMDB_PAGE_BYTES), Buffer.alloc(LMDB_PAGE_BYTES));
    const { findings, records } = await checked(copy);
    expect(findings[0]).toMatch(/data.mdb: page \d+ is damaged/);
    expect(records.length).toBeLessThan(keys.length);
    expect(records.at(-1)).toBe('1 logged 1');
  });

  test('is left out when a backup is restored beside it', async () => {
    const { dir: source, engine, keyspace } = await start();
    await keyspace.commit([put('restored', '1')]);
    await engine.backup(join(source, 'backup'));
    const { dir } = await crashedWithLog();
    copyFileSync(join(source, 'backup', 'data.mdb'), join(dir, 'data.mdb'));
    await start(dir);
    expect(await dumpFolder(crashed(dir))).toEqual(['1 restored 1']);
  });
});
