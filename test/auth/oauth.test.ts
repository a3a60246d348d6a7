import { createSecretKey, generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { UnsecuredJWT } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { fileWith } from '../support/folders.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { newKey, signed, tokenIssuer } from './providers.ts';
import { brokerWith, connectTo } from './support.ts';

const BASE = ['auth_backends.1 = oauth2', 'auth_backends.2 = internal', 'auth_oauth2.resource_server_id = mq'];
const EVERYTHING = ['configure', 'write', 'read'].map((access) => `mq.${access}:*/*/*`).join(' ');
const KEY = newKey('own');
const pemOf = ({ publicKey }: Pick<typeof KEY, 'publicKey'>) => publicKey.export({ type: 'spki', format: 'pem' });
const BODY = Buffer.from('body');

async function setUp(lines: string[] = [], options = {}) {
  const keyFile = fileWith(pemOf(KEY), 'key.pem');
  const broker = await brokerWith([...BASE, `auth_oauth2.signing_keys.own = ${keyFile}`, ...lines], options);
  const now = () => Math.floor(broker.clock.wallNow() / 1000);
  const claims = (own: object = {}) => ({ sub: 'ann', aud: 'mq', exp: now() + 3600, scope: EVERYTHING, ...own });
  const token = (own: object = {}, key: Parameters<typeof signed>[1] = KEY, alg?: string) =>
    signed(claims(own), key, alg);
  const tried = async (password: string | Promise<string>, about = {}) =>
    broker.api().post('/auth/try-login', { password: await password, ...about });
  return { ...broker, keyFile, now, claims, token, tried };
}

async function withIssuer() {
  const issuer = await tokenIssuer();
  const broker = await setUp([
    `auth_oauth2.issuer = ${issuer.url}/`,
    `auth_oauth2.https.cacertfile = ${issuer.caFile}`,
  ]);
  const accepts = async (key: typeof KEY | undefined, own = {}) =>
    (await broker.tried(broker.token({ iss: issuer.url, ...own }, key))).accepted;
  return { ...broker, issuer, accepts };
}

test('a token works as a password, however large, and as Bearer or Basic over HTTP', async () => {
  const { connect, token, http, api, now } = await setUp(['management.disable_basic_auth = false']);
  const channel = await (await connect('ignored', await token({ groups: 'g'.repeat(40_000) }))).channel();
  await channel.assertQueue('q');
  expect(await api().get('/connections')).toMatchObject([
    { user: 'ann', auth_backend: 'oauth2', token_expires_at: (now() + 3600) * 1000 },
  ]);
  const manager = await token({ scope: 'mq.tag:management mq.read:%2F/q*' });
  for (const client of [http(`Bearer ${manager}`), api('', manager)]) {
    expect(await client.get('/session')).toMatchObject({
      name: 'ann',
      permissions: [{ vhost: '/', write: '', read: '^q.*$' }],
    });
    expect(await client.status('DELETE', '/queues/%2F/q/contents')).toBe(204);
    expect(await client.status('DELETE', '/queues/%2F/q')).toBe(401);
  }
  expect(await http(`Bearer ${await token()}`).status('GET', '/whoami')).toBe(401);
});

test('management.disable_basic_auth leaves only Bearer, which takes no password', async () => {
  const { token, http, api } = await setUp(['management.disable_basic_auth = true']);
  const manager = await token({ scope: 'mq.tag:management' });
  const statuses = [http(`Bearer ${manager}`), api('', manager), http('Bearer guest')].map((client) =>
    client.status('GET', '/whoami'),
  );
  expect(await Promise.all(statuses)).toEqual([200, 401, 401]);
});

test('a bad token is refused with its cause, and stays out of the log', async () => {
  const { token, tried, now, claims, connect, log } = await setUp();
  const publicKeyAsSecret = { kid: 'own', privateKey: createSecretKey(Buffer.from(pemOf(KEY))) };
  const cases: [Promise<string> | string, string][] = [
    [token({ exp: undefined }), '"exp"'],
    [token({ exp: 'never' }), '"exp"'],
    [token({ exp: now() }), 'expired'],
    [token({ exp: now() - 0.5 }), 'expired'],
    [token({ nbf: now() + 60 }), '"nbf"'],
    [token({ aud: ['other'] }), 'audience ["other"] names none of "mq"'],
    [token({ aud: undefined }), 'audience'],
    [token({}, newKey('own')), 'signature is wrong'],
    [token({}, newKey('unknown')), 'no ES256 key has the id "unknown"'],
    [token({}, publicKeyAsSecret, 'HS256'), 'the token is refused'],
    [new UnsecuredJWT(claims()).encode(), 'the token is refused'],
    ['eyJ.e.e', 'not a token'],
  ];
  for (const [bad, cause] of cases)
    expect(await tried(bad)).toMatchObject({ accepted: false, refusals: [expect.stringContaining(cause)] });
  const expired = await token({ exp: 1 });
  await expect(connect('', expired)).rejects.toThrow('403');
  expect(log()).toContain('it has expired');
  await expect(connect(expired, 'x')).rejects.toThrow('403');
  expect(log()).not.toContain(expired.slice(0, 40));
  expect(log()).not.toContain(expired.split('.')[2]);
  expect(await tried(token({ aud: ['other', 'mq'], nbf: now() + 2, exp: now() + 10.5 }))).toMatchObject({
    accepted: true,
  });
});

test('the command has its libraries on a Node that cannot require an ES module', async () => {
  const signOn = [
    'management.oauth_enabled = true',
    'management.oauth_client_id = console',
    'management.oauth_provider_url = https://127.0.0.1',
  ];
  const ldap = ['auth_backends.3 = ldap', 'auth_ldap.servers.1 = 127.0.0.1'];
  const config = fileWith(
    [...BASE, `auth_oauth2.signing_keys.own = ${fileWith(pemOf(KEY))}`, ...signOn, ...ldap].join('\n'),
  );
  const flags = ['--no-experimental-require-module'].filter((flag) => process.allowedNodeEnvironmentFlags.has(flag));
  const broker = await BrokerProcess.start({ args: ['--config', config], env: { NODE_OPTIONS: flags.join() } });
  onTestFinished(() => broker.dispose());
  await connectTo(broker.port, '', await signed({ aud: 'mq', exp: 2 ** 32, scope: EVERYTHING }, KEY));
  const offer = await fetch(`http://127.0.0.1:${broker.managementPort}/api/sign-on`);
  expect(await offer.json()).toEqual({ passwords: false, providers: [{ id: 'mq' }] });
});

describe('scopes', () => {
  test.for([
    ['read:%2F/orders', {}, 'orders', true],
    ['read:%2F/orders', {}, 'orders2', false],
    ['read:%2F/a.c', {}, 'abc', false],
    ['read:*/a*b*b', {}, 'a-b-b', true],
    ['read:*/ab*ba', {}, 'aba', false],
    ['read:*/a%2A', {}, 'ab', false],
    ['read:*/a%2A%2Fb', {}, 'a*/b', true],
    ['read:*/%zz', {}, '%zz', false],
    ['read:other/*', {}, 'orders', false],
    ['write:*/*', {}, 'orders', false],
    ['read:{vhost}/{sub}-{team}*', { team: 'red' }, 'ann-red.1', true],
    ['read:*/{team}', { team: '*' }, 'orders', false],
    ['read:*/{team}', { team: '*' }, '*', true],
    ['read:*/{team}', { team: '%6Frders' }, 'orders', false],
    ['read:*/{team}*', { team: '' }, 'orders', false],
    ['read:*/{team}*', {}, '{team}', false],
    ['read:*/{vhost}', { vhost: 'orders' }, 'orders', false],
  ] as const)('%s with %j lets %s be read: %s', async ([scope, claims, queue, isAllowed]) => {
    const { token, tried } = await setUp();
    const { vhosts } = await tried(token({ scope: [`mq.${scope}`, 'other.read:*/*', 'read:*/*'], ...claims }), {
      queue,
    });
    expect(vhosts[0]?.resources[0].allowed.includes('read') ?? false).toBe(isAllowed);
  });

  test('a topic exchange needs the third part, and other exchanges ignore it', async () => {
    const { token, connect } = await setUp();
    const publish = async (scope: string, exchange: string, key: string) => {
      const channel = await (await connect('', await token({ scope }))).channel();
      channel.publish(exchange, key, BODY);
      return channel.waitForConfirms().then(
        () => true,
        () => false,
      );
    };
    expect(await publish('mq.write:*/amq.*/{sub}.*', 'amq.topic', 'ann.x')).toBe(true);
    expect(await publish('mq.write:*/amq.*/{sub}.*', 'amq.topic', 'bob.x')).toBe(false);
    expect(await publish('mq.write:*/amq.*/{sub}.*', 'amq.direct', 'bob.x')).toBe(true);
    expect(await publish('mq.write:*/amq.*', 'amq.topic', 'ann.x')).toBe(false);
  });

  test.for([
    [
      'Keycloak',
      'realm_access.roles resource_access.my.app.roles',
      { realm_access: { roles: ['ops'] }, resource_access: { 'my.app': { roles: ['mq.read:*/a'] } } },
    ],
    [
      "Keycloak's authorization",
      'none',
      { authorization: { permissions: [{ scopes: ['ops'] }, {}, { scopes: ['mq.read:*/a'] }] } },
    ],
    [
      'Entra',
      'roles',
      { roles: ['api://mq.ops', 'mq.read:*/a', 'x mq.tag:administrator', 'constructor'], scp: 'mq.tag:administrator' },
    ],
    [
      'Auth0',
      'permissions https://shop.example/roles',
      { permissions: ['mq.read:*/a'], 'https://shop.example/roles': 'ops' },
    ],
    ['a claim by resource server', 'extra', { scope: 'ops', extra: { mq: ['read:*/a'], other: ['read:*/*'] } }],
  ] as const)('are found in the shape of %s', async ([, keys, claims]) => {
    const { token, tried } = await setUp([
      `auth_oauth2.additional_scopes_key = ${keys}`,
      'auth_oauth2.scope_aliases.ops = mq.tag:monitoring mq.write:*/b',
      'auth_oauth2.scope_aliases.1.alias = api://mq.ops',
      'auth_oauth2.scope_aliases.1.scope = mq.tag:monitoring mq.write:*/b',
    ]);
    expect(await tried(token({ scope: 'openid', ...claims }))).toMatchObject({
      tags: ['monitoring'],
      vhosts: [{ patterns: { configure: '', write: '^b$', read: '^a$' } }],
    });
  });

  test('the prefix, the audience and the claims for the name can be chosen', async () => {
    const { token, tried } = await setUp([
      "auth_oauth2.scope_prefix = ''",
      'auth_oauth2.verify_aud = false',
      'auth_oauth2.preferred_username_claims.2 = email',
      'auth_oauth2.preferred_username_claims.1 = user_name',
    ]);
    expect(await tried(token({ aud: 'x', scope: 'tag:t', email: 'e', user_name: 'u' }))).toMatchObject({
      user: 'u',
      tags: ['t'],
    });
    expect(await tried(token())).toMatchObject({ user: 'ann', vhosts: [] });
  });

  test("a second resource server has its own prefix and provider, and takes no token of the first's", async () => {
    const key = newKey('own');
    const { token, tried } = await setUp([
      'auth_oauth2.resource_servers.1.id = dev',
      'auth_oauth2.resource_servers.1.oauth_provider_id = lab',
      'auth_oauth2.resource_servers.1.scope_aliases.ops = dev.tag:management',
      `auth_oauth2.oauth_providers.lab.signing_keys.own = ${fileWith(pemOf(key))}`,
    ]);
    expect(await tried(token({ aud: 'dev', scope: 'ops mq.tag:x' }, key))).toMatchObject({ tags: ['management'] });
    for (const bad of [token({ aud: 'dev' }), token({}, key), token({ aud: ['mq', 'dev'] })])
      expect((await tried(bad)).accepted).toBe(false);
  });
});

describe('keys', () => {
  test('a file counts from the moment that it is replaced or removed, and algorithms can be narrowed', async () => {
    const { token, tried, keyFile } = await setUp([
      'auth_oauth2.default_key = own',
      'auth_oauth2.algorithms.1 = PS256',
    ]);
    const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
    writeFileSync(keyFile, `\ufeff${pemOf(rsa)}`.replaceAll('\n', '\r\n'));
    expect((await tried(token({}, rsa, 'PS256'))).accepted).toBe(true);
    expect((await tried(token({}, rsa, 'RS256'))).refusals[0]).toContain('algorithm is not among');
    rmSync(keyFile);
    expect((await tried(token({}, rsa, 'PS256'))).accepted).toBe(false);
  });

  test('advanced.config can hold a shared secret, aliases and further claims', async () => {
    const terms = `[{rabbitmq_auth_backend_oauth2, [{extra_scopes_source, <<"roles">>},
      {scope_aliases, #{<<"api://ops">> => [<<"mq.tag:a">>, <<"mq.tag:b">>]}},
      {key_config, [{signing_keys, #{<<"uaa">> => {map, #{<<"kty">> => <<"MAC">>, <<"value">> => <<"shared">>}}}}]}]}].`;
    const { token, tried } = await setUp([], { files: { 'advanced.config': terms } });
    const key = { kid: 'uaa', privateKey: createSecretKey(Buffer.from('shared')) };
    expect(await tried(token({ roles: ['api://ops'] }, key, 'HS256'))).toMatchObject({ tags: ['a', 'b'] });
  });

  test('are found through the issuer, whose name a token must carry, and follow a rotation', async () => {
    const { issuer, accepts, clock } = await withIssuer();
    const [first, second] = [issuer.keys[0], newKey('second')];
    expect(issuer.fetches).toBe(0);
    expect(
      await Promise.all([accepts(first), accepts(first), accepts(first, { iss: 'https://other.example' })]),
    ).toEqual([true, true, false]);
    issuer.keys.push(second);
    expect([await accepts(second), issuer.fetches]).toEqual([true, 2]);
    issuer.keys.shift();
    clock.advance(5 * 60_000);
    await vi.waitFor(async () => expect(await accepts(first)).toBe(false), 30_000);
  });

  test('unknown ids cause few fetches, and a failing provider takes no known key away', async () => {
    const { issuer, accepts, clock } = await withIssuer();
    const [first] = issuer.keys;
    await accepts(first);
    issuer.state = 'failing';
    for (let index = 0; index < 20; index++) expect(await accepts({ ...KEY, kid: `${index}` })).toBe(false);
    expect([await accepts(first), issuer.fetches]).toEqual([true, 3]);
    Object.assign(issuer, { state: 'up', keys: [newKey('second')] });
    clock.advance(5000);
    expect(await accepts(issuer.keys[0])).toBe(true);
  });

  test('a provider that hangs holds up only the token that needs it', async () => {
    const { issuer, accepts, clock, log } = await withIssuer();
    await accepts(issuer.keys[0]);
    issuer.state = 'hanging';
    const waiting = accepts(newKey('new'));
    await expect.poll(() => issuer.fetches).toBe(2);
    expect(await accepts(issuer.keys[0])).toBe(true);
    clock.advance(5000);
    expect(await waiting).toBe(false);
    expect(log()).toContain('no answer within 5000 ms');
  });

  test("a provider's certificate is checked", async () => {
    const issuer = await tokenIssuer();
    const { tried, token } = await setUp([`auth_oauth2.jwks_uri = ${issuer.url}/keys`]);
    expect((await tried(token({}, issuer.keys[0]))).refusals[0]).toMatch(/self.signed certificate/);
  });

  test.for([
    [['auth_backends.1 = oauth2'], 'needs auth_oauth2.resource_server_id'],
    [BASE, 'needs auth_oauth2.issuer'],
    [[...BASE, 'auth_oauth2.signing_keys.a = /no/such/key.pem'], 'auth_oauth2.signing_keys.a: ENOENT'],
    [[...BASE, 'auth_oauth2.algorithms.1 = none'], 'auth_oauth2.algorithms.1'],
    [['management.oauth_enabled = true'], 'needs oauth2 among auth_backends'],
    [['auth_backends.1.authz = internal'], 'needs auth_backends.1.authn'],
  ] as const)('%j stops the start', async ([lines, cause]) => {
    await expect(brokerWith([...lines])).rejects.toThrow(cause);
  });
});

describe('a connection', () => {
  async function consuming(connection: Awaited<ReturnType<Awaited<ReturnType<typeof setUp>>['connect']>>) {
    const channel = await connection.channel();
    const cancelled: string[] = [];
    for (const queue of ['kept', 'lost']) {
      await channel.assertQueue(queue);
      await channel.consume(queue, (message) => message === null && cancelled.push(queue));
    }
    return { channel, cancelled: () => channel.prefetch(1).then(() => cancelled) };
  }

  test('loses its consumers and its rights when its token expires, until it sends a new one', async () => {
    const { connect, token, clock } = await setUp();
    const ann = await connect('', await token({ exp: (clock.wallNow() + 2000) / 1000 }));
    const { channel, cancelled } = await consuming(ann);
    clock.advance(1998);
    expect(await cancelled()).toEqual([]);
    clock.advance(3);
    expect(await cancelled()).toEqual(['kept', 'lost']);
    channel.sendToQueue('kept', BODY);
    expect((await once(channel, 'error'))[0].message).toContain('the token has expired');
    await ann.updateSecret(Buffer.from(await token()), 'renewal');
    expect(await (await ann.channel()).checkQueue('kept')).toMatchObject({ messageCount: 0 });
    await (await ann.channel()).purgeQueue('kept');
  });

  test("with the table's rights still ends with its token, and can renew it", async () => {
    const { connect, token, clock, now } = await setUp(['auth_backends.1.authz = internal']);
    await expect(connect('', await token())).rejects.toThrow('403');
    const guest = await connect('', await token({ sub: 'guest', scope: '', exp: now() + 2 }));
    const { cancelled } = await consuming(guest);
    clock.advance(3000);
    expect(await cancelled()).toEqual(['kept', 'lost']);
    await guest.updateSecret(Buffer.from(await token({ sub: 'guest', scope: '' })), 'renewal');
    await (await guest.channel()).purgeQueue('kept');
  });

  test('takes the expiry and the scopes of a new token', async () => {
    const { connect, token, clock, now } = await setUp();
    const ann = await connect('', await token({ exp: now() + 2 }));
    const { cancelled } = await consuming(ann);
    await ann.updateSecret(Buffer.from(await token({ scope: 'mq.read:*/kept' })), 'renewal');
    clock.advance(3000);
    expect(await cancelled()).toEqual(['lost']);
  });

  test.for([[{ sub: 'bob' }], [{ exp: 1 }], [{ aud: 'other' }], [{ scope: 'mq.read:other/*' }]])(
    'is closed with 530 for a new token with %j',
    async ([claims]) => {
      const { connect, token } = await setUp();
      const ann = await connect('', await token());
      ann.updateSecret(Buffer.from(await token(claims)), 'renewal').catch(() => undefined);
      expect((await once(ann, 'error'))[0].code).toBe(530);
    },
  );

  test.skipIf(!hasPostgres)('that is forwarded keeps its scopes, and can renew them', async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.dispose());
    await setUp([], { store: postgres.url(), nodeName: 'owner' });
    const { connect, token, http } = await setUp([], { store: postgres.url(), nodeName: 'other' });
    const narrow = await token({ scope: 'mq.tag:management mq.configure:*/{sub}' });
    const ann = await connect('', narrow);
    await expect((await ann.channel()).assertQueue('other')).rejects.toThrow('403');
    const put = (queue: string) => http(`Bearer ${narrow}`).status('PUT', `/queues/%2F/${queue}`, {});
    expect([await put('ann'), await put('other')]).toEqual([201, 401]);
    await ann.updateSecret(Buffer.from(await token()), 'renewal');
    await (await ann.channel()).assertQueue('other');
  });
});
