import { describe, expect, test } from 'vitest';
import { protocolBroker } from '../support/protocol-broker.ts';

async function pair(fields = {}) {
  const broker = await protocolBroker();
  return { broker, publisher: await broker.mqtt(), subscriber: await broker.mqtt(fields) };
}

describe('topics', () => {
  const TOPICS = ['a/b', 'a.b', 'a.b/c', 'a/b/c', '*/c', 'x/c', '/a', 'a', '$SYS/c'];

  test.for([
    ['a/b', ['a/b']],
    ['a.b', ['a.b']],
    ['a.b/+', ['a.b/c']],
    ['+/c', ['a.b/c', '*/c', 'x/c']],
    ['*/c', ['*/c']],
    ['a/#', ['a/b', 'a/b/c', 'a']],
    ['+/a', ['/a']],
    ['#', TOPICS.slice(0, -1)],
    ['$SYS/#', ['$SYS/c']],
  ] as const)('%s matches %j, live and retained', async ([filter, expected]) => {
    const { broker, publisher, subscriber } = await pair();
    await subscriber.subscribe(filter);
    for (const topic of TOPICS) await publisher.publish(topic, 'x', { retain: true });
    const lines = expected.map((topic) => `${topic} x`);
    expect(await subscriber.messages()).toEqual(lines);
    const late = await broker.mqtt();
    await late.subscribe(filter);
    expect((await late.messages()).sort()).toEqual(lines.sort());
  });

  test('a bad filter is refused alone, and a bad topic closes the connection', async () => {
    const { publisher } = await pair();
    expect(await publisher.subscribe('a/#/b')).toBe(0x8f);
    expect(await publisher.publish('a/+', '')).toMatchObject({ cmd: 'disconnect', reasonCode: 0x90 });
  });

  test('an alias stands for its topic', async () => {
    const { publisher, subscriber } = await pair();
    await subscriber.subscribe('#');
    await publisher.publish('long/topic', '1', { properties: { topicAlias: 16 } });
    await publisher.publish('', '2', { properties: { topicAlias: 16 } });
    expect(await subscriber.messages()).toEqual(['long/topic 1', 'long/topic 2']);
    expect(await publisher.publish('t', '', { properties: { topicAlias: 17 } })).toMatchObject({ reasonCode: 0x94 });
  });
});

describe('quality of service', () => {
  test.for([3, 4, 5] as const)('version %i delivers at the lower of the two levels', async (protocolVersion) => {
    const broker = await protocolBroker();
    for (const granted of [0, 1, 2] as const) {
      const client = await broker.mqtt({ protocolVersion, clientId: `c${granted}` });
      expect(await client.subscribe(`t${granted}`, { qos: granted })).toBe(granted);
      for (const qos of [0, 1, 2] as const) await client.publish(`t${granted}`, 'x'.repeat(qos * 20_000), { qos });
      const expected = [0, 1, 2].map((qos) => [Math.min(qos, granted), qos * 20_000]);
      expect((await client.pending()).map(({ qos, payload }) => [qos, payload.length])).toEqual(expected);
    }
  });

  test('a PUBACK tells of no route and of a full queue', async () => {
    const { broker, publisher } = await pair();
    expect(await publisher.publish('full', '')).toMatchObject({ reasonCode: 0x10 });
    const channel = await broker.amqp();
    await channel.assertQueue('q', { maxLength: 1, overflow: 'reject-publish' });
    await channel.bindQueue('q', 'amq.topic', 'full');
    expect([
      (await publisher.publish('full', '')).reasonCode,
      (await publisher.publish('full', '')).reasonCode,
    ]).toEqual([0, 0x83]);
  });

  test('Receive Maximum holds for all subscriptions together', async () => {
    const { publisher, subscriber } = await pair({ properties: { receiveMaximum: 2 } });
    await subscriber.subscribe('own');
    await subscriber.subscribe('$share/g/shared');
    for (const topic of ['own', 'shared', 'own', 'shared']) await publisher.publish(topic, '');
    const [first, ...others] = await subscriber.pending();
    expect(others).toHaveLength(1);
    subscriber.send({ cmd: 'puback', messageId: first?.messageId });
    expect(await subscriber.messages()).toHaveLength(2);
  });

  test('messages at QoS 0 do not use up the window', async () => {
    const { publisher, subscriber } = await pair({ properties: { receiveMaximum: 1 } });
    await subscriber.subscribe('t');
    await publisher.publish('t', '1', { qos: 0 });
    await publisher.publish('t', '2', { qos: 0 });
    expect(await subscriber.pending()).toHaveLength(2);
  });

  test('a message above Maximum Packet Size is dropped and counted, and the next one comes', async () => {
    const { broker, publisher, subscriber } = await pair({ properties: { maximumPacketSize: 100, receiveMaximum: 1 } });
    await subscriber.subscribe('t');
    for (const bytes of [93, 92]) await publisher.publish('t', 'x'.repeat(bytes));
    expect(await subscriber.pending()).toMatchObject([{ length: 98 }]);
    expect(JSON.stringify(await broker.api('GET', '/dropped'))).toContain('rejected');
  });
});

