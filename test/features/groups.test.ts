import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { numbered, send, take, text, typed } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { leveretTest as test } from '../support/target.ts';

const BY_CUSTOMER = { 'x-group-by': 'header:customer' };

/** The first letter of each body is its group. */
function sendGrouped(channel: Channel, queue: string, bodies: string[], options = {}): void {
  for (const body of bodies) send(channel, queue, body, { headers: { customer: body[0] }, ...options });
}

describe.each(['classic', 'quorum'])('on a %s queue', (type) => {
  const grouped = { ...BY_CUSTOMER, 'x-queue-type': type };

  test('one message of a group is out at a time, over consumers and gets', async ({ broker, channel }) => {
    const queue = await broker.queue(grouped);
    sendGrouped(channel, queue, ['a1', 'a2', 'b1', 'a3', 'b2']);
    const got = await take(channel, queue);
    const inbox = await broker.consume(channel, queue);
    expect([text(got), await inbox.bodies(), await channel.get(queue)]).toEqual(['a1', ['b1'], false]);
    send(channel, queue, ['loose', 'loose']);
    channel.ack(got);
    expect(await inbox.bodies()).toEqual(['b1', 'loose', 'loose', 'a2']);
  });

  test('a requeue keeps its place, also without a delivery limit', async ({ broker, channel }) => {
    const queue = await broker.queue({ ...grouped, 'x-delivery-limit': -1 });
    sendGrouped(channel, queue, ['a1', 'a2']);
    channel.nack(await take(channel, queue));
    expect(await broker.drain(queue)).toEqual(['a1', 'a2']);
  });

  test('a retry holds its group through a restart, and no other', async ({ broker, channel }) => {
    const queue = await broker.queue({ ...grouped, 'x-delayed-retry-min': 1000 });
    sendGrouped(channel, queue, ['a1', 'a2', 'b1']);
    channel.nack(await take(channel, queue));
    await broker.restart();
    expect(await broker.drain(queue)).toEqual(['b1']);
    await broker.advance(1000);
    expect(await broker.drain(queue)).toEqual(['a1', 'a2']);
  });

  test('a priority does not break the order', async ({ broker, channel }) => {
    const queue = await broker.queue(grouped);
    sendGrouped(channel, queue, ['a1']);
    sendGrouped(channel, queue, ['a2'], { priority: 9 });
    expect(await broker.drain(queue)).toEqual(['a1', 'a2']);
  });
});

test('a dead letter, an expiry and an overflow each free the group', async ({ broker, channel }) => {
  const { queue, dead } = await broker.deadLettering({
    ...BY_CUSTOMER,
    'x-delayed-retry-min': 9000,
    'x-max-length': 3,
  });
  const inbox = await broker.consume(channel, queue);
  sendGrouped(channel, queue, ['a1']);
  sendGrouped(channel, queue, ['a2'], { expiration: 1000 });
  sendGrouped(channel, queue, ['a3', 'a4']);
  channel.nack(await inbox.at(0), false, false);
  channel.nack(await inbox.at(1));
  await broker.advance(1000);
  channel.nack(await inbox.at(2));
  await broker.settle();
  sendGrouped(channel, queue, ['a5', 'a6']);
  expect(await inbox.bodies()).toEqual(['a1', 'a2', 'a3', 'a4']);
  expect(await broker.drain(dead)).toEqual(['a1', 'a2', 'a3']);
});

test('a free group is served from behind many pages of a blocked one', async ({ broker, channel }) => {
  const queue = await broker.queue(BY_CUSTOMER);
  const blocked = numbered(5000).map((serial) => `a${serial}`);
  sendGrouped(channel, queue, [...blocked, 'b1']);
  const again = await broker.restart();
  const first = await take(again, queue);
  expect(text(await take(again, queue))).toBe('b1');
  const inbox = await broker.consume(again, queue, { noAck: true });
  expect(await inbox.bodies()).toEqual([]);
  again.ack(first);
  await expect.poll(inbox.bodies).toEqual(blocked.slice(1));
});

test('messages that expire behind a blocked one leave the order as it was', async ({ broker, channel }) => {
  const queue = await broker.queue(BY_CUSTOMER);
  const inbox = await broker.consume(channel, queue);
  sendGrouped(channel, queue, ['a1', 'b1', 'a2']);
  const shortLived = numbered(5000).map((serial) => 'ab'.charAt(Number(serial) % 2));
  sendGrouped(channel, queue, shortLived, { expiration: 10 });
  await broker.advance(10);
  sendGrouped(channel, queue, ['b2', 'c1']);
  channel.ack(await inbox.at(1), true);
  expect(await inbox.bodies()).toEqual(['a1', 'b1', 'c1', 'a2', 'b2']);
});

test('a value is one group in any type, and long values stay apart', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-group-by': 'header:kündé' });
  const long = 'k'.repeat(500);
  const values = [42, '42', typed('long', 42), `${long}1`, `${long}2`, `${long}1`, null, null];
  for (const [index, kündé] of values.entries()) send(channel, queue, String(index), { headers: { kündé } });
  expect(await (await broker.consume(channel, queue)).bodies()).toEqual(['0', '3', '4', '6', '7']);
});

test('a single active consumer gets all groups, and its successor their first messages', async ({
  broker,
  channel,
}) => {
  const queue = await broker.queue({ ...BY_CUSTOMER, 'x-single-active-consumer': true });
  const leaving = await broker.channel();
  const [active, standby] = [await broker.consume(leaving, queue), await broker.consume(channel, queue)];
  sendGrouped(channel, queue, ['a1', 'a2', 'b1']);
  expect([await active.bodies(), await standby.bodies()]).toEqual([['a1', 'b1'], []]);
  await leaving.close();
  expect(await standby.bodies()).toEqual(['a1', 'b1']);
});

test('with a TTL of 0, a message reaches a waiting consumer only if its group is free', async ({ broker, channel }) => {
  const queue = await broker.queue({ ...BY_CUSTOMER, 'x-message-ttl': 0 });
  const inbox = await broker.consume(channel, queue);
  sendGrouped(channel, queue, ['a1', 'a2', 'b1']);
  expect([await inbox.bodies(), await broker.count(queue)]).toEqual([['a1', 'b1'], 0]);
});

test.for([
  { 'x-group-by': 'customer' },
  { 'x-group-by': 'header:' },
  { 'x-group-by': 'header: customer' },
  { 'x-group-by': 7 },
  { 'x-group-by': 'routing-key', 'x-max-priority': 5 },
  { 'x-rate-limit': 0 },
  { 'x-rate-limit': '10' },
  { 'x-rate-interval': 0 },
  { 'x-max-unacked': -1 },
])('%j is refused by name', async (args, { broker }) => {
  const name = broker.name();
  expect(await broker.refusal((channel) => channel.assertQueue(name, { arguments: args }))).toEqual(
    channelError(406, 'queue.declare', `invalid arg '${Object.keys(args)[0]}' for ${theQueue(name)}: …`),
  );
});
