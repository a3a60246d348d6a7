import { describe, expect, test } from 'vitest';
import { MqttClient } from '../support/packet-client.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const KEPT = { clientId: 'kept', clean: false, properties: { sessionExpiryInterval: 60 } };
const will = (properties = {}) => ({ will: { topic: 'wills', payload: 'gone', qos: 1 as const, properties } });

describe('connecting', () => {
  test('a client without an identifier or a login is given one, and is guest', async () => {
    const broker = await protocolBroker();
    const { connack } = await broker.mqtt({ keepalive: 30 });
    const client_properties = { client_id: connack.properties.assignedClientIdentifier };
    const [connection] = await broker.api('GET', '/connections');
    expect(connection).toMatchObject({ protocol: 'MQTT 5-0', user: 'guest', timeout: 30, client_properties });
  });

  test.for([
    [{ username: 'guest', password: Buffer.from('wrong') }, 4, 0x86],
    [{ username: 'nowhere:guest', password: Buffer.from('guest') }, 4, 0x86],
    [{ username: 'outsider', password: Buffer.from('outsider') }, 5, 0x87],
    [{ clientId: 'line\nbreak' }, 2, 0x85],
    [{ clientId: 'x'.repeat(234) }, 2, 0x85],
  ] as const)('a CONNECT is refused with the code of its version (%#)', async ([fields, returnCode, reasonCode]) => {
    const broker = await protocolBroker();
    await broker.api('PUT', '/users/outsider', { password: 'outsider', tags: '' });
    expect((await broker.mqtt({ ...fields, protocolVersion: 4 })).connack).toMatchObject({ returnCode });
    expect((await broker.mqtt(fields)).connack).toMatchObject({ reasonCode });
  });

  test('allow_anonymous = false, and a new password of guest, keep a client without a login out', async () => {
    expect((await (await protocolBroker({ mqtt: { allowAnonymous: false } })).mqtt()).connack.reasonCode).toBe(0x86);
    expect((await (await protocolBroker({ defaultPassword: 'secret' })).mqtt()).connack.reasonCode).toBe(0x86);
  });

  test('with disconnect_on_unauthorized = false, the default user is refused what it may not do, and stays', async () => {
    const broker = await protocolBroker({
      mqtt: { closesOnRefusal: false, defaultUser: 'ann', defaultPassword: 'ann' },
    });
    broker.addUser('ann');
    await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: '^open', read: '^open' });
    const client = await broker.mqtt();
    expect(await client.subscribe('shut')).toBe(0x87);
    expect(await client.subscribe('open', { qos: 0 })).toBe(0);
    expect(await client.publish('shut', 'no', { qos: 1 })).toMatchObject({ reasonCode: 0x87 });
    await client.publish('open', 'yes', { qos: 1 });
    expect(await client.messages()).toEqual([expect.stringContaining('yes')]);
  });

  test('the user name or the port chooses the vhost, whose limit holds', async () => {
    const broker = await protocolBroker();
    await broker.api('PUT', '/vhosts/farm', {});
    await broker.api('PUT', '/vhost-limits/farm/max-connections', { value: 2 });
    const ann = broker.addUser('ann', {}, 'farm');
    await broker.mqtt({ ...ann, username: 'farm:ann' });
    await broker.api('PUT', '/global-parameters/mqtt_port_to_vhost_mapping', {
      value: { [broker.portOf('mqtt')]: 'farm' },
    });
    await broker.mqtt(ann);
    expect(await broker.api('GET', '/connections')).toMatchObject([{ vhost: 'farm' }, { vhost: 'farm' }]);
    expect((await broker.mqtt(ann)).connack.reasonCode).toBe(0x97);
  });

  test('a silent client is closed after one and a half times its keep-alive', async () => {
    const broker = await protocolBroker();
    const client = await broker.mqtt({ keepalive: 10 });
    broker.networkClock.advance(14_999);
    await client.pending();
    broker.networkClock.advance(14_999);
    expect(broker.server.broker.clients.all.size).toBe(1);
    broker.networkClock.advance(1);
    expect(await client.lastWords()).toMatchObject([{ reasonCode: 0x8d }]);
  });

  test.for([
    ['above the limit', [0x30, 0xff, 0xff, 0xff, 0x7f], 0x95],
    ['an endless length', [0x30, 0xff, 0xff, 0xff, 0xff], 0x81],
    ['a topic beyond its end', [0x30, 2, 0, 9], 0x81],
    ['a second CONNECT', [0x10], 0x82],
    ["the broker's own type", [0xd0, 0], 0x82],
  ] as const)('a packet with %s closes its own connection only', async ([, bytes, reasonCode]) => {
    const broker = await protocolBroker();
    const [client, other] = [await broker.mqtt(), await broker.mqtt()];
    client.socket.write(Buffer.from(bytes));
    expect(await client.lastWords()).toMatchObject([{ cmd: 'disconnect', reasonCode }]);
    expect(await other.pending()).toEqual([]);
  });

  test('before the login, only a small CONNECT is read', async () => {
    const broker = await protocolBroker();
    for (const bytes of [Buffer.from('GET / HTTP/1.1'), Buffer.from([0x10, 0x80, 0x80, 0x04])]) {
      const client = new MqttClient(broker.portOf('mqtt'));
      client.socket.write(bytes);
      expect(await client.lastWords()).toEqual([]);
    }
  });

  test('topic permissions see the dotted key and {client_id}, which cannot be a wildcard', async () => {
    const broker = await protocolBroker();
    const ann = broker.addUser('ann');
    const pattern = '^devices\\.{client_id}\\.';
    await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', read: pattern, write: pattern });
    const client = await broker.mqtt({ ...ann, clientId: 'v1.0' });
    expect(await client.subscribe('devices/v1.0/#')).toBe(1);
    await client.publish('devices/v1.0/heat', '21');
    expect(await client.messages()).toEqual(['devices/v1.0/heat 21']);
    expect(await client.publish('devices/other/heat', '')).toMatchObject({ cmd: 'disconnect', reasonCode: 0x87 });
    const star = await broker.mqtt({ ...ann, clientId: '*' });
    expect(await star.subscribe('devices/+/#')).toBe(0x87);
    await star.closed;
  });
});

