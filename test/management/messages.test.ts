import type { ConfirmChannel } from 'amqplib';
import { expect, onTestFinished } from 'vitest';
import { folderWith } from '../support/folders.ts';
import { numbered, send, take, text } from '../support/messages.ts';
import { Api, test } from './support.ts';

const payloads = (messages: { payload: string }[]) => messages.map(({ payload }) => payload);
const browse = async (api: Api, queue: string) => (await api.get(`/queues/%2F/${queue}/messages`)).items;

/** Rejects each body from `work` into `dead`, by way of a fanout exchange that `work` shares with `bystander`. */
async function deadLetters(channel: ConfirmChannel, bodies: string[]) {
  await channel.assertQueue('dead');
  await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await channel.assertQueue('bystander');
  for (const queue of ['work', 'bystander']) await channel.bindQueue(queue, 'amq.fanout', '');
  for (const body of bodies) {
    channel.publish('amq.fanout', 'key', Buffer.from(body));
    channel.reject(await take(channel, 'work'), false);
  }
  await channel.checkQueue('dead');
}

test('properties and binary bodies go from HTTP to AMQP and back', async ({ api, channel }) => {
  await channel.assertQueue('q');
  const properties = {
    content_type: 'a/b',
    delivery_mode: 2,
    timestamp: 7,
    user_id: 'guest',
    headers: { n: [1, { a: true }] },
  };
  const message = { routing_key: 'q', properties, payload: '/wA=', payload_encoding: 'base64' };
  expect(await api.post('/exchanges/%2F/amq.default/publish', message)).toEqual({ routed: true });
  expect(await api.post('/exchanges/%2F//publish?explain=true', message)).toEqual({
    routed: true,
    queues: ['q'],
    outcomes: [{ queue: 'q', outcome: 'took' }],
    hidden: 0,
    duplicate: false,
    delayed: false,
  });
  expect(await take(channel, 'q')).toMatchObject({
    content: Buffer.from([255, 0]),
    properties: { contentType: 'a/b', timestamp: 7, headers: properties.headers },
  });
  expect(await api.post('/queues/%2F/q/get', { count: 5, ackmode: 'ack_requeue_false', encoding: 'auto' })).toEqual([
    { ...message, exchange: '', redelivered: false, message_count: 0, payload_bytes: 2 },
  ]);
  expect(await api.post('/exchanges/%2F/amq.direct/publish', message)).toEqual({ routed: false });
});

test.for([
  [{ properties: { user_id: 'ann' } }, 'user_id property'],
  [{ properties: { priority: 300 } }, 'properties.priority'],
  [{ properties: { headers: { a: 'x'.repeat(140_000) } } }, 'do not fit into a frame'],
  [{ payload: 'x'.repeat(2 ** 24 + 1) }, 'larger than configured max size'],
  [{ payload: '%%', payload_encoding: 'base64' }, 'is not base64'],
  [{ routing_key: 'full' }, 'Check queue limits'],
] as const)('a publish is refused with its cause (%#)', async ([fields, cause], { api }) => {
  await api.put('/queues/%2F/full', { arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } });
  const answer = await api.send('POST', '/exchanges/%2F/amq.default/publish', {
    routing_key: '',
    payload: '',
    ...fields,
  });
  expect(answer).toMatchObject({ status: 400, body: { reason: expect.stringContaining(cause) } });
});

test.for([
  ['ack_requeue_true', ['0', '1', '2'], []],
  ['reject_requeue_true', ['0', '1', '2'], []],
  ['ack_requeue_false', ['2'], []],
  ['reject_requeue_false', ['2'], ['0', '1']],
] as const)('get with %s leaves %j and dead-letters %j', async ([ackmode, left, dead], { api, channel }) => {
  await deadLetters(channel, []);
  send(channel, 'work', numbered(3));
  await channel.waitForConfirms();
  expect(await api.post('/queues/%2F/work/get', { count: 2, ackmode })).toMatchObject([
    { payload: '0', message_count: 2 },
    { payload: '1', message_count: 1 },
  ]);
  expect([payloads(await browse(api, 'work')), payloads(await browse(api, 'dead'))]).toEqual([left, dead]);
  expect((await api.get('/queues/%2F/work')).messages_unacknowledged).toBe(0);
});

test('browsing reads a page anywhere, from disk too, and changes nothing', async ({ api, channel }) => {
  await channel.assertQueue('q');
  send(channel, 'q', numbered(3000), { persistent: true });
  await channel.waitForConfirms();
  await api.restart();
  const page = await api.get('/queues/%2F/q/messages?page=700&page_size=3');
  expect(page).toMatchObject({ total_count: 3000, page_count: 1000 });
  expect(payloads(page.items)).toEqual(['2097', '2098', '2099']);
  const first = await take(await (await api.connect()).createChannel(), 'q');
  expect([text(first), first.fields]).toMatchObject(['0', { redelivered: false, messageCount: 2999 }]);
});

test('a truncated text stays text', async ({ api, channel }) => {
  await channel.assertQueue('q');
  send(channel, 'q', 'a€');
  await channel.waitForConfirms();
  expect((await api.get('/queues/%2F/q/messages?truncate=3')).items).toMatchObject([
    { payload: 'a', payload_encoding: 'string', payload_bytes: 4 },
  ]);
});

