import { existsSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkFolder } from '../../src/cli/check.ts';
import { DamageReport } from '../../src/store/check/report.ts';
import { KIND, keyOf } from '../../src/store/keys.ts';
import { openExistingLmdb, openLmdb } from '../../src/store/kv/lmdb.ts';
import { FORMAT_KEY } from '../../src/store/metadata/format.ts';
import { rowKey } from '../../src/store/metadata/metadata-store.ts';
import { encodeJson } from '../../src/store/records.ts';
import { Client, publish } from '../crash/client.ts';
import { LEVERET, run } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { DELAYED, filledFolder, ORDERS, readAll, startOn } from './filled-store.ts';

const EVERYTHING = [...ORDERS, ...DELAYED];

const leveret = (command: string, dataDir: string, ...args: string[]) =>
  run(process.execPath, [LEVERET, command, '--data-dir', dataDir, ...args]);
const serve = (dataDir: string) => leveret('serve', dataDir, '--host', '127.0.0.1', '--port', '0');

/** Freed pages may hold the text too. */
function garble(file: string, text: string, replacement = '?'.repeat(text.length)) {
  const content = readFileSync(file, 'latin1');
  expect(content.includes(text)).toBe(true);
  writeFileSync(file, content.replaceAll(text, replacement), 'latin1');
}

async function putRecord(dataDir: string, keyspaceId: number, key: Buffer, payload: Buffer) {
  const engine = await openLmdb(dataDir);
  const report = new DamageReport();
  report.put(key, payload);
  await engine.keyspace(keyspaceId).commit(report.repairs);
  await engine.close();
}

async function salvage(dataDir: string) {
  const target = join(folderWith(), 'salvaged');
  const result = await leveret('check', dataDir, '--salvage', target);
  expect((await checkFolder(target)).findings).toEqual([]);
  const { queues, errors } = await readAll({ dataDir: target });
  expect(errors).toEqual([]);
  return { ...result, queues };
}

describe('a file that the broker cannot use', () => {
  const writeNewerFormat = (file: string) =>
    putRecord(join(file, '..'), 0, FORMAT_KEY, encodeJson({ formatVersion: 99 }));

  const markPagesLoose = (file: string) => {
    const bytes = readFileSync(file);
    for (let page = 2; page * 16_384 < bytes.length; page++) bytes[page * 16_384 + 19] = 0x40;
    writeFileSync(file, bytes);
  };

  test.each<[string, (file: string) => unknown, string]>([
    ['emptied', (file) => truncateSync(file, 0), 'is empty'],
    ['truncated', (file) => truncateSync(file, statSync(file).size / 2), 'is truncated'],
    ['of a newer format', writeNewerFormat, 'has the newer format 99'],
    ['with a damaged user', (file) => garble(file, 'administrator'), 'among the users and vhosts'],
    ['with a damaged key of a vhost', (file) => garble(file, 'vhost:[', 'vhosu:['), 'among the users and vhosts'],
    ['with keys out of order', (file) => garble(file, '\0\x02vhost:[', '\x07\x02vhost:['), 'damaged'],
    ['with a flag that only pages in memory have', markPagesLoose, 'is damaged'],
    ['with a damaged queue', (file) => garble(file, '"kind":"queue"'), 'damaged'],
  ])('%s is refused by name and cause, and left as it is', async (_, damage, cause) => {
    const { dataDir, file } = await filledFolder();
    await damage(file);
    const before = readFileSync(file);
    const served = await serve(dataDir);
    expect(served.code).toBe(1);
    expect(served.stderr.trimEnd().split('\n')).toEqual([expect.stringContaining(file)]);
    expect(served.stderr).toContain(cause);
    const checked = await leveret('check', dataDir);
    expect(checked.code).toBe(1);
    expect(checked.stdout + checked.stderr).toContain(cause);
    expect(readFileSync(file).equals(before)).toBe(true);
  });
});

test('a damaged page is set aside, counted and logged, and check says as much', async () => {
  const { dataDir, file } = await filledFolder();
  garble(file, '\x08order-40');
  const { stdout, queues: salvaged } = await salvage(dataDir);

  const { queues, errors, damagedCount } = await readAll({ dataDir });
  const missing = EVERYTHING.filter((id) => !queues.get('orders')?.includes(id));
  expect(missing).toContain('order-40');
  expect(damagedCount).toBe(missing.length);
  expect(errors).toMatchObject([{ vhost: '/', queue: 'orders', messages: missing.length }]);
  expect(stdout).toContain(`vhost "/": queue "orders": ${missing.length} messages cannot be read`);
  expect(salvaged).toEqual(queues);
});

