import type { Channel } from 'amqplib';
import { describe, expect } from 'vitest';
import { publish, send, take, typed } from '../support/messages.ts';
import { channelError, theQueue } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';

const inequivalent = (queue: string, name: string, detail: string) =>
  channelError(406, 'queue.declare', `inequivalent arg '${name}' for ${theQueue(queue)}: ${detail}`);

describe('redeclaring', () => {
  test.for([
    ['durable', { durable: false }, "received 'false' but current is 'true'"],
    ['auto_delete', { autoDelete: true }, "received 'true' but current is 'false'"],
    ['x-max-length', { maxLength: 1 }, "received the value '1' of type 'byte' but current is none"],
  ] as const)('another %s is 406', async ([name, options, detail], { broker }) => {
    const queue = await broker.queue();
    expect(await broker.refusal((on) => on.assertQueue(queue, options))).toEqual(inequivalent(queue, name, detail));
  });

  test.for([
    ['x-message-ttl', 60_000, 70_000, 'signedint'],
    ['x-expires', 60_000, 70_000, 'signedint'],
    ['x-max-length', 1000, 2000, 'short'],
    ['x-max-length-bytes', 1, 2, 'byte'],
    ['x-max-priority', 1, 2, 'byte'],
    ['x-overflow', 'drop-head', 'reject-publish', 'longstr'],
    ['x-dead-letter-exchange', 'one', 'other', 'longstr'],
    ['x-single-active-consumer', true, false, 'bool'],
    ['x-queue-mode', 'lazy', 'default', 'longstr'],
    ['x-queue-version', 2, 1, 'byte'],
    ['x-queue-master-locator', 'min-masters', 'client-local', 'longstr'],
  ] as const)('%s is compared', async ([name, current, other, type], { broker }) => {
    const queue = await broker.queue({ [name]: current });
    expect(await broker.refusal((on) => on.assertQueue(queue, { arguments: { [name]: other } }))).toEqual(
      inequivalent(queue, name, `received '${other}' but current is '${current}'`),
    );
    expect(await broker.refusal((on) => on.assertQueue(queue))).toEqual(
      inequivalent(queue, name, `received none but current is the value '${current}' of type '${type}'`),
    );
  });

  test('the dead-letter routing key is compared', async ({ broker }) => {
    const queue = await broker.queue({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'a' });
    expect(
      await broker.refusal((on) => on.assertQueue(queue, { deadLetterExchange: '', deadLetterRoutingKey: 'b' })),
    ).toEqual(inequivalent(queue, 'x-dead-letter-routing-key', "received 'b' but current is 'a'"));
  });

  test.for([
    ['unknown arguments', { colour: 'red' }, { colour: 'blue', 'x-ha-policy': 'all' }],
    ['their order', { 'x-max-length': 1, 'x-message-ttl': 60_000 }, { 'x-message-ttl': 60_000, 'x-max-length': 1 }],
    ['integer width', { 'x-max-length': typed('byte', 5) }, { 'x-max-length': typed('long', 5) }],
    ['integer sign', { 'x-max-length': typed('short', 5) }, { 'x-max-length': typed('unsignedint', 5) }],
    ['naming the classic type', {}, { 'x-queue-type': 'classic' }],
    ['not naming the classic type', { 'x-queue-type': 'classic' }, {}],
  ] as const)('%s makes no difference', async ([, first, second], { broker, channel }) => {
    const queue = await broker.queue(first);
    send(channel, queue, 'kept');
    await broker.settle();
    expect(await channel.assertQueue(queue, { arguments: second })).toEqual({
      queue,
      messageCount: 1,
      consumerCount: 0,
    });
  });

  test('durable is not compared on an exclusive queue', async ({ broker, channel }) => {
    const { queue } = await channel.assertQueue(broker.name(), { exclusive: true, durable: false });
    expect(await channel.assertQueue(queue, { exclusive: true, durable: true })).toMatchObject({ queue });
  });

  leveretTest('the refusal names the further differences too', async ({ broker }) => {
    const queue = await broker.queue({ 'x-max-length': 1 });
    const refusal = await broker.refusal((on) => on.assertQueue(queue, { durable: false, maxLength: 2 }));
    expect(refusal).toEqual(inequivalent(queue, 'durable', "received 'false' but current is 'true'…"));
    expect(refusal?.text).toContain('x-max-length');
  });
});

