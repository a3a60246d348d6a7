import { expect } from 'vitest';
import { channelError } from '../support/refusals.ts';
import { leveretTest, type Target, test } from '../support/target.ts';

/** A raw client in a transaction, holding a delivery of each body under the tags 1, 2 and so on. */
async function inTransaction(broker: Target, queue: string, ...bodies: string[]) {
  const client = await broker.raw();
  for (const body of bodies) {
    client.publish(1, { routingKey: queue }, body, { deliveryMode: 2 });
    await client.call(1, 'basic.get', { queue });
  }
  await client.call(1, 'tx.select');
  return client;
}

test('publishes take effect at commit, and not after a rollback or a close', async ({ broker }) => {
  const queue = await broker.queue();
  const client = await inTransaction(broker, queue);
  client.publish(1, { routingKey: queue }, 'rolled back');
  await client.call(1, 'tx.rollback');
  for (const body of ['a', 'b']) client.publish(1, { routingKey: queue }, body);
  await client.call(1, 'tx.select');
  expect(await broker.count(queue)).toBe(0);
  await client.call(1, 'tx.commit');
  await client.call(1, 'tx.commit');
  client.publish(1, { routingKey: queue }, 'abandoned');
  await client.call(1, 'channel.close');
  expect(await broker.drain(queue)).toEqual(['a', 'b']);
});

test('a return comes at commit, before commit-ok', async ({ broker }) => {
  const client = await inTransaction(broker, '');
  client.publish(1, { routingKey: broker.name(), mandatory: true }, 'lost');
  await broker.settle();
  expect(client.unread()).toEqual([]);
  client.send(1, 'tx.commit');
  expect([await client.next(), await client.next()]).toMatchObject([{ replyCode: 312 }, { method: 'tx.commit-ok' }]);
});

test('acks and rejects take effect at commit', async ({ broker }) => {
  const { queue, dead } = await broker.deadLettering();
  const client = await inTransaction(broker, queue, 'acked', 'requeued', 'rejected');
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  client.send(1, 'basic.nack', { deliveryTag: 2, requeue: true });
  client.send(1, 'basic.reject', { deliveryTag: 3 });
  expect([await broker.count(queue), await broker.count(dead)]).toEqual([0, 0]);
  await client.call(1, 'tx.commit');
  await client.call(1, 'channel.close');
  expect([await broker.drain(queue), await broker.drain(dead)]).toEqual([['requeued'], ['rejected']]);
});

test('an ack frees its prefetch slot at commit', async ({ broker, raw }) => {
  const queue = await broker.queue();
  for (const body of ['a', 'b']) raw.publish(1, { routingKey: queue }, body);
  await raw.call(1, 'tx.select');
  await raw.call(1, 'basic.qos', { prefetchCount: 1 });
  await raw.call(1, 'basic.consume', { queue });
  await raw.expect('basic.deliver');
  raw.send(1, 'basic.ack', { deliveryTag: 1 });
  expect(await broker.count(queue)).toBe(1);
  raw.send(1, 'tx.commit');
  expect(await broker.count(queue)).toBe(0);
});

test('a rollback leaves deliveries unacked under the same tags', async ({ broker }) => {
  const queue = await broker.queue();
  const client = await inTransaction(broker, queue, 'a', 'b', 'c');
  client.send(1, 'basic.ack', { deliveryTag: 2, multiple: true });
  await client.call(1, 'tx.rollback');
  expect(await broker.count(queue)).toBe(0);
  client.send(1, 'basic.ack', { deliveryTag: 1, multiple: true });
  await client.call(1, 'tx.commit');
  await client.call(1, 'basic.recover', { requeue: true });
  expect(await broker.drain(queue)).toEqual(['b', 'c']);
});

test('tags are checked at once, and a closed channel’s uncommitted acks are undone', async ({ broker }) => {
  const queue = await broker.queue();
  const client = await inTransaction(broker, queue, 'a');
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  expect(await client.refusal()).toEqual(channelError(406, 'basic.ack', 'unknown delivery tag 1'));
  client.send(1, 'channel.close-ok');
  expect(await broker.drain(queue)).toEqual(['a']);
});

test('a publish goes where the bindings led when it was made', async ({ broker }) => {
  const exchange = await broker.exchange('fanout');
  const early = await broker.boundQueue(exchange);
  const client = await inTransaction(broker, early);
  client.publish(1, { exchange, routingKey: '' }, 'order');
  await client.call(1, 'basic.qos', { prefetchCount: 0 });
  const late = await broker.boundQueue(exchange);
  await client.call(1, 'exchange.delete', { exchange });
  await client.call(1, 'tx.commit');
  expect([await broker.drain(early), await broker.drain(late)]).toEqual([['order'], []]);
});

