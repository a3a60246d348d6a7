import { expect } from 'vitest';
import { ROUTES } from '../../src/management/resources/index.ts';
import { ALL, basic, names, test } from './support.ts';

/** Written apart from the routes' own declarations. The first line that matches says who may; the rest is for `management`. */
const WHO_MAY: [RegExp, string[]][] = [
  [/ \/node\/(backup|plugins|reset|log$|events|variables)/, []],
  [/\/memory\/ets/, ['management', 'policymaker', 'monitoring', 'administrator']],
  [/\/deprecated-features|GET \/(auth\/attempts|message-sizes)/, ['monitoring', 'administrator']],
  [
    / \/(all-configuration|config|rebalance|reset|auth\/(hash_password|try-login|attempts))|\/enable$/,
    ['administrator'],
  ],
  [/^GET \/nodes?\b/, ['monitoring', 'administrator']],
  [/^GET \/(shovels|federation-links)/, ['monitoring', 'administrator']],
  [/^DELETE \/(shovels|federation-links)/, ['policymaker', 'administrator']],
  [/^POST .*\/backlog$/, ['administrator']],
  [/^GET \/user-limits\/:user/, ['monitoring', 'administrator']],
  [/^GET \/vhosts(\/:vhost\/(connections|channels))?$/, ['management', 'policymaker', 'monitoring', 'administrator']],
  [/ \/(node|users|vhosts|permissions|topic-permissions|definitions)\b/, ['administrator']],
  [/^(PUT|DELETE) \/(operator-policies|(vhost|user)-limits|(global-)?parameters|cluster-name)/, ['administrator']],
  [/^(PUT|DELETE) \/policies|\/policy-preview|^GET \/(global-)?parameters/, ['policymaker', 'administrator']],
  [/./, ['management', 'policymaker', 'monitoring', 'administrator']],
];

const pathOf = (pattern: string) => pattern.replace(':vhost', 'shop').replace(/:\w+/g, 'nothing');
const isRefused = (status: number) => status === 401;

test('every route admits the roles that it should, and no others', async ({ api }) => {
  await api.put('/vhosts/shop');
  const tags = ['other', 'management', 'policymaker', 'monitoring', 'administrator'];
  const users = await Promise.all(tags.map((tag) => api.user(tag, tag)));
  for (const tag of tags) await api.put(`/permissions/shop/${tag}`, ALL);

  // Parameters other than those of links are for administrators. The tests of links cover those.
  for (const { name, method, path } of ROUTES) {
    // An administrator's success here would end the test. The tests of leveretctl cover it.
    const isFatal = /^POST \/node\/(stop-app|drain|shutdown)|^DELETE \/vhosts\/:vhost$/.test(name);
    const tried = tags.filter((tag) => !(isFatal && tag === 'administrator'));
    const statuses = await Promise.all(
      tried.map((_, index) =>
        users[index].status(method, pathOf(path), name.startsWith('PUT /parameters') ? { value: {} } : undefined),
      ),
    );
    const expected = WHO_MAY.find(([pattern]) => pattern.test(name))?.[1].filter((tag) => tried.includes(tag));
    expect(
      tried.filter((_, index) => !isRefused(statuses[index])),
      name,
    ).toEqual(expected);
    expect(statuses, name).not.toContain(500);
    expect(await api.with({}).status(method, pathOf(path)), name).toBe(401);
  }
});

test('no route lets a user into a vhost in which they have no permissions', async ({ api }) => {
  await api.put('/vhosts/shop');
  const outsider = await api.user('outsider', 'policymaker,monitoring', ALL);
  const valid = {
    value: {},
    routing_key: '',
    payload: '',
    count: 1,
    ackmode: 'ack_requeue_true',
    pattern: '',
    definition: {},
  };
  const inVhost = ROUTES.filter(({ path, summary }) => path.includes(':vhost') && !summary.startsWith('Refused'));
  for (const { name, method, path } of inVhost) {
    const strict = Object.entries({
      replay: {},
      explain: {},
      'limits/:vhost': { value: {} },
      backlog: { messages: '' },
      owner: { node: '' },
      'policy-preview/:vhost': { pattern: '' },
      'messages/delete': {},
      'messages/dead-letter': {},
      'messages/retry': {},
      'watches/:vhost': {},
      actions: { action: 'purge' },
      truncate: { before: 0 },
      ':place': { to: 0 },
    });
    const body = method === 'GET' ? undefined : (strict.find(([end]) => path.endsWith(end))?.[1] ?? valid);
    expect(await outsider.status(method, pathOf(path), body), name).toBe(401);
  }
});

