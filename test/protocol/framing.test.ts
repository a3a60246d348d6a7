import { randomBytes } from 'node:crypto';
import { describe, expect } from 'vitest';
import { send } from '../support/messages.ts';
import { channelError, connectionError } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';
import { bodyFrame, FRAME, frame, headerFrame, integer, methodFrame, methodPayload } from '../support/wire.ts';

const MiB = 1024 * 1024;
const publishFrame = (routingKey = 'unbound', channel = 1) => methodFrame(channel, 'basic.publish', { routingKey });
const withBadEnd = (bytes: Buffer) => Buffer.concat([bytes.subarray(0, -1), Buffer.of(0)]);

describe('malformed frames', () => {
  test.for([
    ['a bad frame end', withBadEnd(methodFrame(1, 'basic.qos'))],
    ['an unknown frame type', frame(9, 1, Buffer.from('abc'))],
    ['a frame above frame_max, by its header alone', Buffer.concat([Buffer.of(3, 0, 1), integer(200_000, 4)])],
    ['a frame that claims 4 GiB', Buffer.concat([Buffer.of(1, 0, 1), integer(0xffff_fff0, 4)])],
  ] as const)('%s is 501', async ([, bytes], { raw }) => {
    raw.write(bytes);
    expect(await raw.refusal()).toEqual(connectionError(501, 'none'));
  });

  test.for([
    ['cut short', methodPayload('queue.declare', { queue: 'name' }).subarray(0, 9)],
    ['with bytes left over', Buffer.concat([methodPayload('queue.declare', { queue: 'name' }), Buffer.of(1)])],
  ] as const)('a method %s is 501', async ([, payload], { raw }) => {
    raw.write(frame(FRAME.method, 1, payload));
    expect(await raw.refusal()).toMatchObject({ scope: 'connection', code: 501 });
  });

  test('a queue name that is not UTF-8 is 501', async ({ raw }) => {
    raw.send(1, 'queue.declare', { queue: Buffer.of(0x61, 0xff) });
    expect(await raw.refusal()).toMatchObject({ code: 501, text: 'FRAME_ERROR - Malformed UTF-8 in shortstr' });
  });

  test('a published routing key may be any bytes', async ({ broker, raw }) => {
    const exchange = await broker.exchange('fanout');
    const queue = await broker.boundQueue(exchange);
    raw.publish(1, { exchange, routingKey: Buffer.of(0xc3, 0xff) }, 'binary key');
    expect(await broker.drain(queue)).toEqual(['binary key']);
  });

  const unknownField = [['key', 'U', Buffer.of(0, 1)]];
  leveretTest.for([
    ['class', frame(FRAME.method, 1, Buffer.of(0, 99, 0, 10))],
    ['method', frame(FRAME.method, 1, Buffer.of(0, 60, 0, 99))],
    ['field type in arguments', methodFrame(1, 'queue.declare', { arguments: unknownField })],
    ['field type in headers', Buffer.concat([publishFrame(), headerFrame(1, 0, { headers: unknownField })])],
  ] as const)('an unknown %s closes the connection with a 5xx', async ([, bytes], { raw }) => {
    raw.write(bytes);
    const { scope, code } = await raw.refusal();
    expect([scope, Math.floor(code / 100)]).toEqual(['connection', 5]);
  });

  test('a payload of frame_max bytes, 8 too many, is tolerated, and one more is not', async ({ broker }) => {
    const [client, queue] = [await broker.raw({ tuneOk: { frameMax: 8192 } }), await broker.queue()];
    const body = randomBytes(8192);
    client.write(publishFrame(queue), headerFrame(1, 8192), bodyFrame(1, body));
    expect((await client.get(queue)).body).toEqual(body);
    expect(client.largestFrameBytes).toBeLessThanOrEqual(8192);

    client.write(publishFrame(queue), headerFrame(1, 8193), bodyFrame(1, randomBytes(8193)));
    expect(await client.refusal()).toEqual(connectionError(501, 'none'));
  });

  test('a malformed frame returns that connection’s deliveries and harms nobody else', async ({
    broker,
    channel,
    raw,
  }) => {
    const queue = await broker.queue();
    send(channel, queue, ['a', 'b']);
    await broker.settle();
    await raw.call(1, 'basic.get', { queue });
    raw.write(withBadEnd(methodFrame(1, 'basic.ack', { deliveryTag: 1 })));
    await raw.refusal();
    raw.destroy();
    const inbox = await broker.consume(channel, queue);
    expect(await inbox.bodies()).toEqual(['a', 'b']);
    expect((await inbox.at(0)).fields.redelivered).toBe(true);
  });
});

