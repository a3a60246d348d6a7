import type { Channel, Message } from 'amqplib';
import { describe, expect } from 'vitest';
import { confirmed, deaths, send, take } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { type Target, leveretTest as test } from '../support/target.ts';

const retrying = { 'x-delayed-retry-min': 1000 };

/** Checks that the queue's only message is withheld for exactly `waitMs`, and takes it. */
async function takeAfter(waitMs: number, broker: Target, channel: Channel, queue: string) {
  await broker.approach(waitMs);
  expect(await channel.get(queue), `just before ${waitMs} ms`).toBe(false);
  await broker.cross();
  return take(channel, queue);
}

describe('the wait', () => {
  test.for([
    [{}, [1000, 2000, 3000, 4000]],
    [{ 'x-queue-type': 'quorum' }, [1000, 2000, 3000]],
    [{ 'x-delayed-retry-max': 2500 }, [1000, 2000, 2500, 2500]],
    [{ 'x-delayed-retry-multiplier': 3 }, [1000, 3000, 9000]],
    [{ 'x-delayed-retry-multiplier': 1 }, [1000, 1000, 1000]],
    [{ 'x-delayed-retry-multiplier': 1.5, 'x-delayed-retry-max': 3000 }, [1000, 1500, 2250, 3000]],
  ] as const)('with %j the waits are %j', async ([args, waitsMs], { broker, channel }) => {
    const queue = await broker.queue({ ...retrying, ...args });
    send(channel, queue, 'a');
    let message = await take(channel, queue);
    for (const waitMs of waitsMs) {
      await broker.advance(50);
      channel.nack(message);
      message = await takeAfter(waitMs, broker, channel, queue);
      expect(message.fields.redelivered).toBe(true);
    }
  });

  test('it holds up no other message and no prefetch slot', async ({ broker, channel }) => {
    const queue = await broker.queue(retrying);
    send(channel, queue, ['failing', 'next']);
    await channel.prefetch(1);
    const inbox = await broker.consume(channel, queue);
    channel.nack(await inbox.at(0));
    channel.ack(await inbox.at(1));
    expect(await inbox.bodies()).toEqual(['failing', 'next']);
    await broker.advance(1000);
    expect(await inbox.bodies()).toEqual(['failing', 'next', 'failing']);
  });

  const REQUEUES = {
    reject: (channel: Channel, message: Message) => channel.reject(message),
    nack: (channel: Channel, message: Message) => channel.nack(message),
    'lost channel': (channel: Channel) => channel.close(),
  };

  test.for([
    [undefined, []],
    ['all', []],
    ['failed', ['nack']],
    ['returned', ['reject', 'lost channel']],
    ['disabled', ['reject', 'nack', 'lost channel']],
  ] as const)('with the type %s, only %j come back at once', async ([type, atOnce], { broker, channel }) => {
    const queue = await broker.queue({ ...retrying, 'x-delayed-retry-type': type });
    const ways = Object.keys(REQUEUES);
    send(channel, queue, ways);
    const held = await Promise.all(ways.map(() => take(channel, queue)));
    for (const [index, requeue] of Object.values(REQUEUES).entries()) await requeue(channel, held[index]);
    expect(await broker.drain(queue)).toEqual(atOnce);
    await broker.advance(1000);
    expect([...atOnce, ...(await broker.drain(queue))].sort()).toEqual(ways.sort());
  });

  test('a reject without requeue is dead-lettered at once', async ({ broker, channel }) => {
    const { queue, dead } = await broker.deadLettering(retrying);
    send(channel, queue, 'a');
    channel.reject(await take(channel, queue), false);
    expect(await broker.drain(dead)).toEqual(['a']);
  });

  test.for([
    ['x-delayed-retry-min', -1],
    ['x-delayed-retry-min', '1000'],
    ['x-delayed-retry-max', -1],
    ['x-delayed-retry-multiplier', 0],
    ['x-delayed-retry-multiplier', 'twice'],
    ['x-delayed-retry-type', 'sometimes'],
  ] as const)('%s of %j is 406', async ([name, value], { broker }) => {
    const queue = broker.name();
    expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { ...retrying, [name]: value } }))).toEqual(
      channelError(406, 'queue.declare', `invalid arg '${name}' for ${theQueue(queue)}: …`),
    );
  });
});

describe('a waiting message', () => {
  async function waiting(broker: Target, channel: Channel, args: object, expiration?: number) {
    const { queue, dead } = await broker.deadLettering({ ...retrying, ...args });
    send(channel, queue, 'w', { expiration });
    channel.nack(await take(channel, queue));
    await broker.settle();
    return { queue, dead };
  }

  test.for(['x-max-length', 'x-max-length-bytes'])('it counts towards %s', async (name, { broker, channel }) => {
    const { queue } = await waiting(broker, channel, { [name]: 2, 'x-overflow': 'reject-publish' });
    const publisher = await broker.confirmChannel();
    expect([await confirmed(publisher, '', queue, 'a'), await confirmed(publisher, '', queue, 'b')]).toEqual([
      'ack',
      'nack',
    ]);
  });

  test('drop-head keeps the queue within its limit, waiting messages included', async ({ broker, channel }) => {
    const { queue, dead } = await waiting(broker, channel, { 'x-max-length': 1 });
    send(channel, queue, 'a');
    expect(await broker.count(dead)).toBe(1);
    await broker.advance(1000);
    expect([...(await broker.drain(queue)), ...(await broker.drain(dead))].sort()).toEqual(['a', 'w']);
  });

  test.for([
    ['x-message-ttl', { 'x-message-ttl': 400 }, undefined],
    ['expiration', {}, 400],
  ] as const)('it expires on time by %s', async ([, args, expiration], { broker, channel }) => {
    const { queue, dead } = await waiting(broker, channel, args, expiration);
    await broker.advance(400);
    expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, 'expired', 1]]]);
    await broker.advance(1000);
    expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([[], []]);
  });

  test.for([false, true])('it is purged, restarted %s', async (restart, { broker, channel }) => {
    const { queue } = await waiting(broker, channel, {});
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: 1 });
    if (restart) await broker.restart();
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual([]);
  });

  test('it goes with its queue', async ({ broker, channel }) => {
    const { queue } = await waiting(broker, channel, {});
    await channel.deleteQueue(queue);
    await broker.queue(retrying, queue);
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual([]);
  });

  test('its wait and its count survive a restart, up to the delivery limit', async ({ broker, channel }) => {
    const { queue, dead } = await waiting(broker, channel, { 'x-delivery-limit': 2 });
    const second = await broker.restart({ downtimeMs: 400 });
    second.nack(await takeAfter(600, broker, second, queue));
    const third = await broker.restart({ downtimeMs: 500 });
    third.nack(await takeAfter(1500, broker, third, queue));
    expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, 'delivery_limit', 1]]]);
  });

  test('after a restart it holds up nothing behind it, and comes back once', async ({ broker, channel }) => {
    const { queue } = await waiting(broker, channel, {});
    send(channel, queue, 'behind');
    await broker.restart();
    expect(await broker.drain(queue)).toEqual(['behind']);
    await broker.restart({ downtimeMs: 5000 });
    expect(await broker.drain(queue)).toEqual(['w']);
    await broker.restart();
    expect(await broker.drain(queue)).toEqual([]);
  });
});
