import type { Channel } from 'amqplib';
import { expect } from 'vitest';
import { confirmed, numbered, returnsOf, send, take } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { leveretTest as test } from '../support/target.ts';

const deduplicating = { 'x-message-deduplication': true };
const windowed = { ...deduplicating, 'x-cache-ttl': 60_000 };
const keyed = (key: unknown) => ({ headers: { 'x-deduplication-header': key } });

/** Each body is its own key. */
function sendKeyed(channel: Channel, queue: string, keys: string[]) {
  for (const key of keys) send(channel, queue, key, keyed(key));
}

test.for(['classic', 'quorum'])(
  'on a %s queue with a window a duplicate is confirmed and dropped, even once the first is gone',
  async (type, { broker }) => {
    const { queue, dead } = await broker.deadLettering({ ...windowed, 'x-queue-type': type });
    const channel = await broker.confirmChannel();
    const returned = returnsOf(channel);
    const publish = (body: string) => confirmed(channel, '', queue, body, { ...keyed('k'), mandatory: true });
    expect(await Promise.all([publish('first'), publish('second')])).toEqual(['ack', 'ack']);
    expect(await broker.drain(queue)).toEqual(['first']);
    expect(await publish('third')).toBe('ack');
    expect([await broker.drain(queue), await broker.drain(dead), returned]).toEqual([[], [], []]);
  },
);

test.for([false, true])(
  'without a window a key is free once its message has left, restarted %s',
  async (restart, { broker, channel }) => {
    const queue = await broker.queue(deduplicating);
    sendKeyed(channel, queue, ['acked', 'rejected', 'queued']);
    send(channel, queue, 'expired', { ...keyed('expired'), expiration: 10 });
    channel.ack(await take(channel, queue));
    channel.reject(await take(channel, queue), false);
    await broker.advance(10);
    sendKeyed(restart ? await broker.restart() : channel, queue, ['acked', 'rejected', 'queued', 'expired', 'acked']);
    expect(await broker.drain(queue)).toEqual(['queued', 'acked', 'rejected', 'expired']);
  },
);

test.for([deduplicating, windowed])(
  'a copy that a consumer publishes before its ack is no duplicate, with %j',
  async (args, { broker, channel }) => {
    const queue = await broker.queue(args);
    const other = await broker.channel(await broker.connect());
    sendKeyed(channel, queue, ['k']);
    const original = await take(channel, queue);
    send(other, queue, 'resend', keyed('k'));
    await broker.settle();
    send(channel, queue, 'copy', keyed('k'));
    channel.ack(original);

    const copy = await take(channel, queue);
    send(other, queue, 'copy with a count', { headers: { ...keyed('k').headers, attempts: 1 } });
    await broker.settle();
    channel.ack(copy);
    expect([String(copy.content), await broker.drain(queue)]).toEqual(['copy', ['copy with a count']]);
  },
);

test('keys may be numbers or long, and a message without one always passes', async ({ broker, channel }) => {
  const queue = await broker.queue(deduplicating);
  const long = 'k'.repeat(10_000);
  const keys = [1, 2, `${long}a`, `${long}b`, '__proto__', undefined];
  for (const _ of numbered(2))
    for (const [index, key] of keys.entries()) send(channel, queue, String(index), keyed(key));
  expect(await broker.drain(queue)).toEqual([...numbered(6), '5']);
});

test('each queue has its own window, and others keep duplicates', async ({ broker, channel }) => {
  const [seen, fresh] = [await broker.queue(deduplicating), await broker.queue(deduplicating)];
  const [plain, off] = [await broker.queue(), await broker.queue({ 'x-message-deduplication': false })];
  send(channel, seen, 'first', keyed('k'));
  send(channel, seen, ['a', 'b'], { ...keyed('k'), CC: [fresh, plain, off] });
  expect(await Promise.all([seen, fresh, plain, off].map((queue) => broker.drain(queue)))).toEqual([
    ['first'],
    ['a'],
    ['a', 'b'],
    ['a', 'b'],
  ]);
});

test('a requeued message is no duplicate of itself', async ({ broker, channel }) => {
  const queue = await broker.queue(deduplicating);
  sendKeyed(channel, queue, ['a']);
  await channel.get(queue);
  channel.nackAll();
  expect(await broker.drain(queue)).toEqual(['a']);
});

