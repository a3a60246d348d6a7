import { once } from 'node:events';
import { get } from 'node:http';
import { AMQPWebSocketClient } from '@cloudamqp/amqp-client/amqp-websocket-client';
import { connectAsync } from 'mqtt';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type ClientOptions, WebSocket } from 'ws';
import { frameText } from '../support/packet-client.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

async function webSocket(url: string | undefined, protocols: string[] = [], options: ClientOptions = {}) {
  const socket = new WebSocket(url as string, protocols, options);
  const messages: { text: string; isBinary: boolean }[] = [];
  socket.on('message', (bytes, isBinary) => messages.push({ text: (bytes as Buffer).toString('latin1'), isBinary }));
  await once(socket, 'open');
  onTestFinished(() => socket.terminate());
  return { socket, messages };
}

async function stompAnswer(url: string | undefined, options: ClientOptions, login = {}) {
  const { socket, messages } = await webSocket(url, [], options);
  socket.send(frameText('CONNECT', login));
  await once(socket, 'message');
  return messages[0]?.text.split('\n')[0];
}

describe('AMQP', () => {
  test("CloudAMQP's client sends and gets a backlog whole on the management port", async () => {
    vi.stubGlobal('WebSocket', WebSocket);
    onTestFinished(() => void vi.unstubAllGlobals());
    const broker = await protocolBroker();
    const client = new AMQPWebSocketClient(broker.server.protocolUrls.webAmqpUrl as string, '/', 'guest', 'guest');
    const channel = await (await client.connect()).channel();
    await channel.queueDeclare('q');
    const bodies = Array.from({ length: 200 }, (_, n) => `${n},`.repeat(1 + n * 40));
    for (const body of bodies) await channel.basicPublish('', 'q', body);
    const received: unknown[] = [];
    await channel.basicConsume('q', { noAck: true }, (message) => void received.push(message.bodyToString()));
    await vi.waitUntil(() => received.length === bodies.length, { timeout: 20_000 });
    expect(received).toEqual(bodies);
    expect(await broker.api('GET', '/connections')).toMatchObject([{ protocol: 'Web AMQP 0-9-1' }]);
    await client.close();
  });

  test('the API still answers a request that offers another upgrade', async () => {
    const { server } = await protocolBroker();
    const headers = { connection: 'Upgrade', upgrade: 'h2c' };
    const [response] = await once(
      get(`${server.managementUrl}/api/whoami`, { headers, auth: 'guest:guest' }),
      'response',
    );
    expect(response.resume().statusCode).toBe(200);
  });
});

test('each STOMP frame is one message, which is binary only if it is not UTF-8', async () => {
  const { server } = await protocolBroker();
  const { socket, messages } = await webSocket(server.protocolUrls.webStompUrl, ['v10.stomp', 'v12.stomp']);
  const frames = [frameText('CONNECT'), frameText('SUBSCRIBE', { destination: '/topic/t' })];
  const bodies = ['text', '\xff', 'x'.repeat(300_000)];
  const bytes = Buffer.from(
    [...frames, ...bodies.map((body) => frameText('SEND', { destination: '/topic/t' }, body))].join(''),
    'latin1',
  );
  socket.send(bytes.subarray(0, 5));
  socket.send(bytes.subarray(5));
  await vi.waitUntil(() => messages.length === 4, { timeout: 20_000 });
  expect(socket.protocol).toBe('v12.stomp');
  expect(messages.map(({ text, isBinary }) => [text.split('\n\n')[1], isBinary])).toEqual(
    ['', ...bodies].map((body) => [`${body}\0\n`, body === '\xff']),
  );
});

