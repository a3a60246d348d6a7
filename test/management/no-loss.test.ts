// Where two features meet, default settings must not lose a message.
import type { ConfirmChannel } from 'amqplib';
import { expect } from 'vitest';
import { numbered, publish, send, take, text } from '../support/messages.ts';
import { type Api, test } from './support.ts';

const HOUR_MS = 3_600_000;
const DELAYED = { arguments: { 'x-delayed-type': 'fanout' } };
const QUORUM = { 'x-queue-type': 'quorum' };
const INTO_DEAD = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };

const browse = async (api: Api, queue: string) => (await api.get(`/queues/%2F/${queue}/messages`)).items;
const bodiesIn = async (api: Api, queue: string) => (await browse(api, queue)).map(({ payload }) => payload);
const pendingIn = async (api: Api, exchange: string) => (await api.get(`/exchanges/%2F/${exchange}`)).messages_delayed;

async function kill(channel: ConfirmChannel, queue: string, bodies: string[]) {
  for (const body of bodies) {
    send(channel, queue, body);
    channel.reject(await take(channel, queue), false);
  }
  await channel.checkQueue(queue);
}

test.for([
  ['a delivery limit', { ...QUORUM, 'x-delivery-limit': 0 }, 5],
  ['a length limit', { 'x-max-length': 1 }, 4],
] as const)('a stop keeps what %s sends to a delayed exchange', async ([_, limit, dead], { api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', DELAYED);
  await channel.assertQueue('work', { deadLetterExchange: 'later', arguments: limit });
  for (const body of numbered(5)) {
    send(channel, 'work', body, { headers: { 'x-delay': HOUR_MS } });
    await take(channel, 'work');
  }
  await api.restart();
  expect([await pendingIn(api, 'later'), (await bodiesIn(api, 'work')).length]).toEqual([dead, 5 - dead]);
});

test.for([2 * HOUR_MS, -2 * HOUR_MS])(
  'stored times outlast a clock step of %i ms',
  async (stepMs, { api, channel }) => {
    await channel.assertExchange('later', 'x-delayed-message', DELAYED);
    await channel.assertQueue('due');
    await channel.bindQueue('due', 'later', '');
    const window = { 'x-message-deduplication': true, 'x-cache-ttl': HOUR_MS };
    await channel.assertQueue('ttl', { messageTtl: HOUR_MS, arguments: window });
    const keyed = (key: string) => ({ headers: { 'x-deduplication-header': key } });
    for (const moment of ['before', 'after']) {
      if (moment === 'after') api.messageClock.stepWall(stepMs);
      send(channel, 'ttl', moment, keyed(moment));
      publish(channel, 'later', '', moment, { headers: { 'x-delay': HOUR_MS } });
      await channel.waitForConfirms();
    }

    await api.restart();
    await api.advance('messageClock', HOUR_MS - 1);
    const again = await (await api.connect()).createConfirmChannel();
    for (const key of ['before', 'after']) send(again, 'ttl', 'duplicate', keyed(key));
    await again.waitForConfirms();
    expect([await bodiesIn(api, 'ttl'), await bodiesIn(api, 'due')]).toEqual([['before', 'after'], []]);
    const { items } = await api.get('/delayed/%2F/later');
    expect(items[0].due_at).toBe(api.messageClock.wallNow() + 1);
    await api.advance('messageClock', 1);
    expect([await bodiesIn(api, 'ttl'), await bodiesIn(api, 'due')]).toEqual([[], ['before', 'after']]);
  },
);

test.for([false, true])(
  'a resend is dropped and a retry kept while the original is unacked and on disk only, restarted %s',
  async (restarts, { api, channel }) => {
    await channel.assertQueue('once', { arguments: { 'x-message-deduplication': true } });
    const headers = { 'x-deduplication-header': 'key' };
    send(channel, 'once', 'original', { headers });
    await channel.waitForConfirms();
    if (restarts) await api.restart();
    await (await (await api.connect()).createChannel()).get('once');
    api.server.broker.context.cache.freeMemory(Infinity);

    const publisher = await (await api.connect()).createConfirmChannel();
    send(publisher, 'once', 'resend', { headers });
    await publisher.waitForConfirms();
    api.server.broker.context.cache.freeMemory(Infinity);
    send(publisher, 'once', 'retry', { headers: { ...headers, attempt: 2 } });
    await publisher.waitForConfirms();
    expect(await bodiesIn(api, 'once')).toEqual(['retry']);
  },
);

test('a replay stops at a full queue, and pushes nothing out of it', async ({ api, channel }) => {
  await channel.assertQueue('dead');
  await channel.assertQueue('work', { ...INTO_DEAD, maxLength: 3 });
  await kill(channel, 'work', numbered(4));
  send(channel, 'work', 'live');
  await channel.waitForConfirms();
  expect(await api.post('/queues/%2F/dead/replay')).toEqual({
    moved: 2,
    left: 2,
    unmovable: 2,
    full: ['work'],
    missing: [],
  });
  expect([await bodiesIn(api, 'work'), await bodiesIn(api, 'dead')]).toEqual([
    ['live', '0', '1'],
    ['2', '3'],
  ]);
});

test('a replay takes only what was there at its start', async ({ api, channel }) => {
  await channel.assertQueue('dead');
  await channel.assertQueue('work', INTO_DEAD);
  const seen = new Map<string, number>();
  await channel.consume('work', (message) => {
    seen.set(text(message), (seen.get(text(message)) ?? 0) + 1);
    channel.reject(message, false);
  });
  const deadCount = async () => (await channel.checkQueue('dead')).messageCount;
  send(channel, 'work', numbered(3000));
  await expect.poll(deadCount).toBe(3000);
  expect((await api.post('/queues/%2F/dead/replay')).moved).toBe(3000);
  await expect.poll(deadCount).toBe(3000);
  expect(new Set(seen.values())).toEqual(new Set([2]));
});

test('with only_dead, a replay into another queue leaves what never died', async ({ api, channel }) => {
  for (const queue of ['dead', 'other']) await channel.assertQueue(queue);
  await channel.assertQueue('work', INTO_DEAD);
  send(channel, 'dead', 'healthy');
  await kill(channel, 'work', ['died']);
  await api.post('/queues/%2F/dead/replay', { to: 'other', only_dead: true });
  expect([await bodiesIn(api, 'other'), await bodiesIn(api, 'dead')]).toEqual([['died'], ['healthy']]);
});

test('the default delivery limit parks a message, which a replay brings back', async ({ api, channel }) => {
  await channel.assertQueue('work', { arguments: QUORUM });
  send(channel, 'work', 'poison');
  for (const _ of numbered(21)) channel.reject(await take(channel, 'work'), true);
  expect(await channel.get('work')).toBe(false);

  await api.restart();
  expect(await api.get('/queues/%2F/work')).toMatchObject({ messages: 1, messages_ready: 0, messages_parked: 1 });
  expect(await browse(api, 'work')).toMatchObject([{ payload: 'poison', state: 'parked' }]);
  expect((await api.post('/queues/%2F/work/replay')).moved).toBe(1);
  expect(text(await take(await (await api.connect()).createChannel(), 'work'))).toBe('poison');
});

test('a delivery limit that was asked for still drops', async ({ api, channel }) => {
  await channel.assertQueue('work', { arguments: { ...QUORUM, 'x-delivery-limit': 0 } });
  send(channel, 'work', 'poison');
  channel.reject(await take(channel, 'work'), true);
  await channel.checkQueue('work');
  expect((await api.get('/queues/%2F/work')).messages).toBe(0);
});

test.for(['ack_requeue_true', 'reject_requeue_true'])('%s uses up no delivery', async (ackmode, { api, channel }) => {
  await channel.assertQueue('work', { arguments: { ...QUORUM, 'x-delivery-limit': 0, 'x-delayed-retry-min': 5000 } });
  send(channel, 'work', 'kept');
  await channel.waitForConfirms();
  for (const redelivered of [false, true, true]) {
    expect(await api.post('/queues/%2F/work/get', { count: 1, ackmode })).toMatchObject([{ redelivered }]);
  }
});

test('after downtime, expired messages push no live one over the length limit', async ({ api, channel }) => {
  await channel.assertQueue('work', { maxLength: 2 });
  send(channel, 'work', 'live');
  await take(channel, 'work');
  send(channel, 'work', ['a', 'b'], { expiration: 1000 });
  await channel.waitForConfirms();
  // The vhost's timers stop first, so the messages are still there when the unacked one comes back.
  api.server.broker.vhosts.get('/').stop();
  api.messageClock.advance(1000);
  await api.restart();
  expect(await bodiesIn(api, 'work')).toEqual(['live']);
});

test('7,000 CC keys to a fanout with 20,000 bindings cost their sum, not their product', async ({ api, channel }) => {
  await channel.assertExchange('wide', 'x-delayed-message', DELAYED);
  await channel.assertQueue('one');
  const bindings = numbered(20_000).map((routing_key) => ({
    source: 'wide',
    destination: 'one',
    destination_type: 'queue',
    routing_key,
  }));
  await api.post('/definitions/%2F', { bindings });
  publish(channel, 'wide', '', 'now', { CC: numbered(7000) });
  publish(channel, 'wide', '', 'later', { CC: numbered(7000), headers: { 'x-delay': 1 } });
  await channel.waitForConfirms();
  await api.advance('messageClock', 1);
  expect(await bodiesIn(api, 'one')).toEqual(['now', 'later']);
});

test('at-least-once needs no overflow mode where there is no length limit', async ({ api, channel }) => {
  await channel.assertQueue('work', {
    ...INTO_DEAD,
    arguments: { ...QUORUM, 'x-dead-letter-strategy': 'at-least-once' },
  });
  await kill(channel, 'work', ['kept']);
  await channel.assertQueue('dead');
  await api.advance('messageClock', 1000);
  expect(await bodiesIn(api, 'dead')).toEqual(['kept']);
});
