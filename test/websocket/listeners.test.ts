import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { AMQPWebSocketClient } from '@cloudamqp/amqp-client/amqp-websocket-client';
import { connectAsync } from 'mqtt';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { startBroker } from '../../src/index.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { protocolPorts } from '../../src/server/config/protocol-ports.ts';
import { startTestBroker } from '../../src/testing/index.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { frameText, StompClient } from '../support/packet-client.ts';
import { reservePort } from '../support/ports.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const configOf = (lines: string[], environment = {}) =>
  loadConfig(new Map([['config', fileWith(lines.join('\n'))]]), { LEVERET_IN_MEMORY: 'true', ...environment }).config;

test.for([
  [[], {}, []],
  [['mqtt.prefetch = 5', 'web_stomp.ws_path = /stomp'], {}, []],
  [[], { RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_mqtt' }, ['mqtt :1883']],
  [
    [],
    { RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_web_stomp', LEVERET_HOST: '127.0.0.1' },
    ['stomp 127.0.0.1:61613', 'http/web-stomp 127.0.0.1:15674'],
  ],
  [
    ['mqtt.listeners.tcp = none', 'mqtt.listeners.tcp.1 = 1', 'web_mqtt.tcp.listener = none', 'web_mqtt.tcp.port = 2'],
    { RABBITMQ_ENABLED_PLUGINS: 'rabbitmq_web_mqtt' },
    [],
  ],
  [
    ['stomp.listeners.ssl.1 = 61614', 'web_mqtt.tcp.port = 80', 'web_mqtt.tcp.ip = ::1'],
    {},
    ['stomp/ssl :61614', 'http/web-mqtt ::1:80'],
  ],
  [['mqtt.listeners.tcp.1 = 127.0.0.1:1'], { LEVERET_MQTT_PORT: '2' }, ['mqtt 127.0.0.1:2']],
] as const)('%j with %j opens %j', ([lines, environment, expected]) => {
  const ports = protocolPorts(configOf([...lines], environment));
  expect(ports.map(({ protocol, host = '', port }) => `${protocol} ${host}:${port}`)).toEqual(expected);
});

test('without their options no port opens, and the management port takes no WebSocket', async () => {
  const broker = await startBroker({ port: 0, managementPort: 0 });
  onTestFinished(() => broker.close());
  expect([broker.mqttUrl, broker.stompUrl, broker.webMqttUrl, broker.webStompUrl, broker.webAmqpUrl]).toEqual(
    Array(5).fill(undefined),
  );
  await expect(once(new WebSocket(broker.managementUrl as string), 'open')).rejects.toThrow(
    'Unexpected server response',
  );
  await expect(startBroker({ webAmqp: true })).rejects.toThrow('without the option managementPort');
});

test('the list of plugins turns AMQP over WebSocket on and off while the broker runs', async () => {
  const broker = await protocolBroker({ webAmqp: undefined });
  const opens = () =>
    once(new WebSocket(broker.server.managementUrl as string), 'open').then(
      () => true,
      () => false,
    );
  await broker.server.node.setPlugins(['leveret_web_amqp']);
  expect(await opens()).toBe(true);
  expect((await broker.api('GET', '/node')).enabled_plugins).toEqual(
    expect.arrayContaining(['leveret_web_amqp', 'rabbitmq_mqtt']),
  );
  await broker.server.node.setPlugins([]);
  expect(await opens()).toBe(false);
});

test('disabling AMQP over WebSocket closes its connections, logged in or not, and no others', async () => {
  vi.stubGlobal('WebSocket', WebSocket);
  onTestFinished(() => void vi.unstubAllGlobals());
  const broker = await protocolBroker({ webAmqp: undefined, plugins: ['leveret_web_amqp'] });
  const url = broker.server.protocolUrls.webAmqpUrl as string;
  await Promise.all([new AMQPWebSocketClient(url, '/', 'guest', 'guest').connect(), broker.amqp()]);
  const silent = new WebSocket(url);
  await once(silent, 'open');
  await Promise.all([once(silent, 'close'), broker.server.node.setPlugins([])]);
  await expect.poll(() => broker.api('GET', '/connections')).toMatchObject([{ protocol: 'AMQP 0-9-1' }]);
});

test('a port that is no longer wanted closes with its clients', async () => {
  const broker = await protocolBroker();
  const [mqtt, stomp] = [await broker.mqtt(), await broker.stomp()];
  await broker.server.node.app.protocolListeners.set([]);
  expect([await mqtt.lastWords(), await stomp.lastWords()]).toMatchObject([
    [{ reasonCode: 0x98 }],
    [{ command: 'ERROR' }],
  ]);
  expect(broker.server.node.listeners().map(({ protocol }) => protocol)).toEqual(['amqp', 'http', 'http/web-amqp']);
});

test('a test broker serves MQTT, on the same port after a restart', async () => {
  const broker = await startTestBroker({ port: await reservePort(), mqttPort: await reservePort() });
  onTestFinished(() => broker.close());
  const options = { clientId: 'device', clean: false, reconnectPeriod: 0 };
  const first = await connectAsync(broker.mqttUrl as string, options);
  await first.subscribeAsync('t', { qos: 1 });
  await broker.dropConnections();
  await broker.restart();
  const publisher = await connectAsync(broker.mqttUrl as string, { reconnectPeriod: 0 });
  publisher.publish('t', 'waiting');
  expect(await broker.waitForMessage('mqtt-subscription-deviceqos1')).toMatchObject({ body: Buffer.from('waiting') });
});

test('behind the PROXY protocol a client has its own address, and so is not guest', async () => {
  const broker = await protocolBroker({ stompProxyProtocol: true });
  broker.addUser('ann');
  const commands = [];
  for (const login of [{}, { login: 'ann', passcode: 'ann' }]) {
    const client = new StompClient(broker.portOf('stomp'));
    client.socket.write(`PROXY TCP4 192.0.2.7 192.0.2.1 5000 61613\r\n${frameText('CONNECT', login)}`);
    commands.push((await client.next()).command);
  }
  expect(commands).toEqual(['ERROR', 'CONNECTED']);
  expect(await broker.api('GET', '/connections')).toMatchObject([{ peer_host: '192.0.2.7' }]);
});

test('all protocols share connection_max, and the API closes their connections', async () => {
  const broker = await protocolBroker({ maxConnections: 1 });
  const client = await broker.mqtt();
  await expect(broker.stomp()).rejects.toThrow('closed the socket');
  expect(await broker.api('GET', '/health/checks/protocol-listener/mqtt,web-stomp')).toMatchObject({ status: 'ok' });
  const [{ name }] = await broker.api('GET', '/connections');
  await broker.api('DELETE', `/connections/${encodeURIComponent(name)}`);
  expect(await client.lastWords()).toMatchObject([{ cmd: 'disconnect', reasonCode: 0x98 }]);
});

test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
  'each speaks TLS, and a certificate can log in (needs openssl)',
  async () => {
    const folder = folderWith({});
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=device -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: folder, stdio: 'pipe' });
    const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const { mqtt, stomp, tls, mqttTlsListeners, stompTlsListeners, webMqttTls, webMqttTlsPort, certificateLoginFrom } =
      configOf([
        ...['ssl_options', 'web_mqtt.ssl'].flatMap((prefix) => [
          `${prefix}.certfile = ${certFile}`,
          `${prefix}.keyfile = ${keyFile}`,
        ]),
        ...[
          `ssl_options.cacertfile = ${certFile}`,
          'ssl_options.verify = verify_peer',
          'ssl_cert_login_from = common_name',
        ],
        ...['mqtt', 'stomp'].flatMap((name) => [`${name}.listeners.ssl.1 = 0`, `${name}.ssl_cert_login = true`]),
        'web_mqtt.ssl.port = 0',
        'mqtt.ssl_cert_client_id_from = subject_alternative_name',
        'mqtt.ssl_cert_login_san_type = ip',
      ]);
    const broker = await protocolBroker({
      mqtt,
      stomp,
      tls,
      mqttTlsListeners,
      stompTlsListeners,
      webMqttTls,
      webMqttTlsPort,
      certificateLoginFrom,
    });
    broker.addUser('device');
    const identity = {
      ca: readFileSync(certFile),
      cert: readFileSync(certFile),
      key: readFileSync(keyFile),
      reconnectPeriod: 0,
    };
    const secureUrl = `mqtts://127.0.0.1:${broker.portOf('mqtt/ssl')}`;
    await expect(connectAsync(secureUrl, { ...identity, clientId: 'other' })).rejects.toThrow('Identifier rejected');
    await connectAsync(secureUrl, { ...identity, clientId: '127.0.0.1' });
    await connectAsync(`wss://127.0.0.1:${broker.portOf('https/web-mqtt')}/ws`, identity);
    const socket = connectTls({ host: '127.0.0.1', port: broker.portOf('stomp/ssl'), ...identity });
    socket.write(frameText('CONNECT'));
    await once(socket, 'data');
    const connections = await broker.api('GET', '/connections');
    expect(connections.map(({ protocol, user, ssl }: never) => `${protocol} ${user} ${ssl}`).sort()).toEqual([
      'MQTT 3-1-1 device true',
      'STOMP 1.0 device true',
      'Web MQTT 3-1-1 guest true',
    ]);
  },
);
