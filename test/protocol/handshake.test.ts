import { describe, expect } from 'vitest';
import type { RawClient } from '../support/raw-client.ts';
import { connectionError } from '../support/refusals.ts';
import { leveretTest, type Target, test } from '../support/target.ts';
import { FRAME, frame, methodFrame, PROTOCOL_HEADER, type Table, tableEntries } from '../support/wire.ts';

const header = (...version: number[]) => Buffer.concat([Buffer.from('AMQP'), Buffer.from(version)]);
const property = (table: Table, name: string) => table.find(([key]) => key === name)?.slice(1);

async function expectSilentDropAfter(ms: number, broker: Target, client: RawClient) {
  await broker.approach(ms, 'network');
  expect(client.isDropped).toBe(false);
  await broker.cross('network');
  expect(await client.dropped()).toEqual([]);
}

describe('what the broker offers', () => {
  test('connection.start gives version 0-9, the mechanisms and the locale', async ({ broker }) => {
    const start = await (await broker.dial()).logIn();
    expect(start).toMatchObject({ channel: 0, major: 0, minor: 9, locales: 'en_US' });
    expect(String(start.mechanisms).split(' ').sort()).toEqual(
      broker.differs({ leveret: ['AMQPLAIN', 'PLAIN'], rabbitmq: ['AMQPLAIN', 'ANONYMOUS', 'PLAIN'] }),
    );
  });

  test('it names itself RabbitMQ 4.2, in long strings', ({ raw }) => {
    expect(property(raw.serverProperties, 'product')).toEqual(['S', 'RabbitMQ']);
    expect(property(raw.serverProperties, 'version')).toEqual(['S', expect.stringMatching(/^4\.2\.\d+$/)]);
    for (const name of ['cluster_name', 'copyright', 'information', 'platform']) {
      expect(property(raw.serverProperties, name), name).toEqual(['S', expect.any(String)]);
    }
  });

  leveretTest('its other properties say what it really is', ({ raw }) => {
    expect(property(raw.serverProperties, 'version')).toEqual(['S', '4.2.0']);
    expect(property(raw.serverProperties, 'information')).toEqual(['S', expect.stringContaining('Leveret')]);
    expect(property(raw.serverProperties, 'platform')).toEqual(['S', expect.stringMatching(/Leveret|Node/)]);
    expect(property(raw.serverProperties, 'leveret_version')).toEqual(['S', expect.stringMatching(/^\d+\.\d+\.\d+/)]);
  });

  test('it announces the capabilities that clients look for', ({ raw }) => {
    const names = [
      'authentication_failure_close',
      'basic.nack',
      'connection.blocked',
      'consumer_cancel_notify',
      'consumer_priorities',
      'direct_reply_to',
      'exchange_exchange_bindings',
      'per_consumer_qos',
      'publisher_confirms',
    ];
    const [, capabilities] = property(raw.serverProperties, 'capabilities') as [string, Table];
    expect(capabilities.toSorted()).toEqual(names.map((name) => [name, 't', true]));
  });

  test('connection.tune offers 2047 channels, 128 KiB frames and a heartbeat of 60 s', async ({ broker }) => {
    const client = await broker.dial();
    await client.logIn();
    expect(await client.tune()).toMatchObject({ channelMax: 2047, frameMax: 131_072, heartbeat: 60 });
  });
});

describe('the protocol header', () => {
  test.for([
    [0, 0, 9, 1],
    [1, 1, 0, 9],
  ])('AMQP %i %i %i %i is accepted', async (version, { broker }) => {
    const client = await broker.dial();
    client.write(header(...version));
    expect(await client.next()).toMatchObject({ method: 'connection.start' });
  });

  test('another revision of 0-9 is told of 0-9-1 and dropped', async ({ broker }) => {
    const client = await broker.dial();
    client.write(header(0, 0, 9, 2));
    expect(await client.dropped()).toEqual([]);
    expect(client.leftover).toEqual(PROTOCOL_HEADER);
  });

  test.for([
    ['AMQP 0-8', header(1, 1, 8, 0)],
    ['HTTP', Buffer.from('GET / HT')],
  ] as const)('%s is answered with a protocol header and dropped', async ([, bytes], { broker }) => {
    const client = await broker.dial();
    client.write(bytes);
    expect(await client.dropped()).toEqual([]);
    // RabbitMQ names AMQP 1.0, which Leveret does not speak.
    expect(client.leftover).toEqual(broker.differs({ leveret: PROTOCOL_HEADER, rabbitmq: header(3, 1, 0, 0) }));
  });
});

