// Stops at moments that random runs hardly ever meet.
import { expect } from 'vitest';
import { FREED_PAGES_PER_BATCH } from '../../src/store/commit/garbage.ts';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import { confirmed, numbered, send, take } from '../support/messages.ts';
import { test } from './gated-broker.ts';

test('a message that was delivered before a crash is still marked after a later clean stop', async ({ broker }) => {
  const channel = await broker.channel();
  await channel.assertQueue('jobs');
  await confirmed(channel, '', 'jobs');
  await take(channel, 'jobs');
  await broker.crash();
  expect((await take(await broker.restart(), 'jobs')).fields.redelivered).toBe(true);
});

test('a message whose deadline passed while it was unacked expires after a crash', async ({ broker }) => {
  const channel = await broker.channel();
  await channel.assertQueue('jobs');
  await confirmed(channel, '', 'jobs', 'brief', { expiration: 1000 });
  await take(channel, 'jobs');
  broker.clock.advance(1000);
  await confirmed(channel, '', 'jobs', 'lasting');
  await broker.crash();
  expect(await broker.drain('jobs')).toEqual(['lasting']);
});

test('messages keep their order over restarts when a vhost has used many ids', async ({ broker }) => {
  const channel = await broker.channel();
  await channel.assertQueue('jobs');
  for (let used = 0; used < 200_000; used++) broker.server.broker.vhosts.get('/')?.store.nextId();
  await confirmed(channel, '', 'jobs', 'first');
  await confirmed(await broker.crash(), '', 'jobs', 'second');
  await broker.restart();
  expect(await broker.drain('jobs')).toEqual(['first', 'second']);
});

test('acks that empty more pages than one commit frees all hold after a crash', async ({ broker }) => {
  // Each priority of each queue has a page to itself.
  const priorityCount = 250;
  const queues = numbered(Math.floor(FREED_PAGES_PER_BATCH / priorityCount) + 1);
  const channel = await broker.channel();
  for (const queue of queues) {
    await channel.assertQueue(queue, { maxPriority: priorityCount });
    for (let priority = 0; priority < priorityCount; priority++) send(channel, queue, 'a', { priority });
  }
  await channel.waitForConfirms();

  const client = await broker.raw();
  await client.call(1, 'tx.select');
  for (const queue of queues) {
    await client.call(1, 'basic.consume', { queue });
    for (let count = 0; count < priorityCount; count++) await client.expect('basic.deliver');
  }
  await broker.server.broker.vhosts.get('/')?.store.committer.flush();
  broker.gate.allow(1);
  client.send(1, 'basic.ack', { deliveryTag: 0, multiple: true });
  await client.call(1, 'tx.commit');
  await broker.crash();
  for (const queue of queues) expect(await broker.drain(queue)).toEqual([]);
});

test('a deleted queue leaves no deduplication key behind, though they take several commits', async ({ broker }) => {
  const storedKeys = () => broker.disk.keyspace(1).keys({ ...under(keyOf(KIND.dedupKey)), limit: Infinity });
  const keys = numbered(2 * FREED_PAGES_PER_BATCH + 1);
  const channel = await broker.channel();
  await channel.assertQueue('jobs', { arguments: { 'x-message-deduplication': true } });
  for (const key of keys) send(channel, 'jobs', key, { headers: { 'x-deduplication-header': key } });
  await channel.waitForConfirms();
  expect(await storedKeys()).toHaveLength(keys.length);
  await channel.deleteQueue('jobs');
  await broker.server.idle();
  expect(await storedKeys()).toHaveLength(0);
});
