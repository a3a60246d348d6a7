// Rights that a provider takes away while a client is connected.
import { createSecretKey } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { MqttClient } from '../support/packet-client.ts';
import { type Asked, authService, signed } from './providers.ts';
import { brokerWith } from './support.ts';

async function consuming() {
  const service = await authService();
  const broker = await brokerWith([...service.lines, 'auth_backends.1 = internal', 'auth_backends.2 = http']);
  const connection = await broker.connect('ann');
  const channel = await connection.channel();
  const cancelled: string[] = [];
  for (const queue of ['open', 'secret', 'secret']) {
    await channel.assertQueue(queue);
    await channel.consume(queue, (message) => message ?? cancelled.push(queue));
  }
  const reviewWith = (answer: (asked: Asked) => string | [number, string]) => {
    service.asked.length = 0;
    service.answer = answer;
    broker.clock.advance(60_000);
  };
  return { ...broker, service, connection, channel, cancelled, reviewWith };
}

test('consumers of a queue that may no longer be read are cancelled within a minute, for one question', async () => {
  const { service, channel, cancelled, reviewWith } = await consuming();
  reviewWith(({ name }) => (name === 'secret' ? 'deny' : 'allow'));
  await vi.waitFor(() => expect(cancelled).toEqual(['secret', 'secret']), 30_000);
  expect(service.asked.map(({ path, name }) => name ?? path)).toEqual(['vhost', 'open', 'secret']);
  expect(await channel.checkQueue('open')).toMatchObject({ consumerCount: 1 });
});

test('an outage of the provider ends nothing, and a vhost that is withdrawn after it closes the connection', async () => {
  const { log, connection, cancelled, reviewWith } = await consuming();
  reviewWith(() => [503, '']);
  await vi.waitFor(() => expect(log()).toContain('The rights of open connections could not be checked'), 30_000);
  expect(cancelled).toEqual([]);
  const closed = new Promise((resolve) => connection.once('close', resolve));
  reviewWith(({ path }) => (path === 'vhost' ? 'deny' : 'allow'));
  expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining("access to vhost '/'") });
});

test("an MQTT will is published with a token's rights only while the token lasts", async () => {
  const { portOf, clock, log } = await brokerWith([
    'mqtt.listeners.tcp.1 = 0',
    'auth_backends.1 = oauth2',
    'auth_backends.2 = internal',
    'auth_oauth2.resource_server_id = mq',
    'auth_oauth2.signing_keys.k = {json, "{\\"kty\\": \\"MAC\\", \\"value\\": \\"shared\\"}"}',
  ]);
  const claims = { sub: 'ann', aud: 'mq', exp: clock.wallNow() / 1000 + 1, scope: 'mq.write:*/*/*' };
  const token = await signed(claims, { kid: 'k', privateKey: createSecretKey(Buffer.from('shared')) }, 'HS256');
  const withWill = (payload: string) =>
    MqttClient.connect(portOf('mqtt'), {
      username: 'ann',
      password: Buffer.from(token),
      will: { topic: 'wills', payload: Buffer.from(payload) },
    });
  const watcher = await MqttClient.connect(portOf('mqtt'));
  await watcher.subscribe('wills');
  const [early, late] = [await withWill('in time'), await withWill('too late')];
  await early.vanish();
  expect(`${(await watcher.next()).payload}`).toBe('in time');
  clock.advance(1001);
  await late.closed;
  expect(await watcher.messages()).toEqual([]);
  expect(log()).toMatch(/An MQTT will was not published.*the token has expired/);
});
