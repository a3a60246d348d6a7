// All that the data set of format 1 holds, as clients see it. format-1/contents.ts tells how it got there.
import type { Message } from 'amqplib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { confirmed, deaths, returnsOf, take, text } from '../support/messages.ts';
import { hasPostgres } from '../support/postgres.ts';
import { RawClient } from '../support/raw-client.ts';
import { BINDINGS, EVERY_PROPERTY, EVERY_TYPE, EXCHANGES, LARGE_BODY, LONG_KEY, QUEUES } from './format-1/values.ts';
import { copiesOf, open } from './support.ts';

/** When the messages were published. The broker stopped a second later. */
const START_MS = 1_700_000_000_000;
const ALL = { configure: '.*', write: '.*', read: '.*' };

const EVERY_TYPE_AS_JSON = {
  ...{ boolean: true, int8: -8, uint8: 200, int16: -1600, uint16: 60_000, int32: -320_000, uint32: 4_000_000_000 },
  ...{ int64: -6_400_000_000, float: 1.5, double: 0.1, decimal: 12.34, timestamp: 1_600_000_000, text: 'größe' },
  ...{
    'not-utf-8': 'Not UTF-8, base64 is: //4=',
    bytes: '\0\x01\x02',
    array: [1, 'two'],
    table: { inner: false },
    void: null,
  },
};

function expectSameItems(actual: unknown[], expected: object[]) {
  expect(actual).toEqual(expect.arrayContaining(expected.map((item) => expect.objectContaining(item))));
  expect(actual).toHaveLength(expected.length);
}

const withHistory = (message: Message) => [
  text(message),
  message.fields.redelivered,
  message.properties.headers?.['x-delivery-count'],
];

