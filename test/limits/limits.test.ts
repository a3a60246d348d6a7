// Both sides of each limit in docs/limits.md.
import { expect, test } from 'vitest';
import { PAGE_BYTES } from '../../src/store/records.ts';
import { channelError, connectionError } from '../support/refusals.ts';
import { frame, headerFrame, integer, methodFrame, PROTOCOL_HEADER, type Table } from '../support/wire.ts';
import { brokerWith, MiB, publishFrames } from './support.ts';

const frameHead = (payloadBytes: number) => Buffer.concat([frame(1, 0).subarray(0, 3), integer(payloadBytes, 4)]);

test.for([
  { config: {}, limit: 16 * MiB },
  { config: { maxMessageBytes: 20 * MiB }, limit: 20 * MiB },
])('a body may have $limit bytes, and a larger one is refused at its header', async ({ config, limit }) => {
  const broker = await brokerWith(config);
  const client = await broker.connect();
  await broker.declare('large');
  client.write(publishFrames({ routingKey: 'large' }, limit));
  await client.call(1, 'basic.qos');
  await broker.server.idle();
  expect((await client.get('large')).body).toHaveLength(limit);

  client.write(methodFrame(1, 'basic.publish'), headerFrame(1, limit + 1));
  expect(await client.refusal()).toEqual(
    channelError(406, 'basic.publish', `message size ${limit + 1} is larger than configured max size ${limit}`),
  );
});

test('before login a frame may carry 8 KiB, and a larger one is not answered', async () => {
  const broker = await brokerWith();
  const startOkOf = async (payloadBytes: number) => {
    const client = await broker.dial();
    const padded = (length: number) => client.startOk({ startOk: { properties: [['pad', 'S', 'p'.repeat(length)]] } });
    client.write(PROTOCOL_HEADER, padded(payloadBytes + 8 - padded(0).length));
    await client.expect('connection.start');
    return client;
  };
  await (await startOkOf(8192)).expect('connection.tune');
  const refused = await startOkOf(8193);
  broker.networkClock.advance(3000);
  expect(await refused.dropped()).toEqual([]);
});

test.for([4096, 131_072])(
  'after login a frame may carry %i bytes, and a larger one is refused at its head',
  async (frameMax) => {
    const broker = await brokerWith();
    const client = await broker.connect({ tuneOk: { frameMax } });
    client.write(methodFrame(1, 'basic.publish'), headerFrame(1, frameMax), frame(3, 1, Buffer.alloc(frameMax)));
    await client.call(1, 'basic.qos');
    client.write(frameHead(frameMax + 1));
    expect(await client.refusal()).toEqual(connectionError(501, 'none', `type 1: {frame_too_large,${frameMax + 1},…`));
    await broker.expectServed();
  },
);

/** A table with tables or arrays in it, `depth` levels in all. */
function nested(type: 'A' | 'F', depth: number): Table {
  let value: unknown[] = [];
  for (let level = 2; level < depth; level++) value = [type === 'F' ? ['n', type, value] : [type, value]];
  return [['n', type, value]];
}

test.for(['A', 'F'] as const)('fields of type %s may nest 64 deep, in headers and in arguments', async (type) => {
  const broker = await brokerWith();
  const tooDeep = connectionError(501, 'none', 'cannot decode: tables are nested more than 64 deep');
  const [publisher, declarer] = [await broker.connect(), await broker.connect()];
  await broker.declare('deep', nested(type, 64));
  publisher.publish(1, { routingKey: 'deep' }, '', { headers: nested(type, 64) });
  expect((await publisher.get('deep')).properties.headers).toEqual(nested(type, 64));

  publisher.publish(1, { routingKey: 'deep' }, '', { headers: nested(type, 65) });
  declarer.send(1, 'queue.declare', { queue: 'deeper', arguments: nested(type, 65) });
  expect([await publisher.refusal(), await declarer.refusal()]).toEqual([tooDeep, tooDeep]);
});

test("a connection's open transactions share one limit, which a commit and a rollback free", async () => {
  const broker = await brokerWith({ maxTransactionBytes: 100_000 });
  const client = await broker.connect();
  await broker.declare('orders');
  await client.call(2, 'channel.open');
  for (const channel of [1, 2]) await client.call(channel, 'tx.select');
  const publish = (channel: number) => client.publish(channel, { routingKey: 'orders' }, Buffer.alloc(60_000));
  for (const end of ['tx.commit', 'tx.rollback', 'basic.qos'] as const) {
    publish(1);
    await client.call(1, end);
  }
  publish(2);
  expect(await client.refusal()).toEqual(
    channelError(406, 'basic.publish', 'the open transactions of this connection are larger than 100000 bytes'),
  );
  await client.call(1, 'tx.commit');
  expect(await broker.count('orders')).toBe(2);
});

test('empty messages fill a transaction too', async () => {
  const client = await (await brokerWith({ maxTransactionBytes: 100_000 })).connect();
  await client.call(1, 'tx.select');
  client.flood(publishFrames({}, 0), 400);
  expect(await client.refusal()).toEqual(channelError(406, 'basic.publish', 'the open transactions …'));
});

test('a message that is too large for a page counts once in a transaction, and one that just fits for each queue', async () => {
  const broker = await brokerWith({ maxTransactionBytes: 40_000 });
  const client = await broker.connect();
  for (const queue of ['a', 'b', 'c']) {
    await broker.declare(queue);
    await client.call(1, 'queue.bind', { queue, exchange: 'amq.fanout' });
  }
  // Beside the body, a page holds 12 bytes of address, 2 of properties and up to 24 of its own.
  const fittingBytes = PAGE_BYTES - 38;
  await client.call(1, 'tx.select');
  client.write(publishFrames({ exchange: 'amq.fanout' }, fittingBytes + 1));
  await client.call(1, 'tx.commit');
  client.write(publishFrames({ exchange: 'amq.fanout' }, fittingBytes));
  expect(await client.refusal()).toEqual(channelError(406, 'basic.publish', 'the open transactions …'));
});

test('a connection may have 2047 channels', async () => {
  const client = await (await brokerWith()).connect();
  client.write(...Array.from({ length: 2047 }, (_, index) => methodFrame(index + 2, 'channel.open')));
  for (let channel = 2; channel <= 2047; channel++) await client.expect('channel.open-ok');
  expect(await client.refusal()).toEqual(
    connectionError(530, 'none', 'number of channels opened (2047) has reached the negotiated channel_max (2047)'),
  );
});

test('a socket past the connection limit is closed, and handshakes count towards it', async () => {
  const broker = await brokerWith({ maxConnections: 3 });
  const [silent] = [await broker.dial(), await broker.connect()];
  expect(await (await broker.dial()).dropped()).toEqual([]);
  silent.destroy();
  await broker.standstill();
  await broker.connect();
});
