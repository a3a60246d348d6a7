import { once } from 'node:events';
import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { append, FIRST, offsetOf, range, reader, STREAM, since, streamWith } from '../streams/support.ts';
import { deaths, numbered, send, typed } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';

describe('declaring a stream', () => {
  test.for([
    [{ durable: false }, 'non-durable'],
    [{ exclusive: true }, 'exclusive-owner'],
    [{ autoDelete: true }, 'auto-delete'],
  ] as const)('refuses %j', async ([options, property], { broker }) => {
    const name = broker.name();
    expect(await broker.refusal((on) => on.assertQueue(name, { ...options, arguments: STREAM }))).toEqual(
      channelError(406, 'queue.declare', `invalid property '${property}' for ${theQueue(name)}`),
    );
  });

  test.for([
    ['stream', 'x-message-ttl', 1000],
    ['stream', 'x-expires', 1000],
    ['stream', 'x-max-length', 5],
    ['stream', 'x-overflow', 'drop-head'],
    ['stream', 'x-dead-letter-exchange', 'dlx'],
    ['stream', 'x-max-priority', 3],
    ['stream', 'x-single-active-consumer', true],
    ['stream', 'x-delivery-limit', 3],
    ['classic', 'x-max-age', '1h'],
    ['quorum', 'x-stream-max-segment-size-bytes', 1000],
  ] as const)('a %s queue refuses %s', async ([type, argument, value], { broker }) => {
    const name = broker.name();
    const args = { 'x-queue-type': type, [argument]: value };
    expect(await broker.refusal((on) => on.assertQueue(name, { arguments: args }))).toEqual(
      channelError(
        406,
        'queue.declare',
        `invalid arg '${argument}' for ${theQueue(name)} of queue type rabbit_${type}_queue`,
      ),
    );
  });

  test.for(['0s', '1d', '5', '1.5h'])('refuses the age %s', async (age, { broker }) => {
    const name = broker.name();
    const refusal = await broker.refusal((on) => on.assertQueue(name, { arguments: { ...STREAM, 'x-max-age': age } }));
    expect(refusal).toEqual(
      channelError(406, 'queue.declare', `invalid arg 'x-max-age' for ${theQueue(name)}: invalid_max_age…`),
    );
  });

  test('compares the age as it is written, and not the size of the filter', async ({ broker }) => {
    const args = { ...STREAM, 'x-max-age': '1h', 'x-initial-cluster-size': 1 };
    const name = await broker.queue(args);
    const redeclare = (more: object) =>
      broker.refusal((on) => on.assertQueue(name, { arguments: { ...args, ...more } }));
    expect(await redeclare({ 'x-stream-filter-size-bytes': 32 })).toBeUndefined();
    expect(await redeclare({ 'x-max-age': '60m' })).toEqual(
      channelError(406, 'queue.declare', `inequivalent arg 'x-max-age'…`),
    );
  });
});

