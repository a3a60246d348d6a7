import { once } from 'node:events';
import { request } from 'node:http';
import { createConnection } from 'node:net';
import { expect } from 'vitest';
import { DEFAULT_SETTINGS } from '../../src/model/broker-settings.ts';
import { ALL, type Api, basic, test } from './support.ts';

const CONSOLE = { 'x-leveret-console': '1' };

/** `fetch` does not let a caller choose the Host header. */
async function send(api: Api, method: string, path: string, headers: Record<string, string>, body?: object) {
  const sent = request(`${api.server.managementUrl}/api${path}`, { method, headers });
  const [response] = await once(sent.end(JSON.stringify(body)), 'response');
  return { status: response.resume().statusCode, cookie: response.headers['set-cookie']?.[0] };
}

const postLogin = (api: Api, username: string, headers = {}) =>
  send(api, 'POST', '/session', { ...CONSOLE, ...headers }, { username, password: username });

async function logIn(api: Api, username: string) {
  const { cookie } = await postLogin(api, username);
  expect(cookie).toMatch(/HttpOnly; SameSite=Strict/);
  return { cookie: cookie.split(';')[0], ...CONSOLE };
}

const endOf = async (api: Api, session: Record<string, string>) => {
  const { status, body } = await api.with(session).send('GET', '/session');
  return [status, body.session_ended];
};

test("the cookie counts only beside the console's header, which also turns 'not allowed' into 403", async ({ api }) => {
  await api.user('ann', 'management', ALL);
  const session = await logIn(api, 'ann');
  expect(await api.with(session).get('/session')).toMatchObject({ name: 'ann', permissions: [{ vhost: '/' }] });
  expect(await api.with(session).status('GET', '/users')).toBe(403);
  expect(await api.with({ cookie: session.cookie }).status('GET', '/session')).toBe(401);
  const stranger = await api.with(CONSOLE).send('GET', '/session');
  expect([stranger.status, stranger.headers.has('www-authenticate')]).toEqual([401, false]);
  expect(stranger.body).toEqual({ error: 'not_authorized', reason: 'Not logged in' });
});

test.for([
  ['password_changed', (api: Api) => api.put('/users/ann', { password: 'other' })],
  ['user_deleted', (api: Api) => api.delete('/users/ann')],
] as const)(
  'a session ends with %s, though an import restores the user before its next use',
  async ([end, change], { api }) => {
    await api.user('ann', 'management');
    const session = await logIn(api, 'ann');
    const definitions = await api.get('/definitions');
    await api.post('/definitions', definitions);
    expect(await endOf(api, session)).toEqual([200, undefined]);

    await change(api);
    await api.post('/definitions', definitions);
    expect(await endOf(api, session)).toEqual([401, end]);
    expect(await endOf(api, await logIn(api, 'ann'))).toEqual([200, undefined]);
  },
);

test('a session follows the tags, and ends for good with the last one', async ({ api }) => {
  await api.user('ann', 'management');
  const session = await logIn(api, 'ann');
  await api.put('/users/ann', { tags: 'administrator' });
  expect(await api.with(session).status('GET', '/users')).toBe(200);
  await api.put('/users/ann', { tags: 'impersonator' });
  expect(await endOf(api, session)).toEqual([401, 'no_tag']);
  await api.put('/users/ann', { tags: 'management' });
  expect(await endOf(api, session)).toEqual([401, 'no_tag']);
});

test('a session expires, and its cookie outlives it so that the console can say so', async ({ api }) => {
  const { cookie } = await postLogin(api, 'guest');
  expect(Number(/Max-Age=(\d+)/.exec(cookie)?.[1]) * 1000).toBeGreaterThan(DEFAULT_SETTINGS.sessionLifetimeMs);
  const session = await logIn(api, 'guest');
  await api.advance('networkClock', DEFAULT_SETTINGS.sessionLifetimeMs - 1);
  expect(await endOf(api, session)).toEqual([200, undefined]);
  await api.advance('networkClock', 1);
  await logIn(api, 'guest');
  expect(await endOf(api, session)).toEqual([401, 'expired']);
});

test('a logout, and a new login in the same browser, end the session', async ({ api }) => {
  const [first, second] = [await logIn(api, 'guest'), await logIn(api, 'guest')];
  await api.with(first).delete('/session');
  expect(await endOf(api, first)).toEqual([401, 'unknown']);
  await postLogin(api, 'guest', second);
  expect(await endOf(api, second)).toEqual([401, 'unknown']);
});

test('brokers that a browser reaches at two ports of one host give it two cookies', async ({ api }) => {
  const cookieName = async (host: string) => (await postLogin(api, 'guest', { host })).cookie.split('=')[0];
  expect(await cookieName('localhost:15672')).not.toBe(await cookieName('localhost:15673'));
});

test.for([
  { forwarded: 'for=192.0.2.7' },
  { 'x-forwarded-for': '127.0.0.1' },
  { 'x-real-ip': '192.0.2.7' },
  { via: '1.1 proxy' },
  { 'x-original-forwarded-for': '192.0.2.7' },
  { 'cf-connecting-ip': '192.0.2.7' },
  { 'x-envoy-external-address': '192.0.2.7' },
  { host: 'broker.example' },
  { host: 'localhost.example:15672' },
  { host: '127.0.0.1.example' },
])('guest is refused with %o, and other users are not', async (headers, { api }) => {
  await api.user('ann', 'management');
  const whoami = async (login: object) => (await send(api, 'GET', '/whoami', { ...login, ...headers })).status;
  expect(await whoami({ authorization: basic('guest') })).toBe(401);
  expect(await whoami(await logIn(api, 'guest'))).toBe(401);
  expect((await postLogin(api, 'guest', headers)).status).toBe(401);
  expect(await whoami({ authorization: basic('ann') })).toBe(200);
});

test('guest is refused over HTTP/1.0, which is how nginx passes a request on by default', async ({ api }) => {
  const statusOver = async (version: string) => {
    const socket = createConnection(Number(new URL(api.server.managementUrl).port), '127.0.0.1');
    const headers = `Host: 127.0.0.1\r\nConnection: close\r\nAuthorization: ${basic('guest')}`;
    socket.write(`GET /api/whoami HTTP/${version}\r\n${headers}\r\n\r\n`);
    return (await socket.toArray()).join('').split(' ')[1];
  };
  expect([await statusOver('1.0'), await statusOver('1.1')]).toEqual(['401', '200']);
});

test("guest is let in under this machine's loopback names", async ({ api }) => {
  for (const host of ['LocalHost', 'mq.localhost:1', '127.0.1.1:15672', '[::1]:15672']) {
    expect((await postLogin(api, 'guest', { host })).status, host).toBe(200);
  }
});

test('the cookie is Secure when the browser speaks HTTPS to a proxy', async ({ api }) => {
  await api.user('ann', 'management');
  const isSecure = async (headers: object) => /; Secure/.test((await postLogin(api, 'ann', headers)).cookie);
  expect(await isSecure({ 'x-forwarded-proto': 'HTTPS, http' })).toBe(true);
  expect(await isSecure({ forwarded: 'for=192.0.2.7;proto="https"' })).toBe(true);
  expect(await isSecure({ origin: 'https://broker.example' })).toBe(true);
  expect(await isSecure({ forwarded: 'proto=http, for=192.0.2.7;proto=https' })).toBe(false);
  expect(await isSecure({})).toBe(false);
});
