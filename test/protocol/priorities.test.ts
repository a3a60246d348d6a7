import type { Channel } from 'amqplib';
import { expect } from 'vitest';
import { send, take } from '../support/messages.ts';
import { leveretTest, test } from '../support/target.ts';

/** Each body starts with its priority, if it has one. */
function sendRanked(channel: Channel, queue: string, bodies: string[]) {
  for (const body of bodies)
    send(channel, queue, body, /^\d/.test(body) ? { priority: Number.parseInt(body, 10) } : {});
}

test('the highest comes first, none counts as 0, and one above the maximum as the maximum', async ({
  broker,
  channel,
}) => {
  const queue = await broker.queue({ 'x-max-priority': 5 });
  sendRanked(channel, queue, ['0a', 'none', '0b', '5a', '3', '9', '5b']);
  expect(await broker.drain(queue)).toEqual(['5a', '9', '5b', '3', '0a', 'none', '0b']);
});

test('there can be 255 levels', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-priority': 255 });
  sendRanked(channel, queue, ['1', '254', '32', '128', '255', '31']);
  expect(await broker.drain(queue)).toEqual(['255', '254', '128', '32', '31', '1']);
});

test('a queue without x-max-priority ignores priorities', async ({ broker, channel }) => {
  const queue = await broker.queue();
  sendRanked(channel, queue, ['1', '9']);
  expect(await broker.drain(queue)).toEqual(['1', '9']);
});

test('a requeued message returns to its place within its priority', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-priority': 5 });
  sendRanked(channel, queue, ['2a', '2b', '1']);
  const held = await take(channel, queue);
  sendRanked(channel, queue, ['3']);
  channel.nack(held);
  expect(await broker.drain(queue)).toEqual(['3', '2a', '2b', '1']);
});

test('an urgent message overtakes the backlog of a busy consumer', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-priority': 5 });
  await channel.prefetch(1);
  const inbox = await broker.consume(channel, queue);
  sendRanked(channel, queue, ['1a', '1b', '5']);
  channel.ack(await inbox.at(0));
  expect(await inbox.bodies()).toEqual(['1a', '5']);
});

test('drop-head drops the highest priority first', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-priority': 5, 'x-max-length': 2 });
  sendRanked(channel, queue, ['1', '5', '3']);
  expect(await broker.drain(queue)).toEqual(['3', '1']);
});

test('a quorum queue prefers priorities above 4 two to one', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-queue-type': 'quorum' });
  sendRanked(channel, queue, ['4a', '0b', '4c', '5a', '9b', '5c', '5d', '5e']);
  expect(await broker.drain(queue)).toEqual(['5a', '9b', '4a', '5c', '5d', '0b', '5e', '4c']);
});

leveretTest('priorities hold across a restart, among old and new messages', async ({ broker, channel }) => {
  const queue = await broker.queue({ 'x-max-priority': 255 });
  sendRanked(channel, queue, ['1a', '200a', 'none', '1b']);
  sendRanked(await broker.restart(), queue, ['1c', '200b', '7']);
  expect(await broker.drain(queue)).toEqual(['200a', '200b', '7', '1a', '1b', '1c', 'none']);
});