test.for([false, true])('x-cache-ttl ends the window, restarted %s', async (restart, { broker, channel }) => {
  const queue = await broker.queue({ ...deduplicating, 'x-cache-ttl': 1000 });
  sendKeyed(channel, queue, ['inside', 'outside']);
  await broker.drain(queue);
  await broker.advance(400);
  const publisher = restart ? await broker.restart() : channel;
  await broker.approach(600);
  sendKeyed(publisher, queue, ['inside']);
  await broker.cross();
  sendKeyed(publisher, queue, ['outside', 'outside']);
  expect(await broker.drain(queue)).toEqual(['outside']);
});

test.for([false, true])('x-cache-size forgets the oldest keys, restarted %s', async (restart, { broker, channel }) => {
  const queue = await broker.queue({ ...deduplicating, 'x-cache-size': 3 });
  sendKeyed(channel, queue, ['z', 'y', 'x']);
  sendKeyed(restart ? await broker.restart() : channel, queue, ['w', 'y', 'x', 'w', 'z']);
  expect(await broker.drain(queue)).toEqual(['z', 'y', 'x', 'w', 'z']);
});

test('a key survives a restart, whether or not its message was acked before being written', async ({
  broker,
  channel,
}) => {
  const queue = await broker.queue(windowed);
  const { consumerTag } = await broker.consume(channel, queue, { noAck: true });
  sendKeyed(channel, queue, ['consumed']);
  await channel.cancel(consumerTag);
  sendKeyed(channel, queue, ['queued']);
  sendKeyed(await broker.restart(), queue, ['consumed', 'queued', 'new']);
  expect(await broker.drain(queue)).toEqual(['queued', 'new']);
});

test('a transient message that a restart loses leaves no key to block its resend', async ({ broker, channel }) => {
  const queue = await broker.queue(deduplicating);
  send(channel, queue, 'lost', { ...keyed('k'), persistent: false });
  send(await broker.restart(), queue, 'resent', keyed('k'));
  expect(await broker.drain(queue)).toEqual(['resent']);
});

test('a duplicate is not confirmed before its original', async ({ broker, raw }) => {
  const routingKey = await broker.queue(deduplicating);
  const headers = [['x-deduplication-header', 'S', 'k']];
  await raw.call(1, 'confirm.select');
  for (const deliveryMode of [2, 1]) raw.publish(1, { routingKey }, 'a', { headers, deliveryMode });
  const { deliveryTag, multiple } = await raw.expect('basic.ack');
  expect(deliveryTag === 1 || multiple).toBe(true);
});

test('a refused publish leaves no key, and a duplicate is not refused for lack of room', async ({ broker }) => {
  const queue = await broker.queue({ ...deduplicating, 'x-max-length': 1, 'x-overflow': 'reject-publish' });
  const channel = await broker.confirmChannel();
  const publish = (key: string) => confirmed(channel, '', queue, key, keyed(key));
  expect([await publish('a'), await publish('b'), await publish('a')]).toEqual(['ack', 'nack', 'ack']);
  expect(await broker.drain(queue)).toEqual(['a']);
  expect([await publish('b'), await broker.drain(queue)]).toEqual(['ack', ['b']]);
});

test('a rolled-back publish leaves no key', async ({ broker, raw }) => {
  const routingKey = await broker.queue(deduplicating);
  await raw.call(1, 'tx.select');
  for (const outcome of ['tx.rollback', 'tx.commit'] as const) {
    for (const _ of numbered(2))
      raw.publish(1, { routingKey }, outcome, { headers: [['x-deduplication-header', 'S', 'k']] });
    await raw.call(1, outcome);
  }
  expect(await broker.drain(routingKey)).toEqual(['tx.commit']);
});

test('a queue declared anew has none of the old one’s keys', async ({ broker, channel }) => {
  const queue = await broker.queue(deduplicating);
  sendKeyed(channel, queue, ['a', 'b']);
  await broker.settle();
  await channel.deleteQueue(queue);
  await broker.queue(deduplicating, queue);
  sendKeyed(channel, queue, ['a']);
  sendKeyed(await broker.restart(), queue, ['b']);
  expect(await broker.drain(queue)).toEqual(['a', 'b']);
});

test.for([
  ['x-message-deduplication', 5],
  ['x-cache-ttl', -1],
  ['x-cache-size', -1],
  ['x-cache-size', 'many'],
] as const)('%s of %j is 406', async ([name, value], { broker }) => {
  const queue = broker.name();
  expect(
    await broker.refusal((on) => on.assertQueue(queue, { arguments: { ...deduplicating, [name]: value } })),
  ).toEqual(channelError(406, 'queue.declare', `invalid arg '${name}' for ${theQueue(queue)}: …`));
});
