import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { open } from 'lmdb';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { silentLogger } from '../../../src/base/logger.ts';
import { StoreUnusable } from '../../../src/store/kv/engine.ts';
import { DataFile } from '../../../src/store/kv/lmdb/data-file.ts';
import { openLmdb } from '../../../src/store/kv/lmdb.ts';
import { checkLmdb, compactLmdb } from '../../../src/store/kv/lmdb-offline.ts';
import { MemoryEngine } from '../../../src/store/kv/memory.ts';
import { engineContract } from './contract.ts';
import { dump, dumpFolder, overwrite, pages, put, remove, tempFolder } from './support.ts';

const PAGE = 16_384;

engineContract(async () => {
  const dir = tempFolder();
  return () => openLmdb(dir);
});

/** A closed store with branches, leaves, pages of one value, and a free list. */
async function filledFolder() {
  const dir = tempFolder();
  const engine = await openLmdb(dir);
  await engine.keyspace(0).commit(Array.from({ length: 600 }, (_, n) => put(`small${n}`, 'x'.repeat(100))));
  await engine.keyspace(1).commit(pages(12));
  await engine.keyspace(1).commit([remove('page000003'), remove('page000004')]);
  const records = await dump(engine);
  await engine.close();
  return { dir, file: join(dir, 'data.mdb'), records };
}

const pageHolding = (file: string, text: string) => Math.floor(readFileSync(file).lastIndexOf(text) / PAGE);

describe('the folder', () => {
  test('is private to its owner', async () => {
    const dir = tempFolder();
    chmodSync(dir, 0o755);
    for (const path of [dir, join(dir, 'new', 'v1.0')]) {
      await dumpFolder(path);
      expect(statSync(path).mode & 0o777).toBe(0o700);
      expect(statSync(join(path, 'data.mdb')).mode & 0o777).toBe(0o600);
    }
  });

  test('is refused while another broker holds it', async () => {
    const dir = tempFolder();
    const first = await openLmdb(dir);
    for (const use of [openLmdb, compactLmdb, checkLmdb]) {
      await expect(use(dir)).rejects.toThrow(`the data folder ${dir} is in use by another broker`);
    }
    await first.close();
    expect(await dumpFolder(dir)).toEqual([]);
  });

  test('is refused when it cannot be made', async () => {
    const { file } = await filledFolder();
    await expect(openLmdb(join(file, 'below'))).rejects.toThrow(
      new StoreUnusable(`cannot use the data folder ${file}/below: not a directory (ENOTDIR)`),
    );
  });

  test.each([0, PAGE, 2 * PAGE])('opens after a power cut has left %i bytes of a new data file', async (bytes) => {
    const dir = tempFolder();
    writeFileSync(join(dir, 'leveret.lock'), 'creating\n');
    writeFileSync(join(dir, 'data.mdb'), Buffer.alloc(bytes));
    expect(await dumpFolder(dir)).toEqual([]);
  });
});

describe('a damaged data file', () => {
  test.each<[string, (file: string) => unknown, string]>([
    ['emptied', (file) => truncateSync(file, 0), 'is empty'],
    ['deleted', (file) => rmSync(file), 'is missing'],
    ['cut within its header', (file) => truncateSync(file, 200), 'is truncated'],
    ['cut after its header', (file) => truncateSync(file, 2 * PAGE), 'is truncated'],
    ['short of one byte', (file) => truncateSync(file, statSync(file).size - 1), 'is truncated'],
    ['replaced by text', (file) => writeFileSync(file, 'hello\n'.repeat(9000)), 'not a Leveret data file'],
    ['without its newest header', (file) => overwrite(file, PAGE, Buffer.alloc(PAGE)), 'header page 1 is damaged'],
    [
      'with a blank leaf',
      (file) => overwrite(file, pageHolding(file, 'small99') * PAGE, Buffer.alloc(PAGE)),
      'damaged',
    ],
    [
      'of another program',
      async (file) => {
        rmSync(file);
        const other = open({ path: file, pageSize: 4096 });
        await other.put('a', 1);
        await other.close();
      },
      'not a Leveret data file',
    ],
  ])('%s is refused by name and cause', async (_, damage, cause) => {
    const { dir, file } = await filledFolder();
    await damage(file);
    const error = await openLmdb(dir).catch((error) => error);
    expect(error).toBeInstanceOf(StoreUnusable);
    expect(error.message).toContain(file);
    expect(error.message).toContain(cause);
  });

  test('is refused or can be read and written, wherever it is garbled', async () => {
    const { dir, file } = await filledFolder();
    const sound = readFileSync(file);
    const place = fc.tuple(
      fc.nat(sound.length / PAGE - 1),
      fc.oneof(fc.nat(170), fc.integer({ min: PAGE - 400, max: PAGE - 16 })),
    );
    const garbling = fc.tuple(place, fc.uint8Array({ minLength: 1, maxLength: 16 }));
    let refused = 0;
    for (const [[page, at], bytes] of fc.sample(garbling, { seed: 1, numRuns: 300, unbiased: true })) {
      writeFileSync(file, sound);
      overwrite(file, page * PAGE + at, bytes);
      const findings = await checkLmdb(dir);
      const engine = await openLmdb(dir).catch((error) => {
        expect(error).toBeInstanceOf(StoreUnusable);
        expect(findings).not.toEqual([]);
        refused++;
      });
      if (engine === undefined) continue;
      await dump(engine);
      await engine.keyspace(1).commit([...pages(3), remove('page000007')]);
      await engine.close();
    }
    expect(refused).toBeGreaterThan(30);
  });

  test('gives up the records that its other pages hold', async () => {
    const { dir, file, records } = await filledFolder();
    expect(await checkLmdb(dir)).toEqual([]);
    const page = pageHolding(file, '\x07'.repeat(1000));
    overwrite(file, page * PAGE, Buffer.alloc(PAGE));
    const salvage = new MemoryEngine();
    expect(await checkLmdb(dir, (id, found) => salvage.keyspace(id).commit(found))).toEqual([
      `${file}: page ${page} is damaged`,
    ]);
    expect(await dump(salvage)).toEqual(records.filter((line) => !line.startsWith('1 page000007')));
  });
});

