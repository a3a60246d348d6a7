import { describe, expect } from 'vitest';
import { channelError, connectionError, theQueue } from '../support/refusals.ts';
import { leveretTest, test } from '../support/target.ts';
import { methodFrame } from '../support/wire.ts';

describe('closing a channel', () => {
  test('after the broker closes it, all is discarded until close-ok', async ({ broker, raw }) => {
    const [queue, missing, neverDeclared] = [await broker.queue(), broker.name(), broker.name()];
    raw.send(1, 'basic.get', { queue: missing });
    expect(await raw.refusal()).toEqual(channelError(404, 'basic.get', `no ${theQueue(missing)}`));
    raw.publish(1, { routingKey: queue }, 'discarded');
    raw.send(1, 'queue.declare', { queue: neverDeclared });
    raw.send(1, 'channel.close-ok');

    await raw.call(1, 'channel.open');
    raw.publish(1, { routingKey: queue }, 'kept');
    expect(await broker.drain(queue)).toEqual(['kept']);
    expect(await broker.exists('queue', neverDeclared)).toBe(false);
  });

  test('a crossing close gets close-ok, and the broker still takes its own', async ({ broker, raw }) => {
    raw.send(1, 'basic.get', { queue: broker.name() });
    await raw.refusal();
    await raw.call(1, 'channel.close', { replyCode: 200 });
    raw.send(1, 'channel.close-ok');
    expect(await raw.call(1, 'channel.open')).toMatchObject({ channel: 1 });
  });

  test('an error on one channel leaves the others working', async ({ broker, raw }) => {
    const queue = await broker.queue();
    await raw.call(2, 'channel.open');
    raw.send(2, 'basic.ack', { deliveryTag: 1 });
    await raw.refusal();
    raw.publish(1, { routingKey: queue }, 'fine');
    expect((await raw.get(queue)).body.toString()).toBe('fine');
  });

  test('a reopened channel starts afresh', async ({ broker, raw }) => {
    const queue = await broker.queue();
    raw.publish(1, { routingKey: queue }, 'a');
    await raw.call(1, 'basic.get', { queue });
    await raw.call(1, 'tx.select');
    await raw.call(1, 'channel.close');
    await raw.call(1, 'channel.open');
    await raw.call(1, 'confirm.select');
    await broker.settle();
    expect(await raw.call(1, 'basic.get', { queue })).toMatchObject({ deliveryTag: 1, redelivered: true });
  });

  test('a long reply text is cut to 255 bytes', async ({ broker, raw }) => {
    const queue = broker.longName(255);
    raw.send(1, 'queue.declare', { queue, passive: true });
    expect((await raw.refusal()).text).toBe(`${`NOT_FOUND - no queue '${queue}`.slice(0, 252)}...`);
  });

  leveretTest.for(['é', '🐇'])('the cut does not split a %s', async (filler, { broker, raw }) => {
    raw.send(1, 'queue.declare', { queue: broker.longName(255, filler), passive: true });
    expect((await raw.refusal()).text).toMatch(new RegExp(`^NOT_FOUND - no queue '.*${filler}\\.{3}$`));
  });
});

describe('closing a connection', () => {
  test.for([200, 0])('by close-ok to code %i, earlier work has taken effect', async (replyCode, { broker, raw }) => {
    const [queue, exclusive] = [await broker.queue(), broker.name()];
    const other = await broker.raw();
    await raw.call(1, 'queue.declare', { queue: exclusive, exclusive: true });
    raw.publish(1, { routingKey: queue }, 'acked');
    await raw.call(1, 'basic.get', { queue });
    raw.send(1, 'basic.ack', { deliveryTag: 1 });
    raw.publish(1, { routingKey: queue }, 'last words');
    await raw.call(0, 'connection.close', { replyCode });

    // RabbitMQ deletes exclusive queues a moment after close-ok.
    if (broker.differs({ leveret: false, rabbitmq: true })) await broker.settle();
    await other.call(1, 'queue.declare', { queue: exclusive });
    expect(await broker.drain(queue)).toEqual(['last words']);
  });

  test('a publish arrives though the socket closes right behind it', async ({ broker, raw }) => {
    const queue = await broker.queue();
    raw.publish(1, { routingKey: queue }, 'parting');
    raw.destroy();
    expect(await broker.drain(queue)).toEqual(['parting']);
  });

  test('after the broker closes it, all is discarded, and close-ok ends the socket', async ({ broker, raw }) => {
    const queue = await broker.queue();
    await raw.call(2, 'channel.open');
    raw.send(1, 'channel.flow', { active: false });
    await raw.refusal();
    raw.publish(2, { routingKey: queue }, 'discarded');
    raw.send(0, 'connection.close-ok');
    expect(await raw.dropped()).toEqual([]);
    expect(await broker.drain(queue)).toEqual([]);
  });

  test('a crossing close gets close-ok', async ({ raw }) => {
    raw.send(1, 'channel.flow', { active: false });
    await raw.refusal();
    expect(await raw.call(0, 'connection.close', { replyCode: 200 })).toMatchObject({ channel: 0 });
  });
});

describe('what is not implemented', () => {
  test.for([
    ['basic.qos', { prefetchSize: 7 }, 'prefetch_size!=0 (7)'],
    ['basic.recover', { requeue: false }, 'requeue=false'],
    ['channel.flow', { active: false }, 'active=false'],
  ] as const)('%s with %o is 540', async ([method, fields, detail], { raw }) => {
    raw.send(1, method, fields);
    expect(await raw.refusal()).toEqual(connectionError(540, method, detail));
  });

  test('channel.flow with active set, and update-secret, are answered', async ({ raw }) => {
    expect(await raw.call(1, 'channel.flow', { active: true })).toMatchObject({ active: true });
    await raw.call(0, 'connection.update-secret', { secret: raw.credentials.password, reason: 'renewal' });
  });
});

describe('requests sent ahead of their replies', () => {
  test('they are answered in order, durable ones among them', async ({ broker, raw }) => {
    const [queue, exchange] = [broker.name(), broker.name()];
    const requests = [
      ['queue.declare', { queue, durable: true }],
      ['basic.qos', { prefetchCount: 1 }],
      ['exchange.declare', { exchange, type: 'fanout', durable: true }],
      ['exchange.declare', { exchange, passive: true }],
      ['queue.bind', { queue, exchange }],
      ['queue.purge', { queue }],
      ['queue.unbind', { queue, exchange }],
      ['exchange.delete', { exchange }],
      ['queue.delete', { queue }],
      ['channel.close', {}],
    ] as const;
    raw.write(...requests.map(([method, fields]) => methodFrame(1, method, fields)));
    for (const [method] of requests) expect(await raw.next()).toMatchObject({ method: `${method}-ok` });
  });

  test('a publish behind a durable declare finds its queue', async ({ broker, raw }) => {
    const queue = broker.name();
    raw.send(1, 'queue.declare', { queue, durable: true });
    raw.publish(1, { routingKey: queue }, 'early', { deliveryMode: 2 });
    raw.send(1, 'basic.get', { queue });
    expect(await raw.next()).toMatchObject({ method: 'queue.declare-ok', messageCount: 0 });
    expect(await raw.next()).toMatchObject({ method: 'basic.get-ok', content: { body: Buffer.from('early') } });
  });

  test('with nowait each takes effect and none is answered', async ({ broker, raw }) => {
    const [queue, source, exchange] = [broker.name(), broker.name(), broker.name()];
    const nowait = true;
    raw.send(1, 'exchange.declare', { exchange: source, type: 'fanout', nowait });
    raw.send(1, 'exchange.declare', { exchange, type: 'fanout', durable: true, nowait });
    raw.send(1, 'exchange.bind', { source, destination: exchange, nowait });
    raw.send(1, 'queue.declare', { queue, durable: true, nowait });
    raw.send(1, 'queue.bind', { queue, exchange, nowait });
    raw.publish(1, { exchange: source }, 'purged');
    raw.send(1, 'queue.purge', { queue, nowait });
    raw.send(1, 'basic.consume', { queue, consumerTag: 'mine', noAck: true, nowait });
    raw.publish(1, { exchange: source }, 'delivered');
    expect(await raw.next()).toMatchObject({ consumerTag: 'mine', content: { body: Buffer.from('delivered') } });

    raw.send(1, 'basic.cancel', { consumerTag: 'mine', nowait });
    raw.send(1, 'exchange.unbind', { source, destination: exchange, nowait });
    raw.publish(1, { exchange: source }, 'unrouted');
    expect(await raw.call(1, 'queue.declare', { queue, passive: true })).toMatchObject({
      messageCount: 0,
      consumerCount: 0,
    });

    raw.send(1, 'queue.delete', { queue, nowait });
    raw.send(1, 'exchange.delete', { exchange, nowait });
    raw.send(1, 'confirm.select', { nowait });
    raw.publish(1, { exchange: source }, 'confirmed');
    expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
    expect([await broker.exists('queue', queue), await broker.exists('exchange', exchange)]).toEqual([false, false]);
  });

  test('nowait does not silence an error', async ({ broker, raw }) => {
    const queue = broker.name();
    raw.send(1, 'queue.purge', { queue, nowait: true });
    expect(await raw.refusal()).toEqual(channelError(404, 'queue.purge', `no ${theQueue(queue)}`));
  });
});