describe('stored sessions', () => {
  test('one keeps its subscriptions and messages over a restart, and ends on time', async () => {
    const broker = await protocolBroker({ onDisk: true });
    const first = await broker.mqtt(KEPT);
    await first.subscribe('a.b/#', {}, { subscriptionIdentifier: 9 });
    await first.disconnect();
    await broker.restart();
    await (await broker.mqtt()).publish('a.b/c', 'waiting');
    await broker.advance(59_999);
    const second = await broker.mqtt(KEPT);
    expect([first.connack.sessionPresent, second.connack.sessionPresent]).toEqual([false, true]);
    expect(await second.next()).toMatchObject({ topic: 'a.b/c', properties: { subscriptionIdentifier: 9 } });
    await second.disconnect();
    await broker.restart();
    await broker.advance(60_000);
    expect(broker.queues()).toEqual([]);
    expect((await broker.mqtt(KEPT)).connack.sessionPresent).toBe(false);
  });

  test('an unanswered message comes again under its identifier, and a clean start drops it', async () => {
    const broker = await protocolBroker();
    const fields = { clientId: 'old', clean: false, protocolVersion: 4 } as const;
    const first = await broker.mqtt(fields);
    await first.subscribe('t');
    for (const body of ['1', '2']) await first.publish('t', body);
    const [one, two] = await first.pending();
    first.send({ cmd: 'puback', messageId: one?.messageId });
    await first.unsubscribe('t');
    await first.vanish();
    expect(await (await broker.mqtt(fields)).pending()).toMatchObject([{ dup: true, messageId: two?.messageId }]);
    expect(await (await broker.mqtt({ ...fields, clean: true })).pending()).toEqual([]);
    expect(broker.queues()).toEqual([]);
  });

  test('its own user takes it over; another cannot, until its user or its queue is deleted', async () => {
    const broker = await protocolBroker();
    const [ann, eve] = [broker.addUser('ann'), broker.addUser('eve')];
    const first = await broker.mqtt({ ...KEPT, ...ann });
    await first.subscribe('t');
    const second = await broker.mqtt({ ...KEPT, ...ann });
    expect(await first.lastWords()).toMatchObject([{ cmd: 'disconnect', reasonCode: 0x8e }]);
    const codeOf = async (fields: object) => (await broker.mqtt({ ...KEPT, ...fields })).connack.reasonCode;
    expect([await codeOf(eve), await codeOf({ ...eve, clean: true })]).toEqual([0x87, 0x87]);
    await second.disconnect();
    expect(await codeOf(eve)).toBe(0x87);
    await broker.api('DELETE', '/queues/%2F/mqtt-subscription-keptqos1');
    expect([await codeOf(eve), await codeOf(ann)]).toEqual([0, 0x87]);
    await broker.api('DELETE', '/users/eve');
    expect((await broker.mqtt({ ...KEPT, ...ann })).connack).toMatchObject({ reasonCode: 0, sessionPresent: false });
  });

  test("one that came in RabbitMQ's definitions is taken up", async () => {
    const broker = await protocolBroker();
    const channel = await broker.amqp();
    await channel.assertQueue('mqtt-subscription-keptqos1', { expires: 86_400_000 });
    await channel.bindQueue('mqtt-subscription-keptqos1', 'amq.topic', 'a.*', { 'x-mqtt-subscription-opts': {} });
    await (await broker.mqtt()).publish('a/b', 'waiting');
    const client = await broker.mqtt(KEPT);
    expect([client.connack.sessionPresent, await client.messages()]).toEqual([true, ['a/b waiting']]);
    await client.unsubscribe('a/+');
    expect(await client.publish('a/b', '')).toMatchObject({ reasonCode: 0x10 });
  });

  test('each step of QoS 2 can be repeated after a restart, and the message counts once', async () => {
    const broker = await protocolBroker({ onDisk: true });
    const again = async () => {
      await broker.restart();
      return broker.mqtt(KEPT);
    };
    let client = await broker.mqtt(KEPT);
    await client.subscribe('t', { qos: 2 });
    await client.publish('t', 'once', { qos: 2, messageId: 77 });
    const { messageId } = await client.next();
    client = await again();
    expect(await client.next()).toMatchObject({ cmd: 'publish', qos: 2, dup: true, messageId });
    await client.publish('t', 'once', { qos: 2, messageId: 77, dup: true });
    client.send({ cmd: 'pubrel', messageId: 77 });
    client.send({ cmd: 'pubrec', messageId });
    expect([await client.next(), await client.next()]).toMatchObject([
      { cmd: 'pubcomp', reasonCode: 0 },
      { cmd: 'pubrel', messageId },
    ]);
    client = await again();
    expect(await client.next()).toMatchObject({ cmd: 'pubrel', messageId });
    client.send({ cmd: 'pubcomp', messageId });
    await client.publish('t', 'new', { qos: 2, messageId: 77 });
    expect(await client.next()).toMatchObject({ payload: Buffer.from('new'), dup: false });
    expect(await client.pending()).toEqual([]);
  });
});