describe('logging in', () => {
  const wrongLogins = [
    ['password', '\0guest\0not-the-password'],
    ['user', '\0nobody-of-this-name\0guest'],
  ] as const;

  test.for(wrongLogins)('a wrong %s gets 403 if the client can take it', async ([, response], { broker }) => {
    const client = await broker.dial();
    await client.logIn({ capabilities: ['authentication_failure_close'], startOk: { response } });
    const detail = 'Login was refused using authentication mechanism PLAIN. For details see the broker logfile.';
    expect(await client.refusal()).toEqual(connectionError(403, 'none', detail));
    await expectSilentDropAfter(3000, broker, client);
  });

  test.for([
    ['a wrong password from a client without that capability', { response: wrongLogins[0][1] }],
    ['an unknown mechanism', { mechanism: 'GUESSWORK' }],
    ['PLAIN with an authorisation identity', { response: 'other\0guest\0guest' }],
    ['PLAIN with no separators', { response: 'guest' }],
  ] as const)('%s is dropped after 3 s', async ([, startOk], { broker }) => {
    const client = await broker.dial();
    await client.logIn({ startOk });
    await expectSilentDropAfter(3000, broker, client);
  });

  test('AMQPLAIN takes a table without its length', async ({ broker, raw }) => {
    const { user, password } = raw.credentials;
    const response = tableEntries([
      ['LOGIN', 'S', user],
      ['PASSWORD', 'S', password],
    ]);
    const client = await broker.dial();
    await client.logIn({ startOk: { mechanism: 'AMQPLAIN', response } });
    expect(await client.next()).toMatchObject({ method: 'connection.tune' });
  });

  leveretTest('ANONYMOUS does not log in', async ({ broker }) => {
    const client = await broker.dial();
    await client.logIn({ startOk: { mechanism: 'ANONYMOUS', response: '' } });
    await expectSilentDropAfter(3000, broker, client);
  });

  test('a void connection_name and set reserved fields do no harm', async ({ broker }) => {
    const client = await broker.raw({ startOk: { properties: [['connection_name', 'V']] }, open: { insist: true } });
    const { ticket } = await client.call(1, 'access.request', { realm: '/data', active: true });
    expect(ticket).toBe(1);
    const queue = broker.name();
    expect(await client.call(1, 'queue.declare', { ticket, queue })).toMatchObject({ queue });
  });

  test('a missing vhost is 530', async ({ broker }) => {
    const client = await broker.dial();
    await client.logIn();
    await client.tune();
    client.send(0, 'connection.open', { vhost: 'nowhere' });
    expect(await client.refusal()).toEqual(connectionError(530, 'connection.open', 'vhost nowhere not found'));
  });

  test('an unfinished handshake is dropped after 10 s, and a finished one is not', async ({ broker, raw }) => {
    const [silent, halfway] = [await broker.dial(), await broker.dial()];
    await halfway.logIn();
    await halfway.tune();
    await expectSilentDropAfter(10_000, broker, halfway);
    expect(await silent.dropped()).toEqual([]);
    await raw.call(2, 'channel.open');
  });

  test.for([1, 7, 1000])(
    'a handshake sent ahead of the replies works in pieces of %i bytes',
    async (size, { broker }) => {
      const client = await broker.dial();
      const bytes = Buffer.concat([
        PROTOCOL_HEADER,
        client.startOk(),
        methodFrame(0, 'connection.tune-ok', { channelMax: 10, frameMax: 8192 }),
        methodFrame(0, 'connection.open', { vhost: '/' }),
        methodFrame(1, 'channel.open'),
      ]);
      for (let at = 0; at < bytes.length; at += size) {
        client.write(bytes.subarray(at, at + size));
        await new Promise(setImmediate);
      }
      for (const method of ['connection.start', 'connection.tune', 'connection.open-ok', 'channel.open-ok']) {
        expect(await client.next()).toMatchObject({ method });
      }
    },
  );
});

