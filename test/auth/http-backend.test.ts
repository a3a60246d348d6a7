import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ALL } from '../management/support.ts';
import { LEVERETCTL, run } from '../support/commands.ts';
import { type Asked, authService } from './providers.ts';
import { brokerWith } from './support.ts';

const BODY = Buffer.from('body');

async function setUp(lines = ['auth_backends.1 = http', 'auth_backends.2 = internal']) {
  const service = await authService();
  const usual = service.answer;
  const broker = await brokerWith([...service.lines, ...lines]);
  const deny = (isDenied: (asked: Asked) => boolean) => {
    service.answer = (asked) => (isDenied(asked) ? 'deny' : usual(asked));
  };
  /** The questions that fit get no answer until the result is called. */
  const holdBack = (isHeld: (asked: Asked) => boolean) => {
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    service.answer = async (asked) => (isHeld(asked) ? released.then(() => usual(asked)) : usual(asked));
    return release;
  };
  const { users, permissions } = broker.server.broker;
  return { ...broker, service, deny, holdBack, users, permissions };
}

describe('the four questions', () => {
  test.for(['get', 'post'])("have RabbitMQ's fields by %s, and names stay text", async (method) => {
    const { connect, service } = await setUp(['auth_backends.1 = http', `auth_http.http_method = ${method}`]);
    const username = 'zoë &tags=x+y';
    const channel = await (await connect(username)).channel();
    await channel.assertQueue('a&b');
    channel.sendToQueue('a&b', BODY);
    channel.publish('amq.topic', 'x.y', BODY);
    await channel.waitForConfirms();
    const common = { username, vhost: '/', tags: 'management' };
    const write = { ...common, path: 'resource', resource: 'exchange', permission: 'write' };
    const variables = { 'variable_map.username': username, 'variable_map.vhost': '/' };
    expect(service.asked).toEqual([
      { path: 'user', username, password: username },
      { ...common, path: 'vhost', ip: '127.0.0.1' },
      { ...common, path: 'resource', resource: 'queue', name: 'a&b', permission: 'configure' },
      { ...write, name: 'amq.default' },
      { ...write, name: 'amq.topic' },
      { ...write, ...variables, path: 'topic', resource: 'topic', name: 'amq.topic', routing_key: 'x.y' },
    ]);
  });

  test('each can refuse, and a right that is granted afterwards holds at the next try', async () => {
    const { connect, deny } = await setUp();
    await expect(connect('ann', 'wrong')).rejects.toThrow('403');
    deny(({ path }) => path === 'vhost');
    await expect(connect('ann')).rejects.toThrow();
    deny(({ name, routing_key }) => name === 'secret' || routing_key === 'secret');
    const ann = await connect('ann');
    await expect((await ann.channel()).assertQueue('secret')).rejects.toThrow("configure access to queue 'secret'");
    const channel = await ann.channel();
    channel.publish('amq.topic', 'open', BODY, { CC: ['secret'] });
    expect((await once(channel, 'error'))[0].message).toContain("write access to topic 'secret'");
    deny(() => false);
    await (await ann.channel()).assertQueue('secret');
  });

  test.for([
    ['allowed', 'neither "allow" nor "deny"'],
    ['<p>no user with the password hunter2</p>', 'neither "allow" nor "deny"'],
    [[500, 'allow'], 'status 500'],
    [[302, 'allow'], 'status 302'],
    ['allow '.repeat(200_000), 'larger than'],
  ] as const)('answer %# refuses, with its cause and no password in the log', async ([answer, cause]) => {
    const { connect, service, log } = await setUp();
    service.answer = () => answer as string;
    await expect(connect('ann', 'hunter2')).rejects.toThrow('403');
    expect(log().replaceAll('\\"', '"')).toContain(cause);
    expect(log()).not.toContain('hunter2');
  });

  test('an answer may have capitals and a line end, and an empty password is never asked about', async () => {
    const { api, service } = await setUp();
    service.answer = () => [201, 'ALLOW Monitoring impersonator\r\n'];
    expect(await api('ann').get('/whoami')).toEqual({
      name: 'ann',
      tags: ['monitoring', 'impersonator'],
      is_internal_user: false,
    });
    expect(await api('ann', '').status('GET', '/whoami')).toBe(401);
  });
});