describe('what a stream refuses', () => {
  test('a consumer without prefetch', async ({ broker }) => {
    const stream = await broker.queue(STREAM);
    expect(await broker.refusal((on) => on.consume(stream, () => {}))).toEqual(
      channelError(406, 'basic.consume', `consumer prefetch count is not set for stream ${theQueue(stream)}`),
    );
  });

  test.for([
    [
      'automatic acknowledgement not supported by stream %',
      (on, queue) => on.consume(queue, () => {}, { noAck: true }),
    ],
    ['% does not support global qos', (on, queue) => on.prefetch(1, true).then(() => on.consume(queue, () => {}))],
    ['basic.get not supported by stream queues %', (on, queue) => on.get(queue)],
    ['queue.purge not supported by stream queues %', (on, queue) => on.purgeQueue(queue)],
  ] satisfies [string, (on: Channel, queue: string) => unknown][])('%s', async ([text, act], { broker }) => {
    const stream = await broker.queue(STREAM);
    const connection = await broker.connect();
    const failure = once(connection, 'error');
    const channel = await connection.createChannel();
    await channel.prefetch(1);
    await act(channel, stream).catch(() => undefined);
    expect(String(await failure)).toContain(`NOT_IMPLEMENTED - ${text.replace('%', theQueue(stream))}`);
  });

  test.for([
    ['stream', { 'x-priority': 1 }],
    ['stream', { 'x-stream-offset': '2' }],
    ['stream', { 'x-stream-offset': '1d' }],
    ['classic', FIRST],
    ['quorum', { 'x-stream-filter': 'eu' }],
  ] as const)('a consumer of a %s queue with %j', async ([type, args], { broker, channel }) => {
    const queue = await broker.queue({ 'x-queue-type': type });
    await channel.prefetch(1);
    expect(await broker.refusal((on) => on.consume(queue, () => {}, { arguments: args }), channel)).toEqual(
      channelError(406, 'basic.consume', `invalid arg '${Object.keys(args)}' for ${theQueue(queue)}…`),
    );
  });

  leveretTest.for([
    { 'x-stream-offset': 'oldest' },
    { 'x-stream-offset': 1.5 },
    { 'x-stream-filter': 5 },
    { 'x-stream-filter': ['a', 5] },
    { 'x-stream-group': '' },
    { 'x-stream-automatic-offset-tracking': 1 },
  ])('a consumer with %j', async (args, { broker, channel }) => {
    const stream = await broker.queue(STREAM);
    await channel.prefetch(1);
    expect(await broker.refusal((on) => on.consume(stream, () => {}, { arguments: args }), channel)).toEqual(
      channelError(406, 'basic.consume', `invalid arg '${Object.keys(args)}'…`),
    );
  });
});

