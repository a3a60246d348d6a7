// MQTT, STOMP and shovels, for users whose permissions have to be asked for or whose tokens expire.
import { createSecretKey } from 'node:crypto';
import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { frameText, MqttClient, StompClient } from '../support/packet-client.ts';
import { authService, signed } from './providers.ts';
import { brokerWith } from './support.ts';

const PORTS = ['mqtt.listeners.tcp.1 = 0', 'stomp.listeners.tcp.1 = 0', 'web_stomp.tcp.port = 0'];
const ANN = { username: 'ann', password: Buffer.from('ann') };

async function setUp() {
  const service = await authService();
  service.answer = ({ path, routing_key }) =>
    path === 'user' ? 'allow administrator' : routing_key?.startsWith('secret') ? 'deny' : 'allow';
  const broker = await brokerWith([...PORTS, ...service.lines, 'auth_backends.1 = internal', 'auth_backends.2 = http']);
  return {
    ...broker,
    service,
    mqtt: (fields = {}) => MqttClient.connect(broker.portOf('mqtt'), { ...ANN, ...fields }),
    queues: async () => (await broker.api().get('/queues')).map(({ name }) => name),
  };
}

test('an MQTT client subscribes, publishes in order, resumes its session and leaves its will', async () => {
  const { mqtt, service } = await setUp();
  const session = { clientId: 'till', clean: false, properties: { sessionExpiryInterval: 60 } };
  const first = await mqtt(session);
  expect(await first.subscribe('shop/#', { qos: 1 })).toBe(1);
  expect(service.askedAbout('topic')).toMatchObject([{ routing_key: 'shop.#', 'variable_map.client_id': 'till' }]);
  await first.disconnect();

  const publisher = await mqtt({ will: { topic: 'shop/gone', payload: Buffer.from('will'), qos: 1 } });
  for (const [index, topic] of ['shop/a', 'shop/b', 'shop/a'].entries()) {
    publisher.send({
      cmd: 'publish',
      topic,
      payload: `${index}`,
      qos: 1,
      messageId: index + 1,
      dup: false,
      retain: false,
    });
  }
  await publisher.pending();
  await publisher.vanish();
  const resumed = await mqtt(session);
  const received = [await resumed.next(), await resumed.next(), await resumed.next(), await resumed.next()];
  expect(received.map(({ payload }) => `${payload}`)).toEqual(['0', '1', '2', 'will']);
  expect((await mqtt({ clientId: 'till' })).connack).toMatchObject({ reasonCode: 0, sessionPresent: false });
});

test('each filter of one SUBSCRIBE gets its own answer, for one question each', async () => {
  const { mqtt, service } = await setUp();
  const client = await mqtt();
  const topics = ['secret/1', 'open', 'secret/2', 'secret/1'];
  client.send({ cmd: 'subscribe', messageId: 1, subscriptions: topics.map((topic) => ({ topic, qos: 0 })) });
  expect(await client.next()).toMatchObject({ granted: [0x87, 0, 0x87, 0x87] });
  expect(service.askedAbout('topic')).toHaveLength(3);
});

test('a STOMP client makes each queue once, and keeps the order of its frames', async () => {
  const { portOf, queues, clock } = await setUp();
  const client = await StompClient.connect(portOf('stomp'), { login: 'ann', passcode: 'ann' });
  const durable = { id: 'kept', durable: true, 'auto-delete': false };
  await client.call('SUBSCRIBE', { id: 'all', destination: '/topic/#' });
  await client.call('SUBSCRIBE', { ...durable, destination: '/topic/none' });
  for (const [index, key] of ['a', 'b', 'a'].entries())
    client.send('SEND', { destination: `/topic/${key}` }, `${index}`);
  expect(await client.bodies()).toEqual(['0', '1', '2']);
  await client.call('SEND', { destination: '/queue/work', 'reply-to': '/temp-queue/answers' });
  expect(await queues()).toHaveLength(4);
  clock.advance(15_000);
  await client.call('UNSUBSCRIBE', durable);
  expect(await queues()).toHaveLength(3);
  expect(await client.ask('SEND', { destination: '/topic/secret' })).toMatchObject({ command: 'ERROR' });
});

