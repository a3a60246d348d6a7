import { describe, expect } from 'vitest';
import { numbered, send, take, typed } from '../support/messages.ts';
import { channelError, connectionError, theQueue } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';
import { methodFrame } from '../support/wire.ts';

describe('prefetch', () => {
  test('without global it is per consumer, and fixed when the consumer starts', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(10));
    await channel.prefetch(1);
    const first = await broker.consume(channel, queue);
    await channel.prefetch(2);
    const second = await broker.consume(channel, queue);
    expect([await first.bodies(), await second.bodies()]).toEqual([['0'], ['1', '2']]);
    channel.ack(await first.at(0));
    expect([await first.bodies(), await second.bodies()]).toEqual([
      ['0', '3'],
      ['1', '2'],
    ]);
  });

  test('with global it is per channel, and a change applies at once', async ({ broker, channel }) => {
    const [one, other] = [await broker.queue(), await broker.queue()];
    send(channel, one, ['a', 'b']);
    send(channel, other, numbered(5));
    await channel.prefetch(2, true);
    const [first, second] = [await broker.consume(channel, one), await broker.consume(channel, other)];
    expect(await second.bodies()).toEqual([]);
    channel.ack(await first.at(0));
    expect(await second.bodies()).toEqual(['0']);
    await channel.prefetch(4, true);
    expect(await second.bodies()).toEqual(['0', '1', '2']);
    await channel.prefetch(1, true);
    channel.ack(await second.at(0));
    expect(await second.bodies()).toHaveLength(3);
    await channel.prefetch(0, true);
    expect(await second.bodies()).toHaveLength(5);
  });

  test('a global limit set after a per-consumer one holds beside it', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(10));
    await channel.prefetch(2);
    await channel.prefetch(3, true);
    const [first, second] = [await broker.consume(channel, queue), await broker.consume(channel, queue)];
    expect([await first.bodies(), await second.bodies()]).toEqual([['0', '1'], ['2']]);
  });

  test('a per-consumer limit clears the global one', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(10));
    await channel.prefetch(1, true);
    await channel.prefetch(3);
    expect(await (await broker.consume(channel, queue)).bodies()).toHaveLength(3);
  });

  test.for([false, true])('with global %s, get and no-ack consumers use none', async (global, { broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, numbered(6));
    await channel.prefetch(1, global);
    await take(channel, queue);
    await take(channel, queue);
    const acking = await broker.consume(channel, queue);
    expect(await acking.bodies()).toEqual(['2']);
    // Even a no-ack consumer waits while the channel's global limit is used up.
    const noAck = await broker.consume(channel, queue, { noAck: true });
    expect(await noAck.bodies()).toEqual(global ? [] : ['3', '4', '5']);
    await channel.cancel(acking.consumerTag);
    channel.ack(await acking.at(0));
    expect(await noAck.bodies()).toEqual(['3', '4', '5']);
  });

  test.for([false, true])(
    'with global %s, a reject, a requeue and a recover each free the slot',
    async (global, { broker, channel }) => {
      const queue = await broker.queue();
      send(channel, queue, ['a', 'b', 'c']);
      await channel.prefetch(1, global);
      const inbox = await broker.consume(channel, queue);
      channel.reject(await inbox.at(0), false);
      channel.nack(await inbox.at(1));
      await broker.settle();
      await channel.recover();
      expect(await inbox.bodies()).toEqual(['a', 'b', 'b', 'b']);
    },
  );
});

describe('consumer tags and cancelling', () => {
  test('a generated tag is amq.ctag- and 22 characters, and may be used again', async ({ broker, channel }) => {
    const queue = await broker.queue();
    const { consumerTag } = await broker.consume(channel, queue);
    expect(consumerTag).toMatch(/^amq\.ctag-[\w-]{22}$/);
    expect(await broker.consume(await broker.channel(), queue, { consumerTag })).toMatchObject({ consumerTag });
  });

  test('a tag in use on the channel closes the connection with 530', async ({ broker, raw }) => {
    await raw.call(1, 'basic.consume', { queue: await broker.queue(), consumerTag: 't' });
    raw.send(1, 'basic.consume', { queue: await broker.queue(), consumerTag: 't' });
    expect(await raw.refusal()).toEqual(connectionError(530, 'basic.consume', "attempt to reuse consumer tag 't'"));
  });

  test('after a cancel, unacked deliveries stay with the channel', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, ['a', 'b', 'c']);
    const inbox = await broker.consume(channel, queue);
    const second = await inbox.at(1);
    await channel.cancel(inbox.consumerTag);
    channel.ack(second);
    expect(await broker.count(queue)).toBe(0);
    await channel.recover();
    expect(await broker.drain(queue)).toEqual(['a', 'c']);
  });

  test('an unknown tag gets cancel-ok', async ({ raw }) => {
    expect(await raw.call(1, 'basic.cancel', { consumerTag: 'nobody' })).toMatchObject({ consumerTag: 'nobody' });
  });

  test('consume-ok comes before the first delivery, nothing follows cancel-ok, and nothing is lost', async ({
    broker,
    raw,
  }) => {
    const queue = await broker.queue();
    for (const body of numbered(500)) raw.publish(1, { routingKey: queue }, body);
    await raw.call(1, 'basic.consume', { queue, consumerTag: 't', noAck: true });
    raw.send(1, 'basic.cancel', { consumerTag: 't' });
    let delivered = 0;
    while ((await raw.next()).method !== 'basic.cancel-ok') delivered++;
    raw.publish(1, { routingKey: queue }, 'late');
    expect(await broker.count(queue)).toBe(501 - delivered);
    expect(raw.unread()).toEqual([]);
  });

  test('a cancel right behind its consume ends in cancel-ok, with no consumer left', async ({ broker, raw }) => {
    const fields = { queue: await broker.queue(), consumerTag: 't' };
    raw.write(methodFrame(1, 'basic.consume', fields), methodFrame(1, 'basic.cancel', fields));
    await broker.settle();
    expect(raw.unread().at(-1)).toMatchObject({ method: 'basic.cancel-ok' });
    expect(await raw.call(1, 'queue.declare', { ...fields, passive: true })).toMatchObject({ consumerCount: 0 });
  });

  test('deleting a queue cancels its consumers, and tells those that can take it', async ({ broker, channel, raw }) => {
    const queue = await broker.queue();
    const capable = await broker.raw({ capabilities: ['consumer_cancel_notify'] });
    for (const client of [raw, capable]) await client.call(1, 'basic.consume', { queue, consumerTag: 't' });
    await channel.deleteQueue(queue);
    await broker.settle();
    expect([raw.unread(), capable.unread()]).toEqual([
      [],
      [{ channel: 1, method: 'basic.cancel', consumerTag: 't', nowait: true }],
    ]);
    await capable.call(1, 'basic.consume', { queue: await broker.queue(), consumerTag: 't' });
  });
});

