import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { ALL_KEYS, type Engine, MAX_KEY_BYTES, PAGE_VALUE_BYTES } from '../../../src/store/kv/engine.ts';
import { dump, everything, put, remove } from './support.ts';

/** What every engine must do. `newStore` makes an empty store and returns the way to open it, again and again. */
export function engineContract(newStore: () => Promise<() => Promise<Engine>>) {
  async function start() {
    const openStore = await newStore();
    const open = async () => {
      const engine = await openStore();
      onTestFinished(() => engine.close());
      return engine;
    };
    const engine = await open();
    return { engine, keyspace: engine.keyspace(1), open };
  }

  test('a new store is empty', async () => {
    const { engine, keyspace } = await start();
    await keyspace.commit([]);
    expect(await engine.keyspaceIds()).toEqual([]);
    expect(await keyspace.get(Buffer.from('a'))).toBeUndefined();
    expect(await keyspace.range(everything)).toEqual([]);
  });

  test('the writes of a commit apply in order', async () => {
    const { engine, keyspace } = await start();
    await keyspace.commit([put('a', '1'), remove('a'), remove('b'), put('b', '2'), put('c', '3'), put('c', '4')]);
    expect(await dump(engine)).toEqual(['1 b 2', '1 c 4']);
  });

  test.each([0, 1, PAGE_VALUE_BYTES, PAGE_VALUE_BYTES + 1, 1_000_000])(
    'a value of %i bytes comes back',
    async (size) => {
      const { keyspace } = await start();
      const record = put('key', randomBytes(size));
      await keyspace.commit([record]);
      const [listed] = await keyspace.range(everything);
      expect((await keyspace.get(record.key))?.equals(record.value)).toBe(true);
      expect(listed?.value.equals(record.value)).toBe(true);
    },
  );

  test('buffers belong to the caller once a commit or a read has ended', async () => {
    const { keyspace } = await start();
    const record = put('a', 'first');
    await keyspace.commit([record, put('b', 'other')]);
    record.value.fill(0);
    (await keyspace.get(record.key))?.fill(0);
    const kept = await keyspace.get(record.key);
    const listed = await keyspace.range(everything);
    await keyspace.commit([put('a', 'later')]);
    await keyspace.range(everything);
    expect(kept).toEqual(Buffer.from('first'));
    expect(listed).toEqual([put('a', 'first'), put('b', 'other')]);
  });

  test('keyspaces that commit at once keep their own keys', async () => {
    const { engine } = await start();
    const ids = [2 ** 32 - 1, 256, 2, 1, 10];
    await Promise.all(ids.map((id) => engine.keyspace(id).commit([put('', `${id}`)])));
    await engine.keyspace(1).commit([remove('')]);
    expect(await dump(engine)).toEqual(['2  2', '10  10', '256  256', '4294967295  4294967295']);
    expect(await engine.keyspace(10).keys(everything)).toEqual([Buffer.alloc(0)]);
  });

  test('a key that is too long refuses its whole commit', async () => {
    const { keyspace } = await start();
    const longest = { key: randomBytes(MAX_KEY_BYTES), value: Buffer.from('fits') };
    await keyspace.commit([longest]);
    await expect(keyspace.commit([put('a', '1'), { ...longest, key: ALL_KEYS.to }])).rejects.toThrow('2049 bytes');
    expect(await keyspace.range(everything)).toEqual([longest]);
  });

  test('closing waits for a commit, and the next start finds it', async () => {
    const { engine, keyspace, open } = await start();
    const committed = keyspace.commit([put('a', '1')]);
    await engine.close();
    await committed;
    expect(await dump(await open())).toEqual(['1 a 1']);
  });

  test('thousands of keys stay in order while they come and go', async () => {
    const { keyspace } = await start();
    const names = Array.from({ length: 5000 }, (_, n) => String((n * 7919) % 5000).padStart(4, '0'));
    await keyspace.commit(names.map((name) => put(name, '')));
    const isGone = (name: string) => name >= '1000' && name < '3500';
    await keyspace.commit(names.filter(isGone).map(remove));
    const left = names.filter((name) => !isGone(name)).sort();
    expect((await keyspace.keys(everything)).map(String)).toEqual(left);
  });

  test('any commits and ranges agree with a sorted list', async () => {
    const { engine } = await start();
    const key = fc.array(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), { maxLength: 5 }).map((bytes) => Buffer.from(bytes));
    const value = fc.option(fc.string().map(Buffer.from), { nil: undefined, freq: 3 });
    const range = fc.record({ from: key, to: key, limit: fc.nat(40) });
    const models = [new Map<string, Buffer>(), new Map<string, Buffer>(), new Map<string, Buffer>()] as const;
    const step = fc.asyncProperty(
      fc.constantFrom(0, 1, 2),
      fc.array(fc.record({ key, value })),
      fc.array(range, { minLength: 4, maxLength: 4 }),
      async (id, writes, ranges) => {
        const keyspace = engine.keyspace(id + 1);
        await keyspace.commit(writes);
        for (const write of writes) {
          if (write.value === undefined) models[id].delete(write.key.toString('hex'));
          else models[id].set(write.key.toString('hex'), write.value);
        }
        for (const asked of ranges) {
          const inside = [...models[id]]
            .map(([hex, value]) => ({ key: Buffer.from(hex, 'hex'), value }))
            .filter(({ key }) => key.compare(asked.from) >= 0 && key.compare(asked.to) < 0)
            .sort((a, b) => a.key.compare(b.key))
            .slice(0, asked.limit);
          expect(await keyspace.range(asked)).toEqual(inside);
          expect(await keyspace.keys(asked)).toEqual(inside.map(({ key }) => key));
        }
      },
    );
    await fc.assert(step, { seed: 1, numRuns: 150, endOnFailure: true });
  });
}
