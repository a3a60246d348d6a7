import { expect } from 'vitest';
import { erlangHash } from '../../src/routing/erlang-hash.ts';
import { numbered, publish } from '../support/messages.ts';
import { leveretTest as test } from '../support/target.ts';

const keyed = (key: string, more = {}) => ({ persistent: true, headers: { 'x-deduplication-header': key, ...more } });

test.for(['x-random', 'x-local-random'])(
  '%s gives each message to one queue, whatever its key',
  async (type, { broker, channel }) => {
    const exchange = await broker.exchange(type);
    const queues = [await broker.boundQueue(exchange), await broker.boundQueue(exchange)];
    for (const body of numbered(100)) publish(channel, exchange, 'same', body);
    const placed = await Promise.all(queues.map((queue) => broker.drain(queue)));
    expect(placed.flat().sort()).toEqual(numbered(100).sort());
    for (const bodies of placed) expect(bodies).not.toEqual([]);
  },
);

test('x-modulus-hash keeps a key with its queue, also across a restart', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-modulus-hash');
  const queues = [
    await broker.boundQueue(exchange),
    await broker.boundQueue(exchange),
    await broker.boundQueue(exchange),
  ];
  const place = (on: typeof channel) => {
    for (const key of numbered(60)) publish(on, exchange, key, key);
    return Promise.all(queues.map((queue) => broker.drain(queue)));
  };
  const placed = await place(channel);
  expect(placed.flat().sort()).toEqual(numbered(60).sort());
  for (const keys of placed) expect(keys.length).toBeGreaterThan(10);
  expect(await place(await broker.restart())).toEqual(placed);
});

// The expected values are those of RabbitMQ 4.2.5 and its Erlang.
test('x-modulus-hash places keys as RabbitMQ does, by the order of binding', async ({ broker, channel }) => {
  const keys = [[''], ['twelve bytes'], ['orders.eu-west.customer.12345'], ['éÿ'], ['a', 'b']];
  expect(keys.map(erlangHash)).toEqual([38220213, 820021, 116401432, 14111824, 3094894]);

  const exchange = await broker.exchange('x-modulus-hash');
  const queues = ['zeta', 'al', 'mid', 'b', 'Q'];
  for (const queue of queues) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, '');
  }
  const restarted = await broker.restart();
  for (let at = 0; at < 10; at++) publish(restarted, exchange, `k${at}`, `${at}`);
  const placed = await Promise.all(queues.map((queue) => broker.drain(queue)));
  expect(placed.map((bodies) => bodies.join(''))).toEqual(['27', '34', '89', '0', '156']);
});

test('x-recent-history gives a new binding the last messages, once', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-recent-history', { arguments: { 'x-recent-history-length': 2 } });
  for (const body of ['a', 'b', 'c']) publish(channel, exchange, '', body);
  publish(channel, exchange, '', 'secret', { headers: { 'x-recent-history-no-store': true } });
  await broker.settle();
  const queue = await broker.boundQueue(exchange);
  await channel.bindQueue(queue, exchange, '');
  publish(channel, exchange, '', 'd');
  expect(await broker.drain(queue)).toEqual(['b', 'c', 'd']);

  const next = await broker.exchange('fanout');
  const behind = await broker.boundQueue(next);
  await channel.bindExchange(next, exchange, '');
  expect(await broker.drain(behind)).toEqual(['c', 'd']);
});

test('its history outlives a restart, and goes with the exchange', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-recent-history', { arguments: { 'x-recent-history-length': 2 } });
  for (const body of ['a', 'b', 'c']) {
    publish(channel, exchange, '', body);
    await broker.settle();
  }
  publish(await broker.restart(), exchange, '', 'd');
  await broker.settle();
  const later = await broker.restart();
  expect(await broker.drain(await broker.boundQueue(exchange))).toEqual(['c', 'd']);

  await later.deleteExchange(exchange);
  await later.assertExchange(exchange, 'x-recent-history');
  await broker.restart();
  expect(await broker.drain(await broker.boundQueue(exchange))).toEqual([]);
});