describe('reading a stream', () => {
  test.for([
    [undefined, [5]],
    ['next', [5]],
    ['first', range(0, 6)],
    [3, [3, 4, 5]],
    [typed('long', 3), [3, 4, 5]],
    [-1, range(0, 6)],
    [6, []],
    ['1h', range(0, 6)],
  ] as const)('from %j', async ([start, expected], { broker }) => {
    const stream = await streamWith(broker, numbered(5));
    const { offsets } = await reader(broker, stream, start === undefined ? {} : { 'x-stream-offset': start });
    await append(broker, stream, ['5']);
    expect(await offsets()).toEqual(expected);
  });

  test('every reader gets every message, as far as its prefetch allows', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(5));
    const [slow, fast] = [await reader(broker, stream, FIRST, { prefetch: 2 }), await reader(broker, stream)];
    expect(await fast.bodies()).toEqual(numbered(5));
    expect(await slow.bodies()).toEqual(['0', '1']);
    await slow.ack(0);
    expect(await slow.bodies()).toEqual(['0', '1', '2']);
  });

  test('a requeue frees prefetch and redelivers nothing', async ({ broker }) => {
    const { channel, at, bodies } = await reader(broker, await streamWith(broker, numbered(3)), FIRST, { prefetch: 1 });
    channel.nack(await at(0));
    expect(await bodies()).toEqual(['0', '1']);
  });

  test("the offset header replaces the publisher's", async ({ broker }) => {
    const stream = await streamWith(broker, ['0']);
    await append(broker, stream, ['1'], { 'x-stream-offset': 77, region: 'eu' });
    const { at } = await reader(broker, stream);
    expect((await at(1)).properties.headers).toMatchObject({ 'x-stream-offset': 1, region: 'eu' });
  });

  test('the properties on both sides of the headers stay as they are', async ({ broker, channel }) => {
    const stream = await broker.queue(STREAM);
    const properties = { contentType: 'text/plain', contentEncoding: 'utf-8', priority: 3, messageId: 'm1' };
    send(channel, stream, 'text', properties);
    expect((await (await reader(broker, stream)).at(0)).properties).toMatchObject(properties);
  });

  test('it takes dead letters', async ({ broker, channel }) => {
    const stream = await broker.queue(STREAM);
    const source = await broker.queue({
      'x-message-ttl': 0,
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': stream,
    });
    send(channel, source, 'late');
    expect(deaths(await (await reader(broker, stream)).at(0))).toEqual([[source, 'expired', 1]]);
  });

  test('deleting it cancels its consumers, and a new one starts at 0', async ({ broker, channel }) => {
    const stream = await streamWith(broker, numbered(3));
    const old = await reader(broker, stream);
    const cancelled = once(old.channel, 'cancel');
    await channel.deleteQueue(stream);
    await cancelled;
    await broker.queue(STREAM, stream);
    await append(broker, stream, ['new']);
    expect(await (await reader(broker, stream)).offsets()).toEqual([0]);
  });

  leveretTest('`last` is the newest message, or the next one in an empty stream', async ({ broker }) => {
    const stream = await streamWith(broker, []);
    const early = await reader(broker, stream, { 'x-stream-offset': 'last' });
    await append(broker, stream, numbered(5));
    expect(await early.offsets()).toEqual(range(0, 5));
    expect(await (await reader(broker, stream, { 'x-stream-offset': 'last' })).offsets()).toEqual([4]);
  });

  leveretTest('times are exact, also after a restart', async ({ broker }) => {
    await broker.advance(1000 - (broker.now() % 1000));
    const [stream, startMs] = [await broker.queue(STREAM), broker.now()];
    for (let second = 0; second < 6; second++) {
      await append(broker, stream, Array(70).fill('x'.repeat(900)));
      await broker.advance(1000);
    }
    await broker.restart();
    const firstFrom = async (args: object) => (await reader(broker, stream, args, { prefetch: 1 })).offsets();
    for (let second = 0; second < 6; second++) {
      expect(await firstFrom(since(startMs + second * 1000))).toEqual([70 * second]);
    }
    expect(await firstFrom({ 'x-stream-offset': '2s' })).toEqual([280]);
    const future = await reader(broker, stream, since(startMs + 3_600_000));
    await append(broker, stream, ['new']);
    expect(await future.offsets()).toEqual([420]);
  });

  leveretTest.for([
    [{ 'x-stream-filter': 'eu' }, [0]],
    [{ 'x-stream-filter': ['eu', 'us'] }, [0, 1]],
    [{ 'x-stream-filter': 'eu,us' }, [2]],
    [{ 'x-stream-filter': 'us', 'x-stream-match-unfiltered': true }, [1, 3]],
    [{ 'x-stream-match-unfiltered': true }, [0, 1, 2, 3]],
  ] as const)('the filter %j is exact', async ([filter, expected], { broker, channel }) => {
    const stream = await broker.queue(STREAM);
    for (const value of ['eu', 'us', 'eu,us'])
      send(channel, stream, value, { headers: { 'x-stream-filter-value': value } });
    send(channel, stream, 'none');
    expect(await (await reader(broker, stream, { ...FIRST, ...filter })).offsets()).toEqual(expected);
  });

  leveretTest('messages of any size, transient ones and all headers outlive a restart', async ({ broker, channel }) => {
    const stream = await broker.queue(STREAM);
    const headers = { list: [1, 'two'], table: { deep: true } };
    const sizes = [0, 100, ...range(16_200, 16_400).filter((size) => size % 7 === 0), 300_000, 1];
    const bodies = sizes.map((size, index) => String(index % 10).repeat(size));
    send(channel, stream, bodies, { persistent: false, expiration: '1', headers });
    expect(await (await reader(broker, stream)).bodies()).toEqual(bodies);

    await broker.restart({ downtimeMs: 5000, settings: { messageCacheBytes: 20_000 } });
    await append(broker, stream, ['after']);
    const { messages, at } = await reader(broker, stream);
    await expect
      .poll(async () => (await messages()).map(({ content }) => String(content)))
      .toEqual([...bodies, 'after']);
    expect((await messages()).map(offsetOf)).toEqual(range(0, bodies.length + 1));
    expect((await at(1)).properties.headers).toEqual({ ...headers, 'x-stream-offset': 1 });
  });

  leveretTest('if-empty and if-unused hold', async ({ broker }) => {
    const stream = await streamWith(broker, ['kept']);
    expect(await broker.refusal((on) => on.deleteQueue(stream, { ifEmpty: true }))).toEqual(
      channelError(406, 'queue.delete', `${theQueue(stream)} not empty`),
    );
  });
});
