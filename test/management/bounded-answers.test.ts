import { expect, vi } from 'vitest';
import { encodeBatch } from '../../src/model/message-batch.ts';
import { brokerWith } from '../auth/support.ts';
import { numbered, send } from '../support/messages.ts';
import { ALL, test } from './support.ts';

test('browsing says how many messages are behind one, or that it has not counted them', async ({ api, channel }) => {
  await channel.assertQueue('q');
  send(channel, 'q', numbered(5));
  await channel.waitForConfirms();
  const page = (query: string) => api.get(`/queues/%2F/q/messages?page_size=2${query}`);
  const first = await page('');
  expect(first.items).toMatchObject([{ message_count: 4 }, { message_count: 3 }]);
  expect((await page('&page=2')).items).toMatchObject([{ message_count: 2 }, { message_count: 1 }]);
  expect((await page(`&after=${first.next}`)).items).toMatchObject([{ message_count: null }, { message_count: null }]);
  expect(await api.get(`/queues/%2F/q/messages/${first.items[0].id}`)).toMatchObject({ message_count: null });
});

test('appending a backlog needs what a publish to the queue needs, even of an administrator', async ({ api }) => {
  await api.put('/queues/%2F/q');
  const append = async (permissions?: typeof ALL) =>
    (await api.user('ann', 'administrator', permissions)).status('POST', '/queues/%2F/q/backlog', {
      messages: encodeBatch([]).toString('base64'),
    });
  expect([await append(), await append({ ...ALL, write: '' }), await append(ALL)]).toEqual([401, 401, 200]);
});

test('reading delayed messages by their id stops at 64 MiB', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  const body = Buffer.alloc(13 * 1024 * 1024);
  for (let count = 0; count < 6; count++) {
    channel.publish('later', '', body, { messageId: 'same', headers: { 'x-delay': 1000 } });
  }
  await channel.waitForConfirms();
  expect(await api.get('/delayed/%2F/later/same?truncate=1')).toHaveLength(5);
});

test("replacing all of a vhost's or a user's limits is logged", async () => {
  const { api, log } = await brokerWith([]);
  await api().put('/vhost-limits/%2F', { value: { 'max-queues': 7 } });
  await api().put('/user-limits/guest', { value: { 'max-channels': 8 } });
  expect(log()).toMatch(/Limits set .*"max-queues":7.*\n(.*\n)*Limits set .*"targetUser":"guest".*"max-channels":8/);
});

test("an exchange's impact lets clients in between its bindings", async ({ api, channel }) => {
  await channel.assertQueue('q');
  await channel.assertExchange('x', 'direct');
  for (const key of numbered(50)) await channel.bindQueue('q', 'x', key);
  const { pacer } = api.server.broker.context.tasks;
  const [isDue, rest] = [vi.spyOn(pacer, 'isDue').mockReturnValue(true), vi.spyOn(pacer, 'rest')];
  expect(await api.get('/exchanges/%2F/x/impact')).toMatchObject({ bindings: 50 });
  isDue.mockRestore();
  expect(rest.mock.calls.length).toBeGreaterThanOrEqual(2 * 50);
});

test('the report on groups reads no further once its caller has left', async ({ api, channel }) => {
  await channel.assertQueue('q', { arguments: { 'x-group-by': 'routing-key' } });
  send(channel, 'q', numbered(10));
  await channel.waitForConfirms();
  const queue = api.server.broker.vhosts.get('/')?.topology.queues.get('q');
  let readCount = 0;
  const report = await queue?.longestGroups?.(5, () => ++readCount > 3);
  expect([report, readCount]).toMatchObject([{ groups: [{ messages: 3 }], isExact: false }, 4]);
});