test('x-message-deduplication drops a known key until it expires or is pushed out', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-message-deduplication', {
    arguments: { 'x-cache-size': '2', 'x-cache-ttl': 1000 },
  });
  const queue = await broker.boundQueue(exchange);
  const passed = (...keys: string[]) => {
    for (const key of keys)
      publish(channel, exchange, '', key, keyed(key, key === 'long' ? { 'x-cache-ttl': 5000 } : {}));
    return broker.drain(queue);
  };
  expect(await passed('a', 'long', 'a', 'long')).toEqual(['a', 'long']);
  await broker.advance(999);
  expect(await passed('a')).toEqual([]);
  await broker.advance(1);
  expect(await passed('long', 'a', 'a')).toEqual(['a']);
  expect(await passed('b', 'long')).toEqual(['b', 'long']);
});

test('its keys outlive a restart with their messages, and go with the exchange', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-message-deduplication');
  const queue = await broker.boundQueue(exchange);
  publish(channel, exchange, '', 'kept', keyed('a'));
  publish(channel, exchange, '', 'lost', { ...keyed('b'), persistent: false });
  await broker.settle();
  const later = await broker.restart();
  for (const key of ['a', 'b']) publish(later, exchange, '', `${key} again`, keyed(key));
  expect(await broker.drain(queue)).toEqual(['kept', 'b again']);

  await later.deleteExchange(exchange);
  await later.assertExchange(exchange, 'x-message-deduplication');
  await later.bindQueue(queue, exchange, '');
  publish(later, exchange, '', 'anew', keyed('a'));
  expect(await broker.drain(queue)).toEqual(['anew']);
});

test('a key is stored exactly if its message is', async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-message-deduplication');
  const [transient, quorum] = [broker.name(), await broker.queue({ 'x-queue-type': 'quorum' })];
  await channel.assertQueue(transient, { durable: false });
  await channel.bindQueue(transient, exchange, '');
  publish(channel, exchange, '', 'lost', keyed('a'));
  await channel.bindQueue(quorum, exchange, '');
  publish(channel, exchange, '', 'kept', { ...keyed('b'), persistent: false });
  const later = await broker.restart();
  for (const key of ['a', 'b']) publish(later, exchange, '', `${key} again`, keyed(key));
  expect(await broker.drain(quorum)).toEqual(['kept', 'a again']);
});

test("no x-cache-ttl of a message keeps the exchange's keys from being read back", async ({ broker, channel }) => {
  const exchange = await broker.exchange('x-message-deduplication');
  const queue = await broker.boundQueue(exchange);
  const ttls = { plain: 1000, past: -(2 ** 62), far: 2 ** 62 };
  const sendAll = (on: typeof channel) => {
    for (const [key, ttl] of Object.entries(ttls)) publish(on, exchange, '', key, keyed(key, { 'x-cache-ttl': ttl }));
  };
  sendAll(channel);
  sendAll(await broker.restart());
  expect(await broker.drain(queue)).toEqual(['plain', 'past', 'far', 'past']);
});

test('a publish that reaches no queue or is refused leaves no key, and a transaction sends a key once', async ({
  broker,
  channel,
}) => {
  const exchange = await broker.exchange('x-message-deduplication');
  publish(channel, exchange, '', 'early', keyed('a'));
  await broker.settle();
  const queue = await broker.queue({ 'x-max-length': 1, 'x-overflow': 'reject-publish' });
  await channel.bindQueue(queue, exchange, '');
  for (const key of ['a', 'b']) publish(channel, exchange, '', key, keyed(key));
  expect(await broker.drain(queue)).toEqual(['a']);
  publish(channel, exchange, '', 'b', keyed('b'));
  expect(await broker.drain(queue)).toEqual(['b']);

  const roomy = await broker.boundQueue(exchange);
  await channel.deleteQueue(queue);
  const raw = await broker.raw();
  await raw.call(1, 'tx.select');
  for (const body of ['first', 'second'])
    raw.publish(1, { exchange }, body, { headers: [['x-deduplication-header', 'S', 'c']] });
  await raw.call(1, 'tx.commit');
  expect(await broker.drain(roomy)).toEqual(['first']);
});
