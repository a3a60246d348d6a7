import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { numbered, publish, send, take } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';

const DAY_MS = 86_400_000;

describe('message TTL', () => {
  test.for([
    ['x-message-ttl', { 'x-message-ttl': 1000 }, undefined],
    ['expiration', {}, '1000'],
    ['x-message-ttl below expiration', { 'x-message-ttl': 1000 }, '60000'],
    ['expiration below x-message-ttl', { 'x-message-ttl': 60_000 }, '1000'],
    ['x-message-ttl on a quorum queue', { 'x-message-ttl': 1000, 'x-queue-type': 'quorum' }, undefined],
  ] as const)(
    '%s expires a message on time, with nobody looking',
    async ([, args, expiration], { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering(args);
      send(channel, queue, 'a', { expiration });
      await broker.approach(1000);
      expect(await broker.count(dead)).toBe(0);
      await broker.cross();
      expect([await broker.drain(dead), await broker.count(queue)]).toEqual([['a'], 0]);
    },
  );

  test('each queue applies its own TTL to its copy', async ({ broker, channel }) => {
    const [brief, lasting] = [await broker.queue({ 'x-message-ttl': 100 }), await broker.queue()];
    send(channel, brief, 'a', { CC: lasting, expiration: '60000' });
    await broker.advance(200);
    expect(await broker.drain(brief)).toEqual([]);
    expect(await broker.drainMessages(lasting)).toMatchObject([{ properties: { expiration: '60000' } }]);
  });

  test.for([
    ['x-message-ttl', { 'x-message-ttl': 0 }, undefined],
    ['expiration', {}, '0'],
  ] as const)(
    'with %s 0, only a consumer with room gets a message',
    async ([, args, expiration], { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering(args);
      send(channel, queue, 'no consumer', { expiration });
      await channel.prefetch(1);
      const inbox = await broker.consume(channel, queue);
      send(channel, queue, ['delivered', 'no room'], { expiration });
      expect([await inbox.bodies(), await broker.drain(dead)]).toEqual([['delivered'], ['no consumer', 'no room']]);
    },
  );

  test('an unacked message does not expire until it is requeued', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-message-ttl': 400 });
    send(channel, queue, 'a');
    const inbox = await broker.consume(channel, queue);
    await broker.advance(500);
    expect(await broker.count(dead)).toBe(0);
    channel.nack(await inbox.at(0));
    expect([await broker.drain(dead), await inbox.bodies()]).toEqual([['a'], ['a']]);
  });

  leveretTest('a requeue to the back of a quorum queue keeps the deadline', async ({ broker, channel }) => {
    const args = { 'x-queue-type': 'quorum', 'x-delivery-limit': -1, 'x-message-ttl': 1000 };
    const { queue, dead } = await broker.deadLettering(args);
    send(channel, queue, 'a');
    const taken = await take(channel, queue);
    await broker.advance(600);
    channel.nack(taken);
    await broker.approach(400);
    expect(await broker.count(queue)).toBe(1);
    await broker.cross();
    expect(await broker.drain(dead)).toEqual(['a']);
  });

  test('a requeue keeps the original deadline', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-message-ttl': 2000 });
    send(channel, queue, 'a');
    const held = await take(channel, queue);
    await broker.advance(800);
    channel.nack(held);
    await broker.approach(1200);
    expect(await broker.count(dead)).toBe(0);
    await broker.cross();
    expect(await broker.drain(dead)).toEqual(['a']);
  });

  test('behind a live message it expires on time, where RabbitMQ waits for the head', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering();
    send(channel, queue, 'head');
    send(channel, queue, 'expired', { expiration: '100' });
    send(channel, queue, 'tail');
    await broker.advance(200);
    expect([await broker.count(queue), await broker.count(dead)]).toEqual(
      broker.differs({ leveret: [2, 1], rabbitmq: [3, 0] }),
    );
    expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([['head', 'tail'], ['expired']]);
  });

  test.for(['soon', '', '-1', '1.5', '1 ', '315360000001'])(
    'the expiration %j is 406',
    async (expiration, { broker }) => {
      expect(await broker.refusal((on) => publish(on, '', 'anywhere', '', { expiration }))).toEqual(
        channelError(406, 'basic.publish', `invalid expiration '${expiration}': …`),
      );
    },
  );

  leveretTest('messages expire in the order of their deadlines, at any priority', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-max-priority': 5 });
    for (const seconds of [4, 1, 3, 5, 2])
      send(channel, queue, String(seconds), { expiration: seconds * 1000, priority: seconds % 3 });
    for (const seconds of [1, 2, 3, 4, 5]) {
      await broker.advance(1000);
      expect(await broker.drain(dead)).toEqual([String(seconds)]);
    }
  });

  leveretTest('a message that was acked or purged does not expire afterwards', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering();
    send(channel, queue, numbered(3), { expiration: 1000 });
    channel.ack(await take(channel, queue));
    await channel.purgeQueue(queue);
    send(channel, queue, 'lasting');
    await broker.advance(2000);
    expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([['lasting'], []]);
  });

  leveretTest('30 days, which overflow a 32-bit timer, are kept to the millisecond', async ({ broker, channel }) => {
    const [queue, unused] = [
      await broker.queue({ 'x-message-ttl': 30 * DAY_MS }),
      await broker.queue({ 'x-expires': 30 * DAY_MS }),
    ];
    const [other, asked] = [await broker.queue(), await broker.queue({ 'x-expires': 30 * DAY_MS })];
    send(channel, queue, 'a');
    send(channel, other, 'b', { expiration: 30 * DAY_MS });
    await broker.approach(30 * DAY_MS);
    expect([await broker.count(queue), await broker.count(other), await broker.exists('queue', asked)]).toEqual([
      1,
      1,
      true,
    ]);
    await broker.cross();
    expect([await broker.count(queue), await broker.count(other), await broker.exists('queue', unused)]).toEqual([
      0,
      0,
      false,
    ]);
  });
});

describe('x-expires', () => {
  test('publishing does not renew it, and the messages are not dead-lettered', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ 'x-expires': 1000 });
    await broker.approach(1000);
    send(channel, queue, 'a');
    await broker.cross();
    expect([await broker.exists('queue', queue), await broker.count(dead)]).toEqual([false, 0]);
  });

  test.for([
    ['get', (channel: Channel, queue: string) => channel.get(queue)],
    ['a redeclare', (channel: Channel, queue: string) => channel.assertQueue(queue, { expires: 1000 })],
    ['a passive declare', (channel: Channel, queue: string) => channel.checkQueue(queue)],
  ] as const)('%s renews it', async ([, use], { broker, channel }) => {
    const queue = await broker.queue({ 'x-expires': 1000 });
    await broker.advance(500);
    await use(channel, queue);
    await broker.advance(600);
    expect(await broker.exists('queue', queue)).toBe(true);
  });

  test('a consumer suspends it, and it starts again when the consumer leaves', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-expires': 400 });
    const { consumerTag } = await broker.consume(channel, queue);
    await broker.advance(600);
    expect(await broker.exists('queue', queue)).toBe(true);
    await channel.cancel(consumerTag);
    await broker.advance(400);
    expect(await broker.exists('queue', queue)).toBe(false);
  });
});
