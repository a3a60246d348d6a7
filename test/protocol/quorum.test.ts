import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { deaths, numbered, send, take } from '../support/messages.ts';
import { channelError, connectionError, theQueue } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';
import type { Table } from '../support/wire.ts';

const quorum = { 'x-queue-type': 'quorum' };

/** Gets and requeues a queue's only message until it is gone or has come `most` times. Returns how often it came. */
async function deliveries(channel: Channel, queue: string, most: number) {
  for (let count = 0; count < most; count++) {
    const message = await channel.get(queue);
    if (!message) return count;
    channel.nack(message);
  }
  return most;
}

describe('declaring', () => {
  test.for([
    ['non-durable', { durable: false }],
    ['exclusive-owner', { exclusive: true }],
    ['auto-delete', { autoDelete: true }],
  ] as const)('%s is 406', async ([property, options], { broker }) => {
    const queue = broker.name();
    expect(await broker.refusal((on) => on.assertQueue(queue, { ...options, arguments: quorum }))).toEqual(
      channelError(406, 'queue.declare', `invalid property '${property}' for ${theQueue(queue)}`),
    );
  });

  test('a server-named one is 406', async ({ broker }) => {
    expect(await broker.refusal((on) => on.assertQueue('', { arguments: quorum }))).toEqual(
      channelError(406, 'queue.declare', 'Cannot declare a server-named queue…'),
    );
  });

  test.for([
    ['x-max-priority', 5],
    ['x-queue-mode', 'lazy'],
    ['x-dead-letter-strategy', 'sometimes'],
  ] as const)('%s of %j is 406', async ([name, value], { broker }) => {
    const queue = broker.name();
    expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { ...quorum, [name]: value } }))).toEqual(
      channelError(406, 'queue.declare', `invalid arg '${name}' for ${theQueue(queue)}…`),
    );
  });

  test.for([
    { 'x-overflow': 'reject-publish-dlx' },
    { 'x-quorum-initial-group-size': 3 },
    { 'x-dead-letter-strategy': 'at-most-once' },
    { 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' },
  ])('%j is accepted, and dead-lettering works', async (args, { broker, channel }) => {
    const { queue, dead } = await broker.deadLettering({ ...quorum, ...args });
    send(channel, queue, 'a');
    await broker.settle();
    channel.reject(await take(channel, queue), false);
    await expect.poll(() => broker.drain(dead)).toEqual(['a']);
  });

  leveretTest('a delivery limit that is not an integer is 406', async ({ broker }) => {
    const options = { arguments: { ...quorum, 'x-delivery-limit': 'three' } };
    expect(await broker.refusal((on) => on.assertQueue(broker.name(), options))).toEqual(
      channelError(406, 'queue.declare', "invalid arg 'x-delivery-limit' for …"),
    );
  });

  test('the type is compared, and none means classic', async ({ broker }) => {
    const [classic, replicated] = [await broker.queue(), await broker.queue(quorum)];
    for (const [queue, args] of [
      [classic, quorum],
      [replicated, {}],
    ] as const) {
      expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: args }))).toEqual(
        channelError(406, 'queue.declare', `inequivalent arg 'x-queue-type' for ${theQueue(queue)}: received …`),
      );
    }
  });
});

