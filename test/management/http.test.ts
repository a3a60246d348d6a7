import { request } from 'node:http';
import { expect } from 'vitest';
import { answerPeer } from '../../src/management/api/dispatch.ts';
import { ROUTES } from '../../src/management/resources/index.ts';
import { UNSUPPORTED_ROUTES } from '../../src/management/resources/unsupported.ts';
import { ALL, basic, names, test } from './support.ts';

test("another site's page cannot change anything with remembered credentials", async ({ api }) => {
  const put = async (headers: Record<string, string>) => (await api.send('PUT', '/queues/%2F/q', {}, headers)).status;
  expect(await put({ origin: 'http://elsewhere.example' })).toBe(403);
  expect(await put({ 'sec-fetch-site': 'same-site' })).toBe(403);
  expect(await put({ origin: `${api.server.managementUrl}` })).toBe(201);
});

test.for([
  ['/queues/%2F/q', { durable: 'perhaps' }, 'durable: expected true or false'],
  ['/queues/%2F/q', { arguments: 7 }, 'arguments: expected an object'],
  ['/queues/%2F/q', { arguments: { ['k'.repeat(256)]: 1 } }, 'arguments: has a key longer than 255 bytes'],
  ['/queues/%2F/q', { arguments: { 'x-message-ttl': 'soon' } }, 'x-message-ttl'],
  ['/queues/%2F/q', `{"arguments":{"a":${'['.repeat(9000)}${']'.repeat(9000)}}}`, 'nests deeper'],
  ['/queues/%2F/q', '{"durable":', 'not_json'],
  ['/queues/%2F/q', Buffer.from([0xff, 0xff]), 'not UTF-8'],
  [`/queues/%2F/${'q'.repeat(256)}`, {}, 'longer than 255 bytes'],
  ['/exchanges/%2F/x', { type: 'spiral' }, "unknown exchange type 'spiral'"],
  ['/policies/%2F/p', { pattern: '(', definition: {} }, 'pattern: invalid regular expression'],
  ['/policies/%2F/p', { pattern: 'a', definition: { colour: 1 } }, "'colour' is not a recognised"],
  ['/permissions/%2F/guest', { configure: '', write: '' }, 'read: is required'],
  ['/permissions/%2F/nobody', ALL, "no user 'nobody'"],
  ['/users/ann', { password_hash: '!' }, 'password_hash'],
  ['/users/a%00', {}, 'no control characters'],
  ['/vhost-limits/%2F/max-colours', { value: 1 }, 'max-colours'],
] as const)('a bad PUT is refused with its cause (%#)', async ([path, body, cause], { api }) => {
  expect(await api.send('PUT', path, body)).toMatchObject({
    status: 400,
    body: { error: 'bad_request', reason: expect.stringContaining(cause) },
  });
});

test('a refusal of broken JSON does not quote the password in it', async ({ api }) => {
  for (const text of ['{"password": hunter2}', 'hunter2']) {
    expect((await api.send('PUT', '/users/ann', text)).body.reason).not.toContain('hunter2');
  }
});

test.for([{ 'content-length': 2 ** 30 }, { 'transfer-encoding': 'chunked' }])(
  'a body past the limit is refused before it ends: %o',
  async (headers, { api }) => {
    const status = await new Promise((resolve, reject) => {
      const options = { method: 'PUT', headers: { authorization: basic('guest'), ...headers } };
      const outgoing = request(`${api.server.managementUrl}/api/queues/%2F/q`, options, (response) => {
        resolve(response.statusCode);
        outgoing.destroy();
      });
      outgoing.on('error', reject).write(Buffer.alloc(2 ** 20 + 1, ' '));
    });
    expect(status).toBe(413);
  },
);

test('any name goes through a path and comes back', async ({ api }) => {
  const odd = ['a/b', '%2F', '100%', '__proto__', 'größe 1+1', '<b>?#&', 'a\tb', 'bindings'];
  for (const name of odd) await api.put(`/queues/%2f/${encodeURIComponent(name)}`, '{"arguments":{"__proto__":1}}');
  expect(names(await api.get('/queues/'))).toEqual(odd.toSorted());
  for (const name of odd) {
    const queue = await api.get(`/queues/%2F/${encodeURIComponent(name)}`);
    expect([queue.name, Object.keys(queue.arguments)]).toEqual([name, ['__proto__', 'x-queue-type']]);
  }
  expect(await api.status('GET', '/queues/%2F/%E0%A4%A')).toBe(404);
});

