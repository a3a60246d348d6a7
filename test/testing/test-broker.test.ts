import { once } from 'node:events';
import { connect } from 'amqplib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startTestBroker, type TestBroker, type TestBrokerOptions } from '../../src/testing/index.ts';
import { reservePort } from '../support/ports.ts';

const MINUTE = 60_000;
const ORDERS = {
  queues: [
    { name: 'cancelled', durable: true },
    {
      name: 'orders',
      durable: true,
      arguments: {
        'x-message-ttl': 30 * MINUTE,
        'x-dead-letter-exchange': '',
        'x-dead-letter-routing-key': 'cancelled',
      },
    },
  ],
};

async function clientOf(broker: TestBroker, query = '') {
  const connection = await connect(broker.url + query);
  connection.on('error', () => {});
  return { connection, channel: await connection.createChannel() };
}

async function start(options?: TestBrokerOptions) {
  const broker = await startTestBroker({ port: await reservePort(), ...options });
  onTestFinished(() => broker.close());
  const bodies = async (queue: string) => (await broker.messages(queue)).map(({ body }) => body.toString());
  return { broker, bodies, ...(await clientOf(broker)) };
}

const text = (body: string | number) => Buffer.from(String(body));

describe('the clock', () => {
  test('takes in unconfirmed publishes first, and fires a TTL at its very millisecond', async () => {
    const { broker, channel, bodies } = await start({ definitions: ORDERS });
    for (let round = 1; round <= 20; round++) {
      for (let order = 0; order < 5; order++) channel.sendToQueue('orders', text(order));
      await broker.clock.advance(30 * MINUTE - 1);
      expect(await bodies('orders')).toHaveLength(5);
      await broker.clock.advance(1);
      expect(await bodies('cancelled')).toHaveLength(5 * round);
    }
  });

  test('takes in a burst larger than the socket buffers', async () => {
    const { broker, channel, bodies } = await start({ definitions: ORDERS });
    for (let order = 0; order < 5000; order++) channel.sendToQueue('orders', Buffer.alloc(4000));
    await broker.clock.advance(30 * MINUTE);
    expect(await bodies('cancelled')).toHaveLength(5000);
  });

  test('runs a delay and the TTL that follows it within one advance, in order', async () => {
    const { broker, channel, bodies } = await start({ definitions: ORDERS });
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await channel.bindQueue('orders', 'later', '');
    for (const minutes of [3, 1, 2])
      channel.publish('later', '', text(minutes), { headers: { 'x-delay': minutes * MINUTE } });
    const startMs = broker.clock.now();
    await broker.clock.advance(32 * MINUTE);
    expect(await bodies('cancelled')).toEqual(['1', '2']);
    expect(await bodies('orders')).toEqual(['3']);
    expect(broker.clock.now()).toBe(startMs + 32 * MINUTE);
  });

  test('lets a consumer answer between one deadline and the next', async () => {
    const { broker, channel } = await start();
    await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'pause' });
    await channel.assertQueue('pause', { messageTtl: MINUTE, deadLetterExchange: '', deadLetterRoutingKey: 'work' });
    const startMs = broker.clock.now();
    const attempts: number[] = [];
    await channel.consume('work', (message) => {
      attempts.push((broker.clock.now() - startMs) / MINUTE);
      if (message) channel.reject(message, false);
    });
    channel.sendToQueue('work', text('job'));
    await broker.clock.advance(4 * MINUTE);
    expect(attempts).toEqual([0, 1, 2, 3, 4]);
  });

  test('leaves heartbeats alone, and adds up advances that overlap', async () => {
    const { broker } = await start();
    const { channel } = await clientOf(broker, '?heartbeat=1');
    const startMs = broker.clock.now();
    await Promise.all([broker.clock.advance(60 * MINUTE), broker.clock.advance(60 * MINUTE)]);
    expect(broker.clock.now()).toBe(startMs + 120 * MINUTE);
    expect(await channel.assertQueue('alive')).toMatchObject({ queue: 'alive' });
  });

  test('ends an advance though clients never fall silent', async () => {
    const { broker, channel } = await start();
    await channel.assertQueue('loop');
    let deliveries = 0;
    await channel.consume('loop', (message) => message && ++deliveries && channel.nack(message));
    channel.sendToQueue('loop', text('again'));
    await broker.clock.advance(1);
    expect(deliveries).toBeGreaterThan(1);
  });

  test.each([-1, Number.NaN, Infinity, '5'])('refuses to advance by %s', async (amount) => {
    const { broker } = await start();
    await expect(broker.clock.advance(amount as number)).rejects.toThrow('must be a number from 0 up');
  });
});

