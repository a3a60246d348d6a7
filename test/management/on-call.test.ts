// Seeing, searching and acting on single messages.
import { expect } from 'vitest';
import { numbered, publish, send, take, text } from '../support/messages.ts';
import { type Api, test } from './support.ts';

const MESSAGES = '/queues/%2F/work/messages';
const payloadsAt = async (api: Api, path: string) => (await api.get(path)).items.map(({ payload }) => payload);

test('browsing shows each state, and who holds an unacked message', async ({ api, channel }) => {
  await channel.assertQueue('work', { arguments: { 'x-group-by': 'header:g', 'x-delayed-retry-min': 5000 } });
  for (const [body, g] of [
    ['unacked', 'a'],
    ['held', 'a'],
    ['waiting', 'b'],
  ])
    send(channel, 'work', body, { headers: { g } });
  await channel.consume('work', (message) => text(message) === 'waiting' && channel.nack(message), {
    consumerTag: 'worker',
  });
  await expect.poll(async () => (await api.get('/queues/%2F/work')).messages_waiting).toBe(1);
  await api.advance('messageClock', 1000);
  expect(await payloadsAt(api, MESSAGES)).toEqual(['held', 'waiting']);
  expect((await api.get(`${MESSAGES}?unacked=true`)).items).toMatchObject([
    { state: 'unacked', delivery_count: 1, age_ms: 1000, holder: { consumer_tag: 'worker', channel: 1 } },
    { state: 'held', delivery_count: 0, holder: null, due_at: null },
    { state: 'waiting', delivery_count: 1, due_at: api.messageClock.wallNow() + 4000 },
  ]);
  expect((await api.send('GET', `${MESSAGES}?serach=x`)).body.reason).toContain('serach');
  expect((await api.send('GET', `${MESSAGES}?header=g=a&header=h=b`)).body.reason).toContain('only once');
});

test.for(['classic', 'stream'])(
  'a search of a %s queue finds text anywhere, and exact fields',
  async (type, { api, channel }) => {
    await channel.assertQueue('work', { arguments: { 'x-queue-type': type } });
    send(channel, 'work', 'größe 4711');
    send(channel, 'work', 'id', { messageId: 'order-4711' });
    send(channel, 'work', 'correlation', { correlationId: '4711' });
    send(channel, 'work', 'number', { headers: { n: 4711, 4712: 'a=b' } });
    send(channel, 'work', 'nested', { headers: { n: [{ deep: 'x4711' }] } });
    await channel.waitForConfirms();
    for (const [query, found] of [
      ['search=4711', ['größe 4711', 'id', 'correlation', 'number', 'nested']],
      ['search=4711&page=2&page_size=2', ['correlation', 'number']],
      ['search=größe', ['größe 4711']],
      ['search=4712', []],
      ['search=.', []],
      ['message_id=order-4711', ['id']],
      ['message_id=order', []],
      ['correlation_id=4711', ['correlation']],
      ['header=n=4711', ['number']],
      ['header=4712=a=b', ['number']],
    ]) {
      expect(await payloadsAt(api, `${MESSAGES}?${query}`), query).toEqual(found);
    }
  },
);

test('a search in steps misses nothing while the queue is consumed, and leaves the cache as it was', async ({
  api,
  channel,
}) => {
  await channel.assertQueue('work', { maxPriority: 1 });
  for (const id of numbered(600))
    send(channel, 'work', `${id} `.padEnd(2000, 'x'), { priority: Number(id) < 300 ? 1 : 0 });
  await channel.waitForConfirms();
  await api.restart();
  await api.get(`${MESSAGES}?search=nothing`);
  expect(api.server.broker.context.cache.usedBytes).toBeLessThan(50_000);
  const consumer = await (await api.connect()).createChannel();
  const found = [];
  for (let after = ''; after !== '&after=null'; ) {
    const { items, next } = await api.get(`${MESSAGES}?search=x&scan=70&truncate=4${after}`);
    found.push(...items.map(({ payload }) => payload.split(' ')[0]));
    after = `&after=${next}`;
    for (const _ of numbered(70)) await consumer.get('work', { noAck: true });
  }
  expect(found).toEqual(numbered(600));
});

