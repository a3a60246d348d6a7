import type { ConfirmChannel, Message } from 'amqplib';
import { expect, vi } from 'vitest';
import { StoreCheck } from '../../src/store/check/store.ts';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import { ALL_KEYS, type Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { FORMAT_KEY } from '../../src/store/metadata/format.ts';
import { decodeJson, verifyChecksum } from '../../src/store/records.ts';
import { offsetIn } from '../../src/store/stream/records.ts';
import { type GatedBroker, test } from '../simulation/gated-broker.ts';
import { send } from '../support/messages.ts';
import { FIRST, offsetOf, range, STREAM, since } from './support.ts';

/** Four of them fill a page. */
const quarters = (count: number) => Array<string>(count).fill('x'.repeat(4000));
const LARGE = 'y'.repeat(40_000);

async function fill(broker: GatedBroker, bodies: string[], args = {}) {
  const channel = await broker.channel();
  await channel.assertQueue('log', { arguments: { ...STREAM, ...args } });
  send(channel, 'log', bodies);
  await channel.waitForConfirms();
  return channel;
}

async function read(channel: ConfirmChannel, args: object = FIRST, prefetch = 10_000) {
  const received: Message[] = [];
  await channel.prefetch(prefetch);
  await channel.consume('log', (message) => message && received.push(message), { arguments: args });
  return received;
}

const vhostOf = (broker: GatedBroker) => broker.server.broker.vhosts.get('/') ?? expect.fail('no vhost');
const keyspaceOf = (broker: GatedBroker) => broker.disk.keyspace(vhostOf(broker).spec.keyspaceId);
const keysOf = (broker: GatedBroker, kind: number) =>
  keyspaceOf(broker).keys({ ...under(keyOf(kind)), limit: Infinity });

async function check(disk: Engine, salvage?: Engine) {
  const storeCheck = new StoreCheck('memory', () => ({}), salvage);
  for (const id of await disk.keyspaceIds()) {
    await storeCheck.add(id, await disk.keyspace(id).range({ ...ALL_KEYS, limit: Infinity }));
  }
  return storeCheck.finish([]);
}

test('an empty stream raises the stored format, since an earlier release would misread its definition', async ({
  broker,
}) => {
  const format = async () => decodeJson(verifyChecksum(FORMAT_KEY, await broker.disk.keyspace(0).get(FORMAT_KEY)));
  expect(await format()).toEqual({ formatVersion: 1 });
  await fill(broker, []);
  expect(await format()).toEqual({ formatVersion: 2 });
});

test('a reader sees only what is on disk, so a crash gives no offset a second message', async ({ broker }) => {
  const channel = await fill(broker, ['kept']);
  const received = await read(channel);
  broker.gate.allow(0);
  send(channel, 'log', 'lost');
  await expect.poll(() => vhostOf(broker).traffic.published).toBe(2);
  await channel.checkExchange('amq.direct');
  expect(received.map(offsetOf)).toEqual([0]);

  await broker.crash();
  const after = await read(await fill(broker, ['new']));
  await expect.poll(() => after.map((each) => `${offsetOf(each)} ${each.content}`)).toEqual(['0 kept', '1 new']);
});

test('a new place is stored before its first delivery, so that one comes back marked after a crash', async ({
  broker,
}) => {
  const group = { ...FIRST, 'x-stream-group': 'g' };
  const channel = await fill(broker, ['a']);
  broker.gate.allow(0);
  const received = await read(channel, group);
  await channel.checkExchange('amq.direct');
  expect(received).toEqual([]);
  broker.gate.allow(1);
  await expect.poll(() => received.length).toBe(1);

  await broker.crash();
  const again = await read(await broker.restart(), group);
  await expect.poll(() => again.map(({ fields }) => fields.redelivered)).toEqual([true]);
});

test('retention and deletion leave no record behind, even with a crash in between', async ({ broker }) => {
  await fill(broker, [...quarters(10), LARGE], { 'x-max-age': '10s' });
  broker.clock.advance(5000);
  await fill(broker, [...quarters(9), LARGE], { 'x-max-age': '10s' });
  broker.clock.advance(5000);
  await expect.poll(async () => (await keysOf(broker, KIND.streamPage)).map(offsetIn)).toEqual([8, 13, 17]);
  expect((await keysOf(broker, KIND.streamPiece)).map(offsetIn)).toEqual([20, 20, 20]);

  broker.gate.allow(0);
  broker.clock.advance(5000);
  const channel = await broker.crash();
  await expect.poll(() => keysOf(broker, KIND.streamPage)).toEqual([]);
  expect(await keysOf(broker, KIND.streamPiece)).toEqual([]);

  await read(await fill(broker, [LARGE], { 'x-max-age': '10s' }), { 'x-stream-group': 'g' });
  await channel.deleteQueue('log');
  for (const kind of [KIND.streamState, KIND.streamPage, KIND.streamPiece, KIND.streamPlace, KIND.sweep]) {
    await expect.poll(() => keysOf(broker, kind)).toEqual([]);
  }
});

test('start-up reads no page, and finding a time or an offset reads few', async ({ broker }) => {
  await fill(broker, quarters(3001));
  broker.clock.advance(2000 - (broker.clock.now() % 1000));
  const atMs = broker.clock.now();
  await fill(broker, quarters(999));
  const reads = vi.spyOn(keyspaceOf(broker), 'range');
  const pagesRead = async () => {
    const records = (await Promise.all(reads.mock.results.map(({ value }) => value))).flat();
    reads.mockClear();
    return records.filter(({ key }) => key[0] === KIND.streamPage).length;
  };
  const channel = await broker.restart();
  expect(await pagesRead()).toBe(0);
  const byTime = await read(channel, since(atMs), 1);
  await expect.poll(() => byTime.map(offsetOf)).toEqual([3001]);
  expect(await pagesRead()).toBeLessThan(25);
  const byOffset = await read(channel, { 'x-stream-offset': 1234 }, 1);
  await expect.poll(() => byOffset.map(offsetOf)).toEqual([1234]);
  expect(await pagesRead()).toBeLessThan(3);
});

test('writing keeps few pages in memory, and a replay stays within its own budget', async ({ broker }) => {
  const { cache, replayCache } = broker.server.broker.context;
  const channel = await fill(broker, quarters(1000));
  const heldBytes = cache.usedBytes;
  expect(heldBytes).toBeLessThan(100_000);
  const hold = vi.spyOn(cache, 'hold');
  const received = await read(channel);
  await expect.poll(() => received.map(offsetOf)).toEqual(range(0, 1000));
  expect(hold).not.toHaveBeenCalled();
  expect(replayCache.usedBytes).toBeGreaterThan(0);
  await channel.deleteQueue('log');
  expect(replayCache.usedBytes).toBe(0);
});

test('readers pass over damage, check names it, and a salvage is sound', async ({ broker }) => {
  await fill(broker, [...quarters(12), LARGE, 'end']);
  const keyspace = keyspaceOf(broker);
  const [pages, pieces] = [await keysOf(broker, KIND.streamPage), await keysOf(broker, KIND.streamPiece)];
  await broker.stop();
  expect(await check(broker.disk)).toMatchObject({ findings: [], messageCount: 14 });
  await keyspace.commit([
    { key: pages[1] as Buffer, value: Buffer.from('rotten') },
    { key: pieces[1] as Buffer, value: undefined },
  ]);

  const salvage = new MemoryEngine();
  expect(await check(broker.disk, salvage)).toMatchObject({
    findings: [expect.stringContaining('stream page record'), 'vhost "/": queue "log": 5 messages cannot be read'],
    messageCount: 9,
  });
  expect(await check(salvage)).toMatchObject({ findings: [], messageCount: 9 });
  await broker.start();
  const received = await read(await broker.channel());
  await expect.poll(() => received.map(offsetOf)).toEqual([0, 1, 2, 3, 8, 9, 10, 11, 13]);
  expect(vhostOf(broker).drops.totals.damaged).toBe(5);
});

test('a stream that has lost its state is refused, and a salvage rebuilds it', async ({ broker }) => {
  await fill(broker, quarters(6));
  const [keyspace, id] = [keyspaceOf(broker), vhostOf(broker).spec.keyspaceId];
  const [key] = (await keysOf(broker, KIND.streamState)) as [Buffer];
  const state = await keyspace.get(key);
  await broker.stop();
  await keyspace.commit([{ key, value: undefined }]);
  await expect(broker.start()).rejects.toThrow('is missing');

  const salvage = new MemoryEngine();
  expect((await check(broker.disk, salvage)).findings).toEqual([expect.stringContaining('its state is lost')]);
  expect(await salvage.keyspace(id).get(key)).toEqual(state);
  await keyspace.commit([{ key, value: state }]);
  await broker.start();
});