test('a missing exchange is refused at once', async ({ broker }) => {
  const client = await inTransaction(broker, '');
  client.publish(1, { exchange: broker.name() }, 'x');
  expect(await client.refusal()).toEqual(channelError(404, 'basic.publish', 'no exchange …'));
});

test('declarations are outside the transaction', async ({ broker }) => {
  const queue = broker.name();
  const client = await inTransaction(broker, queue);
  await client.call(1, 'queue.declare', { queue });
  await client.call(1, 'tx.rollback');
  expect(await broker.exists('queue', queue)).toBe(true);
});

// RabbitMQ closes the connection with 506.
leveretTest('a queue deleted before the commit does not spoil it', async ({ broker, channel }) => {
  const [gone, kept] = [await broker.queue(), await broker.queue()];
  const client = await inTransaction(broker, gone, 'held');
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  for (const routingKey of [gone, kept]) client.publish(1, { routingKey }, 'x', { deliveryMode: 2 });
  await broker.settle();
  await channel.deleteQueue(gone);
  await client.call(1, 'tx.commit');
  expect(await broker.drain(kept)).toEqual(['x']);
});

test.for([
  ['basic.qos', 'tx.commit', 'channel is not transactional'],
  ['basic.qos', 'tx.rollback', 'channel is not transactional'],
  ['tx.select', 'confirm.select', 'cannot switch from tx to confirm mode'],
  ['confirm.select', 'tx.select', 'cannot switch from confirm to tx mode'],
] as const)('after %s, %s is 406', async ([first, second, detail], { raw }) => {
  await raw.call(1, first);
  raw.send(1, second);
  expect(await raw.refusal()).toEqual(channelError(406, second, detail));
});

test('a full queue that refuses a publish makes the commit 406', async ({ broker }) => {
  const queue = await broker.queue({ 'x-max-length': 0, 'x-overflow': 'reject-publish' });
  const client = await inTransaction(broker, queue);
  client.publish(1, { routingKey: queue }, 'refused');
  client.send(1, 'tx.commit');
  expect(await client.refusal()).toEqual(channelError(406, 'tx.commit', 'partial tx completion'));
});

leveretTest('a restart keeps a committed transaction and none of an open one', async ({ broker }) => {
  const [input, output] = [await broker.queue(), await broker.queue()];
  const client = await inTransaction(broker, input, 'first', 'second');
  client.send(1, 'basic.ack', { deliveryTag: 1 });
  client.publish(1, { routingKey: output }, 'first done', { deliveryMode: 2 });
  await client.call(1, 'tx.commit');
  client.send(1, 'basic.ack', { deliveryTag: 2 });
  client.publish(1, { routingKey: output }, 'second done', { deliveryMode: 2 });
  await broker.restart();
  expect([await broker.drain(input), await broker.drain(output)]).toEqual([['second'], ['first done']]);
});

leveretTest('a transaction above the size limit is refused whole', async ({ broker }) => {
  await broker.restart({ settings: { maxTransactionBytes: 10_000 } });
  const queue = await broker.queue();
  const client = await inTransaction(broker, queue);
  for (const outcome of ['tx.commit', 'tx.rollback'] as const) {
    client.publish(1, { routingKey: queue }, Buffer.alloc(6000));
    await client.call(1, outcome);
  }
  client.publish(1, { routingKey: queue }, Buffer.alloc(6000));
  client.publish(1, { routingKey: queue }, Buffer.alloc(6000));
  expect(await client.refusal()).toEqual(channelError(406, 'basic.publish'));
  expect(await broker.count(queue)).toBe(1);
});

leveretTest('the size limit counts a message once for each of its queues', async ({ broker }) => {
  await broker.restart({ settings: { maxTransactionBytes: 10_000 } });
  const exchange = await broker.exchange('fanout');
  const client = await inTransaction(broker, await broker.boundQueue(exchange));
  await broker.boundQueue(exchange);
  client.publish(1, { exchange, routingKey: '' }, Buffer.alloc(4000));
  await client.call(1, 'tx.commit');
  await broker.boundQueue(exchange);
  client.publish(1, { exchange, routingKey: '' }, Buffer.alloc(4000));
  expect(await client.refusal()).toEqual(channelError(406, 'basic.publish'));
});