test.for(['ack', 'nack', 'reject'])('a late %s of a deleted message harms nothing', async (late, { api, channel }) => {
  await channel.assertQueue('work');
  send(channel, 'work', ['poison', 'healthy']);
  const delivery = await take(channel, 'work');
  const [{ id }] = (await api.get(`${MESSAGES}?unacked=true`)).items;
  expect([await api.status('DELETE', `${MESSAGES}/${id}`), await api.status('DELETE', `${MESSAGES}/${id}`)]).toEqual([
    204, 404,
  ]);
  channel[late](delivery);
  await channel.checkQueue('work');
  expect(await api.get('/queues/%2F/work')).toMatchObject({ messages: 1, messages_unacknowledged: 0 });
  await api.restart();
  expect(await payloadsAt(api, MESSAGES)).toEqual(['healthy']);
});

test.for([
  ['messages/dead-letter', {}],
  ['replay', { to: 'dead' }],
] as const)(
  '%s reaches a message that a consumer keeps returning, and frees its group',
  async ([action, more], { api, channel }) => {
    await channel.assertQueue('dead');
    await channel.assertQueue('work', {
      deadLetterExchange: '',
      deadLetterRoutingKey: 'dead',
      arguments: { 'x-group-by': 'routing-key' },
    });
    send(channel, 'work', ['poison', 'healthy']);
    await channel.waitForConfirms();
    const next = new Promise((resolve) =>
      channel.consume('work', (message) =>
        text(message) === 'poison' ? channel.nack(message) : resolve(text(message)),
      ),
    );
    const post = (dry_run: boolean) => api.post(`/queues/%2F/work/${action}`, { search: 'poison', dry_run, ...more });
    const planned = await post(true);
    expect([planned.count ?? planned.moved, await payloadsAt(api, '/queues/%2F/dead/messages')]).toEqual([1, []]);
    await post(false);
    expect([await next, await payloadsAt(api, '/queues/%2F/dead/messages')]).toEqual(['healthy', ['poison']]);
  },
);

test('a retry wait ends on request, and actions refuse what cannot be meant', async ({ api, channel }) => {
  await channel.assertQueue('work', { arguments: { 'x-delayed-retry-min': 60_000 } });
  send(channel, 'work', ['waits', 'ready']);
  channel.nack(await take(channel, 'work'));
  await channel.checkQueue('work');
  expect(await api.post(`${MESSAGES}/retry`)).toEqual({ count: 1, missing: [] });
  expect(text(await take(channel, 'work'))).toBe('waits');
  expect(await api.post(`${MESSAGES}/delete`, { ids: ['9.9'] })).toEqual({ count: 0, missing: ['9.9'] });
  for (const [action, body] of [
    ['delete', {}],
    ['delete', { serach: 'x' }],
    ['dead-letter', { search: 'ready' }],
  ]) {
    expect(await api.status('POST', `${MESSAGES}/${action}`, body)).toBe(400);
  }
  const stranger = await api.user('app', 'management', { write: '.*' });
  expect(await stranger.status('POST', `${MESSAGES}/delete`, { count: 1 })).toBeGreaterThan(400);
  expect((await api.get('/queues/%2F/work')).messages).toBe(2);
});

test('delayed messages are searched, large ones too, and read by id', async ({ api, channel }) => {
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  const bodies = { small: 'needle', other: 'hay', large: `${'x'.repeat(40_000)}needle` };
  for (const [messageId, body] of Object.entries(bodies))
    publish(channel, 'later', '', body, { messageId, headers: { 'x-delay': 9000 } });
  await channel.waitForConfirms();
  expect((await api.get('/delayed/%2F/later?search=needle')).items).toMatchObject([
    { message_id: 'small' },
    { message_id: 'large' },
  ]);
  const first = await api.get('/delayed/%2F/later?search=needle&scan=2');
  expect(first).toMatchObject({ items: [{ message_id: 'small' }], scanned: 2, total_count: 3 });
  expect(await api.get(`/delayed/%2F/later?search=needle&scan=2&after=${first.next}`)).toMatchObject({
    items: [{ message_id: 'large' }],
    scanned: 1,
    next: null,
  });
  expect(await api.get('/delayed/%2F/later/large')).toMatchObject([
    { payload: bodies.large, properties: { headers: { 'x-delay': 9000 } } },
  ]);
  expect(await api.status('GET', '/delayed/%2F/later/absent')).toBe(404);
});