describe('tuning', () => {
  test.for([{ frameMax: 4095 }, { frameMax: 131_073 }, { frameMax: 0 }, { channelMax: 2048 }, { channelMax: 0 }])(
    '%o is dropped after 3 s',
    async (tuneOk, { broker }) => {
      const client = await broker.dial();
      await client.logIn();
      await client.tune({ tuneOk });
      await expectSilentDropAfter(3000, broker, client);
    },
  );

  leveretTest('frames of 4096 bytes, which older amqplib asks for, are accepted and kept to', async ({ broker }) => {
    const client = await broker.raw({ tuneOk: { frameMax: 4096 } });
    const queue = await broker.queue();
    client.publish(1, { routingKey: queue }, 'x'.repeat(10_000));
    expect((await client.get(queue)).body.toString()).toBe('x'.repeat(10_000));
    expect(client.largestFrameBytes).toBeLessThanOrEqual(4096);
  });

  test('channel_max limits how many channels are open, not their numbers', async ({ broker }) => {
    const client = await broker.raw({ tuneOk: { channelMax: 2 } });
    await client.call(9, 'channel.open');
    await client.call(9, 'channel.close');
    await client.call(65_535, 'channel.open');
    client.send(2, 'channel.open');
    const detail = 'number of channels opened (2) has reached the negotiated channel_max (2)';
    expect(await client.refusal()).toEqual(connectionError(530, 'none', detail));
  });

  leveretTest('the offer follows the settings', async ({ broker }) => {
    await broker.restart({ settings: { channelMax: 3000, frameMaxBytes: 262_144, heartbeatSeconds: 15 } });
    const client = await broker.dial();
    await client.logIn();
    expect(await client.tune()).toMatchObject({ channelMax: 3000, frameMax: 262_144, heartbeat: 15 });
  });
});

describe('heartbeats', () => {
  test('a silent peer is dropped after two to three intervals, with no close', async ({ broker }) => {
    const client = await broker.raw({ tuneOk: { heartbeat: 1 } });
    await broker.approach(2000, 'network');
    expect(client.isDropped).toBe(false);
    await broker.cross('network');
    await broker.advanceNetwork(1000);
    expect(await client.dropped()).toEqual([]);
  });

  test.for([
    ['heartbeats', (client: RawClient) => client.write(frame(FRAME.heartbeat, 0))],
    ['publishes', (client: RawClient) => client.publish(1, { exchange: 'amq.direct', routingKey: 'unbound' }, 'x')],
  ] as const)('a client that sends only %s lives, and hears heartbeats', async ([, showLife], { broker }) => {
    const client = await broker.raw({ tuneOk: { heartbeat: 1 } });
    for (let step = 0; step < 8; step++) {
      showLife(client);
      await broker.advanceNetwork(500);
    }
    expect(client.isDropped).toBe(false);
    expect(client.heartbeats).toBeGreaterThanOrEqual(4);
  });

  leveretTest('an idle connection hears a heartbeat every half interval', async ({ broker }) => {
    const client = await broker.raw({ tuneOk: { heartbeat: 10 } });
    await broker.advanceNetwork(5000);
    const before = client.heartbeats;
    await broker.advanceNetwork(5000);
    await broker.advanceNetwork(5000);
    expect(client.heartbeats - before).toBe(2);
  });

  leveretTest.for([0, 600])('a heartbeat of %i s is taken as it is', async (heartbeat, { broker }) => {
    const client = await broker.raw({ tuneOk: { heartbeat } });
    await broker.advanceNetwork(299_000);
    expect(client).toMatchObject({ isDropped: false, heartbeats: 0 });
  });

  leveretTest('a leap of the message clock ends no connection', async ({ broker }) => {
    const client = await broker.raw({ tuneOk: { heartbeat: 1 } });
    await broker.advance(3_600_000);
    expect(client).toMatchObject({ isDropped: false, heartbeats: 0 });
  });

  test('a dropped peer gives back its deliveries', async ({ broker }) => {
    const queue = await broker.queue();
    const client = await broker.raw({ tuneOk: { heartbeat: 1 } });
    client.publish(1, { routingKey: queue }, 'held');
    await client.call(1, 'basic.get', { queue });
    await broker.advanceNetwork(3000);
    await client.dropped();
    expect(await broker.drain(queue)).toEqual(['held']);
  });
});