describe('several consumers', () => {
  test('they take turns, and one without room is passed over', async ({ broker, channel }) => {
    const queue = await broker.queue();
    const inboxes = [];
    for (const prefetch of [0, 1, 0]) {
      await channel.prefetch(prefetch);
      inboxes.push(await broker.consume(channel, queue));
    }
    send(channel, queue, numbered(7));
    expect(await Promise.all(inboxes.map((inbox) => inbox.bodies()))).toEqual([
      ['0', '3', '5'],
      ['1'],
      ['2', '4', '6'],
    ]);
  });

  test('the highest x-priority with room comes first', async ({ broker, channel }) => {
    const queue = await broker.queue();
    await channel.prefetch(2);
    const low = await broker.consume(channel, queue, { priority: -5 });
    const normal = await broker.consume(channel, queue);
    const high = await broker.consume(channel, queue, { arguments: { 'x-priority': typed('long', 2 ** 40) } });
    send(channel, queue, numbered(5));
    channel.ack(await high.at(0));
    await broker.settle();
    send(channel, queue, '5');
    expect([await high.bodies(), await normal.bodies(), await low.bodies()]).toEqual([
      ['0', '1', '5'],
      ['2', '3'],
      ['4'],
    ]);
  });

  test('an x-priority that is not an integer is 406', async ({ broker }) => {
    const queue = await broker.queue();
    expect(await broker.refusal((on) => broker.consume(on, queue, { arguments: { 'x-priority': 'high' } }))).toEqual(
      channelError(406, 'basic.consume', `invalid arg 'x-priority' for ${theQueue(queue)}: …`),
    );
  });

  test.for([true, false])(
    'a first consumer with exclusive %s shuts out the other kind while it lasts',
    async (exclusive, { broker, channel }) => {
      const queue = await broker.queue();
      const { consumerTag } = await broker.consume(channel, queue, { exclusive });
      const join = () => broker.refusal((on) => broker.consume(on, queue, { exclusive: !exclusive }));
      expect(await join()).toEqual(channelError(403, 'basic.consume', `${theQueue(queue)} in exclusive use`));
      await channel.cancel(consumerTag);
      expect(await join()).toBeUndefined();
    },
  );

  test('no-local is ignored', async ({ broker, channel }) => {
    const queue = await broker.queue();
    const inbox = await broker.consume(channel, queue, { noLocal: true });
    send(channel, queue, 'own');
    expect(await inbox.bodies()).toEqual(['own']);
  });

  leveretTest('one that stops reading holds up nobody, and later gets its share', async ({ broker, channel, raw }) => {
    const queue = await broker.queue();
    await raw.call(1, 'basic.consume', { queue, noAck: true });
    raw.stopReading();
    for (const _ of numbered(100)) channel.sendToQueue(queue, Buffer.alloc(256 * 1024));
    const left = await broker.count(queue);
    expect(left).toBeGreaterThan(0);
    await channel.get(queue, { noAck: true });
    raw.resumeReading();
    for (const _ of numbered(99)) await raw.expect('basic.deliver');
    expect(await broker.count(queue)).toBe(0);
  });
});

describe('a single active consumer', () => {
  const single = { 'x-single-active-consumer': true };

  test('the oldest gets everything, even when full, and the next takes over on cancel or close', async ({
    broker,
    channel,
  }) => {
    const [queue, middle] = [await broker.queue(single), await broker.channel()];
    await channel.prefetch(1);
    const inboxes = [
      await broker.consume(channel, queue),
      await broker.consume(middle, queue),
      await broker.consume(await broker.channel(), queue),
    ];
    const received = () => Promise.all(inboxes.map((inbox) => inbox.bodies()));
    send(channel, queue, ['a', 'b']);
    expect(await received()).toEqual([['a'], [], []]);
    expect(await channel.checkQueue(queue)).toMatchObject({ messageCount: 1, consumerCount: 3 });
    await channel.cancel(inboxes[0].consumerTag);
    expect(await received()).toEqual([['a'], ['b'], []]);
    await middle.close();
    expect(await received()).toEqual([['a'], ['b'], ['b']]);
  });

  test('an exclusive consume is 403', async ({ broker }) => {
    const queue = await broker.queue(single);
    expect(await broker.refusal((on) => broker.consume(on, queue, { exclusive: true }))).toEqual(
      channelError(403, 'basic.consume', `${theQueue(queue)} in exclusive use`),
    );
  });
});
