import { once } from 'node:events';
import { expect } from 'vitest';
import { ALL, names, test } from './support.ts';

test('PUT is 201 and then 204, a mismatch 400, and DELETE 204 and then 404', async ({ api }) => {
  for (const path of ['/queues/%2F/a', '/exchanges/%2F/a']) {
    expect(await api.status('PUT', path, { durable: 'true' })).toBe(201);
    expect(await api.status('PUT', path, { durable: true })).toBe(204);
    expect((await api.send('PUT', path, { durable: false })).body.reason).toMatch(/^inequivalent arg 'durable'/);
    expect(await api.status('DELETE', path)).toBe(204);
    expect(await api.status('DELETE', path)).toBe(404);
  }
  expect(await api.status('PUT', '/queues/nowhere/a')).toBe(404);
  expect(await api.status('DELETE', '/exchanges/%2F/amq.direct')).toBe(401);
});

test("a queue's counts are exact at once, and its rates come from the last seconds", async ({ api, channel }) => {
  await api.put('/queues/%2F/q', { arguments: { 'x-delayed-retry-min': 60_000 } });
  await api.advance('networkClock', 5000);
  for (let count = 0; count < 20; count++) channel.sendToQueue('q', Buffer.from('abc'));
  await channel.get('q');
  channel.nack((await channel.get('q')) as never);
  await channel.checkQueue('q');
  await api.advance('messageClock', 1500);
  await api.advance('networkClock', 5000);

  const queue = await api.get('/queues/%2F/q?lengths_age=60&lengths_incr=5');
  expect(queue).toMatchObject({
    messages: 20,
    messages_ready: 18,
    messages_unacknowledged: 1,
    messages_waiting: 1,
    message_bytes: 60,
    oldest_message_age_ms: 1500,
    message_stats: { publish: 20, publish_details: { rate: 4 }, deliver_get: 2 },
    messages_details: { samples: [{ sample: 20 }, { sample: 0 }, { sample: 0 }] },
  });
  await api.advance('networkClock', 5000);
  expect(await api.get('/overview')).toMatchObject({
    queue_totals: { messages: 20, messages_waiting: 1 },
    message_stats: { publish: 20, publish_details: { rate: 0 } },
    object_totals: { queues: 1, connections: 1, channels: 1 },
  });
  expect(await api.status('DELETE', '/queues/%2F/q?if-empty=true')).toBe(400);
  await api.delete('/queues/%2F/q/contents');
  expect((await api.get('/queues/%2F/q')).messages).toBe(1);
});

test('lists are filtered, sorted, paged and cut to columns', async ({ api, channel }) => {
  for (const name of ['b1', 'a2', 'A1', 'c']) await channel.assertQueue(name);
  channel.sendToQueue('b1', Buffer.from(''));
  await channel.waitForConfirms();
  expect(names(await api.get('/queues?name=a'))).toEqual(['A1', 'a2']);
  expect(names(await api.get('/queues?sort=message_stats.publish&sort_reverse=true'))[0]).toBe('b1');
  expect(
    await api.get('/queues/%2F?page=2&page_size=2&use_regex=true&name=%5Cd%24&columns=name,message_stats.publish'),
  ).toEqual({
    items: [{ name: 'b1', message_stats: { publish: 1 } }],
    ...{ page: 2, page_size: 2, page_count: 2, item_count: 1, filtered_count: 3, total_count: 4 },
  });
  expect(await api.get('/queues?page=1&name=zzz')).toMatchObject({ items: [], page_count: 0 });
  expect((await api.send('GET', '/queues?page=9')).body.error).toBe('page_out_of_range');
  expect(await api.status('GET', '/queues?page=1&page_size=501')).toBe(400);
  expect(await api.get('/queues/%2F/c?columns=name')).toEqual({ name: 'c' });
});

test('a pattern that would backtrack for years is answered, in a filter, a policy and a permission', async ({
  api,
}) => {
  const [pattern, name] = ['^(a+)+$', `${'a'.repeat(200)}b`];
  await api.put('/policies/%2F/p', { pattern, definition: { 'max-length': 1 } });
  await api.put(`/queues/%2F/${name}`);
  expect(await api.get(`/queues?use_regex=true&name=${encodeURIComponent(pattern)}`)).toEqual([]);
  expect(
    await (await api.user('ann', 'management', { configure: pattern })).status('DELETE', `/queues/%2F/${name}`),
  ).toBe(401);
});

test.for([
  ['a.#', 'q/a.%2523'],
  ['', 'q/~'],
  ['a.# ~/*_-!(+', 'q/a.%2523%2B%257E%252F%252A_-%2521%2528%252B'],
  ['é', 'q/%25C3%25A9'],
])('the binding with key "%s" is at %s', async ([routing_key, location], { api }) => {
  await api.put('/queues/%2F/q');
  const bind = async (given: object) =>
    (await api.send('POST', '/bindings/%2F/e/amq.topic/q/q', { routing_key, arguments: given })).headers.get(
      'location',
    );
  expect(await bind({})).toBe(location);
  const withArguments = await bind({ a: 1 });
  await api.delete(`/bindings/%2F/e/amq.topic/q/${location}`);
  expect(await api.get('/queues/%2F/q/bindings')).toMatchObject([
    { source: '', routing_key: 'q' },
    { arguments: { a: 1 } },
  ]);
  await api.delete(`/bindings/%2F/e/amq.topic/q/${withArguments}`);
  expect(await api.get('/exchanges/%2F/amq.topic/bindings/source')).toEqual([]);
});

