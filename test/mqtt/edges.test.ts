import mqttPacket, { type IConnectPacket } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { handshakeOf } from '../../src/protocols/mqtt/connect.ts';
import { decodePacket } from '../../src/protocols/mqtt/packet-reader.ts';
import { MqttClient } from '../support/packet-client.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

test('a shared subscription is refused with a line break, which would lead to the queue of another filter', async () => {
  const broker = await protocolBroker();
  expect(await (await broker.mqtt()).subscribe('$share/group/sec\nret')).toBe(0x8f);
  expect(broker.queues()).toEqual([]);
});

test.for([
  [5, false, ''],
  [3, true, 'assigned'],
] as const)('a client of version %i without an identifier can be forwarded', ([protocolVersion, clean, clientId]) => {
  const connect = {
    cmd: 'connect',
    protocolVersion,
    clientId: '',
    clean,
    username: 'ann',
    password: Buffer.from('pw'),
  };
  const handshake = handshakeOf(connect as IConnectPacket, 'assigned');
  const forwarded = decodePacket(Buffer.from(handshake, 'base64'), undefined);
  expect(forwarded).toMatchObject({ protocolVersion, clientId, clean: true });
  expect(forwarded).not.toHaveProperty('password');
});

test('a client behind a proxy is told when its plugin is disabled', async () => {
  const broker = await protocolBroker({ mqttProxyProtocol: true });
  const client = new MqttClient(broker.portOf('mqtt'));
  client.socket.write('PROXY TCP4 127.0.0.1 127.0.0.1 40000 8883\r\n');
  client.socket.write(mqttPacket.generate({ cmd: 'connect', protocolVersion: 5, clientId: 'till' }));
  expect(await client.next()).toMatchObject({ cmd: 'connack', reasonCode: 0 });
  await broker.server.node.app.protocolListeners.set([]);
  expect(await client.lastWords()).toMatchObject([{ cmd: 'disconnect', reasonCode: 0x98 }]);
});

test('during an alarm, retained messages are sent but not piled up for a client that takes none', async () => {
  const broker = await protocolBroker();
  const publisher = await broker.mqtt();
  for (let messageId = 1; messageId <= 1100; messageId++) {
    publisher.send({
      cmd: 'publish',
      topic: `t/${messageId}`,
      payload: 'x',
      qos: 1,
      retain: true,
      dup: false,
      messageId,
    });
  }
  await publisher.pending();
  await broker.server.idle();
  broker.server.broker.alarms.raise('test', { resource: 'disk', reason: 'low on disk' });
  const subscriber = await broker.mqtt({ properties: { receiveMaximum: 1 } });
  await subscriber.subscribe('t/1');
  expect(await subscriber.next()).toMatchObject({ topic: 't/1', retain: true });
  await subscriber.subscribe('t/#');
  expect(await subscriber.lastWords()).toMatchObject([{ cmd: 'disconnect', reasonCode: 0x97 }]);
  expect(broker.queues()).toEqual([]);
});