describe('subscription options', () => {
  test('No Local, Retain As Published and identifiers', async () => {
    const { publisher, subscriber } = await pair();
    await subscriber.subscribe('a/+', { nl: true }, { subscriptionIdentifier: 1 });
    await subscriber.subscribe('+/b', { nl: true, rap: true }, { subscriptionIdentifier: 2 });
    await subscriber.publish('a/b', 'own');
    await publisher.publish('a/b', 'both', { retain: true });
    await publisher.publish('a/c', 'one', { retain: true });
    expect(await subscriber.pending()).toMatchObject([
      { topic: 'a/b', retain: true, properties: { subscriptionIdentifier: [1, 2] } },
      { topic: 'a/c', retain: false, properties: { subscriptionIdentifier: 1 } },
    ]);
  });

  test("another broker's bridge is not sent its own messages, and sees which are retained", async () => {
    const { publisher, subscriber: bridge } = await pair({ protocolVersion: 4, bridgeMode: true });
    await bridge.subscribe('#');
    await bridge.publish('own', 'x');
    await publisher.publish('other', 'x', { retain: true });
    expect(await bridge.pending()).toMatchObject([{ topic: 'other', retain: true }]);
  });

  test('a new subscription replaces the one with its filter, and UNSUBSCRIBE ends it', async () => {
    const { publisher, subscriber } = await pair();
    await subscriber.subscribe('t', { qos: 1 });
    await subscriber.subscribe('t', { qos: 0 });
    await publisher.publish('t', '');
    expect(await subscriber.pending()).toMatchObject([{ qos: 0 }]);
    expect([await subscriber.unsubscribe('t'), await subscriber.unsubscribe('t')]).toEqual([0, 0x11]);
    expect(await publisher.publish('t', '')).toMatchObject({ reasonCode: 0x10 });
  });

  test("a group shares its messages, takes over a lost member's, and goes with its last", async () => {
    const { broker, publisher, subscriber } = await pair();
    const second = await broker.mqtt();
    await publisher.publish('jobs/0', 'retained', { retain: true });
    for (const member of [subscriber, second]) expect(await member.subscribe('$share/g/jobs/+', { qos: 2 })).toBe(1);
    for (const job of ['1', '2']) await publisher.publish(`jobs/${job}`, job);
    expect(await subscriber.pending()).toMatchObject([{ topic: 'jobs/1' }]);
    await subscriber.vanish();
    expect(await second.messages()).toEqual(['jobs/2 2', 'jobs/1 1']);
    await second.disconnect();
    expect(broker.queues()).toEqual([]);
  });
});

