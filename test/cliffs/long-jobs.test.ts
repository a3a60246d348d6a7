// Requests that touch very many deliveries, queues or bindings.
import { expect, onTestFinished, test, vi } from 'vitest';
import { yieldTurn } from '../../src/base/clock.ts';
import { Client } from '../crash/client.ts';
import { numbered } from '../support/messages.ts';
import { protocolBroker } from '../support/protocol-broker.ts';
import { RawClient } from '../support/raw-client.ts';
import { methodFrame } from '../support/wire.ts';
import { type MeteredBroker, meteredBroker } from './metered-broker.ts';

const DELIVERIES = 18_000;

/** From now on every slice is used up at once. Returns the values that `read` has between turns, without repeats. */
function watchTurns({ server }: Pick<MeteredBroker, 'server'>, read: () => number, leastWork = 2): Set<number> {
  const seen = new Set<number>();
  vi.spyOn(server.broker.context.tasks.pacer, 'isDue').mockImplementation((work) => work >= leastWork && work < 100);
  let turn = setImmediate(function look() {
    seen.add(read());
    turn = setImmediate(look);
  });
  onTestFinished(() => clearImmediate(turn));
  return seen;
}

async function holdingAll(settings = {}) {
  const broker = await meteredBroker();
  await broker.channel.assertQueue('work', {
    durable: false,
    arguments: { 'x-single-active-consumer': true },
    ...settings,
  });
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

test('a cumulative STOMP NACK of very many takes several turns, and its receipt and the next frame wait for it', async () => {
  const broker = await protocolBroker();
  const client = await broker.stomp();
  for (const body of numbered(DELIVERIES / 2)) client.send('SEND', { destination: 'work' }, body);
  await client.call('SUBSCRIBE', { id: 'all', destination: 'work', ack: 'client' });
  const frames = [];
  while (frames.length < DELIVERIES / 2) frames.push(await client.next());
  const queue = broker.server.broker.vhosts.get('/').topology.queues.get('work');
  const unackedCounts = watchTurns(broker, () => queue.stats().unacked, 4);
  const [earlier, last] = [frames.at(-3), frames.at(-2)].map(({ headers }) => headers.ack);
  client.send('NACK', { id: last, requeue: false, receipt: 'rejected' });
  client.send('ACK', { id: earlier });
  expect(await client.next()).toMatchObject({ headers: { 'receipt-id': 'rejected' } });
  expect(queue.stats()).toMatchObject({ messages: 1, unacked: 1 });
  expect(unackedCounts.size).toBeGreaterThan(10);
  expect(await client.next()).toMatchObject({ command: 'ERROR', body: expect.stringContaining('no unacknowledged') });
});

test('a request that has waited behind a declaration also waits for such a requeue', async () => {
  const { broker, holder } = await holdingAll();
  await holder.close();
  const client = await RawClient.connect(broker.server.url);
  await client.call(1, 'basic.consume', { queue: 'work', consumerTag: 'all' });
  for (let left = DELIVERIES; left > 0; left--) await client.expect('basic.deliver');
  client.write(
    methodFrame(1, 'queue.declare', { queue: 'stored', durable: true }),
    methodFrame(1, 'basic.cancel', { consumerTag: 'all', nowait: true }),
    methodFrame(1, 'basic.nack', { deliveryTag: 0, multiple: true, requeue: true }),
    methodFrame(1, 'queue.purge', { queue: 'work' }),
  );
  await client.expect('queue.declare-ok');
  expect(await client.expect('queue.purge-ok')).toMatchObject({ messageCount: DELIVERIES });
  client.destroy();
});

test('between the turns of a rejection of very many deliveries, each message is in a queue', async () => {
  const { broker, holder } = await holdingAll({ deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await broker.channel.assertQueue('dead');
  const queues = [...broker.vhost.topology.queues.values()];
  const total = () => queues.reduce((sum, { backlog }) => sum + backlog.length, 0);
  // Only the rejection is interrupted, and not the smaller steps of its dead letters.
  const totals = watchTurns(broker, total, 30);
  holder.nackAll(false);
  await expect.poll(() => queues[1].readyCount).toBe(DELIVERIES);
  expect([...totals]).toEqual([DELIVERIES]);
});

test.each(['channel', 'connection'])('the close of a %s is answered when its consumers have left', async (what) => {
  const broker = await meteredBroker();
  const queue = broker.vhost.topology.queues.get((await broker.channel.assertQueue('work')).queue);
  const client = await RawClient.connect(broker.server.url);
  for (const consumerTag of numbered(2500))
    client.send(1, 'basic.consume', { queue: 'work', consumerTag, nowait: true });
  await client.call(1, 'basic.qos');
  const consumerCounts = watchTurns(broker, () => queue.consumers.size);
  await client.call(what === 'channel' ? 1 : 0, `${what}.close`);
  await broker.channel.consume('work', () => undefined, { exclusive: true });
  expect(consumerCounts.size).toBeGreaterThan(10);
  client.destroy();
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

test('the exclusive queues of a lost connection go over several turns, and their names are free at once', async () => {
  const broker = await meteredBroker();
  const { queues } = broker.vhost.topology;
  const owner = await RawClient.connect(broker.server.url);
  for (const queue of numbered(2000)) owner.send(1, 'queue.declare', { queue, exclusive: true, nowait: true });
  await owner.call(1, 'basic.qos');
  const queueCounts = watchTurns(broker, () => queues.size);
  owner.destroy();
  while (queues.size === 2000) await yieldTurn();
  await broker.channel.assertQueue('1999', { exclusive: true });
  expect(queues.size).toBeGreaterThan(1);
  await broker.settle();
  expect([...queues.keys()]).toEqual(['1999']);
  expect(queueCounts.size).toBeGreaterThan(10);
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