test('an unknown path is 404, and a wrong method 405', async ({ api }) => {
  expect(await api.send('GET', '/nothing')).toMatchObject({
    status: 404,
    body: { error: 'Object Not Found', reason: 'Not Found' },
  });
  const { status, headers } = await api.send('POST', '/queues/%2F/q');
  expect([status, headers.get('allow')]).toEqual([405, 'GET, PUT, DELETE']);
  expect(headers.get('content-security-policy')).toContain("default-src 'self'");
});

test('every answer to a GET is what the OpenAPI document is made from', async ({ api, channel }) => {
  await api.put('/exchanges/%2F/it', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'topic' } });
  await channel.assertQueue('it', { arguments: { 'x-group-by': 'header:group' } });
  const shovel = { 'src-uri': 'amqp://', 'src-queue': 'from', 'dest-uri': 'amqp://', 'dest-queue': 'to' };
  await api.put('/parameters/shovel/%2F/it', { value: shovel });
  await channel.bindQueue('it', 'it', 'it');
  await api.post('/bindings/%2F/e/it/e/it', { routing_key: 'it' });
  await channel.prefetch(1);
  await channel.consume('it', () => undefined);
  for (const [key, delay] of [
    ['it', 0],
    ['it', 0],
    ['lost', 0],
    ['it', 500],
  ] as const) {
    channel.publish('it', key, Buffer.from('x'), { messageId: 'it', headers: { 'x-delay': delay } });
  }
  await channel.waitForConfirms();
  for (const kind of ['policies', 'operator-policies'])
    await api.put(`/${kind}/%2F/it`, { pattern: 'it', definition: { 'max-length': 9 } });
  await api.put('/topic-permissions/%2F/guest', { exchange: 'it', ...ALL });
  await api.put('/queues/%2F/log', { durable: true, arguments: { 'x-queue-type': 'stream' } });
  await api.post('/exchanges/%2F/amq.default/publish', { routing_key: 'log', payload: 'x' });
  await api.put('/stream-places/%2F/log/group/it', { to: 0 });
  await api.put('/global-parameters/it', { value: 1 });
  const [{ name: channelName, node, connection_details }] = await api.get('/channels');
  const segments = {
    vhost: '/',
    user: 'guest',
    channel: channelName,
    node,
    component: 'operator_policy',
    port: api.server.port,
    protocols: 'amqp',
    within: 1,
    unit: 'days',
    id: (await api.get('/queues/%2F/it/messages')).items[0].id,
  };

  const { paths } = await api.get('/openapi.json');
  for (const { path, answer } of ROUTES.filter(
    (route) => route.method === 'GET' && !route.localOnly && !UNSUPPORTED_ROUTES.includes(route),
  )) {
    const other = path.startsWith('/connections') ? connection_details.name : path.startsWith('/stream') ? 'log' : 'it';
    if (path === '/delayed/:vhost/:name/:id') segments.id = 'it';
    const { status, body } = await api.send(
      'GET',
      path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(Reflect.get(segments, name) ?? other)),
    );
    expect.soft([status, answer?.safeParse(body).data], path).toEqual([200, body]);
    expect(paths[`/api${path.replace(/:(\w+)/g, '{$1}')}`].get.responses, path).toHaveProperty('200');
  }
  expect(
    paths['/api/queues/{vhost}/{name}'].put.requestBody.content['application/json'].schema.properties,
  ).toHaveProperty('durable');
});

test.for([
  ['POST', '/definitions', '', 'empty'],
  ['POST', '/definitions/%2F', '\ufeff \r\n', 'empty'],
  ['POST', '/session', '', 'empty'],
  ['POST', '/definitions', 'null', 'null'],
  ['POST', '/definitions', '"definitions.json"', 'a string'],
  ['PUT', '/queues/%2F/orders', '[]', 'a list'],
  ['PUT', '/node/memory-limit', '0.4', 'a number'],
])('%s %s with the body %j says what the body is', async ([method, path, body, kind], { api }) => {
  const reason = `the body is ${kind}; expected a JSON object`;
  expect(await api.send(method, path, body)).toMatchObject({ status: 400, body: { reason } });
});

test('a question from a newer node is refused, and not taken for done', async ({ api }) => {
  const answer = await answerPeer({ control: api.server.node } as never, '{"kind":"of tomorrow"}');
  expect(JSON.parse(answer)).toMatchObject({ refusal: { status: 400, reason: expect.stringContaining('too old') } });
});