describe.for(['LMDB', 'PostgreSQL'] as const)('format 1 in %s', (store) => {
  if (store === 'PostgreSQL' && !hasPostgres) return void test.skip('needs PostgreSQL');
  const copy = copiesOf('format-1', store);

  async function start() {
    const broker = await open(await copy(), START_MS + 1000);
    /** What reaches an empty queue exactly this long after the publishing. */
    async function arrivalsAt(afterMs: number, queue: string) {
      await broker.advanceTo(START_MS + afterMs - 1);
      expect(await broker.drain(queue)).toEqual([]);
      await broker.advanceTo(START_MS + afterMs);
      return broker.drainMessages(queue);
    }
    return { ...broker, arrivalsAt };
  }

  test('users, permissions, vhosts and parameters', async () => {
    const { api, apiAs, channelAs } = await start();
    const all = await api.get('/definitions');
    const hashed = (algorithm: string) => ({ hashing_algorithm: `rabbit_password_hashing_${algorithm}` });
    const limits = { 'max-connections': 5, 'max-channels': 9 };
    expectSameItems(all.users, [
      { name: 'guest', tags: ['administrator'], limits: {}, ...hashed('sha256') },
      { name: 'ann', tags: ['management', 'policymaker'], limits, ...hashed('sha256') },
      { name: 'bob', tags: ['monitoring'], limits: {}, ...hashed('sha512') },
      { name: 'eve', tags: ['management'], limits: {}, ...hashed('md5') },
      { name: 'CN=zoë', tags: [], limits: {}, password_hash: '' },
    ]);
    for (const name of ['ann', 'bob', 'eve']) expect(await apiAs(name).get('/whoami')).toMatchObject({ name });
    expectSameItems(await api.get('/vhosts'), [
      { name: '/', description: 'Default virtual host', tags: [], tracing: false },
      { name: 'shop', description: 'The shop', tags: ['eu', 'live'], default_queue_type: 'quorum', tracing: true },
    ]);
    expect(await api.get('/vhost-limits')).toEqual([
      { vhost: 'shop', value: { 'max-connections': 20, 'max-queues': 30 } },
    ]);
    expectSameItems(all.global_parameters, [
      { name: 'cluster_name', value: 'format-1' },
      { name: 'owner', value: { team: 'post', floors: [1, 2] } },
    ]);
    expectSameItems(all.permissions, [
      { user: 'guest', vhost: '/', ...ALL },
      { user: 'guest', vhost: 'shop', ...ALL },
      { user: 'ann', vhost: 'shop', configure: '^ann-', write: '^amq\\.topic$', read: '' },
    ]);
    expect(all.topic_permissions).toEqual([
      { user: 'ann', vhost: 'shop', exchange: 'amq.topic', write: '^{username}\\.', read: '^news' },
    ]);
    const ann = await channelAs('ann', 'shop');
    expect(await confirmed(ann, 'amq.topic', 'ann.news')).toBe('ack');
    await expect(ann.assertQueue('other')).rejects.toThrow('ACCESS_REFUSED');
  });

  test('queues, exchanges, bindings and policies', async () => {
    const { api } = await start();
    const all = await api.get('/definitions');
    const queue = (name: string, given: object, more = {}) => ({
      ...{ vhost: '/', name, durable: true, auto_delete: false, arguments: { 'x-queue-type': 'classic', ...given } },
      ...more,
    });
    expectSameItems(all.queues, [
      ...Object.entries(QUEUES).map(([name, given]) => queue(name, given)),
      queue('größe', EVERY_TYPE_AS_JSON, { auto_delete: true }),
      queue('orders', { 'x-queue-type': 'quorum' }, { vhost: 'shop' }),
    ]);
    expectSameItems(all.exchanges, EXCHANGES);
    expectSameItems(all.bindings, [
      ...BINDINGS,
      { vhost: '/', source: 'headers', destination: 'größe', routing_key: '', arguments: EVERY_TYPE_AS_JSON },
    ]);
    const limit = { name: 'limit', pattern: '^orders$', 'apply-to': 'quorum_queues', priority: 7 };
    expect(await api.get('/policies')).toEqual([{ vhost: 'shop', ...limit, definition: { 'delivery-limit': 3 } }]);
    const cap = { name: 'cap', pattern: '.*', 'apply-to': 'queues', priority: 1 };
    expect(await api.get('/operator-policies')).toEqual([{ vhost: 'shop', ...cap, definition: { 'max-length': 50 } }]);
    expect(await api.get('/queues/shop/orders')).toMatchObject({
      effective_policy_definition: { 'delivery-limit': 3, 'max-length': 50 },
    });
  });

  test('the bindings route', async () => {
    const { server, channel, drain } = await start();
    const raw = await RawClient.connect(server.url);
    onTestFinished(() => raw.destroy());
    raw.publish(1, { exchange: 'headers' }, 'one header short', { headers: EVERY_TYPE.slice(1) });
    raw.publish(1, { exchange: 'headers' }, 'all headers', { headers: EVERY_TYPE });
    await raw.call(1, 'basic.qos');
    await confirmed(channel, 'amq.direct', 'built-in');
    await confirmed(channel, 'topic', 'on.and.on', undefined, { headers: { shard: 'a' } });
    await confirmed(channel, 'topic', 'off');
    expect(await drain('größe')).toEqual(['all headers']);
    expect(await drain('routed')).toEqual(['built-in', 'on.and.on']);
    expect(await drain('copies')).toEqual(['off']);
  });

  test('how many messages are ready in each queue', async () => {
    const { server, channel } = await start();
    await server.idle();
    const counts = [];
    for (const name of Object.keys(QUEUES)) counts.push([name, (await channel.checkQueue(name)).messageCount]);
    expect(Object.fromEntries(counts.filter(([, count]) => count !== 0))).toEqual({
      ...{ plain: 3, mixed: 3, priorities: 3, deadlines: 2, 'large-1': 1, 'large-2': 1, blind: 1, 'loop-2': 1 },
      ...{ purged: 1, once: 3, dead: 2, 'to-the-back': 2 },
    });
  });

  test('properties, header types and bodies, small and large', async () => {
    const { server, drainMessages } = await start();
    const raw = await RawClient.connect(server.url);
    onTestFinished(() => raw.destroy());
    expect([await raw.get('plain'), await raw.get('plain'), await raw.get('plain')]).toEqual([
      { properties: EVERY_PROPERTY, body: Buffer.from('every property') },
      { properties: { deliveryMode: 2 }, body: Buffer.alloc(0) },
      { properties: { deliveryMode: 2 }, body: Buffer.from([0, 0xce, 0xff]) },
    ]);
    for (const queue of ['large-1', 'large-2']) {
      const messages = await drainMessages(queue);
      expect(messages.map(text)).toEqual([LARGE_BODY]);
      expect(messages).toMatchObject([
        { fields: { exchange: 'fanout', routingKey: 'wide' }, properties: { messageId: 'large' } },
      ]);
    }
  });

  test('order, priorities, a purge, and what was delivered before a crash and before a clean stop', async () => {
    const { drain, drainMessages, channelAs } = await start();
    expect(await drain('priorities')).toEqual(['priority 9', 'priority 4', 'priority 0']);
    expect(await drain('purged')).toEqual(['after the purge']);
    expect((await drainMessages('mixed')).map(withHistory)).toEqual([
      ['unacked', true, undefined],
      ['requeued', true, 2],
      ['ready', true, undefined],
    ]);
    expect((await drainMessages('orders', await channelAs('guest', 'shop'))).map(withHistory)).toEqual([
      ['urgent', false, undefined],
      ['delivered', true, 1],
      ['normal', false, undefined],
    ]);
  });

  test('messages that were on their way out get there', async () => {
    const { channel, drainMessages, advanceTo } = await start();
    const withDeaths = (message: Message) => [text(message), deaths(message)];
    expect((await drainMessages('dead')).map(withDeaths)).toEqual([
      ['rejected', [['leaving', 'rejected', 1]]],
      ['over its limit', [['leaving', 'delivery_limit', 1]]],
    ]);
    expect((await drainMessages('to-the-back')).map(withHistory)).toEqual([
      ['second', true, undefined],
      ['first', true, 1],
    ]);
    await channel.assertExchange('absent', 'fanout');
    await channel.bindQueue('dead', 'absent', '');
    await advanceTo(START_MS + 2000);
    expect((await drainMessages('dead')).map(withDeaths)).toEqual([['expired', [['held', 'expired', 1]]]]);
  });

  test('deadlines and the time of a retry', async () => {
    const { arrivalsAt } = await start();
    expect((await arrivalsAt(30_000, 'timed-out')).map(text)).toEqual(['by itself']);
    expect((await arrivalsAt(45_000, 'retries')).map(withHistory)).toEqual([['waiting', true, 1]]);
    expect((await arrivalsAt(60_000, 'timed-out')).map(text)).toEqual(['by the queue']);
  });

  test('notes: blind copies, replaced keys, and where a message has died', async () => {
    const { channel, drain, arrivalsAt } = await start();
    const blind = await take(channel, 'blind');
    expect(blind.properties.headers).toEqual({});
    channel.reject(blind, false);
    expect(await drain('copies')).toEqual(['with a blind copy']);

    const arrivals = await arrivalsAt(61_000, 'routed');
    expect(arrivals.map(text)).toEqual(['has died once']);
    expect(arrivals[0]?.properties.headers).toMatchObject({
      CC: ['copy'],
      'x-death': [{ queue: 'loop-2' }, { queue: 'loop-1', reason: 'expired', time: { value: 1_700_000_001 } }],
    });
    expect([await drain('loop-1'), await drain('copies')]).toEqual([[], []]);
  });

  test('deduplication keys, and when they were seen', async () => {
    const { channel, drain, advanceTo } = await start();
    const resendAt = async (afterMs: number) => {
      await advanceTo(START_MS + afterMs);
      for (const key of ['short', 42, LONG_KEY]) {
        await confirmed(channel, '', 'once', 'resent', { headers: { 'x-deduplication-header': key } });
      }
      return drain('once');
    };
    expect(await resendAt(89_999)).toEqual(['key short', 'key 42', `key ${LONG_KEY}`]);
    expect(await resendAt(90_000)).toEqual(['resent', 'resent', 'resent']);
  });

  test('delayed messages, their count and their index by id', async () => {
    const { api, channel, arrivalsAt } = await start();
    expect(await api.get('/exchanges/%2F/later')).toMatchObject({ messages_delayed: 3 });
    const { items } = await api.get('/delayed/%2F/later');
    expect(items.map(({ message_id }) => message_id ?? 'none')).toEqual(['none', 'cancel me', 'in pieces']);
    const returned = returnsOf(channel);
    await confirmed(channel, 'later', '', '', { mandatory: true, headers: { 'x-delay-cancel': 'cancel me' } });
    expect(returned).toEqual([]);
    const shown = (message: Message) => {
      const { messageId, headers } = message.properties;
      return [text(message), message.fields.routingKey, messageId, headers];
    };
    expect((await arrivalsAt(10_000, 'due')).map(shown)).toEqual([
      ['without an id', 'key', undefined, { 'x-delay': -10_000 }],
    ]);
    expect((await arrivalsAt(20_000, 'due')).map(shown)).toEqual([
      [LARGE_BODY, 'key', 'in pieces', { 'x-delay': -20_000 }],
    ]);
  });
});
