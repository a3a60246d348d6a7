import { randomBytes } from 'node:crypto';
import { describe, expect } from 'vitest';
import { deaths, numbered, publish, send, take, text } from '../support/messages.ts';
import { leveretTest as test } from '../support/target.ts';

describe('topology', () => {
  test('durable exchanges, queues and bindings come back, with their settings', async ({ broker, channel }) => {
    const alternate = await broker.exchange('fanout', { internal: true });
    const topic = await broker.exchange('topic', { alternateExchange: alternate });
    const headers = await broker.exchange('headers');
    const [short, matched, caught] = [
      await broker.queue({ 'x-max-length': 1 }),
      await broker.boundQueue(headers, '', { n: 1 }),
      await broker.boundQueue(alternate),
    ];
    await channel.bindQueue(short, topic, 'a.*');
    await channel.bindQueue(short, 'amq.direct', short);
    await channel.bindExchange(headers, topic, 'h.#');

    const after = await broker.restart();
    await after.assertExchange(alternate, 'fanout', { internal: true });
    await after.assertQueue(short, { maxLength: 1 });
    for (const key of ['a.1', 'a.2', 'h', 'other']) publish(after, topic, key, key, { headers: { n: 1 } });
    expect([await broker.drain(short), await broker.drain(matched), await broker.drain(caught)]).toEqual([
      ['a.2'],
      ['h'],
      ['other'],
    ]);
    publish(after, 'amq.direct', short, 'built in');
    expect(await broker.drain(short)).toEqual(['built in']);
  });

  test('transient and exclusive things are gone, and so are their bindings', async ({ broker, channel }) => {
    const [exchange, queue] = [await broker.exchange('fanout'), await broker.queue()];
    const transientExchange = await broker.exchange('fanout', { durable: false });
    const { queue: transient } = await channel.assertQueue(broker.name(), { durable: false });
    const { queue: exclusive } = await channel.assertQueue(broker.name(), { exclusive: true });
    await channel.bindQueue(transient, exchange, '');
    await channel.bindQueue(queue, transientExchange, '');
    publish(channel, exchange, 'before');

    const after = await broker.restart();
    expect([
      await broker.exists('queue', transient),
      await broker.exists('queue', exclusive),
      await broker.exists('exchange', transientExchange),
    ]).toEqual([false, false, false]);
    await after.assertQueue(transient);
    await after.assertExchange(transientExchange, 'fanout');
    for (const source of [exchange, transientExchange]) publish(after, source, 'after');
    expect([await broker.drain(transient), await broker.drain(queue)]).toEqual([[], []]);
  });

  test('what was deleted or unbound stays so, also under a name that is used again', async ({ broker, channel }) => {
    const [exchange, deletedExchange] = [await broker.exchange('fanout'), await broker.exchange('fanout')];
    const [unbound, reborn, deleted] = [
      await broker.boundQueue(exchange, '', { a: 1, b: 2 }),
      await broker.boundQueue(exchange),
      await broker.queue(),
    ];
    send(channel, reborn, 'old');
    await broker.settle();
    await channel.unbindQueue(unbound, exchange, '', { b: 2, a: 1 });
    await channel.deleteExchange(deletedExchange);
    for (const queue of [reborn, deleted]) await channel.deleteQueue(queue);
    await channel.assertQueue(reborn);
    send(channel, reborn, 'new');

    publish(await broker.restart(), exchange, 'unrouted');
    expect([await broker.drain(unbound), await broker.drain(reborn)]).toEqual([[], ['new']]);
    expect([await broker.exists('queue', deleted), await broker.exists('exchange', deletedExchange)]).toEqual([
      false,
      false,
    ]);
  });

  test('names and keys of 255 bytes, and large binding arguments, are stored', async ({ broker, channel }) => {
    const [queue, exchange, key] = [broker.longName(255, 'é'), broker.longName(255), 'k'.repeat(255)];
    await channel.assertQueue(queue);
    await channel.assertExchange(exchange, 'direct');
    await channel.bindQueue(queue, exchange, key, { note: 'n'.repeat(20_000) });
    publish(channel, exchange, key, 'before');
    publish(await broker.restart(), exchange, key, 'after');
    const fields = { exchange, routingKey: key };
    expect(await broker.drainMessages(queue)).toMatchObject([{ fields }, { fields }]);
  });
});