describe('wills', () => {
  async function watched(config = {}) {
    const broker = await protocolBroker(config);
    const watcher = await broker.mqtt();
    await watcher.subscribe('wills');
    return { broker, watcher };
  }

  test('one is sent for a lost socket, a take-over and reason 4, but not after a goodbye', async () => {
    const { broker, watcher } = await watched();
    await (await broker.mqtt(will())).disconnect();
    expect(await watcher.messages()).toEqual([]);
    await (await broker.mqtt(will())).vanish();
    await (await broker.mqtt(will())).disconnect({ reasonCode: 4 });
    await broker.mqtt({ ...will(), clientId: 'twice' });
    await broker.mqtt({ clientId: 'twice' });
    expect(await watcher.messages()).toEqual(Array(3).fill('wills gone'));
  });

  test('a delayed one is called off by a return, and otherwise outlives a restart', async () => {
    const broker = await protocolBroker({ onDisk: true });
    const fields = { ...KEPT, ...will({ willDelayInterval: 10, contentType: 'text' }) };
    await (await broker.mqtt(fields)).vanish();
    await broker.advance(9999);
    await (await broker.mqtt(fields)).vanish();
    await broker.restart();
    const watcher = await broker.mqtt();
    await watcher.subscribe('wills');
    await broker.advance(9999);
    expect(await watcher.pending()).toEqual([]);
    await broker.advance(1);
    expect(await watcher.pending()).toMatchObject([{ properties: { contentType: 'text' } }]);
  });

  test('one that its user may not publish is neither sent nor retained', async () => {
    const { broker, watcher } = await watched();
    await (
      await broker.mqtt({ ...broker.addUser('ann', { write: '' }), will: { ...will().will, retain: true } })
    ).vanish();
    await watcher.subscribe('#');
    expect(await watcher.messages()).toEqual([]);
  });
});
