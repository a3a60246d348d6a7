import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import { ALL, basic, names, test } from '../management/support.ts';

function hashOf(password: string, algorithm: string) {
  const salt = Buffer.from('salt');
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(password).digest()]).toString('base64');
}

const binding = (source: string, destination: string, more = {}) => ({
  ...{ vhost: 'shop', source, destination, destination_type: 'queue', routing_key: '#' },
  ...more,
});

const SHOP = {
  users: [{ name: 'ann', password: 'ann', tags: 'management, monitoring', limits: { 'max-channels': 9 } }],
  vhosts: [{ name: 'shop', metadata: { description: 'Shop', tags: ['a'], default_queue_type: 'quorum' } }],
  permissions: [{ user: 'ann', vhost: 'shop', ...ALL }],
  topic_permissions: [{ user: 'ann', vhost: 'shop', exchange: 'events', write: '^a', read: '^b' }],
  global_parameters: [{ name: 'cluster_name', value: 'ours' }],
  parameters: [
    { vhost: 'shop', component: 'vhost-limits', name: 'limits', value: { 'max-queues': 5 } },
    {
      vhost: 'shop',
      component: 'operator_policy',
      name: 'cap',
      value: { pattern: '', definition: { 'max-length': 9 } },
    },
  ],
  policies: [{ vhost: 'shop', name: 'ttl', pattern: '^o', definition: { 'message-ttl': 500 } }],
  exchanges: [{ vhost: 'shop', name: 'events', type: 'topic', durable: true, description: 'a note' }],
  queues: [{ vhost: 'shop', name: 'orders', durable: true, arguments: [] }],
  bindings: [binding('events', 'orders')],
};

const plus = (more: Record<string, object[]>) => ({
  ...SHOP,
  ...Object.fromEntries(
    Object.entries(more).map(([section, entries]) => [section, [...Reflect.get(SHOP, section), ...entries]]),
  ),
});

test('an import takes effect, a second one writes nothing, and the export brings all of it back', async ({ api }) => {
  expect(await api.status('POST', '/definitions', SHOP)).toBe(204);
  expect(await api.with({ authorization: basic('ann') }).get('/queues/shop/orders')).toMatchObject({
    type: 'quorum',
    effective_policy_definition: { 'message-ttl': 500, 'max-length': 9 },
  });
  const exported = await api.get('/definitions');
  expect(exported).toMatchObject({
    parameters: [{ component: 'operator_policy' }, { value: { 'max-queues': 5 } }],
    bindings: SHOP.bindings,
    topic_permissions: SHOP.topic_permissions,
  });
  await api.server.idle();
  const { commits } = api.server.broker;
  const commitCount = commits.commitCount;
  await api.post('/definitions', SHOP);
  expect(commits.commitCount).toBe(commitCount);

  await api.delete('/vhosts/shop');
  await api.delete('/users/ann');
  expect(await api.status('POST', '/definitions', exported)).toBe(204);
  expect(await api.get('/definitions')).toEqual(exported);
});

const pretty = JSON.stringify(SHOP, undefined, 2);
const form = new FormData();
form.set('file', new Blob([`\uFEFF${pretty}`]));

test.for([
  ['a BOM', `\uFEFF${pretty}`],
  ['CRLF', pretty.replaceAll('\n', '\r\n')],
  ['blank lines and trailing spaces', `\n${pretty.replaceAll('\n', '  \n\n')}\n`],
  ['a form around it', form],
] as const)('a file with %s gives the same result', async ([, body], { api }) => {
  await api.post('/definitions', SHOP);
  const clean = await api.get('/definitions');
  await api.delete('/vhosts/shop');
  await api.post('/definitions', body);
  expect(await api.get('/definitions')).toEqual(clean);
});