test('lists and totals leave out other vhosts', async ({ api }) => {
  await api.put('/vhosts/shop');
  await api.put('/queues/shop/secret');
  await api.put('/policies/shop/secret', { pattern: 'x', definition: { 'max-length': 1 } });
  await api.put('/vhost-limits/shop/max-queues', { value: 9 });
  await api.post('/exchanges/shop/amq.direct/publish', { routing_key: 'secret', payload: '' });
  const ann = await api.user('ann', 'policymaker', ALL);
  const lists = ['queues', 'exchanges', 'bindings', 'policies', 'parameters', 'vhost-limits', 'dropped', 'vhosts'];
  for (const list of lists) {
    expect(JSON.stringify(await api.get(`/${list}`)), list).toContain('shop');
    expect(JSON.stringify(await ann.get(`/${list}`)), list).not.toContain('shop');
  }
  expect((await ann.get('/overview')).object_totals.queues).toBe(0);

  const watcher = await api.user('watcher', 'monitoring');
  expect((await watcher.get('/overview')).object_totals.queues).toBe(1);
  expect(names(await watcher.get('/vhosts'))).toEqual(['/', 'shop']);
  expect(await watcher.get('/queues')).toEqual([]);
});

const LATER = { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'direct' } };

test.for([
  ['PUT', '/queues/%2F/new', {}, ['configure']],
  ['DELETE', '/queues/%2F/q', undefined, ['configure']],
  ['DELETE', '/exchanges/%2F/x', undefined, ['configure']],
  ['DELETE', '/queues/%2F/q/contents', undefined, ['read']],
  ['POST', '/bindings/%2F/e/x/q/q', {}, ['write', 'read']],
  ['POST', '/exchanges/%2F/x/publish', { routing_key: '', payload: '' }, ['write']],
  ['POST', '/queues/%2F/q/get', { count: 1, ackmode: 'ack_requeue_true' }, ['read']],
  ['GET', '/queues/%2F/q/messages', undefined, ['read']],
  ['POST', '/queues/%2F/q/replay', {}, ['write', 'read']],
  ['GET', '/delayed/%2F/x', undefined, ['read']],
  ['DELETE', '/delayed/%2F/x/id', undefined, ['write', 'read']],
  ['POST', '/delayed/%2F/x/id/release', undefined, ['write', 'read']],
] as const)('%s %s needs its permissions, even of an administrator', async ([method, path, body, needed], { api }) => {
  await api.put('/queues/%2F/q');
  await api.put('/exchanges/%2F/x', LATER);
  const properties = { message_id: 'id', headers: { 'x-delay': 1000 } };
  await api.post('/exchanges/%2F/x/publish', { routing_key: '', payload: '', properties });
  for (const access of needed) {
    const lacking = await api.user('ann', 'administrator', { ...ALL, [access]: '' });
    expect((await lacking.send(method, path, body)).body.reason).toContain(`${access} access to`);
  }
  const enough = await api.user('ann', 'management', Object.fromEntries(needed.map((access) => [access, '.*'])));
  expect(await enough.status(method, path, body)).toBeLessThan(300);
});

test("a user sees and closes their own connections, a monitor sees all, and only an administrator closes others'", async ({
  api,
}) => {
  const [ann, watcher] = [await api.user('ann', 'management', ALL), await api.user('watcher', 'monitoring')];
  await api.connect('guest');
  await api.connect('ann');
  const [theirs, hers] = (await watcher.get('/connections?sort=user&sort_reverse=true')).map(
    ({ name }: { name: string }) => `/connections/${encodeURIComponent(name)}`,
  );
  expect(await ann.get('/connections')).toMatchObject([{ user: 'ann', user_provided_name: 'of ann' }]);
  expect(await ann.status('DELETE', theirs)).toBe(404);
  expect(await watcher.status('DELETE', theirs)).toBe(401);
  expect(await ann.status('DELETE', hers)).toBe(204);
  expect(await api.status('DELETE', theirs)).toBe(204);
});

test('a wrong password is challenged, and a change of tags holds from the next request', async ({ api }) => {
  const refused = await api.with({ authorization: basic('guest', 'wrong') }).send('GET', '/whoami');
  expect([refused.status, refused.headers.get('www-authenticate')]).toEqual([401, expect.stringMatching(/^Basic/)]);
  const ann = await api.user('ann', 'administrator');
  await api.put('/users/ann', { tags: 'management' });
  expect(await ann.status('GET', '/users')).toBe(401);
  expect((await ann.get('/whoami')).tags).toEqual(['management']);
});