describe('leveret check', () => {
  test('finds a sound folder sound, and copies all of it', async () => {
    const { dataDir } = await filledFolder();
    const { code, stdout, queues } = await salvage(dataDir);
    expect(code).toBe(0);
    expect(stdout).toMatch(/is sound: \d+ records with 80 queued messages/);
    expect(queues).toEqual(new Map([['orders', EVERYTHING]]));
  });

  test.each([
    ['a record of an unknown kind', 1, keyOf(0x77, 1), '{}', 'is of no known kind'],
    ['a state with a longer key', 1, keyOf(KIND.state, 1), '{}', 'the state record'],
    ['a key that is cut short', 1, keyOf(KIND.segmentState, 1), '', 'the segment state record'],
    ['a payload that is no JSON', 1, keyOf(KIND.dedupKey, 1, 1), '[', 'the dedup key record'],
    ['a definition of an unknown kind', 1, keyOf(KIND.definition, 900), '{"kind":"view"}', 'the definition record'],
    ['a user that is no JSON', 0, rowKey('user', '["odd"]'), '{', 'among the users and vhosts'],
  ])('does not pass %s, which the broker refuses, and salvages the rest', async (_, keyspaceId, key, text, finding) => {
    const { dataDir } = await filledFolder();
    await putRecord(dataDir, keyspaceId, key, Buffer.from(text));
    await expect(startOn({ dataDir })).rejects.toThrow('is damaged');
    const { code, stdout, queues } = await salvage(dataDir);
    expect([code, stdout]).toEqual([1, expect.stringContaining(finding)]);
    expect(queues).toEqual(new Map([['orders', EVERYTHING]]));
  });

  test('does not pass what only the rules of the broker refuse, and changes nothing', async () => {
    const { dataDir, file } = await filledFolder();
    const policy = { kind: 'policy', name: 'odd', pattern: '(', definition: {}, priority: 0, applyTo: 'all' };
    await putRecord(dataDir, 1, keyOf(KIND.definition, 900), encodeJson(policy));
    const before = readFileSync(file);
    expect((await checkFolder(dataDir)).findings).toEqual([expect.stringContaining('a broker refuses it')]);
    expect(readFileSync(file).equals(before)).toBe(true);
    await expect(startOn({ dataDir })).rejects.toThrow();
  });

  test('salvages the messages of a queue that has lost its name', async () => {
    const { dataDir, file } = await filledFolder();
    garble(file, '"kind":"queue"');
    const { code, stdout, queues } = await salvage(dataDir);
    expect(code).toBe(1);
    expect([...queues.values()]).toEqual([ORDERS]);
    expect(stdout).toContain(`a salvage calls it "${[...queues.keys()]}"`);
    expect(stdout).toContain('the binding from "later" to queue "orders" has lost an end');
  });

  test('refuses a folder that is in use, has no store or has nothing readable, and a target with data', async () => {
    const { dataDir, file } = await filledFolder();
    const other = await filledFolder();
    expect((await leveret('check', dataDir, '--salvage', other.dataDir)).stderr).toContain('already holds');
    await startOn(other);
    await expect(checkFolder(other.dataDir)).rejects.toThrow('is in use by another broker');
    await expect(checkFolder(folderWith())).rejects.toThrow('there is no data file');
    truncateSync(file, 0);
    const target = join(dataDir, 'salvaged');
    expect((await leveret('check', dataDir, '--salvage', target)).stderr).toContain('there is nothing to salvage');
    expect(existsSync(target)).toBe(false);
  });
});

test('leveret compact shrinks the file and keeps every message', async () => {
  const { dataDir, file } = await filledFolder();
  const { server } = await startOn({ dataDir });
  const channel = await (await Client.connect(server.url)).confirmChannel();
  await channel.assertQueue('bulk');
  await Promise.all(Array.from({ length: 2000 }, (_, n) => publish(channel, '', 'bulk', `bulk-${n}`)));
  await channel.deleteQueue('bulk');
  await server.idle();
  await server.close();

  const bytesBefore = statSync(file).size;
  expect(await leveret('compact', dataDir)).toMatchObject({ code: 0, stdout: expect.stringContaining('Compacted') });
  expect(statSync(file).size).toBeLessThan(bytesBefore / 5);
  expect(await readAll({ dataDir })).toEqual({
    queues: new Map([['orders', EVERYTHING]]),
    errors: [],
    damagedCount: 0,
  });
});

test('a command that rewrites files refuses the folder of another user', async () => {
  const { dataDir, file } = await filledFolder();
  const { uid } = statSync(file);
  const geteuid = vi.spyOn(process, 'geteuid').mockReturnValue(uid + 1);
  onTestFinished(() => geteuid.mockRestore());
  await expect(openExistingLmdb(dataDir)).rejects.toThrow(`belongs to the user with the id ${uid}`);
});