describe('while a question is open', () => {
  test("a channel's publishes keep their order, and other channels and users go on", async () => {
    const { connect, service, holdBack } = await setUp();
    const ann = await connect('ann');
    const [publisher, other] = [await ann.channel(), await ann.channel()];
    const { queue } = await other.assertQueue('', { deadLetterExchange: 'amq.direct' });
    await other.bindQueue(queue, 'amq.topic', '#');
    const release = holdBack(({ routing_key }) => routing_key === 'slow');
    const sent = Array.from({ length: 300 }, (_, index) => `${index} ${'x'.repeat(10_000)}`);
    for (const [index, body] of sent.entries()) {
      publisher.publish('amq.topic', ['fast', 'slow', `key${index % 7}`][index % 3] ?? '', Buffer.from(body));
    }
    await expect.poll(() => service.asked.some(({ routing_key }) => routing_key === 'slow')).toBe(true);
    const bob = await (await connect('bob')).channel();
    expect(await bob.checkQueue(queue)).toMatchObject({ messageCount: 1 });
    release();
    await publisher.waitForConfirms();
    const received: string[] = [];
    await other.consume(queue, (message) => received.push(`${message?.content}`), { noAck: true });
    await vi.waitUntil(() => received.length === sent.length, 30_000);
    expect(received).toEqual(sent);
    expect(service.askedAbout('topic')).toHaveLength(10);
  });

  test('the timeout refuses, and the next backend gets its turn', async () => {
    const { connect, service, holdBack, clock, log, server } = await setUp([
      'auth_backends.1 = http',
      'auth_backends.2 = internal',
      'auth_http.request_timeout = 2000',
    ]);
    const channel = await (await connect('ann')).channel();
    holdBack(() => true);
    const [declared, guest] = [channel.assertQueue('q'), connect('guest')];
    await expect.poll(() => service.asked.length).toBe(4);
    clock.advance(2000);
    await expect(declared).rejects.toThrow('403');
    await guest;
    expect(log()).toContain('no answer within 2000 ms');
    await expect.poll(() => server.node.outsideLogins?.requestCounts.get('http')).toEqual({ answered: 2, failed: 2 });
  });

  test('a publish that needs more answers than a step may have is refused', async () => {
    const channel = await (await (await setUp()).connect('ann')).channel();
    channel.publish('amq.topic', '', BODY, { CC: Array.from({ length: 3000 }, (_, index) => `${index}`) });
    expect((await once(channel, 'error'))[0].message).toContain('more than 1000 answers');
  });
});

test('a connection remembers a grant for 15 seconds', async () => {
  const { connect, deny, clock } = await setUp();
  const channel = await (await connect('ann')).channel();
  await channel.assertQueue('q');
  deny(() => true);
  clock.advance(14_999);
  await channel.assertQueue('q');
  clock.advance(1);
  await expect(channel.assertQueue('q')).rejects.toThrow('403');
});

test('the API asks the same questions, and does nothing twice while it waits for them', async () => {
  const { api, deny } = await setUp();
  deny(
    ({ username, name, routing_key, permission }) =>
      username === 'guest' || (permission === 'read' && [name, routing_key].includes('hidden')),
  );
  const ann = api('ann');
  for (const queue of ['seen', 'hidden']) {
    await ann.put(`/queues/%2F/${queue}`);
    await ann.post(`/bindings/%2F/e/amq.fanout/q/${queue}`);
  }
  const message = { routing_key: 'seen', payload: '', payload_encoding: 'string', properties: {} };
  expect(await ann.post('/exchanges/%2F/amq.fanout/publish?explain=true', message)).toMatchObject({
    queues: ['seen'],
    hidden: 1,
  });
  expect(await ann.get('/queues/%2F/seen')).toMatchObject({ messages: 1 });
  expect(await ann.status('DELETE', '/queues/%2F/hidden/contents')).toBe(401);

  await ann.put('/exchanges/%2F/later', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'topic' } });
  const properties = { message_id: 'm', headers: { 'x-delay': 3_600_000 } };
  for (const routing_key of ['a', 'hidden', 'b'])
    await ann.post('/exchanges/%2F/later/publish', { ...message, routing_key, properties });
  await ann.post('/exchanges/%2F/later/publish', { ...message, properties: { headers: { 'x-delay-cancel': 'm' } } });
  expect(await api().get('/delayed/%2F/later')).toMatchObject({ items: [{ routing_key: 'hidden' }] });
  await ann.post('/exchanges/%2F/later/publish', { ...message, properties });
  expect(await ann.get('/delayed/%2F/later')).toMatchObject({ items: [{ routing_key: 'seen' }] });
  for (const routing_key of ['a', 'hidden'])
    await ann.post('/exchanges/%2F/amq.topic/publish', { ...message, routing_key });
  expect(await ann.get('/dropped')).toMatchObject({ items: [{ routing_key: 'a' }] });
});

