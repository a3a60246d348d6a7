// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are RabbitMQ's placeholders
import { connect as connectTcp, createServer } from 'node:net';
import { Attribute, Change, Client } from 'ldapts';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { normalDn } from '../../src/auth-backends/ldap/templates.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { hasSlapd, startSlapd } from './providers.ts';
import { brokerWith, listening } from './support.ts';

const unit = (ou: string) => `dn: ou=${ou},dc=shop\nobjectClass: organizationalUnit\nou: ${ou}`;
const person = (cn: string, more = '', dn = `cn=${cn},ou=people,dc=shop`) =>
  `dn: ${dn}\nobjectClass: inetOrgPerson\ncn: ${cn}\nsn: person\nuserPassword: secret${more}`;
const group = (cn: string, ...members: string[]) =>
  `dn: cn=${cn},ou=groups,dc=shop\nobjectClass: groupOfNames\ncn: ${cn}${members.map((dn) => `\nmember: ${dn},dc=shop`).join('')}`;
const ENTRIES = [
  'dn: dc=shop\nobjectClass: domain\ndc: shop',
  unit('people'),
  unit('groups'),
  'dn: ou=robots,ou=people,dc=shop\nobjectClass: organizationalUnit\nou: robots',
  person('ann', '\nmail: ann@shop.example\ndescription: red\ndescription: blue'),
  person('bob', '\nmail: shared@shop.example'),
  person('reader', '\nmail: shared@shop.example'),
  person('leaver'),
  person('.*'),
  person('Doe, J+ (x)', '', 'cn=Doe\\, J\\+ (x),ou=people,dc=shop'),
  person('till', '', 'cn=till,ou=robots,ou=people,dc=shop'),
  group('ops', 'cn=ann,ou=people', 'cn=staff,ou=groups'),
  group('staff', 'cn=ops,ou=groups'),
  group('/-users', 'cn=ann,ou=people'),
].join('\n\n');

const BY_PATTERN = 'auth_ldap.user_dn_pattern = cn=${username},ou=people,dc=shop';
const account = (key: string, password = 'secret') => [
  `auth_ldap.${key}.user_dn = cn=reader,ou=people,dc=shop`,
  `auth_ldap.${key}.password = ${password}`,
];
const BY_LOOKUP = [
  'auth_ldap.dn_lookup_attribute = mail',
  'auth_ldap.dn_lookup_base = dc=shop',
  ...account('dn_lookup_bind'),
];
const IN_OPS = '{in_group, "cn=ops,ou=groups,dc=shop"}';

test('DNs that differ in case, spaces and escapes are one', () => {
  expect(normalDn('CN=Zo\\C3\\AB\\2C x , dc=Shop')).toBe(normalDn('cn=ZOË\\, x,dc=shop'));
  expect(normalDn('cn=a\\,dc\\=shop')).not.toBe(normalDn('cn=a,dc=shop'));
});