describe('passive declare and counts', () => {
  test('only the name counts', async ({ broker, raw }) => {
    const queue = await broker.queue();
    const fields = { queue, passive: true, exclusive: true, autoDelete: true, arguments: [['x-max-length', 'S', '?']] };
    expect(await raw.call(1, 'queue.declare', fields)).toMatchObject({ queue });
  });

  test.for([
    ['queue.declare', { passive: true }],
    ['basic.get', {}],
    ['basic.consume', {}],
    ['queue.purge', {}],
    ['queue.bind', { exchange: 'amq.direct' }],
  ] as const)('%s of a missing queue is 404', async ([method, fields], { broker, raw }) => {
    const queue = broker.name();
    raw.send(1, method, { queue, ...fields });
    expect(await raw.refusal()).toEqual(channelError(404, method, `no ${theQueue(queue)}`));
  });

  test('declare-ok, purge-ok and delete-ok count ready messages only', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, ['held', 'b', 'c']);
    await channel.prefetch(1);
    await broker.consume(channel, queue);
    await broker.settle();
    expect(await channel.checkQueue(queue)).toEqual({ queue, messageCount: 2, consumerCount: 1 });
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: 2 });
    send(channel, queue, 'd');
    await broker.settle();
    expect(await channel.deleteQueue(queue)).toEqual({ messageCount: 1 });
  });

  test('a purge spares unacked deliveries', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, ['held', 'purged']);
    const held = await take(channel, queue);
    await channel.purgeQueue(queue);
    send(channel, queue, 'later');
    channel.nack(held);
    expect(await broker.drain(queue)).toEqual(['held', 'later']);
  });
});

describe('names', () => {
  test('a server-named queue is amq.gen- and 22 characters, and cannot be declared by name', async ({
    broker,
    channel,
  }) => {
    const { queue } = await channel.assertQueue('', { exclusive: true });
    expect(queue).toMatch(/^amq\.gen-[\w-]{22}$/);
    expect((await channel.assertQueue('', { exclusive: true })).queue).not.toBe(queue);
    expect(await channel.checkQueue(queue)).toMatchObject({ queue });
    for (const name of [queue, 'amq.a']) {
      expect(await broker.refusal((on) => on.assertQueue(name, { exclusive: true }))).toEqual(
        channelError(403, 'queue.declare', `queue name '${name}' contains reserved prefix 'amq.*'`),
      );
    }
  });

  test.for(['n', 'é', '🐇', ' /@#*\\"'])(
    'names and keys of 255 bytes of %j are routed',
    async (filler, { broker, channel }) => {
      const long = () => broker.longName(255, filler);
      const [queue, exchange, key] = [long(), long(), long()];
      await channel.assertQueue(queue);
      await channel.assertExchange(exchange, 'direct');
      await channel.bindQueue(queue, exchange, key);
      publish(channel, exchange, key);
      expect((await take(channel, queue)).fields).toMatchObject({ exchange, routingKey: key });
    },
  );

  test('CR and LF are stripped', async ({ broker, channel }) => {
    const name = broker.name();
    expect(await channel.assertQueue(`\r${name}\n`)).toMatchObject({ queue: name });
    await channel.assertExchange(`${name}\r\n`, 'fanout');
    await channel.bindQueue(`${name}\n`, `${name}\n`, '');
    publish(channel, name, 'through');
    expect(await broker.drain(name)).toEqual(['through']);
  });

  leveretTest.for(['__proto__', 'constructor'])('%s is a name like any other', async (name, { broker, channel }) => {
    expect(await broker.exists('queue', name)).toBe(false);
    await channel.assertQueue(name, { exclusive: true });
    await channel.assertExchange(name, 'topic', { autoDelete: true });
    await channel.bindQueue(name, name, name);
    publish(channel, name, name);
    expect(await (await broker.consume(channel, name, { consumerTag: name.slice(1) })).bodies()).toEqual([name]);
  });
});

describe('the empty queue name', () => {
  test('it means the queue last declared on the channel, passively too', async ({ broker, channel }) => {
    const [queue, exchange] = [await broker.queue(), await broker.exchange('direct')];
    await channel.assertQueue(broker.name());
    await channel.checkQueue(queue);
    await channel.bindQueue('', exchange, 'key');
    for (const body of ['got', 'purged']) publish(channel, exchange, 'key', body);
    expect((await take(channel, '')).content.toString()).toBe('got');
    expect(await channel.purgeQueue('')).toEqual({ messageCount: 1 });
    await broker.consume(channel, '');
    expect(await channel.checkQueue(queue)).toMatchObject({ consumerCount: 1 });
    await channel.deleteQueue('');
    expect(await broker.exists('queue', queue)).toBe(false);
  });

  test('with an empty key too, bind uses that queue’s name as the key', async ({ broker, channel }) => {
    const exchange = await broker.exchange('direct');
    const { queue } = await channel.assertQueue(broker.name());
    await channel.bindQueue('', exchange, '');
    publish(channel, exchange, '');
    publish(channel, exchange, queue);
    expect(await broker.drain(queue)).toEqual([queue]);
  });

  test.for(['queue.bind', 'basic.get', 'basic.consume', 'queue.purge', 'queue.delete'] as const)(
    'in %s with nothing declared it is 404',
    async (method, { raw }) => {
      raw.send(1, method, { exchange: 'amq.direct' });
      expect(await raw.refusal()).toEqual(channelError(404, method, 'no previously declared queue'));
    },
  );

  test('a passive declare has no such shorthand', async ({ broker, channel }) => {
    await channel.assertQueue(broker.name());
    expect(await broker.refusal((on) => on.checkQueue(''), channel)).toEqual(
      channelError(404, 'queue.declare', `no ${theQueue('')}`),
    );
  });
});