test.for([
  [{ queues: [{ vhost: 'shop', name: 'bad', durable: 3 }] }, 'queues[1] "bad": durable'],
  [{ queues: [{ vhost: 'shop', name: 'bad', arguments: { 'x-max-length': -1 } }] }, "queue 'bad' in vhost 'shop'"],
  [{ queues: [{ vhost: 'nowhere', name: 'bad' }] }, "vhost 'nowhere'"],
  [{ exchanges: [{ vhost: 'shop', name: 'bad', type: 'spiral' }] }, "exchange 'bad'"],
  [{ bindings: [binding('events', 'missing')] }, "no queue 'missing'"],
  [{ bindings: [binding('amq.match', 'orders', { arguments: { 'x-match': 'some' } })] }, "binding from 'amq.match'"],
  [{ policies: [{ vhost: 'shop', name: 'bad', pattern: '', definition: { colour: 1 } }] }, "policy 'bad'"],
  [{ users: [{ name: 'bad\u0000' }] }, 'user "bad\\u0000"'],
  [{ permissions: [{ user: 'ann', vhost: 'shop', ...ALL, read: '(' }] }, 'permissions[1] "ann": read'],
] as const)('an invalid file changes nothing and names the entry (%#)', async ([more, cause], { api }) => {
  const before = await api.get('/definitions');
  expect(await api.send('POST', '/definitions', plus(more as never))).toMatchObject({
    status: 400,
    body: { reason: expect.stringContaining(cause) },
  });
  expect(await api.get('/definitions')).toEqual(before);
});

test.for(['', '[]', 'null', '{"queues":{}}', '{}', '{"Queues":[{"name":"q"}]}', '{"queues":[]}'])(
  '"%s" is not a definitions file',
  async (text, { api }) => {
    expect(await api.status('POST', '/definitions', text)).toBe(400);
  },
);

test('what is not supported is skipped and named, and the rest is imported', async ({ api }) => {
  await api.put('/queues/%2F/taken', { durable: false });
  const { skipped } = await api.post(
    '/definitions',
    plus({
      permissions: [{ user: 'nobody', vhost: 'shop', ...ALL }],
      parameters: [{ vhost: 'shop', component: 'shovel', name: 'mover', value: {} }],
      policies: [
        { vhost: 'shop', name: 'ha', pattern: '', priority: 1, definition: { 'ha-mode': 'all', expires: 7000 } },
      ],
      exchanges: [{ vhost: 'shop', name: 'dice', type: 'x-jms-topic' }],
      queues: [
        { vhost: 'shop', name: 'amq.log', durable: true },
        { vhost: '/', name: 'taken', durable: true },
      ],
      bindings: [binding('events', 'amq.log')],
    }),
  );
  expect(names(skipped)).toEqual(['nobody', 'ha', 'dice', 'amq.log', 'events -> amq.log', 'mover', 'taken']);
  expect((await api.get('/queues/shop/orders')).effective_settings).toContainEqual({
    name: 'expires',
    argument: 'x-expires',
    value: 7000,
    source: 'policy',
  });
});

test.for([
  ['md5', 'rabbit_password_hashing_md5'],
  ['md5', undefined],
  ['sha256', 'rabbit_password_hashing_sha256'],
  ['sha512', 'rabbit_password_hashing_sha512'],
] as const)('a %s hash given as %s logs in', async ([algorithm, hashing_algorithm], { api }) => {
  const users = [{ name: 'ann', password_hash: hashOf('ann', algorithm), hashing_algorithm, tags: ['management'] }];
  await api.post('/definitions', { users: [...users, { name: 'by certificate', tags: 'management' }] });
  expect(await api.with({ authorization: basic('ann') }).status('GET', '/whoami')).toBe(200);
  expect(await api.with({ authorization: basic('ann', 'other') }).status('GET', '/whoami')).toBe(401);
  expect(await api.with({ authorization: basic('by certificate', '') }).status('GET', '/whoami')).toBe(401);
});

test("one vhost's export names no vhost and no exclusive queue, and imports into another", async ({ api }) => {
  await api.post('/definitions', SHOP);
  const channel = await (await api.connect('ann', 'shop')).createChannel();
  await channel.assertQueue('mine', { exclusive: true });
  await channel.bindQueue('mine', 'events', 'b');
  const exported = await api.get('/definitions/shop');
  expect(JSON.stringify(exported)).not.toMatch(/"vhost"|mine/);

  await api.put('/vhosts/copy');
  await api.post('/definitions/copy', { ...exported, users: [{ name: 'stowaway' }] });
  expect(await api.get('/definitions/copy')).toEqual({ ...exported, description: '', metadata: expect.anything() });
  expect(await api.status('GET', '/users/stowaway')).toBe(404);
});

