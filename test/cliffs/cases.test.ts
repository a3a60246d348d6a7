import { expect, test, vi } from 'vitest';
import { Message } from '../../src/model/message.ts';
import { Consumers } from '../../src/queue/consumers.ts';
import { numbered } from '../support/messages.ts';
import { RawClient } from '../support/raw-client.ts';
import { meteredBroker } from './metered-broker.ts';

test.for(['drop-head', 'reject-publish-dlx'])(
  'twelve full queues (%s) that dead-letter to each other come to rest',
  async (overflow) => {
    const { channel, publish, work, counts } = await meteredBroker();
    await channel.assertQueue('log');
    await channel.bindQueue('log', 'amq.fanout', '');
    for (const queue of numbered(12)) {
      await channel.assertQueue(queue, { maxLength: 1, overflow, deadLetterExchange: 'amq.fanout' });
      await channel.bindQueue(queue, 'amq.fanout', '');
    }
    await publish(2, 'amq.fanout', '');
    expect(work()).toBeLessThan(5000);
    expect(counts.mostWorkInTurn).toBeLessThan(4000);
    for (const queue of numbered(12)) expect((await channel.checkQueue(queue)).messageCount).toBe(1);
    expect((await channel.checkQueue('log')).messageCount).toBeGreaterThan(12);
  },
);

test('messages that expire into a wide fanout take many turns', async () => {
  const { channel, publish, advance, counts } = await meteredBroker();
  for (const queue of numbered(500)) {
    await channel.assertQueue(queue, { durable: false });
    await channel.bindQueue(queue, 'amq.fanout', '');
  }
  await channel.assertQueue('source', { messageTtl: 1, deadLetterExchange: 'amq.fanout' });
  await publish(64, '', 'source');
  await advance(1);
  expect((await channel.checkQueue('499')).messageCount).toBe(64);
  expect(counts.mostWorkInTurn).toBeLessThan(3000);
});

test('dead letters that wait for a full queue cost a few offers a second, and arrive in order', async () => {
  const { channel, vhost, publish, advance } = await meteredBroker();
  await channel.assertQueue('full', { maxLength: 1000, overflow: 'reject-publish' });
  const atLeastOnce = { 'x-queue-type': 'quorum', 'x-dead-letter-strategy': 'at-least-once' };
  const toFull = { deadLetterExchange: '', deadLetterRoutingKey: 'full', overflow: 'reject-publish' };
  await channel.assertQueue('source', { ...toFull, messageTtl: 1, arguments: atLeastOnce });
  await publish(3000, '', 'source');
  await advance(1);
  const offer = vi.spyOn(vhost.deadLetters, 'send');
  await advance(1000);
  expect(offer).toHaveBeenCalledTimes(32);

  const arrived: string[] = [];
  for (const _ of numbered(3)) {
    const { consumerTag } = await channel.consume('full', (message) => arrived.push(String(message.content)), {
      noAck: true,
    });
    await advance(0);
    await channel.cancel(consumerTag);
    await advance(1000);
  }
  expect(arrived).toEqual(numbered(3000));
});

test('a full queue drops its oldest waiting message without looking at the unacked ones', async () => {
  const { channel, vhost, publish, advance } = await meteredBroker();
  await channel.assertQueue('work', { maxLength: 2, arguments: { 'x-delayed-retry-min': 1000 } });
  const held = [];
  const { consumerTag } = await channel.consume('work', (message) => held.push(message));
  await publish(2000, '', 'work');
  await channel.cancel(consumerTag);
  for (const index of [1999, 1500]) channel.nack(held[index]);
  const walk = vi.spyOn(vhost.topology.queues.get('work').backlog, 'walk');
  await publish(1, '', 'work');
  await advance(1000);
  expect(walk).not.toHaveBeenCalled();
  expect([await channel.get('work'), await channel.get('work')].map(({ content }) => String(content))).toEqual([
    '1999',
    '2000',
  ]);
});

test('a delivery asks no consumer that is known to be full, whatever the priorities', () => {
  const consumers = new Consumers(false);
  const hasCapacity = vi.fn(() => false);
  for (let priority = 1; priority <= 1000; priority++) consumers.add({ priority, hasCapacity });
  const lowest = { priority: 0, hasCapacity: () => true };
  consumers.add(lowest);
  for (const _ of numbered(3)) expect(consumers.next()).toBe(lowest);
  expect(hasCapacity).toHaveBeenCalledTimes(1000);
  const [first] = consumers.all;
  hasCapacity.mockReturnValue(true);
  consumers.unblock(first);
  expect(consumers.next()).toBe(first);
});

test('the queue of a closed channel with very many consumers goes to the next one', async () => {
  const { server, channel, publish } = await meteredBroker();
  await channel.assertQueue('work', { arguments: { 'x-single-active-consumer': true } });
  const crowd = await RawClient.connect(server.url);
  for (const consumerTag of numbered(5000))
    crowd.send(1, 'basic.consume', { queue: 'work', consumerTag, nowait: true });
  await crowd.call(1, 'basic.qos');
  const successor = new Promise((resolve) => channel.consume('work', resolve));
  vi.spyOn(server.broker.context.tasks.pacer, 'isDue').mockImplementation((work) => work === undefined);
  await crowd.call(1, 'channel.close');
  crowd.destroy();
  await publish(1, '', 'work');
  await successor;
  expect((await channel.checkQueue('work')).consumerCount).toBe(1);
});

test('beyond many routes, the cache keeps only the addresses that come again', async () => {
  const { vhost } = await meteredBroker();
  const find = (key: string) => vhost.routes.find(Message.from('amq.topic', key, {}, Buffer.alloc(0)), undefined);
  for (const key of numbered(17_000)) find(key);
  const { cachedBytes } = vhost.routes;
  expect(find('new').routingKey).toBe('new');
  expect(vhost.routes.cachedBytes).toBe(cachedBytes);
  expect(find('new')).toBe(find('new'));
});