test("a console's session is checked again each minute, and ends at the first refusal", async () => {
  const { api, service, clock } = await setUp();
  const login = await api().send('POST', '/session', { username: 'ann', password: 'ann' });
  const headers = { cookie: login.headers.get('set-cookie')?.split(';')[0] ?? '', 'x-leveret-console': '1' };
  const after = async (ms: number) => {
    clock.advance(ms);
    return (await api().send('GET', '/whoami', undefined, headers)).body;
  };
  service.answer = ({ path }) => (path === 'user' ? 'allow monitoring' : 'allow');
  expect([await after(59_999), await after(1)]).toMatchObject([{ tags: ['management'] }, { tags: ['monitoring'] }]);
  service.answer = () => 'deny';
  for (const _ of [1, 2]) expect(await after(60_000)).toMatchObject({ session_ended: 'refused' });
  expect(service.askedAbout('user')).toHaveLength(3);
});

describe('chains', () => {
  test('without internal, the table lets nobody in', async () => {
    const { connect, api, deny } = await setUp(['auth_backends.1 = rabbit_auth_backend_http']);
    deny(() => true);
    await expect(connect('guest')).rejects.toThrow('403');
    expect(await api().status('GET', '/whoami')).toBe(401);
  });

  test('entries go by their numbers, and the log has the refusal of each', async () => {
    const { connect, log, service } = await setUp(['auth_backends.10 = http', 'auth_backends.9 = internal']);
    await connect('guest');
    expect(service.asked).toEqual([]);
    await expect(connect('ann', 'wrong')).rejects.toThrow('403');
    expect(log()).toContain('internal: invalid credentials; http: the service denied it');
  });

  test("an outside user shares nothing with the table's user of the same name", async () => {
    const { connect, api, deny } = await setUp(['auth_backends.1 = internal', 'auth_backends.2 = http']);
    await api().put('/users/ann', { password: 'table', tags: 'administrator' });
    await api().put('/permissions/%2F/ann', ALL);
    await api().put('/user-limits/ann/max-connections', { value: 1 });
    deny(({ path }) => path === 'resource');
    const outside = await connect('ann');
    await connect('ann', 'table');
    await expect((await outside.channel()).assertQueue('q')).rejects.toThrow('403');
    expect(await api('ann').status('GET', '/users')).toBe(401);
    expect(await api('ann').get('/connections')).toMatchObject([{ auth_backend: 'http' }]);
    await api().delete('/users/ann');
    expect(await api().get('/connections')).toMatchObject([{ auth_backend: 'http' }]);
  });

  test('with authn and authz, the table must know the user, grants the rights and adds its tags', async () => {
    const { connect, api, users, permissions, service } = await setUp([
      'auth_backends.1.authn = http',
      'auth_backends.1.authz = internal',
    ]);
    await expect(connect('ann')).rejects.toThrow('403');
    users.put('ann', { tags: ['policymaker'] });
    permissions.set({ user: 'ann', vhost: '/', ...ALL, configure: '^mine$' });
    expect(await api('ann').get('/whoami')).toMatchObject({ tags: ['management', 'policymaker'] });
    const ann = await connect('ann');
    await (await ann.channel()).assertQueue('mine');
    await expect((await ann.channel()).assertQueue('other')).rejects.toThrow('403');
    expect(service.askedAbout('user')).toEqual(service.asked);
    users.delete('ann');
    expect((await once(ann, 'close'))[0].message).toContain("user 'ann' is deleted");
  });

  test('the table can check the password for a service that grants the rights', async () => {
    const { connect, deny, users } = await setUp(['auth_backends.1.authn = internal', 'auth_backends.1.authz = http']);
    await expect(connect('ann')).rejects.toThrow('403');
    deny(({ path }) => path === 'resource');
    const guest = await connect('guest');
    await expect((await guest.channel()).assertQueue('q')).rejects.toThrow('403');
    users.delete('guest');
    await once(guest, 'close');
  });

  test('HTTP can have a chain of its own', async () => {
    const { connect, api } = await setUp(['http_dispatch.auth_backends.1 = http']);
    expect(await api('ann').get('/vhosts')).toHaveLength(1);
    await expect(connect('ann')).rejects.toThrow('403');
  });
});

