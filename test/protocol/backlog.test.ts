// Queues that hold far more than the broker may keep in memory must behave like any other.
import type { Message } from 'amqplib';
import { expect } from 'vitest';
import { numbered, send, text } from '../support/messages.ts';
import { type Target, leveretTest as test } from '../support/target.ts';

const settings = { messageCacheBytes: 128 * 1024 };
const IDS = numbered(3000);
const BODIES = IDS.map((id) => id.padEnd(500));
const idOf = (message: Message) => text(message).trimEnd();

async function consumeAll(broker: Target, queue: string) {
  const channel = await broker.channel();
  const ids: string[] = [];
  await channel.prefetch(100);
  await channel.consume(queue, (message) => {
    if (!message) return;
    ids.push(idOf(message));
    channel.ack(message);
  });
  while ((await broker.count(queue)) > 0);
  await broker.settle();
  return ids;
}

test.for([
  ['persistent', true, true],
  ['transient', true, false],
  ['in a transient queue', false, true],
] as const)('a backlog that is %s comes out in order', async ([, durable, persistent], { broker }) => {
  const channel = await broker.restart({ settings });
  const { queue } = await channel.assertQueue(broker.name(), { durable });
  send(channel, queue, BODIES, { persistent });
  expect(await consumeAll(broker, queue)).toEqual(IDS);
});

test('a restart keeps the persistent half of a mixed backlog', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const queue = await broker.queue();
  for (const [index, body] of BODIES.entries()) send(channel, queue, body, { persistent: index % 2 === 0 });
  await broker.restart({ settings });
  expect(await consumeAll(broker, queue)).toEqual(IDS.filter((_, index) => index % 2 === 0));
});

test('deliveries beyond the cache return to their places', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const queue = await broker.queue();
  send(channel, queue, BODIES);
  await channel.prefetch(2000);
  const inbox = await broker.consume(channel, queue);
  await expect.poll(() => broker.count(queue)).toBe(1000);
  await channel.cancel(inbox.consumerTag);
  for (const message of await inbox.messages()) if (Number(idOf(message)) % 3 === 0) channel.ack(message);
  await channel.close();
  expect(await consumeAll(broker, queue)).toEqual(IDS.filter((_, index) => index >= 2000 || index % 3 !== 0));
});

test('gets that wait for the disk hold back what is sent behind them', async ({ broker, channel }) => {
  const queue = await broker.queue();
  send(channel, queue, BODIES);
  await broker.restart({ settings });
  const client = await broker.raw();
  for (const _ of numbered(500)) client.send(1, 'basic.get', { queue, noAck: true });
  client.send(1, 'queue.purge', { queue });
  client.send(1, 'basic.get', { queue });
  for (const body of BODIES.slice(0, 500)) expect(String((await client.next()).content?.body)).toBe(body);
  expect([await client.next(), await client.next()]).toMatchObject([
    { messageCount: 2500 },
    { method: 'basic.get-empty' },
  ]);
});

test('a purge while a page loads lets none of its messages through afterwards', async ({ broker, channel }) => {
  const queue = await broker.queue();
  send(channel, queue, BODIES);
  await broker.restart({ settings });
  const client = await broker.raw();
  client.send(1, 'basic.consume', { queue, noAck: true, nowait: true });
  client.send(1, 'queue.purge', { queue });
  client.publish(1, { routingKey: queue }, 'fresh');
  while ((await client.next()).method !== 'queue.purge-ok');
  await broker.settle();
  expect(client.unread().map(({ content }) => String(content?.body))).toEqual(['fresh']);
});

test('messages deep in it expire on time, and the rest keep their order', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const { queue, dead } = await broker.deadLettering();
  const expires = (_: string, index: number) => index % 3 === 1;
  for (const [index, body] of BODIES.entries())
    send(channel, queue, body, expires(body, index) ? { expiration: 10_000 - index } : {});
  await broker.advance(8500);
  expect(await broker.count(dead)).toBe(500);
  await broker.restart({ settings, downtimeMs: 1500 });
  expect((await consumeAll(broker, dead)).sort()).toEqual(IDS.filter(expires).sort());
  expect(await consumeAll(broker, queue)).toEqual(IDS.filter((id, index) => !expires(id, index)));
});

test('a length limit dead-letters its head in order', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const { queue, dead } = await broker.deadLettering({ 'x-max-length-bytes': 2000 * 500 });
  send(channel, queue, BODIES.slice(0, 2000));
  send(await broker.restart({ settings }), queue, BODIES.slice(2000));
  expect([await consumeAll(broker, dead), await consumeAll(broker, queue)]).toEqual([
    IDS.slice(0, 1000),
    IDS.slice(1000),
  ]);
});

test('priorities hold across it', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const queue = await broker.queue({ 'x-max-priority': 10 });
  for (const [index, body] of BODIES.entries()) send(channel, queue, body, { priority: index % 3 });
  expect(await consumeAll(broker, queue)).toEqual(IDS.toSorted((a, b) => (Number(b) % 3) - (Number(a) % 3)));
});

test('a purge of it counts all of it, and spares what comes next', async ({ broker }) => {
  const channel = await broker.restart({ settings });
  const queue = await broker.queue();
  for (const _ of numbered(3)) {
    send(channel, queue, BODIES);
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: BODIES.length });
  }
  send(channel, queue, BODIES);
  expect(await consumeAll(broker, queue)).toEqual(IDS);
});

test('other clients are served in the middle of a mass expiry', async ({ broker, channel, raw }) => {
  const { queue, dead } = await broker.deadLettering({ 'x-message-ttl': 1000 });
  send(channel, queue, numbered(20_000));
  await raw.call(1, 'basic.qos', { prefetchCount: 1 });
  await raw.call(1, 'basic.consume', { queue: dead });
  const advancing = broker.advance(1000);
  await raw.expect('basic.deliver');
  const { messageCount } = await raw.call(1, 'queue.declare', { queue: dead, passive: true });
  expect(messageCount).toBeLessThan(19_999);
  await advancing;
  expect(await broker.count(dead)).toBe(19_999);
});
