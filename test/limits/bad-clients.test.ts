// Each client here asks for far more memory than it may cost, while another one has to be served throughout.
import { expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { openLmdb } from '../../src/store/kv/lmdb.ts';
import { folderWith } from '../support/folders.ts';
import { connectionError } from '../support/refusals.ts';
import { bodyFrame, headerFrame, methodFrame, PROTOCOL_HEADER } from '../support/wire.ts';
import { brokerWith, MiB, publishFrames, repeated, retainedBytes } from './support.ts';

const OFFERED_BYTES = 96 * MiB;
const ALLOWED_BYTES = 32 * MiB;

async function brokerWithBacklog(bodyBytes: number) {
  const broker = await brokerWith();
  const messageCount = Math.ceil(OFFERED_BYTES / bodyBytes);
  await broker.declare('backlog');
  broker.bystander.flood(publishFrames({ routingKey: 'backlog' }, bodyBytes), messageCount);
  expect(await broker.count('backlog')).toBe(messageCount);
  await broker.server.idle();
  return { broker, messageCount };
}

test.for([8000, MiB])('a consumer that never reads leaves messages of %i bytes to the others', async (bodyBytes) => {
  const { broker, messageCount } = await brokerWithBacklog(bodyBytes);
  const before = retainedBytes();
  const client = await broker.connect();
  client.stopReading();
  client.send(1, 'basic.consume', { queue: 'backlog' });
  await broker.standstill();

  expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
  expect(await broker.count('backlog')).toSatisfy((left: number) => left > messageCount * 0.75 && left < messageCount);
  expect((await broker.bystander.get('backlog')).body).toHaveLength(bodyBytes);
  client.destroy();
  await expect.poll(() => broker.count('backlog')).toBe(messageCount - 1);
});

test.for([16_000, MiB])(
  'gets of %i bytes wait until their client reads, and are then all answered',
  async (bodyBytes) => {
    const { broker, messageCount } = await brokerWithBacklog(bodyBytes);
    const before = retainedBytes();
    const client = await broker.connect();
    client.stopReading();
    client.write(repeated(methodFrame(1, 'basic.get', { queue: 'backlog', noAck: true }), messageCount));
    await broker.standstill();

    expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
    client.resumeReading();
    for (let left = messageCount; left-- > 0; ) expect((await client.expect('basic.get-ok')).messageCount).toBe(left);
  },
);

test('gets on many channels at once wait too', async () => {
  const { broker, messageCount } = await brokerWithBacklog(MiB);
  const before = retainedBytes();
  const client = await broker.connect();
  const channels = Array.from({ length: messageCount }, (_, index) => index + 2);
  for (const channel of channels) await client.call(channel, 'channel.open');
  client.stopReading();
  client.write(...channels.map((channel) => methodFrame(channel, 'basic.get', { queue: 'backlog', noAck: true })));
  await broker.standstill();

  expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
  client.resumeReading();
  for (const _ of channels) await client.expect('basic.get-ok');
});

const LONG_NAME = 'q'.repeat(255);

test.for([
  ['replies', methodFrame(1, 'queue.declare', { queue: LONG_NAME, passive: true })],
  ['returns', publishFrames({ routingKey: 'nowhere', mandatory: true }, 8000)],
] as const)('a client that does not read its %s is not read either, and misses its heartbeats', async ([, request]) => {
  const broker = await brokerWith();
  await broker.declare(LONG_NAME);
  const client = await broker.connect({ tuneOk: { heartbeat: 5 } });
  const requests = repeated(request, Math.ceil(MiB / request.length));
  const before = retainedBytes();
  client.stopReading();
  client.flood(requests, OFFERED_BYTES / MiB);
  await broker.standstill();

  expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
  broker.networkClock.advance(15_000);
  await expect.poll(() => broker.server.broker.clients.all.size).toBe(1);
});

test('a publisher that is faster than the disk waits for it, and loses nothing', async () => {
  const lmdb = await openLmdb(folderWith(), systemClock);
  let disk = Promise.resolve();
  const engine: Engine = {
    location: lmdb.location,
    keyspaceIds: () => lmdb.keyspaceIds(),
    close: () => lmdb.close(),
    keyspace(id) {
      const keyspace = lmdb.keyspace(id);
      return {
        commit: (writes) => disk.then(() => keyspace.commit(writes)),
        get: (key) => keyspace.get(key),
        range: (range) => keyspace.range(range),
        keys: (range) => keyspace.keys(range),
      };
    },
  };
  const broker = await brokerWith({}, engine);
  await broker.declare('orders');
  const client = await broker.connect({ tuneOk: { heartbeat: 5 } });
  const publishes = repeated(publishFrames({ routingKey: 'orders' }, 8192, { deliveryMode: 2 }), 128);
  const before = retainedBytes();
  let catchUp = (): void => {};
  disk = new Promise((resolve) => {
    catchUp = resolve;
  });
  try {
    client.flood(publishes, OFFERED_BYTES / MiB);
    await expect.poll(() => broker.count('orders')).toBeGreaterThan(100);
    await broker.standstill({ diskIsStuck: true });
    expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
    broker.networkClock.advance(60_000);
  } finally {
    catchUp();
  }
  const { messageCount } = await client.call(1, 'queue.declare', { queue: 'orders', passive: true });
  expect(messageCount).toBe(OFFERED_BYTES / 8192);
});

test('handshakes that never end cost little, and are dropped at the timeout however they trickle', async () => {
  const broker = await brokerWith();
  const before = retainedBytes();
  const clients = await Promise.all(Array.from({ length: 300 }, broker.dial));
  const unfinishedFrame = bodyFrame(0, Buffer.alloc(8000)).subarray(0, 7000);
  for (const client of clients.slice(100)) client.write(PROTOCOL_HEADER, unfinishedFrame);
  for (const client of clients.slice(100)) await client.expect('connection.start');
  expect((retainedBytes() - before) / clients.length).toBeLessThan(40_000);

  broker.networkClock.advance(9999);
  for (const client of clients.slice(200)) client.write(Buffer.alloc(1));
  await broker.standstill();
  expect(clients.filter(({ isDropped }) => isDropped)).toEqual([]);
  broker.networkClock.advance(1);
  await Promise.all(clients.map((client) => client.dropped()));
  await broker.expectServed();
});

test('half-sent bodies on every channel end the connection, and their memory is freed', async () => {
  const broker = await brokerWith();
  const before = retainedBytes();
  const client = await broker.connect();
  const begin = (channel: number) => [
    methodFrame(channel, 'channel.open'),
    methodFrame(channel, 'basic.publish'),
    headerFrame(channel, 16 * MiB),
    bodyFrame(channel, 'the first bytes'),
  ];
  for (let channel = 2; channel <= 9; channel++) client.write(...begin(channel));
  await broker.standstill();
  expect(client.unread().map(({ method }) => method)).toEqual(Array(8).fill('channel.open-ok'));

  for (let channel = 10; channel <= 2047; channel++) client.write(...begin(channel));
  await client.expect('channel.open-ok');
  expect(await client.refusal()).toEqual(
    connectionError(506, 'none', `unfinished messages add up to more than ${128 * MiB} bytes`),
  );
  await broker.standstill();
  expect(retainedBytes() - before).toBeLessThan(ALLOWED_BYTES);
});

test('a requester that does not read loses direct replies past a bound', async () => {
  const broker = await brokerWith();
  await broker.declare('requests');
  const requester = await broker.connect();
  await requester.call(1, 'basic.consume', { queue: 'amq.rabbitmq.reply-to', noAck: true });
  requester.publish(1, { routingKey: 'requests' }, '', { replyTo: 'amq.rabbitmq.reply-to' });
  await requester.call(1, 'basic.qos');
  requester.stopReading();
  const { replyTo } = (await broker.bystander.get('requests')).properties;
  const before = retainedBytes();
  broker.bystander.flood(publishFrames({ routingKey: replyTo }, MiB), 200);
  await broker.standstill();
  expect(retainedBytes() - before).toSatisfy((bytes: number) => bytes > 60 * MiB && bytes < 64 * MiB + ALLOWED_BYTES);
});