describe('the cache', () => {
  const CACHED = ['auth_backends.1 = cache', 'auth_cache.cached_backend = http', 'auth_cache.cache_ttl = 5000'];

  test('serves new connections until its time is up, and never another password', async () => {
    const { connect, service, clock, server } = await setUp(CACHED);
    const work = async () => (await (await connect('ann')).channel()).assertQueue('q');
    await work();
    clock.advance(4999);
    await work();
    expect(service.asked).toHaveLength(3);
    for (const _ of [1, 2]) await expect(connect('ann', 'wrong')).rejects.toThrow('403');
    expect(service.asked).toHaveLength(5);
    clock.advance(1);
    await work();
    expect(service.asked).toHaveLength(8);
    server.node.outsideLogins?.clearCaches();
    await work();
    expect(service.asked).toHaveLength(11);
  });

  test('keeps refusals if asked to, but no outage', async () => {
    const { api, service } = await setUp([...CACHED, 'auth_cache.cache_refusals = true']);
    const usual = service.answer;
    for (const _ of [1, 2]) expect(await api('ann', 'wrong').status('GET', '/whoami')).toBe(401);
    expect(service.asked).toHaveLength(1);
    service.answer = () => [503, ''];
    expect(await api('ann').status('GET', '/whoami')).toBe(401);
    service.answer = usual;
    expect(await api('ann').status('GET', '/whoami')).toBe(200);
  });
});

test('failed logins under many names reach the service at a limited rate, and keep no known user out', async () => {
  const { server, service, clock, api } = await setUp(['auth_backends.1 = http']);
  const logIn = (username: string, password: string, host = '127.0.0.1') =>
    server.broker.logins.logIn({ kind: 'password', username, password }, { host, isLocal: false });
  await api('ann').get('/whoami');
  await Promise.all(Array.from({ length: 2000 }, (_, index) => logIn(`user${index}`, 'wrong')));
  expect(service.askedAbout('user').length).toBeLessThan(110);
  expect(await logIn('ann', 'ann')).toHaveProperty('principal');
  expect(await logIn('bob', 'bob', '192.0.2.7')).toHaveProperty('principal');
  expect(await logIn('cat', 'cat')).toEqual({ refusal: expect.stringContaining('too many failed logins') });
  clock.advance(7000);
  expect(await logIn('cat', 'cat')).toHaveProperty('principal');
});

test('a broker stops without waiting for a service that hangs', async () => {
  const { api, holdBack, service, server } = await setUp();
  onTestFinished(holdBack(() => true));
  const request = api('ann')
    .status('GET', '/whoami')
    .catch(() => 401);
  await expect.poll(() => service.asked.length).toBe(1);
  await server.close();
  expect(await request).toBe(401);
});

test('leveretctl try_login names the backend and the rights, or the reasons', async () => {
  const { dataDir, deny } = await setUp(['auth_backends.1 = internal', 'auth_backends.2 = http']);
  deny(({ permission }) => permission === 'configure');
  const ctl = (args: string, input?: string) =>
    run(process.execPath, [LEVERETCTL, '--data-dir', dataDir, ...args.split(' ')], { input });
  expect((await ctl('try_login ann --exchange orders --routing-key eu.new', 'ann\n')).stdout.split('\n')).toEqual([
    'Refused by internal: invalid credentials',
    'Accepted by http as "ann"',
    'Tags: [management]',
    'Vhost "/": the provider is asked about each name',
    '  exchange "orders": write, read',
    '  topic "eu.new": write, read',
    '',
  ]);
  expect(await ctl('try_login ann wrong')).toMatchObject({
    code: 65,
    stderr: expect.stringContaining('internal: invalid credentials; http: the service denied it'),
  });
  expect((await ctl('authenticate_user ann ann')).stdout).toContain('Success');
});

test('a watch loses no event while the service is asked whether its user may see it', async () => {
  const { api } = await setUp();
  const { id } = await api('ann').post('/watches/%2F');
  await api('ann').post('/exchanges/%2F/amq.direct/publish', { routing_key: 'nowhere', payload: '' });
  const { events } = await api('ann').post(`/watches/%2F/${id}/take`);
  expect(events.map(({ event }) => event)).toEqual(['published', 'dropped']);
});
