import type { ConfirmChannel, Message } from 'amqplib';
import { expect } from 'vitest';
import { type Api, basic, test } from '../management/support.ts';
import { numbered, send } from '../support/messages.ts';
import { FIRST, offsetOf, range, STREAM, TRACKED } from './support.ts';

const QUEUE = '/queues/%2F/log';
const PLACES = '/stream-places/%2F/log';

/** Ten messages, a minute apart. Returns the time of the first. */
async function fill(api: Api, channel: ConfirmChannel, args = {}) {
  await api.put(QUEUE, { durable: true, arguments: { ...STREAM, ...args } });
  const startMs = Math.floor(api.messageClock.now());
  for (const body of numbered(10)) {
    send(channel, 'log', body);
    await channel.waitForConfirms();
    await api.advance('messageClock', 60_000);
  }
  return startMs;
}

async function consume(channel: ConfirmChannel, args: object, prefetch = 100) {
  const received: Message[] = [];
  await channel.prefetch(prefetch);
  await channel.consume('log', (message) => message && received.push(message), { arguments: args, consumerTag: 'app' });
  return received;
}

const metrics = async (api: Api) =>
  (await fetch(`${api.server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } })).text();

test('a stream shows its counts, and is no part of the backlog', async ({ api, channel }) => {
  const startMs = await fill(api, channel);
  await consume(channel, FIRST);
  expect(await api.get(QUEUE)).toMatchObject({
    ...{ type: 'stream', messages: 10, messages_ready: 10, messages_unacknowledged: 0, message_bytes: 10 },
    ...{ consumers: 1, oldest_message_age_ms: null, segments: 1 },
    stream: { first_offset: 0, next_offset: 10, first_stored_at: startMs, last_stored_at: startMs + 540_000 },
  });
  expect((await api.get('/overview')).queue_totals).toMatchObject({ messages: 0, messages_ready: 0 });
  expect(await api.status('DELETE', `${QUEUE}/contents`)).toBe(400);
  expect(await api.status('POST', `${QUEUE}/get`, { count: 1, ackmode: 'ack_requeue_true' })).toBe(400);
  expect((await api.send('POST', `${QUEUE}/replay`, {})).body.reason).toContain('replay not supported by stream');
});

test('it can be read from any offset or time, paged, and asked for one message', async ({ api, channel }) => {
  const startMs = await fill(api, channel);
  const read = async (from: string) => {
    const { items } = await api.get(`${QUEUE}/messages?page_size=2&from=${encodeURIComponent(from)}`);
    return [items.map(({ payload }: { payload: string }) => payload).join(), items[0]?.offset];
  };
  expect(await read('first')).toEqual(['0,1', 0]);
  expect(await read('7')).toEqual(['7,8', 7]);
  expect(await read('last')).toEqual(['9', 9]);
  expect(await read('next')).toEqual(['', undefined]);
  expect(await read('3m')).toEqual(['7,8', 7]);
  expect(await read(new Date(startMs + 60_001).toISOString())).toEqual(['2,3', 2]);
  expect((await api.send('GET', '/queues/%2F/log/messages?from=yesterday')).body.reason).toContain('an age such as');

  expect((await api.get(`${QUEUE}/messages?from=5&search=3`)).items).toEqual([]);
  await api.put('/queues/%2F/plain');
  expect((await api.send('GET', '/queues/%2F/plain/messages?from=5')).body.reason).toContain('not a stream');

  await api.post('/queues/%2F/log/truncate', { before: 3 });
  expect(await api.get(`${QUEUE}/messages?page=2&page_size=5`)).toMatchObject({
    total_count: 7,
    items: [{ id: '8' }, { id: '9' }],
  });
  expect((await api.get(`${QUEUE}/messages/4`)).payload).toBe('4');
  for (const id of ['2', '10', '04', 'x']) expect(await api.status('GET', `${QUEUE}/messages/${id}`)).toBe(404);
});

test('truncation drops up to an offset or a time, and overtaken readers are counted', async ({ api, channel }) => {
  await fill(api, channel);
  const received = await consume(channel, FIRST, 1);
  const truncate = (before: unknown) => api.send('POST', '/queues/%2F/log/truncate', { before });
  expect((await truncate(4)).body).toEqual({ dropped: 4, first_offset: 4 });
  expect((await truncate(2)).body).toEqual({ dropped: 0, first_offset: 4 });
  expect((await truncate('4m')).body).toEqual({ dropped: 2, first_offset: 6 });
  expect((await truncate(11)).status).toBe(400);
  channel.ackAll();
  await expect.poll(() => received.map(offsetOf)).toEqual([0, 6]);
  expect((await api.get(QUEUE)).stream).toMatchObject({ readers_overtaken: 1, messages_missed: 5 });
  expect(await metrics(api)).toContain('leveret_stream_messages_missed_total{vhost="/",queue="log"} 5\n');

  await api.restart();
  expect(await api.get(QUEUE)).toMatchObject({ messages: 4, message_bytes: 4, stream: { first_offset: 6 } });
});

test('places show their lag, and can be moved and deleted', async ({ api, channel }) => {
  await fill(api, channel);
  const received = await consume(channel, TRACKED);
  await expect.poll(() => received.length).toBe(10);
  channel.ack(received[3] as Message, true);
  const place = { vhost: '/', stream: 'log', kind: 'consumer', name: 'app', messages_missed: 0, consumers: 1 };
  await expect.poll(() => api.get('/stream-places')).toEqual([{ ...place, offset: 4, lag: 6 }]);
  expect(await metrics(api)).toContain(
    'leveret_stream_place_lag{vhost="/",queue="log",kind="consumer",place="app"} 6\n',
  );

  // The consumer goes on from there at once, and its acks of older deliveries move nothing.
  expect(await api.put(`${PLACES}/consumer/app`, { to: '2m' })).toEqual({ ...place, offset: 8, lag: 2 });
  await expect.poll(() => received.map(offsetOf)).toEqual([...range(0, 10), 8, 9]);
  channel.ack(received[9] as Message, true);
  expect(await api.status('DELETE', `${PLACES}/consumer/app`)).toBe(409);
  expect(await api.status('PUT', `${PLACES}/group/new`, { to: 'last' })).toBe(201);
  expect(await api.status('PUT', `${PLACES}/group/new`, { to: 11 })).toBe(400);
  expect(await api.status('PUT', `${PLACES}/team/new`, { to: 1 })).toBe(400);

  await api.restart();
  expect(await api.get(PLACES)).toMatchObject([
    { name: 'app', offset: 8 },
    { name: 'new', offset: 9 },
  ]);
  await api.delete(`${PLACES}/consumer/app`);
  await api.restart();
  expect(await api.get(PLACES)).toMatchObject([{ name: 'new' }]);
});

test('reading and moving places need read permission, and truncation needs configure', async ({ api, channel }) => {
  await fill(api, channel);
  const users = [await api.user('none', 'management', {}), await api.user('reader', 'management', { read: '.*' })];
  const statuses = (method: string, path: string, body?: object) =>
    Promise.all(users.map((user) => user.status(method, path, body)));
  expect(await statuses('GET', '/queues/%2F/log/messages')).toEqual([401, 200]);
  expect(await statuses('PUT', `${PLACES}/group/g`, { to: 0 })).toEqual([401, 201]);
  expect(await statuses('DELETE', `${PLACES}/group/g`)).toEqual([401, 204]);
  expect(await statuses('POST', '/queues/%2F/log/truncate', { before: 1 })).toEqual([401, 401]);
});

test('a policy wins over the argument, and one with a key for other queues passes over it', async ({
  api,
  channel,
}) => {
  const policy = (definition: object) => api.put('/policies/%2F/p', { pattern: '', 'apply-to': 'all', definition });
  await policy({ 'max-age': '1D' });
  await fill(api, channel, { 'x-max-age': '150s' });
  expect(await api.get(QUEUE)).toMatchObject({ policy: 'p', messages: 10 });
  await policy({ 'max-age': '330s' });
  await expect.poll(async () => (await api.get(QUEUE)).messages).toBe(5);
  await policy({ 'max-age': '1D', 'message-ttl': 5 });
  await api.advance('messageClock', 1000);
  await expect.poll(async () => (await api.get(QUEUE)).messages).toBe(2);
  await api.put('/operator-policies/%2F/o', {
    pattern: '',
    'apply-to': 'streams',
    definition: { 'max-length-bytes': 1 },
  });
  await expect.poll(async () => (await api.get(QUEUE)).messages).toBe(1);
  for (const [kind, age] of [
    ['operator-policies', '1h'],
    ['policies', '1d'],
  ]) {
    expect(await api.status('PUT', `/${kind}/%2F/bad`, { pattern: '', definition: { 'max-age': age } })).toBe(400);
  }
});

test("a stream can be a vhost's default type, and goes through definitions", async ({ api }) => {
  await api.put('/vhosts/events', { default_queue_type: 'stream' });
  await api.put('/permissions/events/guest', { configure: '.*', write: '.*', read: '.*' });
  await api.put('/queues/events/lasting', { durable: true, arguments: { 'x-max-age': '7D' } });
  await api.put('/queues/events/fleeting', { durable: true, auto_delete: true });
  const definitions = await api.get('/definitions');
  await api.delete('/vhosts/events');
  await api.post('/definitions', definitions);
  expect(await api.get('/queues/events?sort=name')).toMatchObject([
    { name: 'fleeting', type: 'classic' },
    { name: 'lasting', type: 'stream', arguments: { ...STREAM, 'x-max-age': '7D' } },
  ]);
});
