// Features that work alone, tried against each other.
import { expect, vi } from 'vitest';
import { OPERATOR } from '../../src/broker/auth/authorizer.ts';
import { OPERATOR_PRINCIPAL } from '../../src/broker/auth/backend.ts';
import { inLocalSession } from '../../src/broker/session/local-session.ts';
import { Message } from '../../src/model/message.ts';
import type { StreamQueue } from '../../src/queue/stream/stream-queue.ts';
import { confirmed, numbered, publish, send, take } from '../support/messages.ts';
import { type Api, test } from './support.ts';

const STREAM = { arguments: { 'x-queue-type': 'stream' } };
const AT_LEAST_ONCE = {
  deadLetterExchange: '',
  deadLetterRoutingKey: 'dead',
  arguments: { 'x-queue-type': 'quorum', 'x-dead-letter-strategy': 'at-least-once' },
};

const bodiesIn = async (api: Api, queue: string) =>
  (await api.get(`/queues/%2F/${queue}/messages`)).items.map(({ payload }) => payload);
const dropsOf = async (api: Api) => (await api.get('/dropped/%2F')).items.map(({ reason, count }) => [reason, count]);

test('the firehose shows what a stream delivers', async ({ api, channel }) => {
  await channel.assertQueue('log', STREAM);
  await channel.assertQueue('traces');
  await channel.bindQueue('traces', 'amq.rabbitmq.trace', 'deliver.#');
  await api.put('/vhosts/%2F', { tracing: true });
  await confirmed(channel, '', 'log', 'stored');
  await channel.prefetch(10);
  await channel.consume('log', () => undefined, { arguments: { 'x-stream-offset': 'first' } });
  await api.server.idle();
  expect(await bodiesIn(api, 'traces')).toEqual(['stored']);
  await confirmed(channel, '', 'log', 'live');
  expect(await bodiesIn(api, 'traces')).toEqual(['stored', 'live']);
});

test("a stream's place can be deleted while its start is being looked for", async ({ api, channel }) => {
  await channel.assertQueue('log', STREAM);
  await confirmed(channel, '', 'log');
  const { readers } = api.server.broker.vhosts.get('/').topology.queues.get('log') as StreamQueue;
  let endSearch: (offset: number) => void;
  vi.spyOn(readers, 'locate').mockReturnValue(new Promise((resolve) => (endSearch = resolve)));
  await channel.prefetch(1);
  const { consumerTag } = await channel.consume('log', () => undefined, { arguments: { 'x-stream-group': 'g' } });
  await channel.cancel(consumerTag);
  await api.delete('/stream-places/%2F/log/group/g');
  const logError = vi.spyOn(api.server.broker.context.log, 'error');
  endSearch(0);
  await api.server.idle();
  expect(logError).not.toHaveBeenCalled();
});

test.for(['drop-head', 'reject-publish', 'reject-publish-dlx'])(
  'at-least-once holds and counts dead letters under a length limit with %s',
  async (overflow, { api, channel }) => {
    await channel.assertQueue('work', { ...AT_LEAST_ONCE, maxLength: 5, overflow });
    send(channel, 'work', ['held', 'purged']);
    channel.reject(await take(channel, 'work'), false);
    expect(await channel.purgeQueue('work')).toEqual({ messageCount: 1 });
    await api.restart();
    expect(await api.get('/queues/%2F/work')).toMatchObject({ messages: 1, messages_dlx: 1, message_bytes: 4 });
    expect((await api.get('/overview')).queue_totals.messages).toBe(1);

    await api.put('/queues/%2F/dead', { durable: true });
    await api.advance('messageClock', 1000);
    expect(await bodiesIn(api, 'dead')).toEqual(['held']);
    expect(await api.get('/queues/%2F/work')).toMatchObject({ messages: 0, messages_dlx: 0 });
  },
);

test('with drop-head the length limit bounds held dead letters apart from live messages', async ({ api, channel }) => {
  await channel.assertQueue('work', { ...AT_LEAST_ONCE, maxLength: 2 });
  for (const body of numbered(5)) {
    send(channel, 'work', body);
    channel.reject(await take(channel, 'work'), false);
  }
  send(channel, 'work', ['a', 'b']);
  await channel.waitForConfirms();
  await channel.assertQueue('dead');
  await api.advance('messageClock', 1000);
  expect([await bodiesIn(api, 'work'), await bodiesIn(api, 'dead')]).toEqual([
    ['a', 'b'],
    ['3', '4'],
  ]);
  expect(await dropsOf(api)).toEqual([['unroutable', 3]]);
});

