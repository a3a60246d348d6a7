import { connectAsync } from 'mqtt';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Cluster, type Node, PATIENTLY } from '../cluster/nodes.ts';
import { GatedBroker } from '../simulation/gated-broker.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { fileWith } from '../support/folders.ts';
import { MqttClient, StompClient } from '../support/packet-client.ts';
import { hasPostgres, type Postgres, startPostgres } from '../support/postgres.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const KEPT = { clientId: 'kept', clean: false, properties: { sessionExpiryInterval: 600 } };

test('no PUBACK, PUBREC or receipt for a stored message comes before its commit', async () => {
  const { gate, disk } = new GatedBroker();
  const broker = await protocolBroker({}, { engine: gate.before(disk) });
  onTestFinished(() => gate.allow(Infinity));
  const [kept, first, second, stomp] = [
    await broker.mqtt(KEPT),
    await broker.mqtt(),
    await broker.mqtt(),
    await broker.stomp(),
  ];
  await kept.subscribe('stored');
  await kept.disconnect();
  await broker.server.idle();
  gate.allow(0);
  const publish = { cmd: 'publish', payload: 'x', messageId: 1, retain: false, dup: false } as const;
  first.send({ ...publish, topic: 'stored', qos: 2 });
  second.send({ ...publish, topic: 'unrouted', qos: 1, retain: true });
  second.send({ ...publish, topic: 'unrouted', qos: 1, messageId: 2 });
  stomp.send('SEND', { destination: '/topic/stored', persistent: true, receipt: 'safe' });
  stomp.send('FLY');
  expect([await first.pending(), await second.pending(), await stomp.next()]).toMatchObject([
    [],
    [],
    { command: 'ERROR' },
  ]);
  gate.allow(Infinity);
  expect([await first.next(), await second.next(), await second.next(), await stomp.next()]).toMatchObject([
    { cmd: 'pubrec' },
    { cmd: 'puback', messageId: 1 },
    { cmd: 'puback', messageId: 2 },
    { headers: { 'receipt-id': 'safe' } },
  ]);
});

async function leaveState(port: number) {
  const will = { topic: 'wills/kept', payload: 'gone', qos: 1, retain: true } as const;
  const client = await MqttClient.connect(port, { ...KEPT, will });
  await client.subscribe('orders', { qos: 2 });
  await client.subscribe('$share/kept/jobs');
  await (await MqttClient.connect(port)).subscribe('$share/left/jobs');
  await client.publish('state/lamp', 'on', { retain: true });
  await client.publish('orders', 'one', { qos: 2, messageId: 9 });
  return { client, messageId: (await client.next()).messageId };
}

async function expectState(port: number, messageId: number | undefined) {
  const client = await MqttClient.connect(port, KEPT);
  expect(client.connack.sessionPresent).toBe(true);
  expect(await client.next()).toMatchObject({ topic: 'orders', dup: true, messageId });
  await client.publish('orders', 'one', { qos: 2, messageId: 9, dup: true });
  expect(await client.subscribe('+/+')).toBe(1);
  expect([await client.next(), await client.next()]).toMatchObject([{ topic: 'state/lamp' }, { topic: 'wills/kept' }]);
}

test('sessions, retained messages and the wills of stored sessions survive kill -9', async () => {
  const broker = await BrokerProcess.start({ args: ['--mqtt-port', '0'] });
  onTestFinished(() => broker.dispose());
  const { messageId } = await leaveState(broker.portOf('mqtt'));
  await broker.restart('SIGKILL');
  await expectState(broker.portOf('mqtt'), messageId);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const queues = await (await fetch(`http://127.0.0.1:${broker.managementPort}/api/queues`, { headers })).json();
  expect(queues).toMatchObject([
    { name: 'mqtt-subscription-$share/kept/jobs/shared' },
    { name: 'mqtt-subscription-keptqos1' },
  ]);
});

describe.skipIf(!hasPostgres)('in a cluster (needs PostgreSQL)', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  test("clients are forwarded to the vhost's owner, and find their state after a failover", async () => {
    const config = fileWith('mqtt.listeners.tcp.1 = 0\nstomp.listeners.tcp.1 = 0\nweb_mqtt.tcp.port = 0');
    const { owner, other } = await (await Cluster.start(postgres, ['a', 'b'], ['--config', config])).roles();
    const at = (node: Node, protocol: string) => node.process.portOf(protocol);
    const stomp = await StompClient.connect(at(other, 'stomp'));
    await stomp.call('SUBSCRIBE', { id: 1, destination: '/topic/web' });
    const web = await connectAsync(`ws://127.0.0.1:${at(other, 'http/web-mqtt')}/ws`, { reconnectPeriod: 0 });
    await web.publishAsync('web', 'hello', { qos: 1 });
    expect(await stomp.next()).toMatchObject({ body: 'hello' });
    const { client, messageId } = await leaveState(at(other, 'mqtt'));
    expect(await other.api('GET', '/connections')).toMatchObject(Array(4).fill({ node: owner.name }));

    await owner.process.stop('SIGKILL');
    await Promise.all([client.closed, stomp.closed]);
    await vi.waitUntil(async () => (await MqttClient.connect(at(other, 'mqtt'))).connack.reasonCode === 0, PATIENTLY);
    await expectState(at(other, 'mqtt'), messageId);
  });
});
