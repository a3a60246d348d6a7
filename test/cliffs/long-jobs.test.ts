// Requests that touch very many deliveries, queues or bindings.
import { expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../crash/client.ts';
import { numbered } from '../support/messages.ts';
import { RawClient } from '../support/raw-client.ts';
import { type MeteredBroker, meteredBroker } from './metered-broker.ts';

const DELIVERIES = 18_000;

/** From now on every slice is used up at once. Returns the values that `read` has between turns, without repeats. */
function watchTurns({ server }: MeteredBroker, read: () => number): Set<number> {
  const seen = new Set<number>();
  vi.spyOn(server.broker.context.tasks.pacer, 'isDue').mockImplementation((work) => work > 1 && work < 100);
  let turn = setImmediate(function look() {
    seen.add(read());
    turn = setImmediate(look);
  });
  onTestFinished(() => clearImmediate(turn));
  return seen;
}

async function holdingAll() {
  const broker = await meteredBroker();
  await broker.channel.assertQueue('work', { durable: false, arguments: { 'x-single-active-consumer': true } });
  const holder = await (await Client.connect(broker.server.url)).channel();
  for (const body of numbered(DELIVERIES)) holder.sendToQueue('work', Buffer.from(body));
  let consumerTag = '';
  await new Promise<void>((resolve) => {
    const consuming = holder.consume('work', ({ fields }) => fields.deliveryTag === DELIVERIES && resolve());
    consuming.then((ok) => ({ consumerTag } = ok));
  });
  const queue = broker.vhost.topology.queues.get('work');
  return { broker, holder, consumerTag, unackedCounts: watchTurns(broker, () => queue.stats().unacked) };
}

test('a requeue of very many deliveries takes several turns, and the next request waits for it', async () => {
  const { holder, consumerTag, unackedCounts } = await holdingAll();
  await holder.cancel(consumerTag);
  holder.nackAll(true);
  expect((await holder.checkQueue('work')).messageCount).toBe(DELIVERIES);
  expect(unackedCounts.size).toBeGreaterThan(10);
});

test('a close with very many deliveries takes several turns, and the next consumer gets the oldest', async () => {
  const { broker, holder, unackedCounts } = await holdingAll();
  await broker.channel.prefetch(1);
  const first = new Promise((resolve) => broker.channel.consume('work', ({ content }) => resolve(String(content))));
  await broker.channel.checkQueue('work');
  await holder.close();
  expect(await first).toBe('0');
  expect(unackedCounts.size).toBeGreaterThan(10);
});

test('the exclusive queues of a closed connection go over several turns, and their names are free at once', async () => {
  const broker = await meteredBroker();
  const { queues } = broker.vhost.topology;
  const owner = await RawClient.connect(broker.server.url);
  for (const queue of numbered(2000)) owner.send(1, 'queue.declare', { queue, exclusive: true, nowait: true });
  await owner.call(1, 'basic.qos');
  const queueCounts = watchTurns(broker, () => queues.size);
  await owner.call(0, 'connection.close');
  await broker.channel.assertQueue('1999', { exclusive: true });
  expect(queues.size).toBeGreaterThan(1);
  await broker.settle();
  expect([...queues.keys()]).toEqual(['1999']);
  expect(queueCounts.size).toBeGreaterThan(10);
  owner.destroy();
});

test('declarations that come at once, and the deletion of their exchange, take several turns', async () => {
  const broker = await meteredBroker();
  const { channel, vhost } = broker;
  await channel.assertExchange('wide', 'direct');
  await channel.assertQueue('work');
  const counts = watchTurns(broker, () => vhost.topology.bindingsTo(vhost.topology.queues.get('work')).size);
  // Every other answer is no, so that the client's turns both end and begin.
  let asked = 0;
  vi.spyOn(vhost.tasks.pacer, 'mustRest').mockImplementation(() => asked++ % 2 === 0);
  const client = await RawClient.connect(broker.server.url);
  for (const routingKey of numbered(1200)) {
    client.send(1, 'queue.bind', { queue: 'work', exchange: 'wide', routingKey, nowait: true });
  }
  await client.call(1, 'basic.qos');
  client.destroy();
  expect(counts.size).toBeGreaterThan(8);
  await channel.deleteExchange('wide');
  expect([...counts]).toContain(1101);
  expect(vhost.topology.exchanges.has('wide')).toBe(false);
  expect([...counts].at(-1)).not.toBe(1200);
});