test('an export has no ha-* keys, which RabbitMQ 4 refuses, and no policy is left empty', async ({ api }) => {
  await api.put('/policies/%2F/a', { pattern: '', definition: { 'ha-mode': 'all', expires: 5 } });
  await api.put('/policies/%2F/b', { pattern: '', definition: { 'ha-mode': 'all' } });
  const { policies } = await api.get('/definitions');
  expect(policies.map(({ definition }: { definition: object }) => definition)).toEqual([
    { expires: 5 },
    { 'queue-leader-locator': 'client-local' },
  ]);
});

test.for([
  ['// the first user', "Unexpected token '/' near line 4"],
  ['{ "name": "ann", "password": secret }', "Unexpected token 's' near line 4"],
  ['{ "name": "ann" "password": "secret" }', "Expected ',' or '}' after property value near line 4"],
])('a file with the line %s is refused with its number, and none of its text', async ([line, cause], { api }) => {
  const file = ['', '{ "rabbit_version": "4.2.0",', '"users": [', line, '],', '"vhosts": [] }'].join('\r\n');
  expect((await api.send('POST', '/definitions', file)).body.reason).toBe(`not_json: ${cause}`);
});

test('64-bit integers are exact in an import, the store, routing and an export', async ({ api }) => {
  const big = '9007199254740993';
  const withBig = (value: object) => JSON.stringify(value).replaceAll('"BIG"', big);
  const queues = [{ name: 'q', durable: true, arguments: { id: 'BIG' } }];
  const bindings = [binding('amq.match', 'q', { vhost: '/', arguments: { id: 'BIG' } })];
  const policies = [{ name: 'p', pattern: '', definition: { 'max-length-bytes': 'BIG' } }];
  const parameters = [{ name: 'id', value: ['BIG'] }];
  await api.post('/definitions', withBig({ queues, bindings, policies, global_parameters: parameters }));
  await api.restart();

  const publish = withBig({ routing_key: '', payload: '', properties: { headers: { id: 'BIG' } } });
  const path = '/exchanges/%2F/amq.match/publish';
  expect(await api.post(path, publish.replace(big, '9007199254740992'))).toEqual({ routed: false });
  expect(await api.post(path, publish)).toEqual({ routed: true });
  const countIn = async (route: string) => (await api.send('GET', route)).text.split(big).length - 1;
  expect(await countIn('/definitions')).toBe(4);
  expect(await countIn('/queues/%2F/q/messages')).toBe(1);
});

test('a binding on bytes that are not text still matches after an export and an import', async ({ api, channel }) => {
  const headers = { id: Buffer.from([0xff, 0xfe]), lookalike: 'Not UTF-8, base64 is: YQ==' };
  await channel.assertQueue('q');
  await channel.bindQueue('q', 'amq.match', '', headers);
  const exported = await api.get('/definitions');
  await channel.deleteQueue('q');
  await api.post('/definitions', exported);

  channel.publish('amq.match', '', Buffer.from('order'), { headers });
  await channel.waitForConfirms();
  expect((await channel.checkQueue('q')).messageCount).toBe(1);
});

test('an entry without `durable` is durable', async ({ api }) => {
  await api.post('/definitions', {
    queues: [{ name: 'q' }, { name: 'gone', durable: false }],
    exchanges: [{ name: 'x' }],
  });
  await api.restart();
  expect(await api.get('/definitions')).toMatchObject({ queues: [{ name: 'q' }], exchanges: [{ name: 'x' }] });
});

test("a broker's export loads with more queues than its limit, which binds other files", async ({ api }) => {
  await api.post('/definitions', plus({ queues: [{ vhost: 'shop', name: 'more' }] }));
  await api.put('/vhost-limits/shop/max-queues', { value: 1 });
  const exported = await api.get('/definitions');
  await api.delete('/vhosts/shop');
  await api.post('/definitions', exported);
  expect(await api.get('/definitions')).toEqual(exported);
  const { body } = await api.send('POST', '/definitions', { queues: [{ vhost: 'shop', name: 'e' }] });
  expect(body.reason).toContain("queue 'e' in vhost 'shop': the limit of 1");
});