describe('frames out of place', () => {
  test.for([
    ['a content header on channel 0', headerFrame(0, 1)],
    ['a body on channel 0', bodyFrame(0, 'x')],
    ['a heartbeat on channel 1', frame(FRAME.heartbeat, 1)],
  ] as const)('%s is 505', async ([, bytes], { raw }) => {
    raw.write(bytes);
    expect(await raw.refusal()).toEqual(connectionError(505, 'none'));
  });

  const notAMethod = 'expected method frame, got non method frame instead';
  test.for([
    ['a content header with no publish', [headerFrame(1, 1)], notAMethod],
    ['a body with no publish', [bodyFrame(1, 'x')], notAMethod],
    ['a body after a size of 0', [publishFrame(), headerFrame(1, 0), bodyFrame(1, 'x')], notAMethod],
    ['a method in place of the header', [publishFrame(), methodFrame(1, 'basic.qos')], 'expected content header'],
    ['a body in place of the header', [publishFrame(), bodyFrame(1, 'x')], 'expected content header'],
    ['a header of another class', [publishFrame(), headerFrame(1, 1, {}, 50)], 'expected content header'],
    [
      'a method inside a body',
      [publishFrame(), headerFrame(1, 2), bodyFrame(1, 'x'), publishFrame()],
      'expected content body',
    ],
  ] as const)('%s is 505', async ([, frames, detail], { raw }) => {
    raw.write(...frames);
    const text = expect.stringContaining(`UNEXPECTED_FRAME - ${detail}`);
    expect(await raw.refusal()).toMatchObject({ scope: 'connection', code: 505, text });
  });

  test('a body longer than declared publishes nothing, and the next method meets a 505', async ({ broker, raw }) => {
    const queue = await broker.queue();
    raw.write(publishFrame(queue), headerFrame(1, 2), bodyFrame(1, 'abc'), methodFrame(1, 'basic.qos'));
    expect(await raw.refusal()).toMatchObject({ scope: 'connection', code: 505 });
    expect(await broker.count(queue)).toBe(0);
  });

  test('heartbeats and other channels’ frames may come inside content', async ({ broker, raw }) => {
    const [first, second] = [await broker.queue(), await broker.queue()];
    await raw.call(2, 'channel.open');
    raw.write(publishFrame(first, 1), publishFrame(second, 2), headerFrame(2, 4), frame(FRAME.heartbeat, 0));
    raw.write(headerFrame(1, 4), bodyFrame(1, 'ab'), bodyFrame(2, 'wx'), bodyFrame(1, ''));
    raw.write(frame(FRAME.heartbeat, 0), bodyFrame(2, 'yz'), bodyFrame(1, 'cd'));
    expect([await broker.drain(first), await broker.drain(second)]).toEqual([['abcd'], ['wxyz']]);
  });

  test.for([
    ['a method on an unopened channel', 2, 'basic.qos', 504, "expected 'channel.open'"],
    ['a second channel.open', 1, 'channel.open', 504, "second 'channel.open' seen"],
    ['a channel’s method on channel 0', 0, 'basic.qos', 504, 'unexpected method in connection state running'],
    ['a second connection.open', 0, 'connection.open', 504, 'unexpected method in connection state running'],
    ['a method that only a broker sends', 1, 'basic.qos-ok', 503, 'unimplemented method'],
    ['a connection’s method on a channel', 1, 'connection.open', 503, 'unimplemented method'],
  ] as const)('%s closes the connection', async ([, channel, method, code, detail], { raw }) => {
    raw.send(channel, method);
    expect(await raw.refusal()).toEqual(connectionError(code, method, detail));
  });

  test('a method on a closed channel is 504', async ({ raw }) => {
    await raw.call(1, 'channel.close');
    raw.send(1, 'basic.qos');
    expect(await raw.refusal()).toEqual(connectionError(504, 'basic.qos', "expected 'channel.open'"));
  });
});

describe('bodies', () => {
  test.for([0, 1, 16_360, 131_064, 131_065, MiB])(
    'a body of %i bytes reaches two queues whole',
    async (size, { broker, raw }) => {
      const exchange = await broker.exchange('fanout');
      const queues = [await broker.boundQueue(exchange), await broker.boundQueue(exchange)];
      const body = randomBytes(size);
      await raw.call(1, 'confirm.select');
      raw.publish(1, { exchange }, body, { deliveryMode: 2 });
      await raw.expect('basic.ack');
      const reader = await broker.raw({ tuneOk: { frameMax: 8192 } });
      for (const queue of queues) expect((await reader.get(queue)).body.equals(body)).toBe(true);
      expect(reader.largestFrameBytes).toBeLessThanOrEqual(8192);
    },
  );

  test('a message is whole wherever the stream is cut', async ({ broker, raw }) => {
    const queue = await broker.queue();
    const bytes = Buffer.concat([
      publishFrame(queue),
      headerFrame(1, 4, { type: 't' }),
      bodyFrame(1, 'ab'),
      bodyFrame(1, 'cd'),
    ]);
    for (let cut = 1; cut < bytes.length; cut++) {
      raw.write(bytes.subarray(0, cut));
      await new Promise(setImmediate);
      await new Promise(setImmediate);
      raw.write(bytes.subarray(cut));
      expect(await raw.get(queue)).toEqual({ properties: { type: 't' }, body: Buffer.from('abcd') });
    }
  });

  test('16 MiB is accepted, and one byte more is 406', async ({ broker, raw }) => {
    const queue = await broker.queue();
    const body = randomBytes(16 * MiB + 1);
    raw.publish(1, { routingKey: queue }, body.subarray(1));
    expect((await raw.get(queue)).body.equals(body.subarray(1))).toBe(true);

    raw.publish(1, { routingKey: queue }, body);
    const detail = 'message size 16777217 is larger than configured max size 16777216';
    expect(await raw.refusal()).toEqual(channelError(406, 'basic.publish', detail));
    raw.send(1, 'channel.close-ok');
    await raw.call(1, 'channel.open');
    expect(await broker.count(queue)).toBe(0);
  });

  leveretTest.for([16 * MiB + 1, 2n ** 63n])(
    'a declared size of %s is refused before any body',
    async (size, { raw }) => {
      raw.write(publishFrame(), headerFrame(1, size));
      expect(await raw.refusal()).toEqual(channelError(406, 'basic.publish', 'message size …'));
    },
  );

  test('a publisher that leaves halfway through a body stores nothing', async ({ broker, channel, raw }) => {
    const queue = await broker.queue();
    raw.write(publishFrame(queue), headerFrame(1, 10, { deliveryMode: 2 }), bodyFrame(1, 'half'));
    await broker.settle();
    raw.destroy();
    send(channel, queue, 'whole');
    expect(await broker.drain(queue)).toEqual(['whole']);
  });
});