test('a start warns if the file has more leaves than it checks', async () => {
  const { dir } = await filledFolder();
  const warningsAtStart = async () => {
    const log = { ...silentLogger, warn: vi.fn() };
    const engine = await openLmdb(dir);
    engine.logWarnings(log);
    await engine.close();
    return log.warn.mock.calls.map(([, text]) => text);
  };
  expect(await warningsAtStart()).toEqual([]);

  const { checkTrees } = DataFile.prototype;
  const lowerLimit = vi.spyOn(DataFile.prototype, 'checkTrees').mockImplementation(function (this: DataFile) {
    return checkTrees.call(this, 1);
  });
  onTestFinished(() => lowerLimit.mockRestore());
  expect(await warningsAtStart()).toEqual([expect.stringMatching(/too large to check.*leveret check/)]);
});

test.skipIf(spawnSync('prlimit', ['--version']).error)(
  'a file that cannot grow fails the commit, frees the reserve, and takes the commit later (needs prlimit)',
  async () => {
    const limitFileSize = (bytes: string) => execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
    const { dir, file, records } = await filledFolder();
    const reserve = join(dir, 'reserve');
    let fireTimer = () => {};
    const clock = {
      now: () => 0,
      at(_: number, callback: () => void) {
        fireTimer = callback;
        return { cancel() {} };
      },
    };
    const restoreReserve = () => {
      fireTimer();
      return vi.waitFor(() => expect(statSync(reserve).size).toBe(32 * 1024 * 1024), 10_000);
    };
    const engine = await openLmdb(dir, clock);
    await restoreReserve();

    const quiet = vi.spyOn(console, 'error').mockReturnValue();
    onTestFinished(() => {
      quiet.mockRestore();
      limitFileSize('unlimited');
    });
    limitFileSize(String(statSync(file).size));
    const commitBoth = () => [2, 3].map((id) => engine.keyspace(id).commit(pages(50)));
    for (let attempt = 0; attempt < 3; attempt++) {
      await Promise.all(commitBoth().map((commit) => expect(commit).rejects.toThrow(`cannot write to ${file}`)));
    }
    expect(existsSync(reserve)).toBe(false);
    expect(engine.disk.withheldBytes()).toBe(64 * 1024 * 1024);
    expect(await dump(engine)).toEqual(records);

    limitFileSize('unlimited');
    await Promise.all(commitBoth());
    await restoreReserve();
    await engine.close();
    expect(engine.disk.withheldBytes()).toBe(0);
    expect(await checkLmdb(dir)).toEqual([]);
    expect(await dumpFolder(dir)).toHaveLength(records.length + 100);
  },
);

test('the sizes of a store can be asked for while it closes, as the status of a stopping node does', async () => {
  const engine = await openLmdb((await filledFolder()).dir);
  const closed = engine.close();
  expect(engine.disk.reusableBytes()).toBeLessThan(engine.disk.fileBytes());
  await closed;
});

test('a backup taken among commits holds whole commits only', async () => {
  const { dir, records } = await filledFolder();
  const target = join(tempFolder(), 'backup');
  const engine = await openLmdb(dir);
  let done = false;
  const backup = engine.backup(target).finally(() => {
    done = true;
  });
  for (let round = 0; !done; round++) await engine.keyspace(2).commit(pages(10, `round${round}-`));
  await backup;
  await expect(engine.backup(target)).rejects.toThrow('is not empty');
  await engine.close();
  const copied = await dumpFolder(target);
  expect(copied.slice(0, records.length)).toEqual(records);
  expect((copied.length - records.length) % 10).toBe(0);
});

test('compacting gives back the free pages and keeps every record', async () => {
  const { dir, file, records } = await filledFolder();
  const engine = await openLmdb(dir);
  await engine.keyspace(2).commit(pages(500));
  await engine.keyspace(2).commit(pages(500).map(({ key }) => ({ key, value: undefined })));
  await engine.close();
  const { bytesBefore, bytesAfter } = await compactLmdb(dir);
  expect(bytesAfter).toBe(statSync(file).size);
  expect(bytesAfter).toBeLessThan(bytesBefore / 10);
  expect(await dumpFolder(dir)).toEqual(records);
});
