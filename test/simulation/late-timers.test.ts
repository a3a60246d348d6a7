// A deadline holds from its very millisecond, even while the timer that watches it has yet to fire.
import { expect } from 'vitest';
import { confirmed, take, text } from '../support/messages.ts';
import { test } from './gated-broker.ts';

test.for([
  [999, 'brief'],
  [1000, 'lasting'],
] as const)('%i ms into a TTL of 1000 ms, a get finds the %s message', async ([lateMs, body], { broker }) => {
  const channel = await broker.channel();
  await channel.assertQueue('jobs');
  await confirmed(channel, '', 'jobs', 'brief', { expiration: 1000 });
  await confirmed(channel, '', 'jobs', 'lasting');
  broker.clock.lateMs = lateMs;
  expect(text(await take(channel, 'jobs'))).toBe(body);
});

test('an expired message makes room for a requeue before a live one is dropped', async ({ broker }) => {
  const channel = await broker.channel();
  await channel.assertQueue('jobs', { maxLength: 2 });
  await confirmed(channel, '', 'jobs', 'requeued');
  const taken = await take(channel, 'jobs');
  await confirmed(channel, '', 'jobs', 'lasting');
  await confirmed(channel, '', 'jobs', 'brief', { expiration: 1000 });
  broker.clock.lateMs = 1000;
  channel.nack(taken);
  await channel.checkQueue('jobs');
  expect(await broker.drain('jobs')).toEqual(['requeued', 'lasting']);
});
