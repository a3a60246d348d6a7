// Who counts as one user, and who may come from another machine.
import { expect, test } from 'vitest';
import { fileWith, folderWith } from '../support/folders.ts';
import { MqttClient, StompClient } from '../support/packet-client.ts';
import { protocolBroker } from '../support/protocol-broker.ts';
import { newKey, signed } from './providers.ts';
import { brokerWith } from './support.ts';

const KEYS = { shop: newKey('own'), lab: newKey('own') };

/** Neither provider has a configured issuer, so each may write any `iss`. */
async function twoProviders() {
  const providers = Object.entries(KEYS).flatMap(([id, { publicKey }], index) => [
    `auth_oauth2.resource_servers.${index + 1}.id = ${id}`,
    `auth_oauth2.resource_servers.${index + 1}.oauth_provider_id = ${id}`,
    `auth_oauth2.oauth_providers.${id}.signing_keys.own = ${fileWith(publicKey.export({ type: 'spki', format: 'pem' }))}`,
  ]);
  const ports = ['mqtt.listeners.tcp.1 = 0', 'stomp.listeners.tcp.1 = 0'];
  const broker = await brokerWith(['auth_backends.1 = oauth2', 'auth_backends.2 = internal', ...ports, ...providers]);
  const token = (id: keyof typeof KEYS, claims: object = {}) => {
    const scope = ['configure', 'write', 'read'].map((access) => `${id}.${access}:*/*/*`);
    return signed({ sub: 'ann', aud: id, exp: broker.clock.wallNow() / 1000 + 60, scope, ...claims }, KEYS[id]);
  };
  return { ...broker, token };
}

test.for([
  ['two issuers', { iss: 'https://shop.example' }, { iss: 'https://lab.example' }],
  ['two providers that claim one issuer', { iss: 'https://shop.example' }, { iss: 'https://shop.example' }],
  ['two providers that name no issuer', {}, {}],
] as const)('equal names from %s are two users', async ([, shopClaims, labClaims]) => {
  const { token, portOf, connect } = await twoProviders();
  const [shop, lab] = [await token('shop', shopClaims), await token('lab', labClaims)];

  const mqtt = (password: string) =>
    MqttClient.connect(portOf('mqtt'), { clientId: 'till', username: 'ann', password: Buffer.from(password) });
  const reasonCodes = [];
  for (const password of [shop, lab, shop]) reasonCodes.push((await mqtt(password)).connack.reasonCode);
  expect(reasonCodes).toEqual([0, 0x87, 0]);

  const subscriber = async (passcode: string) => {
    const client = await StompClient.connect(portOf('stomp'), { passcode });
    await client.call('SUBSCRIBE', { id: 'kept', destination: '/topic/news', durable: true, 'auto-delete': false });
    return client;
  };
  const [one, other] = [await subscriber(shop), await subscriber(lab)];
  await one.call('SEND', { destination: '/topic/news' }, 'for both');
  expect([await one.bodies(), await other.bodies()]).toEqual([['for both'], ['for both']]);

  const connection = await connect('ann', shop);
  const closed = new Promise((resolve) => connection.once('close', resolve));
  connection.updateSecret(Buffer.from(lab), 'renewal').catch(() => undefined);
  expect(await closed).toMatchObject({ code: 530 });
});

test('tokens that name no user are one user only with equal scopes, but may renew each other', async () => {
  const { token, portOf, connect } = await twoProviders();
  const nameless = (...more: string[]) =>
    token('shop', {
      sub: undefined,
      scope: ['read:*/*', 'write:*/*', 'configure:*/*', ...more].map((each) => `shop.${each}`),
    });
  const [first, other] = [await nameless(), await nameless('tag:management')];
  const reasonCodes = [];
  for (const password of [first, other, await nameless('read:*/*')]) {
    const login = { clientId: 'till', username: 'any', password: Buffer.from(password) };
    reasonCodes.push((await MqttClient.connect(portOf('mqtt'), login)).connack.reasonCode);
  }
  expect(reasonCodes).toEqual([0, 0x87, 0]);
  await (await connect('', first)).updateSecret(Buffer.from(other), 'renewal');
});

test('a guest that was made beside definitions stays local until it is given a password or is defined', async () => {
  const dataDir = folderWith();
  const startWith = async (definitions?: object) => {
    const { server } = await protocolBroker({ dataDir, loopbackUsers: [], definitions });
    const credentials = { kind: 'password', username: 'guest', password: 'guest' } as const;
    const login = await server.broker.logins.logIn(credentials, { host: '192.0.2.7', isLocal: false });
    await server.close();
    return 'principal' in login ? 'let in' : 'refused';
  };
  expect(await startWith({ queues: [{ name: 'orders' }] })).toBe('refused');
  expect(await startWith()).toBe('refused');
  expect(await startWith({ users: [{ name: 'guest', password: 'guest' }] })).toBe('let in');

  const { server, api } = await protocolBroker({ loopbackUsers: [], definitions: { queues: [{ name: 'orders' }] } });
  await api('PUT', '/users/guest', { tags: 'administrator,monitoring' });
  expect(server.broker.users.get('guest')).toMatchObject({ isLocalOnly: true });
  await api('PUT', '/users/guest', { password: 'secret' });
  expect(server.broker.users.get('guest')?.isLocalOnly).toBeUndefined();
});
