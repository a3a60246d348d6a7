// The API reports what happened, and only to those who may know.
import { expect } from 'vitest';
import { numbered, publish, send, take } from '../support/messages.ts';
import { ALL, test } from './support.ts';

const DELAYED_TOPIC = { arguments: { 'x-delayed-type': 'topic' } };
const delayed = (messageId: string) => ({ messageId, headers: { 'x-delay': 60_000 } });

test('a publish names what each queue did, and counts those that the user may not read', async ({ api, channel }) => {
  await channel.assertQueue('plain');
  await channel.assertQueue('secret');
  await channel.assertQueue('full', { maxLength: 1, overflow: 'reject-publish' });
  await channel.assertQueue('once', { arguments: { 'x-message-deduplication': true } });
  for (const queue of ['plain', 'secret', 'full', 'once']) await channel.bindQueue(queue, 'amq.fanout', '');
  const user = await api.user('app', 'management', { write: '.*', read: '^(plain|full|once)$' });
  const body = { routing_key: '', payload: 'x', properties: { headers: { 'x-deduplication-header': 'k' } } };
  const post = () => user.send('POST', '/exchanges/%2F/amq.fanout/publish?explain=true', body);
  const outcomesOf = ({ body }) => Object.fromEntries(body.outcomes.map(({ queue, outcome }) => [queue, outcome]));

  const [first, second] = [await post(), await post()];
  expect([first.status, outcomesOf(first)]).toEqual([200, { plain: 'took', full: 'took', once: 'took' }]);
  expect([second.status, outcomesOf(second)]).toEqual([400, { plain: 'took', full: 'refused', once: 'duplicate' }]);
  expect([first.body.hidden, second.body.hidden]).toEqual([1, 1]);
});

test('a release says that its message reached no queue', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', DELAYED_TOPIC);
  publish(channel, 'later', 'key', 'x', delayed('id'));
  await channel.waitForConfirms();
  const path = '/delayed/%2F/later/id/release?explain=true';
  expect(await api.post(path)).toEqual({ released: 1, unroutable: 1, refused: 0 });
  expect((await api.send('POST', path)).body.reason).toContain('may just have fallen due');
});

test('a flood of one reason hides no other, and totals are exact', async ({ api, channel }) => {
  await channel.assertQueue('short', { maxLength: 0 });
  await channel.assertQueue('unused', { expires: 1000 });
  send(channel, 'short', 'x');
  send(channel, 'unused', ['a', 'b']);
  for (const key of numbered(1500)) publish(channel, 'amq.direct', key);
  await channel.waitForConfirms();
  await api.advance('messageClock', 1000);
  const totals = (await api.get('/dropped-totals/%2F')).filter(({ count }) => count > 0);
  expect(Object.fromEntries(totals.map(({ reason, count }) => [reason, count]))).toEqual({
    unroutable: 1500,
    overflow: 1,
    queue_expired: 2,
  });
  expect((await api.get('/dropped/%2F?reason=overflow')).items).toMatchObject([{ queue: 'short', count: 1 }]);
});

test('a consumer shows its own timeout and its unacked count, and an empty get is counted', async ({
  api,
  channel,
}) => {
  await channel.assertQueue('work');
  await channel.consume('work', () => undefined, { arguments: { 'x-consumer-timeout': 70_000 } });
  send(channel, 'work', ['a', 'b']);
  await channel.waitForConfirms();
  expect(await api.get('/consumers')).toMatchObject([{ consumer_timeout: 70_000, messages_unacknowledged: 2 }]);
  await api.post('/queues/%2F/work/get', { count: 1, ackmode: 'ack_requeue_true' });
  expect((await api.get('/queues/%2F/work')).message_stats.get_empty).toBe(1);
});

test('one message is read by its id', async ({ api, channel }) => {
  await channel.assertQueue('work');
  send(channel, 'work', ['a', 'b']);
  await channel.waitForConfirms();
  const [first, second] = (await api.get('/queues/%2F/work/messages')).items;
  await channel.get('work', { noAck: true });
  expect((await api.get(`/queues/%2F/work/messages/${second.id}`)).payload).toBe('b');
  for (const id of [first.id, 'nonsense']) expect(await api.status('GET', `/queues/%2F/work/messages/${id}`)).toBe(404);
});

test("another connection's exclusive queue cannot be browsed", async ({ api, channel }) => {
  await channel.assertQueue('mine', { exclusive: true });
  const { status, body } = await api.send('GET', '/queues/%2F/mine/messages');
  expect([status >= 400, body.reason]).toEqual([true, expect.stringContaining('exclusive')]);
});

test('topic permissions cover delayed messages and drops', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', DELAYED_TOPIC);
  for (const key of ['own', 'other']) {
    publish(channel, 'later', key, 'x', delayed(key));
    publish(channel, 'later', key);
  }
  await channel.waitForConfirms();
  const user = await api.user('app', 'management', ALL);
  await api.put('/topic-permissions/%2F/app', { exchange: 'later', write: '^own$', read: '^own$' });
  for (const path of ['/delayed/%2F/later', '/dropped/%2F']) {
    expect((await user.get(path)).items).toMatchObject([{ routing_key: 'own' }]);
  }
  expect(await user.status('DELETE', '/delayed/%2F/later/other')).toBe(404);
  expect(await user.status('POST', '/delayed/%2F/later/other/release')).toBe(404);
  const publisher = await (await api.connect('app')).createConfirmChannel();
  publish(publisher, 'later', 'own', '', { headers: { 'x-delay-cancel': 'other' } });
  await publisher.waitForConfirms();
  expect((await api.get('/exchanges/%2F/later')).messages_delayed).toBe(2);
});

test('a replay trusts no x-death that a publisher wrote', async ({ api, channel }) => {
  for (const queue of ['dead', 'victim']) await channel.assertQueue(queue);
  await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  const death = { queue: 'victim', reason: 'rejected', count: 1, exchange: '', 'routing-keys': ['victim'] };
  const forged = { headers: { 'x-death': [death], 'x-last-death-queue': 'victim' } };
  send(channel, 'dead', 'never died', forged);
  send(channel, 'work', 'died', forged);
  channel.reject(await take(channel, 'work'), false);
  await channel.checkQueue('dead');
  expect(await api.post('/queues/%2F/dead/replay')).toMatchObject({ moved: 1, unmovable: 1 });
  const countIn = async (queue: string) => (await channel.checkQueue(queue)).messageCount;
  expect([await countIn('victim'), await countIn('work')]).toEqual([0, 1]);
});