test.for([
  ['a shorter interval', { 'x-rate-limit': 5, 'x-rate-interval': 1 }, { 'rate-limit': 10 }],
  ['an interval alone', { 'x-rate-interval': 1 }, { 'rate-limit': 10 }],
  ['a lower rate', { 'x-rate-limit': 100, 'x-rate-interval': 60_000 }, { 'rate-limit': 100, 'rate-interval': 60_000 }],
] as const)("an operator's 10 deliveries a second against %s", async ([_, given, expected], { api }) => {
  await api.put('/operator-policies/%2F/cap', { pattern: '', definition: { 'rate-limit': 10 } });
  await api.put('/queues/%2F/jobs', { arguments: given });
  const { effective_settings: settings } = await api.get('/queues/%2F/jobs');
  expect(Object.fromEntries(settings.map(({ name, value }) => [name, value]))).toEqual(expected);
});

test('what a recent-history exchange keeps is not called dropped', async ({ api, channel }) => {
  await channel.assertExchange('news', 'x-recent-history');
  await channel.assertQueue('brief', { messageTtl: 0, deadLetterExchange: 'news' });
  publish(channel, 'news', '', 'published');
  send(channel, 'brief', 'expired');
  publish(channel, 'news', '', 'unwanted', { headers: { 'x-recent-history-no-store': true } });
  await channel.waitForConfirms();
  expect(await dropsOf(api)).toEqual([['unroutable', 1]]);
  const { steps } = await api.post('/exchanges/%2F/news/explain', { routing_key: '' });
  expect(steps[0].reason).toContain('keeps the message');

  await channel.assertQueue('late');
  await channel.bindQueue('late', 'news', '');
  expect(await bodiesIn(api, 'late')).toEqual(['published', 'expired']);
});

test('names that are too long for one key are refused, and block nobody', async ({ api, channel }) => {
  const name = '"'.repeat(255);
  const inPath = encodeURIComponent(name);
  await api.put(`/vhosts/${inPath}`);
  await api.put(`/users/${inPath}`, { password: 'secret', tags: '' });
  const grant = { exchange: '\u0001'.repeat(255), write: '.*', read: '.*' };
  expect(await api.send('PUT', `/topic-permissions/${inPath}/${inPath}`, grant)).toMatchObject({
    status: 400,
    text: expect.stringContaining('too long'),
  });
  expect(await confirmed(channel, 'amq.fanout', '')).toBe('ack');
});

test('a vhost that fails to load leaves nothing behind', async ({ api, channel }) => {
  await channel.assertExchange('once', 'x-message-deduplication');
  const { vhosts, engine, context } = api.server.broker;
  const { spec } = vhosts.get('/');
  await vhosts.unload(vhosts.get('/'), 'moving');
  const keyspace = engine.keyspace(spec.keyspaceId);
  const range: typeof keyspace.range = (wanted) =>
    context.cache.sheddable.size > 0 ? Promise.reject(new Error('unreachable')) : keyspace.range(wanted);
  vi.spyOn(engine, 'keyspace').mockReturnValueOnce({ ...keyspace, range });
  const stopWatching = vi.fn();
  vi.spyOn(api.messageClock, 'onWallStep').mockReturnValue({ cancel: stopWatching });

  await expect(vhosts.load(spec)).rejects.toThrow('unreachable');
  expect([context.cache.sheddable.size, stopWatching.mock.calls.length]).toEqual([0, 1]);
});

test('a grouped queue stops at 250,000 unacked messages, and goes on after an ack', async ({ api, channel }) => {
  await channel.assertQueue('jobs', { durable: false, arguments: { 'x-group-by': 'header:customer' } });
  const vhost = api.server.broker.vhosts.get('/');
  const queue = vhost.topology.queues.get('jobs');
  const message = Message.from('', 'jobs', {}, Buffer.alloc(0));
  await inLocalSession('worker', OPERATOR_PRINCIPAL, vhost, OPERATOR.authorizer, async (session) => {
    const options = { tag: 'worker', noAck: false, exclusive: false, arguments: new Map() };
    session.subscribe('jobs', options, { deliver: () => undefined, cancelled: () => undefined }).wake();
    for (let count = 0; count < 250_002; count++) session.publish(message, 0);
    await api.server.idle();
    expect([queue.state, queue.stats().unacked, queue.readyCount]).toEqual(['group-limited', 250_000, 2]);
    session.settle(1, false, 'ack');
    expect([queue.stats().unacked, queue.readyCount]).toEqual([250_000, 1]);
    session.settle(0, true, 'ack');
    await api.server.idle();
    expect([queue.state, queue.stats().unacked, queue.readyCount]).toEqual(['running', 1, 0]);
  });
});

test('a filter finds a header whose name is not ASCII', async ({ api, channel }) => {
  await channel.assertQueue('shirts');
  for (const size of ['S', 'M']) await confirmed(channel, '', 'shirts', size, { headers: { größe: size } });
  const { items } = await api.get(`/queues/%2F/shirts/messages?header=${encodeURIComponent('größe=M')}`);
  expect(items.map(({ payload }) => payload)).toEqual(['M']);
});