test('messages shows body, address and properties, and takes nothing', async () => {
  const { broker, channel } = await start({ definitions: ORDERS });
  await channel.bindQueue('orders', 'amq.topic', 'order.*');
  channel.publish('amq.topic', 'order.new', text('one'), { messageId: 'm1', headers: { tries: 2, tags: ['a'] } });
  expect(await broker.messages('orders')).toEqual([
    {
      body: text('one'),
      exchange: 'amq.topic',
      routingKey: 'order.new',
      properties: { messageId: 'm1', headers: { tries: 2, tags: ['a'] } },
    },
  ]);
  expect(await channel.get('orders')).toMatchObject({ fields: { redelivered: false } });
  await expect(broker.messages('order')).rejects.toThrow("There is no queue 'order' in vhost '/'");
});

describe('waitForMessage', () => {
  test('gives each message once, whether it came before or after, and though a consumer took it', async () => {
    const { broker, channel } = await start({ definitions: ORDERS });
    await channel.consume('orders', () => {}, { noAck: true });
    const next = async (options = {}) => (await broker.waitForMessage('orders', options)).body.toString();
    for (const order of [1, 2]) channel.sendToQueue('orders', text(order));
    expect(await next({ match: ({ body }: { body: Buffer }) => body.equals(text(2)) })).toBe('2');
    expect(await next()).toBe('1');
    const third = next();
    await broker.messages('orders');
    channel.sendToQueue('orders', text(3));
    expect(await third).toBe('3');
  });

  test('says where messages went instead, and does not count one that the queue refused', async () => {
    const { broker, channel } = await start({ definitions: ORDERS });
    await channel.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    channel.sendToQueue('orders', text('order 1'));
    channel.sendToQueue('full', text('order 2'));
    channel.publish('amq.topic', 'order.payed', text('order 3'));
    channel.publish('later', '', text('order 4'), { headers: { 'x-delay': 1 } });
    const failure = await broker.waitForMessage('full', { timeoutMs: 1 }).catch((error) => error.message);
    expect(failure.split('\n')).toEqual([
      "No message reached queue 'full' within 1 ms.",
      'The latest messages went to:',
      `  queue 'orders', from the default exchange with key 'orders': "order 1"`,
      'Dropped:',
      "  1 from exchange 'amq.topic' with key 'order.payed': unroutable",
      "  1 from the default exchange with key 'full' at queue 'full': overflow",
      'Delayed until the clock is advanced:',
      "  1 in exchange 'later'",
    ]);
    await expect(broker.waitForMessage('oders', { timeoutMs: 0 })).rejects.toThrow('There is no such queue');
  });

  test('fails with what its match throws, and when the broker closes', async () => {
    const { broker, channel, bodies } = await start({ definitions: ORDERS });
    const parsing = broker.waitForMessage('orders', { match: ({ body }) => JSON.parse(body.toString()) });
    await bodies('orders');
    channel.sendToQueue('orders', text('not JSON'));
    await expect(parsing).rejects.toThrow(SyntaxError);
    expect(await bodies('orders')).toEqual(['not JSON']);

    const waiting = expect(broker.waitForMessage('cancelled', { timeoutMs: MINUTE })).rejects.toThrow('was closed');
    await broker.close();
    await waiting;
    await expect(broker.messages('orders')).rejects.toThrow('The test broker is closed');
  });
});