describe('counting deliveries', () => {
  test('x-delivery-count is absent at first, then counts requeues and closed channels', async ({
    broker,
    channel,
    raw,
  }) => {
    const queue = await broker.queue(quorum);
    send(channel, queue, 'a');
    await broker.settle();
    const first = await take(channel, queue);
    expect(first.properties.headers).toEqual({});
    channel.nack(first);
    expect((await take(channel, queue)).properties.headers).toEqual({ 'x-delivery-count': 1 });
    await channel.close();
    await broker.settle();
    expect((await raw.get(queue)).properties.headers as Table).toEqual([['x-delivery-count', 'l', 2]]);
  });

  test('a classic queue adds no such header', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, 'a');
    await broker.settle();
    expect(await deliveries(channel, queue, 30)).toBe(30);
    expect((await take(channel, queue)).properties.headers).toEqual({});
  });

  test.for([
    [0, 1],
    [2, 3],
    [undefined, 21],
  ] as const)(
    'a limit of %s allows %i deliveries, then dead-letters',
    async ([limit, expected], { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering({ ...quorum, 'x-delivery-limit': limit });
      send(channel, queue, 'a');
      await broker.settle();
      expect(await deliveries(channel, queue, 30)).toBe(expected);
      expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, 'delivery_limit', 1]]]);
    },
  );

  test('-1 lifts the limit', async ({ broker, channel }) => {
    const queue = await broker.queue({ ...quorum, 'x-delivery-limit': -1 });
    send(channel, queue, 'a');
    await broker.settle();
    expect(await deliveries(channel, queue, 30)).toBe(30);
  });

  test.for([
    [5, ['0', '1', '2']],
    [-1, ['1', '2', '0']],
  ] as const)('with a limit of %i a requeue leaves the order %j', async ([limit, order], { broker, channel }) => {
    const queue = await broker.queue({ ...quorum, 'x-delivery-limit': limit });
    send(channel, queue, numbered(3));
    await broker.settle();
    channel.nack(await take(channel, queue));
    expect(await broker.drain(queue)).toEqual(order);
  });

  leveretTest.for(['quorum', 'classic'])(
    'on a %s queue the count survives a restart',
    async (type, { broker, channel }) => {
      const { queue, dead } = await broker.deadLettering({ 'x-queue-type': type, 'x-delivery-limit': 4 });
      send(channel, queue, 'a');
      await broker.settle();
      await deliveries(channel, queue, 2);
      expect(await deliveries(await broker.restart(), queue, 30)).toBe(3);
      expect((await broker.drainMessages(dead)).map(deaths)).toEqual([[[queue, 'delivery_limit', 1]]]);
    },
  );
});

describe('consuming and deleting', () => {
  test('a consumer under global prefetch closes the connection with 540', async ({ broker, raw }) => {
    const queue = await broker.queue(quorum);
    await raw.call(1, 'basic.qos', { prefetchCount: 1, global: true });
    raw.send(1, 'basic.consume', { queue });
    expect(await raw.refusal()).toEqual(
      connectionError(540, 'basic.consume', `${theQueue(queue)} does not support global qos`),
    );
  });

  test.for(['ifEmpty', 'ifUnused'])(
    'a delete with %s closes the connection with 540',
    async (flag, { broker, raw }) => {
      const queue = await broker.queue(quorum);
      raw.send(1, 'queue.delete', { queue, [flag]: true });
      expect(await raw.refusal()).toEqual(connectionError(540, 'queue.delete', `cannot delete ${theQueue(queue)}. …`));
    },
  );

  test('get with a single active consumer is 405', async ({ broker }) => {
    const queue = await broker.queue({ ...quorum, 'x-single-active-consumer': true });
    expect(await broker.refusal((on) => on.get(queue))).toEqual(
      channelError(405, 'basic.get', `cannot obtain access to locked ${theQueue(queue)}. …`),
    );
  });

  test('an exclusive consume is accepted and not enforced', async ({ broker, channel }) => {
    const queue = await broker.queue(quorum);
    await broker.consume(channel, queue, { exclusive: true });
    await broker.consume(channel, queue);
    await broker.settle();
    expect(await channel.checkQueue(queue)).toMatchObject({ consumerCount: 2 });
  });

  leveretTest('a quorum queue keeps transient messages over a restart too', async ({ broker, channel }) => {
    const queue = await broker.queue(quorum);
    send(channel, queue, 'transient', { persistent: false });
    await broker.restart();
    expect(await broker.drain(queue)).toEqual(['transient']);
  });
});

test('the single active consumer is the one of highest priority, once the one before has settled', async ({
  broker,
  channel,
}) => {
  const queue = await broker.queue({ ...quorum, 'x-single-active-consumer': true });
  const got: string[] = [];
  const consume = (name: string, priority: number) =>
    channel.consume(queue, (message) => got.push(`${name} ${message?.content}`), { priority, consumerTag: name });
  const sendAndSee = async (body: string, seen: string[]) => {
    send(channel, queue, body);
    await broker.settle();
    await expect.poll(() => got).toEqual(seen);
  };
  await consume('low', 1);
  await sendAndSee('a', ['low a']);
  await consume('middle', 5);
  await consume('high', 9);
  await sendAndSee('b', ['low a']);
  channel.ackAll();
  await sendAndSee('c', ['low a', 'high b', 'high c']);
  channel.ackAll();
  await channel.cancel('high');
  await sendAndSee('d', ['low a', 'high b', 'high c', 'middle d']);
});