describe('retained messages', () => {
  test('the last one is kept, an empty one clears it, and Retain Handling is obeyed', async () => {
    const { publisher, subscriber } = await pair();
    for (const [topic, body] of [
      ['a', 'old'],
      ['a', 'new'],
      ['b', 'gone'],
      ['b', ''],
    ] as const) {
      await publisher.publish(topic, body, { retain: true, qos: 0 });
    }
    const counts = [];
    for (const [filter, rh] of [
      ['+', 2],
      ['+', 1],
      ['#', 1],
      ['#', 0],
    ] as const) {
      await subscriber.subscribe(filter, { rh });
      counts.push((await subscriber.pending()).map(({ payload, retain }) => `${payload} ${retain}`));
    }
    expect(counts).toEqual([[], [], ['new true'], ['new true']]);
  });

  test('one counts down its expiry, and is gone at its end', async () => {
    const { broker, publisher, subscriber } = await pair();
    await publisher.publish('t', 'x', { retain: true, properties: { messageExpiryInterval: 10 } });
    await broker.advance(9000);
    await subscriber.subscribe('t');
    expect(await subscriber.pending()).toMatchObject([{ properties: { messageExpiryInterval: 1 } }]);
    await broker.advance(1000);
    await subscriber.subscribe('t');
    expect(await subscriber.pending()).toEqual([]);
  });

  test('more than one read of the store holds all arrive', async () => {
    const broker = await protocolBroker({ onDisk: true });
    const client = await broker.mqtt();
    const publish = { cmd: 'publish', payload: 'x', qos: 0, retain: true, dup: false } as const;
    for (let n = 0; n < 1200; n++) client.send({ ...publish, topic: `room/${n}/${n % 2 ? 'light' : 'heat'}` });
    await client.publish('room/camera', Buffer.alloc(3_000_000, 'x'), { retain: true });
    await client.subscribe('+/camera', { qos: 0 });
    expect((await client.next()).payload.length).toBe(3_000_000);
    await client.subscribe('room/+/light', { qos: 0 });
    await expect.poll(() => client.unread.length).toBeGreaterThanOrEqual(600);
    expect(new Set(await client.messages()).size).toBe(600);
  });
});

describe('properties', () => {
  test('they survive whole between clients of version 5', async () => {
    const { publisher, subscriber } = await pair();
    const properties = {
      payloadFormatIndicator: true,
      messageExpiryInterval: 60,
      contentType: 'c'.repeat(300),
      responseTopic: 'answers/v1.2',
      correlationData: Buffer.from([0xff, 0]),
      userProperties: { twice: ['1', '2'], CC: 'nobody' },
    };
    await subscriber.subscribe('t');
    await publisher.publish('t', 'x', { properties });
    expect((await subscriber.next()).properties).toEqual(properties);
  });

  test('they cross to AMQP and STOMP, and back', async () => {
    const { broker, publisher, subscriber } = await pair();
    const [channel, stomp] = [await broker.amqp(), await broker.stomp()];
    await channel.assertQueue('q');
    await channel.bindQueue('q', 'amq.topic', 'v1.2.temp');
    await stomp.call('SUBSCRIBE', { id: 1, destination: '/topic/v1.#' });
    const properties = {
      contentType: 'a/b',
      responseTopic: 'r/s',
      correlationData: Buffer.from('c'),
      userProperties: { unit: 'C' },
    };
    await publisher.publish('v1.2/temp', '21', { properties: { ...properties, messageExpiryInterval: 3 } });
    const { fields, properties: amqp } = (await channel.get('q')) || expect.fail();
    const headers = { unit: 'C', 'x-reply-to-topic': 'r.s' };
    expect(fields.routingKey).toBe('v1.2.temp');
    expect(amqp).toMatchObject({
      deliveryMode: 2,
      contentType: 'a/b',
      correlationId: 'c',
      expiration: '3000',
      headers,
    });
    expect(await stomp.next()).toMatchObject({
      headers: { destination: '/topic/v1.2.temp', 'content-type': 'a/b', ...headers },
    });

    await subscriber.subscribe('#');
    for (const key of ['', 'no+topic', 'back.again']) {
      channel.publish('amq.topic', key, Buffer.from('x'), {
        ...amqp,
        headers: { ...headers, n: 5, table: {}, nul: '\0' },
      });
    }
    const back = await subscriber.next();
    expect([back.topic, back.qos, back.properties]).toEqual([
      'back/again',
      1,
      { ...properties, userProperties: { unit: 'C', n: '5' } },
    ]);
    await stomp.call('SEND', { destination: '/topic/from.stomp', unit: 'K' });
    expect(await subscriber.next()).toMatchObject({
      topic: 'from/stomp',
      qos: 0,
      properties: { userProperties: { unit: 'K' } },
    });
  });
});