describe('faults', () => {
  test('the next publishes are nacked, and no earlier or later one', async () => {
    const { broker, connection, bodies } = await start({ definitions: ORDERS });
    const channel = await connection.createConfirmChannel();
    const isAcked = (order: number) =>
      new Promise((resolve) => channel.sendToQueue('orders', text(order), {}, (error) => resolve(!error)));
    const first = isAcked(1);
    await broker.nackNextPublishes(2);
    expect(await Promise.all([first, ...[2, 3, 4].map(isAcked)])).toEqual([true, false, false, true]);
    expect(await bodies('orders')).toEqual(['1', '4']);
  });

  test('a dropped connection gets no close frame, and its delivery comes back', async () => {
    const { broker, connection, channel, bodies } = await start({ definitions: ORDERS });
    channel.sendToQueue('orders', text(1));
    await channel.get('orders');
    const failed = once(connection, 'error');
    await broker.dropConnections();
    expect((await failed)[0].code).not.toBe(320);
    expect(await bodies('orders')).toEqual(['1']);
  });

  test('blocked publishers are told, and their messages wait', async () => {
    const { broker, connection, channel, bodies } = await start({ definitions: ORDERS });
    const blocked = once(connection, 'blocked');
    await broker.blockPublishers();
    channel.sendToQueue('orders', text(1));
    expect(await blocked).toEqual(['low on memory']);
    expect(await bodies('orders')).toEqual([]);
    await broker.unblockPublishers();
    expect(await bodies('orders')).toEqual(['1']);
  });

  test('a restart keeps the port and only what is durable, with its deadlines', async () => {
    const { broker, connection, channel, bodies } = await start({ definitions: ORDERS });
    await channel.assertQueue('scratch', { durable: false });
    channel.sendToQueue('orders', text('transient'));
    channel.sendToQueue('orders', text('persistent'), { persistent: true });
    await broker.clock.advance(20 * MINUTE);
    const [[reason]] = await Promise.all([once(connection, 'close'), broker.restart()]);
    expect(reason.code).toBe(320);

    await expect(bodies('scratch')).rejects.toThrow('no queue');
    expect((await broker.waitForMessage('orders')).body).toEqual(text('persistent'));
    await broker.clock.advance(10 * MINUTE);
    expect(await (await clientOf(broker)).channel.get('cancelled')).toMatchObject({ content: text('persistent') });
  });
});

test('reset leaves the definitions and nothing else, not even a fault', async () => {
  const { broker, channel, bodies } = await start({ definitions: ORDERS });
  await channel.assertQueue('extra');
  await channel.deleteQueue('cancelled');
  channel.sendToQueue('orders', text('old'), { persistent: true });
  await broker.nackNextPublishes(5);
  await broker.blockPublishers();
  await broker.reset();

  await expect(bodies('extra')).rejects.toThrow('no queue');
  (await clientOf(broker)).channel.sendToQueue('orders', text('new'));
  expect((await broker.waitForMessage('orders')).body).toEqual(text('new'));
  await broker.clock.advance(30 * MINUTE);
  expect(await bodies('cancelled')).toEqual(['new']);
});

test("url works beside the definitions' own users and vhosts, and the HTTP API is there on request", async () => {
  const { broker } = await start({
    managementPort: 0,
    definitions: {
      vhosts: [{ name: 'shop' }],
      users: [{ name: 'app', password: 'secret', tags: [] }],
      permissions: [{ user: 'app', vhost: 'shop', configure: '.*', write: '.*', read: '.*' }],
      queues: [{ name: 'orders', vhost: 'shop', durable: true }],
    },
  });
  await broker.reset();
  const channel = await (await connect(`amqp://app:secret@127.0.0.1:${broker.port}/shop`)).createChannel();
  channel.sendToQueue('orders', text(1));
  expect(await broker.messages('orders', { vhost: 'shop' })).toHaveLength(1);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const queues = await (await fetch(`${broker.managementUrl}/api/queues`, { headers })).json();
  expect(queues).toMatchObject([{ name: 'orders', messages: 1 }]);
});

test('many brokers run at once under fake timers, each with its own clock', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const all = await Promise.all(Array.from({ length: 30 }, () => start({ definitions: ORDERS })));
  const cancelled = all.map(async ({ broker, channel, bodies }, index) => {
    channel.sendToQueue('orders', text(index));
    await broker.clock.advance(index % 2 ? 30 * MINUTE : MINUTE);
    return bodies('cancelled');
  });
  expect(await Promise.all(cancelled)).toEqual(all.map((_, index) => (index % 2 ? [String(index)] : [])));
  await expect(all[0].broker.waitForMessage('cancelled', { timeoutMs: 1 })).rejects.toThrow('within 1 ms');
});