test('MQTT.js speaks over WebSocket, and its will is sent when that is cut', async () => {
  const broker = await protocolBroker();
  const watcher = await broker.mqtt();
  await watcher.subscribe('#');
  const will = { topic: 'will', payload: Buffer.from('gone') };
  const client = await connectAsync(broker.server.protocolUrls.webMqttUrl as string, { will, reconnectPeriod: 0 });
  await client.publishAsync('web', 'hello', { qos: 2 });
  expect((await broker.api('GET', '/connections')).map(({ protocol }: never) => protocol)).toContain('Web MQTT 3-1-1');
  await client.endAsync(true);
  expect([await watcher.next(), await watcher.next()]).toMatchObject([{ topic: 'web' }, { topic: 'will' }]);
});

test('a wrong path, a missing subprotocol and an oversized message are refused', async () => {
  const { protocolUrls } = (await protocolBroker({ stomp: { maxFrameBytes: 1024 } })).server;
  await expect(webSocket(`${protocolUrls.webStompUrl}/other`)).rejects.toThrow('404');
  await expect(webSocket(protocolUrls.webMqttUrl)).rejects.toThrow('400');
  const { socket } = await webSocket(protocolUrls.webStompUrl);
  socket.send(frameText('CONNECT'));
  await once(socket, 'message');
  socket.on('error', () => {}).send(Buffer.alloc(2 * 1024 * 1024, '\n'));
  await once(socket, 'close');
});

test.for([
  ['webAmqpUrl', []],
  ['webStompUrl', []],
  ['webMqttUrl', ['mqtt']],
] as const)('%s closes a client whose unfinished message passes 1 MiB before the login', async ([url, protocols]) => {
  const { socket } = await webSocket((await protocolBroker()).server.protocolUrls[url], [...protocols]);
  socket.on('error', () => {}).send(Buffer.alloc(1024 * 1024 + 1), { fin: false });
  expect(await once(socket, 'close')).toContain(1006);
});

describe.for([[['guest']], [[]]])('with the loopback users %j', ([loopbackUsers]) => {
  test.for([
    ['http://localhost:5173', undefined, 'CONNECTED'],
    ['https://other.example', undefined, 'ERROR'],
    ['https://localhost.other.example', undefined, 'ERROR'],
    ['null', undefined, 'ERROR'],
    ['http://rebound.example', 'rebound.example', 'ERROR'],
  ])('a page of %s gets in as another user, and as guest: %s %s', async ([origin, host, answer]) => {
    const broker = await protocolBroker({ loopbackUsers });
    const { webStompUrl } = broker.server.protocolUrls;
    const options = { origin, headers: host ? { host } : undefined };
    broker.addUser('ann');
    expect(await stompAnswer(webStompUrl, options)).toBe(answer);
    expect(await stompAnswer(webStompUrl, options, { login: 'guest', passcode: 'guest' })).toBe(answer);
    expect(await stompAnswer(webStompUrl, options, { login: 'ann', passcode: 'ann' })).toBe('CONNECTED');
  });
});

test("another site's page is not guest over AMQP or MQTT, nor the user whom the browser remembers", async () => {
  const broker = await protocolBroker({ stomp: { useHttpAuth: true }, anonymousUser: null });
  const { webAmqpUrl, webStompUrl, webMqttUrl } = broker.server.protocolUrls;
  const origin = 'https://other.example';
  broker.addUser('ann');
  expect(await stompAnswer(webStompUrl, { auth: 'ann:ann' })).toBe('CONNECTED');
  expect(await stompAnswer(webStompUrl, { auth: 'ann:ann', origin })).toBe('ERROR');
  const guest = { username: 'guest', password: 'guest', reconnectPeriod: 0, wsOptions: { origin } };
  await expect(connectAsync(webMqttUrl as string, guest)).rejects.toThrow('Bad username or password');
  vi.stubGlobal(
    'WebSocket',
    class extends WebSocket {
      constructor(url: string) {
        super(url, { origin });
      }
    },
  );
  onTestFinished(() => void vi.unstubAllGlobals());
  await expect(new AMQPWebSocketClient(webAmqpUrl as string, '/', 'guest', 'guest').connect()).rejects.toThrow(
    'ACCESS_REFUSED',
  );
});