describe.skipIf(!hasSlapd)('LDAP (needs slapd)', () => {
  let slapd: Awaited<ReturnType<typeof startSlapd>>;
  beforeAll(async () => {
    slapd = await startSlapd(ENTRIES);
  });
  afterAll(() => slapd.stop());

  async function setUp(lines: string[], options = {}) {
    const server = ['auth_ldap.servers.1 = 127.0.0.1', `auth_ldap.port = ${slapd.port}`];
    const chain = [
      'auth_backends.1 = ldap',
      'http_dispatch.auth_backends.1 = internal',
      'http_dispatch.auth_backends.2 = ldap',
    ];
    const broker = await brokerWith([...chain, ...server, ...lines], options);
    const tried = (username: string, more = {}) =>
      broker.api().post('/auth/try-login', { username, password: 'secret', ...more });
    const refusalOf = async (username: string, more = {}) => (await tried(username, more)).refusals[0];
    return { ...broker, tried, refusalOf };
  }

  test('a user binds by a pattern, in which their name stays one value', async () => {
    const { connect, refusalOf } = await setUp([BY_PATTERN]);
    await (await (await connect('ann', 'secret')).channel()).assertQueue('q');
    expect(await refusalOf('Doe, J+ (x)')).toBeUndefined();
    expect(await refusalOf('till,ou=robots')).toBe('ldap: invalid credentials');
    expect(await refusalOf('ann', { password: 'wrong' })).toBe('ldap: invalid credentials');
    expect(await refusalOf('ann', { password: '' })).toBe('ldap: the password is empty');
    expect(await refusalOf('ann', { password: undefined })).toContain('needs auth_ldap.other_bind');
  });

  test('a connection whose own bind is no longer accepted is closed, and one with the new password stays', async () => {
    const dn = 'cn=leaver,ou=people,dc=shop';
    const { connect, clock } = await setUp([BY_PATTERN, `auth_ldap.queries.vhost_access = {exists, "${dn}"}`]);
    const old = await connect('leaver', 'secret');
    const directory = new Client({ url: `ldap://127.0.0.1:${slapd.port}` });
    await directory.bind(dn, 'secret');
    const modification = new Attribute({ type: 'userPassword', values: ['changed'] });
    await directory.modify(dn, new Change({ operation: 'replace', modification }));
    await directory.unbind();
    const renewed = await connect('leaver', 'changed');
    const closed = new Promise((resolve) => old.once('close', resolve));
    clock.advance(60_000);
    expect(await closed).toMatchObject({ code: 320 });
    expect(await (await renewed.channel()).assertQueue('q')).toMatchObject({ queue: 'q' });
  });

  test('without a pattern the name is the DN, and never a SASL mechanism or empty', async () => {
    const { refusalOf } = await setUp([]);
    expect(await refusalOf('cn=ann,ou=people,dc=shop')).toBeUndefined();
    for (const name of ['EXTERNAL', 'ann']) expect(await refusalOf(name)).toBe('ldap: invalid credentials');
    expect(await refusalOf('')).toBe('ldap: the user name is empty');
  });

  test('a lookup finds exactly one entry, and takes no name for a filter', async () => {
    const { tried, refusalOf } = await setUp([...BY_LOOKUP, `auth_ldap.queries.tags = [{monitoring, ${IN_OPS}}]`]);
    expect(await tried('ann@shop.example')).toMatchObject({ accepted: true, tags: ['monitoring'] });
    for (const name of ['ann*', '*', 'x)(cn=ann']) expect(await refusalOf(name)).toBe('ldap: no such user');
    expect(await refusalOf('shared@shop.example')).toBe('ldap: 2 entries have that mail');
    expect(await refusalOf('ann@shop.example', { password: 'wrong' })).toBe('ldap: invalid credentials');
  });

  test('a lookup can follow the bind, as with Active Directory', async () => {
    const { tried } = await setUp([
      'auth_ldap.user_bind_pattern = cn=${username},ou=people,dc=shop',
      'auth_ldap.user_dn_pattern = ${username}@shop.example',
      ...BY_LOOKUP.slice(0, 2),
      `auth_ldap.queries.vhost_access = ${IN_OPS}`,
    ]);
    expect(await tried('ann')).toMatchObject({ vhosts: [{ vhost: '/' }] });
  });

  test("the refusal of the broker's own account is named, without its password", async () => {
    const { connect, log } = await setUp([...BY_LOOKUP, ...account('dn_lookup_bind', 'hunter2')]);
    await expect(connect('ann@shop.example', 'secret')).rejects.toThrow('403');
    expect(log()).toContain('refused the bind as cn=reader');
    expect(log()).not.toMatch(/hunter2|secret/);
  });

  test('with an account for the queries, a certificate logs in a user whom the directory knows', async () => {
    const { tried, refusalOf } = await setUp([
      BY_PATTERN,
      ...account('other_bind'),
      `auth_ldap.queries.tags = [{t, ${IN_OPS}}]`,
    ]);
    expect(await tried('ann', { password: undefined })).toMatchObject({ accepted: true, tags: ['t'] });
    expect(await refusalOf('nobody', { password: undefined })).toBe('ldap: no such user');
    expect(await refusalOf('ann', { password: 'wrong' })).toBe('ldap: invalid credentials');
  });

  test('it can check the password for the table, and grant rights to a user of the table', async () => {
    const lines = [BY_PATTERN, ...account('other_bind'), `auth_ldap.queries.tags = [{t, ${IN_OPS}}]`];
    const split = ['1.authn = ldap', '1.authz = internal', '2.authn = internal', '2.authz = ldap'];
    const { tried, refusalOf, api } = await setUp([...lines, ...split.map((entry) => `auth_backends.${entry}`)]);
    await api().put('/users/ann', { password: 'table', tags: 'own' });
    expect(await tried('ann')).toMatchObject({
      authenticated_by: 'ldap',
      backend: 'internal',
      tags: ['t', 'own'],
      vhosts: [],
    });
    expect(await tried('ann', { password: 'table' })).toMatchObject({ backend: 'ldap', vhosts: [{ vhost: '/' }] });
    expect(await refusalOf('bob')).toContain('ldap accepted the login, but internal: no such user');
    expect(await refusalOf('guest', { password: 'guest' })).toContain(
      'internal accepted the login, but ldap: no such user',
    );
  });

  test('each form of query gives its answer', async () => {
    const [YES, NO, UNDECIDED] = [
      '{constant, true}',
      '{constant, false}',
      '{for, [{username, "x", {constant, true}}]}',
    ];
    const forms: [query: string, ann: boolean, bob: boolean][] = [
      [IN_OPS, true, false],
      ['{in_group, "cn=staff,ou=groups,dc=shop", "member"}', false, false],
      ['{in_group_nested, "CN=Staff, ou=groups, dc=shop"}', true, false],
      ['{in_group_nested, "cn=none,ou=groups,dc=shop", "member", single_level}', false, false],
      ['{exists, "${user_dn}"}', true, true],
      ['{\'not\', {exists, "cn=none,dc=shop"}}', true, true],
      ['{\'not\', {in_group, "cn=none,dc=shop"}}', false, false],
      ['{equals, {attribute, "${user_dn}", "Description"}, "blue"}', true, false],
      ['{equals, "${username}", {string, "bob"}}', false, true],
      ['{match, {attribute, "${user_dn}", "mail"}, {string, "^${username}@"}}', true, false],
      [`{'and', [${YES}, ${IN_OPS}]}`, true, false],
      [`{'or', [${NO}, ${UNDECIDED}, ${IN_OPS}]}`, true, false],
      [`{'not', ${UNDECIDED}}`, false, false],
      [`{for, [{username, "ann", ${NO}}, {username, <<"bob">>, ${YES}}]}`, false, true],
    ];
    const tags = forms.map(([query], index) => `{t${index}, ${query}}`).join(',\n');
    const { tried } = await setUp([
      BY_PATTERN,
      'auth_ldap.group_lookup_base = ou=groups,dc=shop',
      `auth_ldap.queries.tags = '''\n[${tags}]\n'''`,
    ]);
    const having = (column: 1 | 2) => forms.flatMap((form, index) => (form[column] ? `t${index}` : []));
    expect([(await tried('ann')).tags, (await tried('bob')).tags]).toEqual([having(1), having(2)]);
  });

  const RESOURCES = `{for, [{permission, configure, ${IN_OPS}}, {permission, write, {for, [{resource, exchange, {constant, true}}]}}]}`;

  test('the queries of advanced.config decide on vhosts, resources and topics', async () => {
    const terms = `[{rabbitmq_auth_backend_ldap, [
      {other_bind, {"cn=reader,ou=people,dc=shop", "secret"}},
      {vhost_access_query, {'or', [{in_group, "cn=\${vhost}-users,ou=groups,dc=shop"}, {equals, "\${username}", ".*"}]}},
      {resource_access_query, ${RESOURCES}},
      {topic_access_query, {match, "\${routing_key}", "^\${username}\\\\."}}]}].`;
    const { tried } = await setUp([BY_PATTERN], { files: { 'advanced.config': terms } });
    const rightsOf = async (user: string) =>
      (await tried(user, { queue: 'q', exchange: 'x', routing_key: 'ann.1' })).vhosts[0]?.resources.map(({ allowed }) =>
        allowed.join(),
      );
    expect(await rightsOf('ann')).toEqual(['configure', 'configure,write', 'write']);
    expect(await rightsOf('.*')).toEqual(['', 'write', '']);
    expect(await rightsOf('bob')).toBeUndefined();
  });

  test.for([
    ['auth_ldap.queries.tags = {constant, true}', 'auth_ldap.queries.tags: expected a list'],
    ['auth_ldap.queries.vhost_access = {in_grop, "x"}', 'found in_grop'],
    ['auth_ldap.queries.vhost_access = {constant, true', 'auth_ldap.queries.vhost_access: line 1'],
    ['auth_ldap.queries.topic_access = {match, "a", "("}', 'a regular expression'],
    ['auth_ldap.queries.resource_access = {in_group_nested, "x"}', 'needs auth_ldap.group_lookup_base'],
    ['auth_ldap.other_bind.user_dn = cn=x', 'needs both user_dn and password'],
  ])('%s stops the start', async ([line, cause]) => {
    await expect(setUp([line as string])).rejects.toThrow(cause);
  });

  test.for(['use_ssl', 'use_starttls'])("%s checks the server's certificate and its name", async (key) => {
    const tls = [
      BY_PATTERN,
      `auth_ldap.${key} = true`,
      `auth_ldap.port = ${key === 'use_ssl' ? slapd.tlsPort : slapd.port}`,
    ];
    const trust = `auth_ldap.ssl_options.cacertfile = ${slapd.certFile}`;
    const refusalWith = async (...lines: string[]) => (await setUp([...tls, ...lines])).refusalOf('ann');
    expect(await refusalWith(trust, `auth_ldap.queries.tags = [{t, ${IN_OPS}}]`)).toBeUndefined();
    expect(await refusalWith()).toMatch(/self.signed certificate/);
    expect(await refusalWith(trust, 'auth_ldap.ssl_options.sni = other.example')).toContain('does not match');
    expect(await refusalWith('auth_ldap.ssl_options.verify = verify_none')).toBeUndefined();
  });

  test('a server that hangs gets its share of the timeout, and is tried last from then on', async () => {
    let connections = 0;
    const port = await listening(
      createServer((client) => {
        if (++connections > 1)
          client.pipe(connectTcp(slapd.port, '127.0.0.1').on('error', () => undefined)).pipe(client);
      }),
    );
    const { refusalOf, clock } = await setUp([
      BY_PATTERN,
      'auth_ldap.servers.2 = localhost',
      `auth_ldap.port = ${port}`,
    ]);
    const login = refusalOf('ann');
    await expect.poll(() => connections).toBe(1);
    clock.advance(2500);
    expect([await login, await refusalOf('bob'), connections]).toEqual([undefined, undefined, 3]);
  });

  test.skipIf(!hasPostgres)(
    "a vhost's owner asks as the user whom another node has let in",
    { timeout: 30_000 },
    async () => {
      const postgres = await startPostgres();
      onTestFinished(() => postgres.dispose());
      const lines = [
        BY_PATTERN,
        `auth_ldap.queries.resource_access = ${RESOURCES}`,
        'auth_ldap.queries.tags = [{management, {constant, true}}]',
      ];
      const owner = await setUp(lines, { store: postgres.url(), nodeName: 'owner' });
      const { connect, api, log } = await setUp(lines, { store: postgres.url(), nodeName: 'other' });
      await (await (await connect('ann', 'secret')).channel()).assertQueue('q');
      await expect((await (await connect('bob', 'secret')).channel()).assertQueue('q')).rejects.toThrow('403');
      expect(await api('ann', 'secret').status('PUT', '/queues/%2F/r', {})).toBe(201);
      expect(owner.log() + log() + JSON.stringify(await api().get('/connections'))).not.toContain('secret');
    },
  );
});