describe('exclusive queues', () => {
  const locked = (queue: string) => `cannot obtain exclusive access to locked ${theQueue(queue)}. It could be …`;

  test.for([
    ['queue.declare', { exclusive: true }],
    ['queue.declare', { passive: true }],
    ['basic.get', {}],
    ['basic.consume', {}],
    ['queue.purge', {}],
    ['queue.delete', {}],
    ['queue.bind', { exchange: 'amq.direct' }],
  ] as const)('%s %o from another connection is 405', async ([method, fields], { broker, channel, raw }) => {
    const { queue } = await channel.assertQueue(broker.name(), { exclusive: true, durable: false });
    raw.send(1, method, { queue, ...fields });
    expect(await raw.refusal()).toEqual(channelError(405, method, locked(queue)));
  });

  test.for([true, false])('changing the flag from %s is 405', async (exclusive, { broker, channel }) => {
    const { queue } = await channel.assertQueue(broker.name(), { exclusive });
    expect(await broker.refusal((on) => on.assertQueue(queue, { exclusive: !exclusive }))).toEqual(
      channelError(405, 'queue.declare', locked(queue)),
    );
  });

  test('anyone may publish to one, and it outlives its channel', async ({ broker, channel, raw }) => {
    const { queue } = await channel.assertQueue(broker.name(), { exclusive: true });
    await channel.close();
    raw.publish(1, { routingKey: queue }, 'from outside');
    expect(await broker.drain(queue)).toEqual(['from outside']);
  });

  test.for([true, false])('with durable %s it goes when the socket fails', async (durable, { broker, raw }) => {
    const queue = broker.name();
    await raw.call(1, 'queue.declare', { queue, exclusive: true, durable });
    raw.destroy();
    expect(await broker.exists('queue', queue)).toBe(false);
  });
});

describe('deleting', () => {
  test('a missing queue is deleted with a count of 0', async ({ broker, channel }) => {
    expect(await channel.deleteQueue(broker.name(), { ifEmpty: true, ifUnused: true })).toEqual({ messageCount: 0 });
  });

  test('if-empty and if-unused refuse, and then allow', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, 'a');
    await broker.settle();
    expect(await broker.refusal((on) => on.deleteQueue(queue, { ifEmpty: true }))).toEqual(
      channelError(406, 'queue.delete', `${theQueue(queue)} not empty`),
    );
    const { consumerTag } = await broker.consume(channel, queue, { noAck: true });
    expect(await broker.refusal((on) => on.deleteQueue(queue, { ifUnused: true }))).toEqual(
      channelError(406, 'queue.delete', `${theQueue(queue)} in use`),
    );
    await channel.cancel(consumerTag);
    await channel.deleteQueue(queue, { ifEmpty: true, ifUnused: true });
    expect(await broker.exists('queue', queue)).toBe(false);
  });

  test('a new queue of the same name has neither the messages nor the bindings', async ({ broker, channel }) => {
    const exchange = await broker.exchange('fanout');
    const queue = await broker.boundQueue(exchange);
    publish(channel, exchange, 'before');
    await channel.deleteQueue(queue);
    await channel.assertQueue(queue);
    publish(channel, exchange, 'after');
    send(channel, queue, 'direct');
    expect(await broker.drain(queue)).toEqual(['direct']);
  });
});

describe('auto-delete queues', () => {
  test.for([
    ['cancels', (channel: Channel) => channel.cancel('last')],
    ['closes its channel', (channel: Channel) => channel.close()],
  ] as const)('one goes when its last consumer %s', async ([, leave], { broker, channel }) => {
    const { queue } = await channel.assertQueue(broker.name(), { autoDelete: true, durable: false });
    await broker.consume(channel, queue, { consumerTag: 'first' });
    await broker.consume(channel, queue, { consumerTag: 'last' });
    send(channel, queue, ['a', 'b']);
    await channel.cancel('first');
    expect(await broker.exists('queue', queue)).toBe(true);
    await leave(channel);
    expect(await broker.exists('queue', queue)).toBe(false);
  });

  test('one that never had a consumer stays, whatever was got from it', async ({ broker, channel }) => {
    const { queue } = await channel.assertQueue(broker.name(), { autoDelete: true, durable: false });
    send(channel, queue, 'a');
    channel.ack(await take(channel, queue));
    await channel.close();
    expect(await broker.exists('queue', queue)).toBe(true);
  });
});
