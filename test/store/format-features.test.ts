import { describe, expect, test } from 'vitest';
import { KIND, keyOf } from '../../src/store/keys.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { FORMAT_KEY } from '../../src/store/metadata/format.ts';
import { decodeJson, encodeJson, verifyChecksum } from '../../src/store/records.ts';
import { fill, startOn } from '../faults/filled-store.ts';

const SHOVEL = { component: 'shovel', name: 'orders', value: { 'src-queue': 'orders' } };

const formatOf = async (engine: Engine) =>
  decodeJson(verifyChecksum(FORMAT_KEY, await engine.keyspace(0).get(FORMAT_KEY)));

async function start(engine: Engine) {
  const { server } = await startOn({ engine });
  return { server, vhost: server.broker.vhosts.get('/') ?? expect.fail('The vhost is not loaded') };
}

describe('the stored format', () => {
  test('stays 1 until a feature is used, and asking does not use one', async () => {
    const engine = new MemoryEngine();
    await fill({ engine });
    const { server, vhost } = await start(engine);
    expect(server.broker.context.features.isAvailable('vhost-parameters')).toBe(true);
    await server.idle();
    expect(await formatOf(engine)).toEqual({ formatVersion: 1 });
    vhost.parameters.set(SHOVEL);
    await vhost.definitions.saved();
    expect(await formatOf(engine)).toEqual({ formatVersion: 2 });
  });

  test('is raised by a record of a new kind, which is not written while that fails', async () => {
    const engine = new MemoryEngine();
    const { server, vhost } = await start(engine);
    const metadata = engine.keyspace(0);
    const commit = metadata.commit.bind(metadata);
    metadata.commit = () => Promise.reject(new Error('the disk is full'));
    const key = keyOf(KIND.parameter, vhost.store.nextId());
    vhost.store.committer.put(key, encodeJson(SHOVEL));
    await server.idle();
    expect(await engine.keyspace(1).get(key)).toBeUndefined();

    metadata.commit = commit;
    await vhost.store.committer.flush();
    expect(await engine.keyspace(1).get(key)).toBeDefined();
    expect(await formatOf(engine)).toEqual({ formatVersion: 2 });
  });

  test("is refused with the name of a later release's feature", async () => {
    const engine = new MemoryEngine();
    const { server } = await start(engine);
    server.broker.metadata.table('formatFeature').set(['time-travel'], 'time-travel');
    await server.close();
    await expect(start(engine)).rejects.toThrow('the feature "time-travel" that this release lacks');
  });
});

test('vhost parameters outlive a restart, and their component hears of each change', async () => {
  const engine = new MemoryEngine();
  const { server, vhost } = await start(engine);
  const heard: unknown[] = [];
  const stopWatching = vhost.parameters.watch('shovel', (name, value) => heard.push([name, value]));
  vhost.parameters.set({ ...SHOVEL, value: 1 });
  vhost.parameters.set(SHOVEL);
  vhost.parameters.set(SHOVEL);
  vhost.parameters.set({ ...SHOVEL, component: 'federation-upstream' });
  vhost.parameters.set({ ...SHOVEL, name: 'gone', value: null });
  expect([1, 2].map(() => vhost.parameters.delete('shovel', 'gone'))).toEqual([true, false]);
  stopWatching();
  vhost.parameters.set({ ...SHOVEL, name: 'unheard' });
  expect(heard).toEqual([
    ['orders', 1],
    ['orders', SHOVEL.value],
    ['gone', null],
    ['gone', undefined],
  ]);

  await server.close();
  const { parameters } = (await start(engine)).vhost;
  expect(parameters.all()).toEqual(vhost.parameters.all());
  expect(parameters.get('shovel', 'orders')).toEqual(SHOVEL);
});