test('deletion protection and tracing survive a restart, an export and an import', async ({ api }) => {
  await api.post('/definitions', {
    vhosts: [{ name: 'kept', tracing: true, metadata: { protected_from_deletion: true } }],
  });
  await api.put('/vhosts/kept', { description: 'changed' });
  await api.restart();
  expect(await api.send('DELETE', '/vhosts/kept')).toMatchObject({
    status: 412,
    body: { error: 'precondition_failed' },
  });
  const exported = await api.get('/definitions');

  expect(await api.status('DELETE', '/vhosts/kept/deletion/protection')).toBe(204);
  await api.delete('/vhosts/kept');
  expect(await api.status('POST', '/vhosts/kept/deletion/protection')).toBe(404);
  await api.post('/definitions', exported);
  expect(await api.get('/vhosts/kept')).toMatchObject({ protected_from_deletion: true, tracing: true });
});

test('the report says what went where', async ({ api }) => {
  await api.post('/definitions', SHOP);
  const file = { ...plus({ queues: [{ vhost: 'shop', name: 'new' }, { name: 'stray' }] }), Exchanges: [{ name: 'x' }] };
  const unchanged = { written: 0, unchanged: 1 };
  expect(await api.post('/definitions?report=true', file)).toMatchObject({
    imported: { users: 1, vhosts: 1, vhost_limits: 1, permissions: 1, topic_permissions: 1, global_parameters: 1 },
    vhosts: [
      { name: 'shop', exchanges: unchanged, queues: { written: 1, unchanged: 1 }, bindings: unchanged },
      { name: '/', queues: { written: 1, unchanged: 0 } },
    ],
    skipped: [{ kind: 'section', name: 'Exchanges' }],
  });
});

test('a file of the wrong scope is refused and changes nothing', async ({ api }) => {
  await api.post('/definitions', plus({ queues: [{ vhost: '/', name: 'other' }] }));
  await api.put('/vhosts/copy');
  const [all, shop] = [await api.get('/definitions'), await api.get('/definitions/shop')];
  const refusalOf = async (path: string, file: object) => (await api.send('POST', path, file)).body?.reason;
  expect(await refusalOf('/definitions', shop)).toContain('the export of one vhost');
  expect(await refusalOf('/definitions', { ...shop, original_vhost_name: 'shop' })).toContain("of vhost 'shop'");
  expect(await refusalOf('/definitions/copy', all)).toContain('holds 2 vhosts');
  expect(await refusalOf('/definitions/copy', { users: SHOP.users })).toContain('only users');
  expect(await api.get('/definitions')).toEqual(all);
  expect(await api.status('POST', '/definitions/copy', await api.get('/definitions/copy'))).toBe(204);
});

test('a dry run reports and refuses as the import does, and changes nothing', async ({ api }) => {
  const before = await api.get('/definitions');
  const report = await api.post('/definitions?dry_run=true', SHOP);
  const bad = plus({ exchanges: [{ vhost: 'shop', name: 'x', type: 'spiral' }] });
  expect(await api.status('POST', '/definitions?dry_run=true', bad)).toBe(400);
  expect(await api.get('/definitions')).toEqual(before);
  expect(await api.post('/definitions?report=true', SHOP)).toEqual(report);
});

test('null counts as left out, in a file of any encoding', async ({ api }) => {
  const file = {
    vhosts: [{ name: 'café', description: null, tags: null, metadata: { description: null, tags: null } }],
    queues: [{ name: 'q', vhost: 'café', durable: null, auto_delete: null, arguments: null }],
    policies: null,
  };
  await api.post('/definitions', Buffer.from(`\ufeff${JSON.stringify(file)}\r\n`, 'utf16le'));
  expect(await api.get('/vhosts/café')).toMatchObject({ description: '', tags: [] });
  expect(await api.get('/queues/café/q')).toMatchObject({ durable: true });
});