test('a body too large for an answer is refused by name, and costs no message', async () => {
  const api = new Api({ dataDir: folderWith(), maxMessageBytes: 2 ** 27 });
  await api.restart();
  onTestFinished(() => api.server.close());
  const channel = await (await api.connect()).createConfirmChannel();
  await channel.assertQueue('q');
  for (const body of [Buffer.from('small'), Buffer.alloc(2 ** 26 + 1, 'x')]) channel.sendToQueue('q', body);
  await channel.waitForConfirms();
  const get = (more = {}) =>
    api.send('POST', '/queues/%2F/q/get', { count: 5, ackmode: 'ack_requeue_false', encoding: 'auto', ...more });
  const refusal = { status: 400, body: { reason: expect.stringContaining('give truncate') } };

  expect(await api.send('GET', '/queues/%2F/q/messages')).toMatchObject(refusal);
  expect(payloads((await get()).body)).toEqual(['small']);
  expect(await get()).toMatchObject(refusal);
  expect(payloads((await get({ truncate: 3 })).body)).toEqual(['xxx']);
});

test('replay moves the chosen dead letters back, and no other queue gets a copy', async ({ api, channel }) => {
  await deadLetters(channel, ['a', 'b', 'c', 'd']);
  send(channel, 'dead', 'never died');
  await channel.waitForConfirms();
  const replay = (body: object) => api.post('/queues/%2F/dead/replay', body);
  expect(await replay({ ids: [(await browse(api, 'dead'))[2].id] })).toEqual({
    moved: 1,
    left: 4,
    unmovable: 0,
    full: [],
    missing: [],
  });
  await replay(null).catch(() => undefined);
  expect(await browse(api, 'dead'), 'a body of null moves nothing').toHaveLength(4);
  expect(await replay({ reason: 'expired' })).toMatchObject({ moved: 0 });
  expect(await replay({ count: 1 })).toMatchObject({ moved: 1 });
  expect(await api.status('POST', '/queues/%2F/dead/replay', { cuont: 1 })).toBe(400);
  expect(await api.status('POST', '/queues/%2F/dead/replay', { to: 'nowhere' })).toBe(404);
  expect(await replay({})).toEqual({ moved: 2, left: 1, unmovable: 1, full: [], missing: [] });
  expect(payloads(await browse(api, 'work'))).toEqual(['c', 'a', 'b', 'd']);
  expect(await browse(api, 'bystander')).toHaveLength(4);
  expect(await replay({ to: 'work' })).toEqual({ moved: 1, left: 0, unmovable: 0, full: [], missing: [] });
});

test('delayed messages are listed in due order, cancelled and released', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('due');
  await channel.bindQueue('due', 'later', '');
  for (const [id, delay] of [
    ['c', 3000],
    ['a/1', 1000],
    ['b', 2000],
  ] as const) {
    channel.publish('later', 'key', Buffer.from(id), { messageId: id, headers: { 'x-delay': delay } });
  }
  await channel.waitForConfirms();
  expect(await api.get('/delayed/%2F/later?page_size=2')).toMatchObject({
    total_count: 3,
    items: [{ message_id: 'a/1', routing_key: 'key', due_at: api.messageClock.now() + 1000 }, { message_id: 'b' }],
  });
  expect(await api.status('DELETE', '/delayed/%2F/later/a%2F1')).toBe(204);
  expect(await api.status('DELETE', '/delayed/%2F/later/a%2F1')).toBe(404);
  expect(await api.status('POST', '/delayed/%2F/later/c/release')).toBe(204);
  await api.advance('messageClock', 5000);
  expect(payloads(await browse(api, 'due'))).toEqual(['c', 'b']);
  expect(await api.status('GET', '/delayed/%2F/amq.direct')).toBe(404);
});

test('an explanation follows bindings and alternates, publishes nothing, and hides what the user may not read', async ({
  api,
  channel,
}) => {
  await channel.assertExchange('open', 'topic', { alternateExchange: 'open-gone' });
  for (const queue of ['open-q', 'secret']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'open', 'a.*');
  }
  const path = '/exchanges/%2F/open/explain';
  expect((await api.post(path, { routing_key: 'b', headers: { BCC: ['a.b'] } })).queues.sort()).toEqual([
    'open-q',
    'secret',
  ]);
  expect(await api.post(path, { routing_key: 'b' })).toMatchObject({
    queues: [],
    steps: [
      { exchange: 'open', reason: "No binding matches the routing key 'b'.", alternate_exchange: 'open-gone' },
      { exchange: 'open-gone', via: 'alternate', reason: expect.stringContaining('does not exist') },
    ],
  });
  const seen = await (await api.user('ann', 'management', { read: '^open' })).post(path, { routing_key: 'a.b' });
  expect(seen).toMatchObject({
    queues: ['open-q'],
    steps: [{ matched: [{ destination: 'open-q', routing_key: 'a.*' }] }],
  });
  expect((await api.get('/overview')).queue_totals.messages).toBe(0);
  expect((await api.get('/dropped/%2F')).items).toEqual([]);
});

test('drops are listed newest first, as far as the user may read', async ({ api, channel }) => {
  await channel.assertQueue('short', { messageTtl: 100 });
  send(channel, 'short', numbered(2));
  channel.publish('amq.direct', 'lost', Buffer.from(''));
  await channel.waitForConfirms();
  await api.advance('messageClock', 100);
  expect((await api.get('/dropped/%2F')).items).toMatchObject([
    { reason: 'expired', queue: 'short', count: 2 },
    { reason: 'unroutable', exchange: 'amq.direct', routing_key: 'lost', queue: null, count: 1 },
  ]);
  const ann = await api.user('ann', 'management', { read: '^short$' });
  expect((await ann.get('/dropped')).items).toMatchObject([{ queue: 'short' }]);
});
