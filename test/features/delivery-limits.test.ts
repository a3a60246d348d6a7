import { describe, expect } from 'vitest';
import { numbered, send, take, text } from '../support/messages.ts';
import { type Target, leveretTest as test } from '../support/target.ts';

describe('a rate limit', () => {
  test('holds in every span, over consumers and gets, also after an idle spell', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-rate-limit': 3 });
    await broker.advance(60_000);
    send(channel, queue, 'got');
    await take(channel, queue);
    await broker.advance(600);
    const inbox = await broker.consume(channel, queue, { noAck: true });
    send(channel, queue, numbered(9));
    await broker.approach(400);
    expect([await inbox.bodies(), await channel.get(queue)]).toEqual([numbered(2), false]);
    await broker.cross();
    await broker.approach(600);
    expect(await inbox.bodies()).toEqual(numbered(3));
    await broker.cross();
    expect(await inbox.bodies()).toEqual(numbered(5));
  });

  test('a restart gives no fresh allowance', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-rate-limit': 2, 'x-rate-interval': 3_600_000 });
    send(channel, queue, numbered(5));
    expect(await broker.drain(queue)).toEqual(['0', '1']);
    await broker.restart({ downtimeMs: 600_000 });
    await broker.approach(3_000_000);
    expect(await broker.drain(queue)).toEqual([]);
    await broker.cross();
    expect(await broker.drain(queue)).toEqual(['2', '3']);
  });
});

test('x-max-unacked counts the deliveries of all consumers and gets', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-unacked': 3 });
  send(channel, queue, 'got');
  const got = await take(channel, queue);
  const inboxes = [await broker.consume(channel, queue), await broker.consume(await broker.channel(), queue)];
  const received = async () => (await Promise.all(inboxes.map((inbox) => inbox.bodies()))).flat().sort();
  send(channel, queue, numbered(5));
  expect([await received(), await channel.get(queue)]).toEqual([numbered(2), false]);
  channel.ack(got);
  expect(await received()).toEqual(numbered(3));
});

describe('messages that lost channels have brought to their last delivery', () => {
  /** Loses a channel with all 20 messages in hand, as often as the delivery limit allows. */
  async function suspects(broker: Target, heldMs = 0) {
    const queues = await broker.deadLettering({ 'x-queue-type': 'quorum', 'x-delivery-limit': 2 });
    send(await broker.channel(), queues.queue, numbered(20));
    for (const _ of [1, 2]) {
      const worker = await broker.channel();
      await broker.consume(worker, queues.queue);
      await broker.advance(heldMs);
      await worker.close();
    }
    return queues;
  }

  test.for(['at once', 'after a restart'])(
    'go out apart, so only the guilty one dies: %s',
    async (when, { broker }) => {
      const { queue, dead } = await suspects(broker);
      if (when !== 'at once') await broker.restart();
      const done: string[] = [];
      for (const _ of ['the worker that dies', 'the next']) {
        const worker = await broker.channel();
        const inbox = await broker.consume(worker, queue);
        for (let index = 0; done.length < 19; index++) {
          const message = await inbox.at(index);
          if (text(message) === '7') break;
          done.push(text(message));
          worker.ack(message);
        }
        await worker.close();
      }
      expect([await broker.drain(dead), done]).toEqual([['7'], numbered(20).filter((body) => body !== '7')]);
    },
  );

  test.for([
    [0, 3000],
    [10_000, 20_000],
  ])(
    'after a loss at %i ms, a consumer that acks in batches gets more every %i ms',
    async (times, { broker, channel }) => {
      const [heldMs, patienceMs] = times as [number, number];
      const inbox = await broker.consume(channel, (await suspects(broker, heldMs)).queue);
      for (const count of [1, 8]) {
        await broker.approach(patienceMs);
        expect(await inbox.bodies()).toEqual(numbered(count));
        await broker.cross();
      }
      expect(await inbox.bodies()).toEqual(numbered(20));
    },
  );

  test('those that a consumer has nacked itself go out together', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-delivery-limit': 1 });
    send(channel, queue, numbered(5));
    const inbox = await broker.consume(channel, queue);
    channel.nack(await inbox.at(4), true);
    expect(await inbox.bodies()).toEqual([...numbered(5), ...numbered(5)]);
  });
});