test('policies reach live queues, and each setting shows where it comes from', async ({ api, channel }) => {
  await channel.assertQueue('q', { messageTtl: 9000 });
  for (const body of 'abc') channel.sendToQueue('q', Buffer.from(body));
  await channel.waitForConfirms();
  const definition = { 'max-length': 5, 'dead-letter-exchange': 'gone', 'ha-mode': 'all' };
  await api.put('/policies/%2F/p', { pattern: '^(?!amq\\.).*', definition, 'apply-to': 'queues', priority: 1 });
  await api.put('/operator-policies/%2F/cap', { pattern: '', definition: { 'max-length': 2 } });
  expect(await api.get('/queues/%2F/q')).toMatchObject({
    messages: 2,
    policy: 'p',
    operator_policy: 'cap',
    effective_policy_definition: { ...definition, 'max-length': 2 },
    effective_settings: [
      { name: 'message-ttl', value: 9000, source: 'argument' },
      { name: 'max-length', value: 2, source: 'operator_policy' },
      { name: 'dead-letter-exchange', value: 'gone', source: 'policy' },
    ],
  });
  expect(await api.post('/policy-preview/%2F', { pattern: '^q$' })).toMatchObject({
    total_count: 1,
    items: [{ kind: 'queue', name: 'q', policy: 'p', applies: false }],
  });
  await api.delete('/parameters/operator_policy/%2F/cap');
  expect((await api.get('/queues/%2F/q')).effective_policy_definition).toEqual(definition);
});

test('the map marks a missing exchange, and shows the neighbourhood of one object within a limit', async ({
  api,
  channel,
}) => {
  await channel.assertExchange('x', 'fanout', { alternateExchange: 'gone' });
  for (const name of ['a', 'b', 'apart']) await channel.assertQueue(name);
  for (const name of ['a', 'b']) await channel.bindQueue(name, 'x', '');
  const whole = await api.get('/topology/%2F');
  expect(names(whole.nodes)).toEqual(['x', 'a', 'b', 'apart', 'gone']);
  expect(whole).toMatchObject({
    truncated: false,
    edges: [{ kind: 'alternate' }, { destination: 'a' }, { destination: 'b' }],
  });
  expect(whole.nodes.at(-1).missing).toBe(true);
  expect(names((await api.get('/topology/%2F?queue=a&depth=1')).nodes)).toEqual(['a', 'x']);
  expect(await api.get('/topology/%2F?exchange=x&limit=2')).toMatchObject({ truncated: true, nodes: { length: 2 } });
});

test('what the API has answered for is there after a restart', async ({ api }) => {
  await api.put('/vhosts/shop', { description: 'Shop', default_queue_type: 'quorum' });
  await api.put('/vhost-limits/shop/max-queues', { value: 1 });
  await api.put('/queues/shop/q', { durable: true });
  await api.user('ann', 'monitoring', ALL);
  await api.put('/user-limits/ann/max-channels', { value: 3 });
  await api.put('/topic-permissions/shop/ann', { exchange: 'amq.topic', write: '^a', read: '^b' });
  await api.put('/cluster-name', { name: 'ours' });
  const before = await api.get('/definitions');
  await api.restart();
  const sorted = (file: object) =>
    Object.values(file).map((part) =>
      [part]
        .flat()
        .map((entry) => JSON.stringify(entry))
        .sort(),
    );
  expect(sorted(await api.get('/definitions'))).toEqual(sorted(before));
  expect(await api.get('/queues/shop/q')).toMatchObject({ type: 'quorum' });
  expect((await api.send('PUT', '/queues/shop/second')).body.reason).toContain('queue limit');
  expect(await api.get('/user-limits/ann')).toEqual([{ user: 'ann', value: { 'max-channels': 3 } }]);
});

test('changes of access reach open connections', async ({ api }) => {
  await api.user('ann', '', ALL);
  const connection = await api.connect('ann');
  const channel = (await connection.createChannel()).on('error', () => undefined);
  await channel.assertQueue('first');
  await api.put('/permissions/%2F/ann', { ...ALL, configure: '^first$' });
  await expect(channel.assertQueue('second')).rejects.toThrow('ACCESS_REFUSED');
  const [[error]] = await Promise.all([once(connection, 'close'), api.delete('/users/ann')]);
  expect(error.message).toContain("user 'ann' is deleted");
  expect(await api.get('/permissions')).toMatchObject([{ user: 'guest' }]);
});

test('a connection is closed with the reason in X-Reason', async ({ api }) => {
  const connection = await api.connect();
  const [{ name }] = await api.get('/connections');
  const closing = api.send('DELETE', `/connections/${encodeURIComponent(name)}`, undefined, {
    'x-reason': '100% sure',
  });
  const [[error]] = await Promise.all([once(connection, 'close'), closing]);
  expect(error.message).toContain('CONNECTION_FORCED - 100% sure');
});