test('a large WebSocket message that follows the CONNECT at once waits for the login', async () => {
  const { server } = await setUp();
  const socket = new WebSocket(server.protocolUrls.webStompUrl as string);
  onTestFinished(() => socket.terminate());
  const commands: string[] = [];
  await once(
    socket.on('message', (frame) => commands.push(`${frame}`.replace(/\n.*/s, ''))),
    'open',
  );
  socket.send(frameText('CONNECT', { login: 'ann', passcode: 'ann' }));
  socket.send(frameText('SEND', { destination: '/queue/large', receipt: 'r' }, 'x'.repeat(3_000_000)));
  await vi.waitFor(() => expect(commands).toEqual(['CONNECTED', 'RECEIPT']), 20_000);
});

test("a shovel moves messages in order with its outside creator's rights", async () => {
  const { api, connect, service } = await setUp();
  const channel = await (await connect('guest')).channel();
  for (const queue of ['from', 'to']) await channel.assertQueue(queue);
  await channel.bindQueue('to', 'amq.topic', '#');
  await channel.bindQueue('from', 'amq.fanout', '');
  const keys = ['a', 'b', 'a', 'c', 'b'];
  for (const key of keys) channel.publish('amq.fanout', key, Buffer.from(key));
  const value = { 'src-uri': 'amqp://', 'src-queue': 'from', 'dest-uri': 'amqp://', 'dest-exchange': 'amq.topic' };
  await api('ann').put('/parameters/shovel/%2F/move', { value });
  const received: string[] = [];
  await channel.consume('to', (message) => received.push(`${message?.content}`), { noAck: true });
  await vi.waitFor(() => expect(received).toEqual(keys), 30_000);
  expect(service.askedAbout('topic').map(({ routing_key }) => routing_key)).toEqual(['a', 'b', 'c']);
});

async function withTokens() {
  const key = 'auth_oauth2.signing_keys.k = {json, "{\\"kty\\": \\"MAC\\", \\"value\\": \\"shared\\"}"}';
  const chain = ['auth_backends.1 = oauth2', 'auth_backends.2 = internal'];
  const broker = await brokerWith([...PORTS, ...chain, 'auth_oauth2.resource_server_id = mq', key]);
  const signer = { kid: 'k', privateKey: createSecretKey(Buffer.from('shared')) };
  const tokenFor = (scope: string) =>
    signed({ sub: 'ann', aud: 'mq', exp: broker.clock.wallNow() / 1000 + 1, scope }, signer, 'HS256');
  return { ...broker, tokenFor };
}

test('MQTT and STOMP clients are closed when their tokens expire', async () => {
  const { portOf, clock, tokenFor } = await withTokens();
  const token = await tokenFor('mq.write:*/*/*');
  const mqtt = await MqttClient.connect(portOf('mqtt'), { username: 'any', password: Buffer.from(token) });
  const stomp = await StompClient.connect(portOf('stomp'), { login: 'any', passcode: token });
  clock.advance(1001);
  expect(JSON.stringify(await mqtt.lastWords())).toContain('the token has expired');
  expect(JSON.stringify(await stomp.lastWords())).toContain('the token has expired');
});

test('a STOMP passcode without a login is checked, and does not make its client guest', async () => {
  const { portOf, api, tokenFor } = await withTokens();
  const refused = await StompClient.connect(portOf('stomp'), { passcode: 'wrong' });
  expect(refused.connected.command).toBe('ERROR');
  await StompClient.connect(portOf('stomp'), { passcode: await tokenFor('mq.write:*/*/*') });
  expect(await api().get('/connections')).toMatchObject([{ user: 'ann' }]);
});

test("a token user's shovel goes on after the expiry, and after an edited export is imported", async () => {
  const { api, http, clock, connect, tokenFor } = await withTokens();
  const channel = await (await connect('guest')).channel();
  for (const queue of ['from', 'to']) await channel.assertQueue(queue);
  const value = { 'src-uri': 'amqp://', 'src-queue': 'from', 'dest-uri': 'amqp://', 'dest-queue': 'to' };
  const token = await tokenFor('mq.tag:policymaker mq.read:*/* mq.write:*/* mq.configure:*/*');
  await http(`Bearer ${token}`).put('/parameters/shovel/%2F/move', { value });
  clock.advance(1001);
  const file = await api().get('/definitions');
  file.parameters[0].value['src-prefetch-count'] = 10;
  await api().post('/definitions', file);
  channel.sendToQueue('from', Buffer.from('moved'));
  await vi.waitFor(async () => expect(await channel.checkQueue('to')).toMatchObject({ messageCount: 1 }), 30_000);
});
