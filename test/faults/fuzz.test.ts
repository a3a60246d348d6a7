// FUZZ_RUNS and FUZZ_SEED set up a longer run.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkFolder } from '../../src/cli/check.ts';
import { StoreCheck } from '../../src/store/check/store.ts';
import { copyRecords } from '../../src/store/kv/copy.ts';
import { ALL_KEYS, type Engine, StoreUnusable } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Random } from '../crash/random.ts';
import { DELAYED, fill, filledFolder, ORDERS, readAll, type Store } from './filled-store.ts';

const { FUZZ_RUNS = '60', FUZZ_SEED = '1' } = process.env;
const RUNS = Number(FUZZ_RUNS);
const OPTIONS = { timeout: 30_000 + RUNS * 1000 };
const EVERYTHING = [...ORDERS, ...DELAYED];
const PAGE_BYTES = 16_384;

function mutated(bytes: Buffer, random: Random): Buffer {
  const copy = Buffer.from(bytes);
  const at = random.below(copy.length);
  return random.pick([
    () => copy.fill((copy[at] as number) ^ (1 << random.below(8)), at, at + 1),
    () => copy.fill(copy[at] === 0 ? 0xff : 0, at),
    () => copy.subarray(0, at),
    () => Buffer.concat([copy, Buffer.alloc(1 + random.below(20), random.below(256))]),
  ])();
}

async function checkEngine(engine: Engine, salvage?: Engine) {
  const makeVhost = (name: string, keyspaceId: number) => ({ name, keyspaceId, tags: [], limits: {} });
  const check = new StoreCheck(engine.location, makeVhost, salvage);
  for (const id of await engine.keyspaceIds()) {
    await check.add(id, await engine.keyspace(id).range({ ...ALL_KEYS, limit: Infinity }));
  }
  return check.finish([]);
}

/** The broker refuses to start, or delivers only right messages and counts every other. */
async function expectNoSilentDamage(store: Store, findings: string[]) {
  const found = await readAll(store).catch((error) => {
    if (!(error instanceof StoreUnusable)) throw error;
  });
  if (!found) {
    expect(findings).not.toEqual([]);
    return 'refused';
  }
  const ids = found.queues.get('orders') ?? [];
  expect(ids).toEqual(EVERYTHING.filter((id) => ids.includes(id)));
  expect(ids.length + found.damagedCount).toBe(EVERYTHING.length);
  for (const error of found.errors) expect(error).toHaveProperty('message', expect.stringContaining('are damaged'));
  if (found.damagedCount === 0) return 'whole';
  expect(findings).not.toEqual([]);
  return 'set aside';
}

/** The copy is sound, starts, and holds as many right messages as the check has said. */
async function expectSalvaged(engine: Engine, messageCount: number) {
  expect((await checkEngine(engine)).findings).toEqual([]);
  const { queues, errors } = await readAll({ engine });
  expect(errors).toEqual([]);
  // A page whose key names another keyspace is salvaged into a queue of its own.
  const lists = [...queues.values()].map((ids) => ids.filter((id) => !DELAYED.includes(id)));
  for (const ids of lists) expect(ids).toEqual(['consumed', ...ORDERS].filter((id) => ids.includes(id)));
  expect([lists.flat().length, new Set(lists.flat()).size]).toEqual([messageCount, messageCount]);
}

test('a changed record is noticed, whatever its kind, and the rest can be salvaged', OPTIONS, async () => {
  const random = new Random(FUZZ_SEED);
  const sound = new MemoryEngine();
  await fill({ engine: sound });
  const outcomes = new Set<string>();
  for (let run = 0; run < RUNS; run++) {
    const engine = new MemoryEngine();
    await copyRecords(sound, engine);
    const keyspace = engine.keyspace(random.oneIn(6) ? 0 : 1);
    const records = await keyspace.range({ ...ALL_KEYS, limit: Infinity });
    const kind = random.pick([...new Set(records.map(({ key }) => key[0]))]);
    const { key, value } = random.pick(records.filter(({ key }) => key[0] === kind));
    await keyspace.commit([{ key, value: mutated(value, random) }]);

    const salvage = new MemoryEngine();
    const { findings, messageCount } = await checkEngine(engine, salvage);
    expect(findings).not.toEqual([]);
    await expectSalvaged(salvage, messageCount);
    outcomes.add(await expectNoSilentDamage({ engine }, findings));
  }
  expect(outcomes).toEqual(new Set(['refused', 'set aside', 'whole']));
});

test('a key that has changed and still sorts in its place never hides a message silently', OPTIONS, async () => {
  const sound = new MemoryEngine();
  await fill({ engine: sound });
  const records = await sound.keyspace(1).range({ ...ALL_KEYS, limit: Infinity });
  const outcomes = new Set<string>();
  for (const [index, { key, value }] of records.entries()) {
    const [before = ALL_KEYS.from, after = ALL_KEYS.to] = [records[index - 1]?.key, records[index + 1]?.key];
    // The kind and the last byte of the owner's id, a step up and a step down.
    const changedKeys = [0, 6].flatMap((at) =>
      [-1, 1].map((step) => Buffer.from(key.map((byte, place) => (place === at ? byte + step : byte)))),
    );
    for (const changed of changedKeys) {
      if (changed.equals(key) || changed.compare(before) <= 0 || changed.compare(after) >= 0) continue;
      const engine = new MemoryEngine();
      await copyRecords(sound, engine);
      await engine.keyspace(1).commit([
        { key, value: undefined },
        { key: changed, value },
      ]);
      outcomes.add(await expectNoSilentDamage({ engine }, (await checkEngine(engine)).findings));
    }
  }
  expect(outcomes).toEqual(new Set(['refused', 'set aside', 'whole']));
});

test('garbled bytes anywhere in the file never give a signal, a wrong body or a silent loss', OPTIONS, async () => {
  const random = new Random(FUZZ_SEED);
  const { dataDir, file } = await filledFolder();
  const sound = readFileSync(file);
  // Headers and keys are a small part of the file, so most hits aim at the pages that hold them.
  const pages = Array.from({ length: sound.length / PAGE_BYTES }, (_, page) => page * PAGE_BYTES);
  const leaves = pages.filter((start) => sound[start + 18] === 2);
  const outcomes = new Set<string>();
  for (let run = 0; run < RUNS; run++) {
    const offset = random.pick([random.below(200), random.below(PAGE_BYTES), PAGE_BYTES - 1 - random.below(6000)]);
    const at = random.pick(random.pick([pages, leaves])) + offset;
    const end = Math.min(sound.length, at + random.pick([1, 1, 8, 512]));
    writeFileSync(file, Buffer.from(sound).fill(random.below(256), at, end));

    const salvage = new MemoryEngine();
    const { findings, recordCount, messageCount } = await checkFolder(dataDir, salvage);
    if (recordCount > 0) await expectSalvaged(salvage, messageCount);
    outcomes.add(await expectNoSilentDamage({ dataDir }, findings));
  }
  expect(outcomes).toEqual(new Set(['refused', 'set aside', 'whole']));
});
