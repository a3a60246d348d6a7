import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { numbered, send, take, text } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';
import { methodFrame } from '../support/wire.ts';

describe('delivery tags', () => {
  test('they count from 1 on each channel, over get and consume, and a redelivery has a new one', async ({
    broker,
    channel,
  }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(4));
    expect(await channel.get(queue, { noAck: true })).toMatchObject({ fields: { deliveryTag: 1, messageCount: 3 } });
    expect((await take(await broker.channel(), queue)).fields).toMatchObject({ deliveryTag: 1, messageCount: 2 });
    const held = await take(channel, queue);
    const inbox = await broker.consume(channel, queue, { noAck: true });
    channel.nack(held);
    expect((await inbox.messages()).map(({ fields }) => fields)).toEqual([
      { consumerTag: inbox.consumerTag, deliveryTag: 3, redelivered: false, exchange: '', routingKey: queue },
      { consumerTag: inbox.consumerTag, deliveryTag: 4, redelivered: true, exchange: '', routingKey: queue },
    ]);
    expect(await channel.get(queue)).toBe(false);
  });

  test.for([
    ['basic.ack', false],
    ['basic.ack', true],
    ['basic.nack', false],
    ['basic.nack', true],
    ['basic.reject', false],
  ] as const)(
    '%s of an unknown tag, multiple %s, is 406 and settles nothing',
    async ([method, multiple], { broker, raw }) => {
      const queue = await broker.queue();
      raw.publish(1, { routingKey: queue }, 'held');
      await raw.call(1, 'basic.get', { queue });
      raw.send(1, method, { deliveryTag: 9, multiple });
      expect(await raw.refusal()).toEqual(channelError(406, method, 'unknown delivery tag 9'));
      raw.send(1, 'channel.close-ok');
      expect(await broker.drain(queue)).toEqual(['held']);
    },
  );

  test.for([0, 2n ** 64n - 1n])('the tag %s is unknown', async (deliveryTag, { raw }) => {
    raw.send(1, 'basic.ack', { deliveryTag });
    expect(await raw.refusal()).toEqual(channelError(406, 'basic.ack', 'unknown delivery tag …'));
  });

  test.for([false, true])(
    'a tag that is settled already, with no-ack %s, is unknown',
    async (noAck, { broker, channel }) => {
      const queue = await broker.queue();
      send(channel, queue, ['a', 'b']);
      await take(channel, queue);
      const message = await (await broker.consume(channel, queue, { noAck })).at(0);
      if (!noAck) channel.ack(message);
      expect(await broker.refusal((on) => on.ack(message, true), channel)).toEqual(
        channelError(406, 'basic.ack', 'unknown delivery tag 2'),
      );
      expect(await broker.drain(queue)).toEqual(['a']);
    },
  );

  const from = (first, count) => Array.from({ length: count }, (_, index) => first + index);
  test.for([
    { name: 'in order', tags: from(1, 90), unknown: undefined },
    { name: 'with gaps', tags: [...from(2, 30), ...from(40, 3), 1, ...from(44, 40)], unknown: undefined },
    { name: 'up to one that is settled', tags: [45, ...from(10, 36)], unknown: 45 },
    { name: 'past the last', tags: from(70, 32), unknown: 101 },
  ])('single acks in one write, $name, settle just their tags', async ({ tags, unknown }, { broker, channel, raw }) => {
    const queue = await broker.queue();
    const bodies = from(1, 100).map(String);
    send(channel, queue, bodies);
    await channel.checkQueue(queue);
    await raw.call(1, 'basic.consume', { queue });
    for (const _ of bodies) await raw.expect('basic.deliver');
    raw.write(...tags.map((deliveryTag) => methodFrame(1, 'basic.ack', { deliveryTag })));
    if (unknown) expect(await raw.refusal()).toEqual(channelError(406, 'basic.ack', `unknown delivery tag ${unknown}`));
    else await raw.call(1, 'channel.close');
    expect(await broker.drain(queue)).toEqual(bodies.filter((body) => !tags.includes(Number(body))));
  });

  test('acks of consecutive tags on two channels settle one each', async ({ broker, channel, raw }) => {
    const queue = await broker.queue();
    send(channel, queue, ['a', 'b', 'c', 'd']);
    await channel.checkQueue(queue);
    await raw.call(2, 'channel.open');
    for (const number of [1, 1, 2, 2]) await raw.call(number, 'basic.get', { queue });
    raw.write(methodFrame(1, 'basic.ack', { deliveryTag: 1 }), methodFrame(2, 'basic.ack', { deliveryTag: 2 }));
    for (const number of [1, 2]) await raw.call(number, 'channel.close');
    expect(await broker.drain(queue)).toEqual(['b', 'c']);
  });

  test('multiple settles what is outstanding up to the tag, across queues', async ({ broker, channel }) => {
    const [first, second] = [await broker.queue(), await broker.queue()];
    send(channel, first, ['1', '3', '5']);
    send(channel, second, ['2', '4']);
    const held = [];
    for (const queue of [first, second, first, second, first]) held.push(await take(channel, queue));
    channel.nack(held[1]);
    channel.ack(held[3], true);
    await channel.close();
    expect([await broker.drain(first), await broker.drain(second)]).toEqual([['5'], ['2']]);
  });

  test('tag 0 with multiple means all, even when there are none', async ({ broker, channel }) => {
    const queue = await broker.queue();
    channel.ackAll();
    channel.nackAll();
    send(channel, queue, ['a', 'b']);
    expect(await (await broker.consume(channel, queue)).bodies()).toEqual(['a', 'b']);
    channel.ackAll();
    await channel.close();
    expect(await broker.count(queue)).toBe(0);
  });

  test('settling after the queue is deleted is accepted, and spares a new queue of that name', async ({
    broker,
    channel,
  }) => {
    const queue = await broker.queue();
    send(channel, queue, ['acked', 'requeued']);
    const [acked, requeued] = [await take(channel, queue), await take(channel, queue)];
    await channel.deleteQueue(queue);
    await channel.assertQueue(queue);
    send(channel, queue, ['a', 'b']);
    channel.ack(acked);
    channel.nack(requeued);
    expect(await broker.drain(queue)).toEqual(['a', 'b']);
  });
});

