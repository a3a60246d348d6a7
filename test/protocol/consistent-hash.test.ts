import type { Channel, Options } from 'amqplib';
import { expect } from 'vitest';
import { numbered, publish } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest, type Target, test } from '../support/target.ts';

const KEYS = numbered(200);

async function ring(broker: Target, weights: number[], args?: object) {
  const exchange = await broker.exchange('x-consistent-hash', { arguments: args });
  const queues: string[] = [];
  for (const weight of weights) queues.push(await broker.boundQueue(exchange, String(weight)));

  /** The keys that each queue gets. With `carry`, they travel in the properties under one routing key. */
  async function place(channel: Channel, carry?: (key: string) => Options.Publish) {
    for (const key of KEYS) publish(channel, exchange, carry ? 'same' : key, key, carry?.(key));
    return Promise.all(queues.map((queue) => broker.drain(queue)));
  }
  return { exchange, queues, place };
}

test('each key goes to one queue, and always the same one', async ({ broker, channel }) => {
  const { place } = await ring(broker, [10, 10, 10]);
  const placed = await place(channel);
  expect(placed.flat().sort()).toEqual(KEYS.toSorted());
  for (const keys of placed) expect(keys.length).toBeGreaterThan(15);
  expect(await place(channel)).toEqual(placed);
});

test('the binding key is a weight', async ({ broker, channel }) => {
  const [light, heavy] = await (await ring(broker, [10, 90])).place(channel);
  expect(heavy.length).toBeGreaterThan(3 * light.length);
});

test.for(['0', '-1', '1.5', 'heavy', ''])('the weight %j is 406', async (weight, { broker }) => {
  const { exchange } = await ring(broker, []);
  const queue = await broker.queue();
  expect(await broker.refusal((on) => on.bindQueue(queue, exchange, weight))).toEqual(channelError(406, 'queue.bind'));
});

test('only a queue’s first binding counts', async ({ broker, channel }) => {
  const { exchange, queues, place } = await ring(broker, [5, 5]);
  const placed = await place(channel);
  await channel.bindQueue(queues[0], exchange, '100');
  expect(await place(channel)).toEqual(placed);
});

test('a new queue takes keys from the others, which trade none', async ({ broker, channel }) => {
  const { exchange, queues, place } = await ring(broker, [10, 10]);
  const before = await place(channel);
  queues.push(await broker.boundQueue(exchange, '10'));
  const [first, second, added] = await place(channel);
  expect(added).not.toEqual([]);
  expect([first, second]).toEqual(before.map((keys) => keys.filter((key) => !added.includes(key))));

  await channel.unbindQueue(queues[2], exchange, '10');
  expect(await place(channel)).toEqual([...before, []]);
});

test.for<[object, (key: string) => Options.Publish]>([
  [{ 'hash-header': 'shard' }, (shard) => ({ headers: { shard } })],
  [{ 'hash-property': 'message_id' }, (messageId) => ({ messageId })],
  [{ 'hash-property': 'correlation_id' }, (correlationId) => ({ correlationId })],
  [{ 'hash-property': 'timestamp' }, (key) => ({ timestamp: Number(key) })],
])('%j replaces the routing key', async ([args, carry], { broker, channel }) => {
  const { place } = await ring(broker, [10, 10], args);
  const placed = await place(channel, carry);
  for (const keys of placed) expect(keys.length).toBeGreaterThan(15);
  expect(await place(channel, carry)).toEqual(placed);
});

test('messages without the hashed header all go to one queue', async ({ broker, channel }) => {
  const placed = await (await ring(broker, [10, 10], { 'hash-header': 'shard' })).place(channel);
  expect(placed.sort()).toEqual([[], KEYS]);
});

test.for([{ 'hash-property': 'colour' }, { 'hash-header': 'shard', 'hash-property': 'timestamp' }])(
  '%j is 406',
  async (args, { broker }) => {
    expect(
      await broker.refusal((on) => on.assertExchange(broker.name(), 'x-consistent-hash', { arguments: args })),
    ).toEqual(channelError(406, 'exchange.declare'));
  },
);

leveretTest('keys are placed the same way after a restart', async ({ broker, channel }) => {
  const { exchange, queues, place } = await ring(broker, [3, 20, 7, 10]);
  await channel.unbindQueue(queues[0], exchange, '3');
  await channel.bindQueue(queues[0], exchange, '9');
  await channel.bindQueue(queues[1], exchange, '1');
  const placed = await place(channel);
  expect(await place(await broker.restart())).toEqual(placed);
});
