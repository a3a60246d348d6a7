import { expect } from 'vitest';
import { numbered, publish, send, take } from '../support/messages.ts';
import { type Client, test } from './support.ts';

async function watch(client: Client, filter: object) {
  const { id } = await client.post('/watches/%2F', filter);
  const path = `/watches/%2F/${id}/take`;
  const events = async () =>
    (await client.post(path)).events.map(({ event, queue }) => `${event} ${queue ?? ''}`.trim());
  return { path, events };
}

test('a watch follows one message through a delay, a retry and its death', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('dead', { messageTtl: 50 });
  await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await channel.bindQueue('work', 'later', '');
  const { events } = await watch(api, { message_id: 'mine' });
  for (const messageId of ['mine', 'other'])
    publish(channel, 'later', '', 'x', { messageId, headers: { 'x-delay': 10 } });
  await channel.waitForConfirms();
  await api.advance('messageClock', 10);
  channel.nack(await take(channel, 'work'));
  channel.reject(await take(channel, 'work'), false);
  channel.ack(await take(channel, 'work'));
  await channel.checkQueue('work');
  await api.advance('messageClock', 50);
  expect(await events()).toEqual([
    ...['published', 'delayed', 'released', 'enqueued work', 'delivered work', 'requeued work', 'delivered work'],
    ...['rejected work', 'dead-lettered work', 'enqueued dead', 'dropped dead'],
  ]);
  expect((await api.get('/dropped/%2F')).items).toMatchObject([{ reason: 'expired', message_ids: ['mine'] }]);
});

test('a watch shows parking and what an operator does, and no late answer of a consumer', async ({ api, channel }) => {
  await channel.assertQueue('work', { arguments: { 'x-queue-type': 'quorum' } });
  const { events } = await watch(api, {});
  send(channel, 'work', 'poison');
  for (const _ of numbered(21)) channel.reject(await take(channel, 'work'));
  await expect.poll(async () => (await api.get('/queues/%2F/work')).messages_parked).toBe(1);
  expect((await events()).at(-1)).toBe('parked work');
  await api.post('/queues/%2F/work/replay', { reason: 'delivery_limit' });
  const delivery = await take(channel, 'work');
  await api.post('/queues/%2F/work/messages/delete', { search: 'poison' });
  channel.nack(delivery);
  await channel.checkQueue('work');
  expect(await events()).toEqual(['removed work', 'enqueued work', 'delivered work', 'removed work']);
});

test('filters by exchange, queue and header, within what the user may read', async ({ api, channel }) => {
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'amq.fanout', '');
  }
  const user = await api.user('app', 'management', { read: '^b$' });
  const watches = [
    await watch(api, { exchange: 'amq.default' }),
    await watch(api, { queue: 'a', header: 'n=1' }),
    await watch(user, {}),
  ];
  for (const n of [1, 2]) publish(channel, 'amq.fanout', '', 'x', { headers: { n } });
  channel.ack(await take(channel, 'a'));
  await channel.checkQueue('a');
  expect(await Promise.all(watches.map(({ events }) => events()))).toEqual([
    [],
    ['published', 'routed a', 'enqueued a', 'delivered a', 'acked a'],
    ['routed b', 'enqueued b', 'routed b', 'enqueued b'],
  ]);
  expect(await user.status('POST', watches[0].path)).toBe(404);
  expect(await user.status('POST', '/watches/%2F', { queue: 'a' })).toBeGreaterThan(400);
  for (const body of [{ header: 'n' }, { quee: 'a' }]) expect(await api.status('POST', '/watches/%2F', body)).toBe(400);
});

test('a slow watcher is told what it lost, and one that has left costs nothing', async ({ api, channel }) => {
  await channel.assertQueue('work');
  const { path } = await watch(api, {});
  send(channel, 'work', numbered(4000), { persistent: false });
  await channel.waitForConfirms();
  const { events, lost } = await api.post(path);
  expect([events.length, lost]).toEqual([10_000, 2000]);
  await api.advance('networkClock', 30_000);
  expect(api.server.broker.vhosts.get('/').observers.isActive).toBe(false);
  expect(await api.status('POST', path)).toBe(404);
});