describe('requeueing', () => {
  test.for([
    ['nack', (channel: Channel) => channel.nackAll()],
    ['recover', (channel: Channel) => channel.recover()],
    ['a closed channel', (channel: Channel) => channel.close()],
  ] as const)('%s puts messages back in their places, marked redelivered', async ([, requeue], { broker, channel }) => {
    const [queue, other] = [await broker.queue(), await broker.channel()];
    send(channel, queue, numbered(5));
    for (const holder of [channel, other, channel, other]) await take(holder, queue);
    await requeue(other);
    await broker.settle();
    await requeue(channel);
    const messages = await broker.drainMessages(queue);
    expect(messages.map(text)).toEqual(numbered(5));
    expect(messages.map(({ fields }) => fields.redelivered)).toEqual([true, true, true, true, false]);
  });

  test('rejects in any order restore the order, and one without requeue discards', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(5));
    const held = [];
    for (const _ of numbered(4)) held.push(await take(channel, queue));
    for (const index of [2, 0, 1, 3]) channel.reject(held[index], index !== 1);
    expect(await broker.drain(queue)).toEqual(['0', '2', '3', '4']);
  });

  test('recover-async requeues without an answer', async ({ broker, raw }) => {
    const queue = await broker.queue();
    raw.publish(1, { routingKey: queue }, 'a');
    await raw.call(1, 'basic.get', { queue });
    raw.send(1, 'basic.recover-async', { requeue: true });
    expect([await broker.drain(queue), raw.unread()]).toEqual([['a'], []]);
  });

  test('a closing channel’s deliveries go to other consumers, not to its own', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-queue-type': 'quorum' });
    send(channel, queue, 'a');
    await broker.consume(channel, queue);
    await broker.consume(channel, queue);
    const survivor = await broker.consume(await broker.channel(), queue);
    await channel.close();
    expect(await survivor.messages()).toMatchObject([{ properties: { headers: { 'x-delivery-count': 1 } } }]);
  });

  test('a socket that fails during deliveries gives each back once, in its place', async ({ broker, raw }) => {
    const [queue, channel] = [await broker.queue(), await broker.confirmChannel()];
    for (const messageId of numbered(40)) channel.sendToQueue(queue, Buffer.alloc(256 * 1024), { messageId });
    await channel.waitForConfirms();
    raw.stopReading();
    raw.send(1, 'basic.consume', { queue });
    expect(await broker.count(queue)).toBeLessThan(40);
    raw.destroy();
    await expect.poll(() => broker.count(queue)).toBe(40);
    expect((await broker.drainMessages(queue)).map(({ properties }) => properties.messageId)).toEqual(numbered(40));
  });

  test('a held delivery keeps its body while everything around it comes and goes', async ({ broker }) => {
    const [queue, channel] = [await broker.queue(), await broker.confirmChannel()];
    const bodies = ['small', 'large'.repeat(20_000)];
    send(channel, queue, bodies);
    await channel.waitForConfirms();
    for (const _ of bodies) await take(channel, queue);
    for (const round of numbered(3)) {
      send(
        channel,
        queue,
        numbered(200).map(() => round.repeat(1000)),
      );
      await channel.waitForConfirms();
      await channel.purgeQueue(queue);
      await broker.settle();
    }
    channel.nackAll();
    expect(await broker.drain(queue)).toEqual(bodies);
  });
});

describe('the consumer timeout', () => {
  const timedOut = channelError(406, 'none', 'delivery acknowledgement on channel …');

  leveretTest.for([
    ['30 minutes by default', {}, {}, 30 * 60_000],
    ['the queue’s x-consumer-timeout', { 'x-consumer-timeout': 60_000 }, {}, 60_000],
    ['the consumer’s x-consumer-timeout', {}, { 'x-consumer-timeout': 90_000 }, 90_000],
  ] as const)(
    'after %s the channel closes and its deliveries return',
    async ([, ofQueue, ofConsumer, ms], { broker, channel }) => {
      const queue = await broker.queue(ofQueue);
      send(channel, queue, 'stuck');
      await broker.consume(channel, queue, { arguments: ofConsumer });
      expect(await broker.refusal(() => broker.approach(ms), channel)).toBeUndefined();
      expect(await broker.refusal(() => broker.advance(2), channel)).toEqual(timedOut);
      expect(await broker.drainMessages(queue)).toMatchObject([{ fields: { redelivered: true } }]);
    },
  );

  leveretTest('it runs from each delivery, for get too, and an ack stops it', async ({ broker, channel }) => {
    const queue = await broker.queue({ 'x-consumer-timeout': 60_000 });
    send(channel, queue, ['acked', 'stuck']);
    const first = await take(channel, queue);
    await broker.advance(40_000);
    await take(channel, queue);
    channel.ack(first);
    expect(await broker.refusal(() => broker.advance(59_000), channel)).toBeUndefined();
    expect(await broker.refusal(() => broker.advance(2000), channel)).toEqual(timedOut);
    expect(await broker.drain(queue)).toEqual(['stuck']);
  });
});