describe('messages', () => {
  test('persistent ones keep their order over several restarts, and transient ones go', async ({ broker, channel }) => {
    const queue = await broker.queue();
    for (const body of numbered(6)) send(channel, queue, body, { persistent: Number(body) % 2 === 0 });
    send(await broker.restart(), queue, ['a', 'b']);
    send(await broker.restart(), queue, 'c');
    expect(await broker.count(queue)).toBe(6);
    expect(await broker.drain(queue)).toEqual(['0', '2', '4', 'a', 'b', 'c']);
  });

  test('settled ones stay gone, and just those that were delivered are redelivered', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, ['no-ack', 'unacked', 'acked', 'requeued', 'rejected', 'untouched']);
    await broker.settle();
    await channel.get(queue, { noAck: true });
    const held = [];
    for (const _ of numbered(4)) held.push(await take(channel, queue));
    channel.ack(held[1]);
    channel.nack(held[2]);
    channel.reject(held[3], false);

    await broker.restart();
    await broker.restart();
    expect((await broker.drainMessages(queue)).map((message) => [text(message), message.fields.redelivered])).toEqual([
      ['unacked', true],
      ['requeued', true],
      ['untouched', false],
    ]);
    await broker.restart();
    expect(await broker.count(queue)).toBe(0);
  });

  test('a purge holds, and spares what was unacked or came later', async ({ broker, channel }) => {
    const queue = await broker.queue();
    send(channel, queue, ['unacked', ...numbered(5000)]);
    await broker.settle();
    await take(channel, queue);
    await channel.purgeQueue(queue);
    send(channel, queue, 'later');
    await broker.restart();
    expect(await broker.drain(queue)).toEqual(['unacked', 'later']);
  });

  test('a large body shared by queues lasts until the last of them lets go', async ({ broker, channel }) => {
    const exchange = await broker.exchange('fanout');
    const [acked, deleted, purged, last] = await Promise.all(numbered(4).map(() => broker.boundQueue(exchange)));
    const body = randomBytes(150_000).toString('hex');
    publish(channel, exchange, '', body);
    expect(await broker.drain(acked)).toEqual([body]);
    await (await broker.restart()).deleteQueue(deleted);
    await (await broker.restart()).purgeQueue(purged);
    await broker.restart();
    expect(await broker.drain(last)).toEqual([body]);
  });
});

describe('deadlines', () => {
  test.for([
    ['x-message-ttl', { 'x-message-ttl': 10_000 }, undefined],
    ['expiration', {}, '10000'],
  ] as const)('%s keeps running while the broker is down', async ([, args, expiration], { broker, channel }) => {
    const { queue, dead } = await broker.deadLettering(args);
    send(channel, queue, 'a', { expiration });
    await broker.advance(3000);
    await broker.restart({ downtimeMs: 3000 });
    await broker.approach(4000);
    expect(await broker.count(dead)).toBe(0);
    await broker.cross();
    expect(await broker.drain(dead)).toEqual(['a']);
  });

  test('overdue messages wait until every exchange and binding is loaded, and move once', async ({
    broker,
    channel,
  }) => {
    const dlx = broker.name();
    const queue = await broker.queue({ 'x-dead-letter-exchange': dlx });
    const inner = await broker.exchange('fanout');
    await channel.assertExchange(dlx, 'fanout');
    await channel.bindExchange(inner, dlx, '');
    const dead = await broker.boundQueue(inner);
    send(channel, queue, 'lasting');
    send(channel, queue, numbered(50), { expiration: 1000 });

    await broker.restart({ downtimeMs: 5000 });
    expect(await broker.count(dead)).toBe(50);
    await broker.restart();
    const letters = await broker.drainMessages(dead);
    expect([letters.map(text), deaths(letters[0])]).toEqual([numbered(50), [[queue, 'expired', 1]]]);
    expect(await broker.drain(queue)).toEqual(['lasting']);
  });

  test('the loop guard remembers deaths from before a restart', async ({ broker, channel }) => {
    const { queue, dead, dlx } = await broker.deadLettering({ 'x-message-ttl': 1000 });
    const back = await broker.queue({
      'x-message-ttl': 1000,
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': queue,
    });
    await channel.bindQueue(back, dlx, '');
    send(channel, queue, 'a');
    await broker.advance(1000);
    await broker.restart();
    await broker.advance(1000);
    expect([await broker.count(queue), await broker.count(back), await broker.count(dead)]).toEqual([0, 0, 1]);
  });

  test('x-expires still deletes a queue after a restart, for good', async ({ broker }) => {
    const queue = await broker.queue({ 'x-expires': 1000 });
    await broker.restart();
    await broker.advance(1000);
    await broker.restart();
    expect(await broker.exists('queue', queue)).toBe(false);
  });
});
