// A seeded search for cliffs: random topologies and bulk operations, at a size and at ten times that size.
// CLIFF_SEEDS=200 makes it a long one.
import { expect, test } from 'vitest';
import { OPERATOR } from '../../src/broker/auth/authorizer.ts';
import { replay } from '../../src/broker/dead-letter/replay.ts';
import { Client } from '../crash/client.ts';
import { Random } from '../model/random.ts';
import { CACHE_BYTES, type MeteredBroker, meteredBroker } from './metered-broker.ts';

const SEEDS = Number(process.env.CLIFF_SEEDS ?? 3);
const SIZE = 200;
const MOST_WORK_IN_TURN = 4000;
const QUEUES = ['q0', 'q1', 'q2', 'q3', 'q4'];
const EXCHANGES = ['fan0', 'fan1', 'later'];

function argumentsFor(random: Random, size: number) {
  const isQuorum = random.oneIn(3);
  const atLeastOnce = isQuorum && random.oneIn(3);
  return {
    'x-queue-type': isQuorum ? 'quorum' : 'classic',
    'x-dead-letter-exchange': random.pick([...EXCHANGES, undefined]),
    'x-dead-letter-strategy': atLeastOnce ? 'at-least-once' : undefined,
    'x-overflow': atLeastOnce ? 'reject-publish' : random.maybe(3, ['reject-publish']),
    'x-max-length': random.maybe(2, [1, size / 4, size]),
    'x-message-ttl': random.maybe(2, [1000, 5000]),
    'x-delivery-limit': random.maybe(3, [0, 1]),
    'x-delayed-retry-min': random.maybe(3, [2000]),
    'x-group-by': random.maybe(3, ['header:group']),
    'x-max-unacked': random.maybe(4, [size / 2]),
    'x-single-active-consumer': random.maybe(4, [true]),
    'x-message-deduplication': random.maybe(4, [true]),
  };
}

async function run(seed: number, size: number) {
  const random = new Random(seed);
  const broker = await meteredBroker();
  const { channel, vhost } = broker;
  for (const name of ['fan0', 'fan1']) await channel.assertExchange(name, 'fanout');
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const queue of QUEUES) {
    await channel.assertQueue(queue, { arguments: argumentsFor(random, size) });
    for (const exchange of EXCHANGES) if (random.oneIn(2)) await channel.bindQueue(queue, exchange, '');
  }
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await channel.bindQueue('log', random.pick(EXCHANGES), '');

  let removed = 0;
  /** Takes all that it can get in one channel, and then ends those deliveries in one go. */
  async function holdAll(queue: string, end: (holder) => unknown) {
    const holder = await (await Client.connect(broker.server.url)).confirmChannel();
    const { consumerTag } = await holder.consume(queue, () => undefined);
    for (let before = -1; before !== broker.counts.deliveries; await broker.settle()) {
      before = broker.counts.deliveries;
      await holder.checkQueue(queue);
    }
    await holder.cancel(consumerTag);
    await end(holder);
    await holder.close();
  }
  const operations: ((queue: string) => Promise<unknown>)[] = [
    (queue) => broker.publish(size, '', queue, { persistent: random.oneIn(2) }),
    () => broker.publish(size, random.pick(['fan0', 'fan1']), '', { persistent: random.oneIn(2) }),
    () => broker.publish(size, 'later', '', { headers: { 'x-delay': 3000 } }),
    () => broker.advance(random.pick([1000, 5000])),
    (queue) => holdAll(queue, (holder) => holder.nackAll(false)),
    (queue) => holdAll(queue, (holder) => holder.nackAll(true)),
    (queue) => holdAll(queue, () => undefined),
    (queue) => holdAll(queue, (holder) => holder.ackAll()),
    () => readStream(broker),
    async (queue) => {
      const definition = { 'max-length': random.pick([0, size / 10]) };
      await vhost.policies.set({
        name: queue,
        pattern: queue,
        definition,
        priority: 0,
        applyTo: 'queues',
        operator: false,
      });
    },
    async (queue) => {
      removed += (await replay(vhost, OPERATOR, queue, {})).moved;
    },
    async (queue) => {
      removed += (await channel.purgeQueue(queue)).messageCount;
    },
  ];
  for (const index of [0, 1, 1, 2, ...Array.from({ length: 10 }, () => random.below(operations.length)), 3, 8]) {
    await operations[index](random.pick(QUEUES));
    await broker.settle();
  }
  await expectOrder(broker);
  expectNoLoss(broker, removed);
  return { ...broker.counts, work: broker.work() };
}

async function readStream({ server, vhost }: MeteredBroker) {
  const reader = await (await Client.connect(server.url)).channel();
  const { messages } = vhost.topology.queues.get('log').stats();
  const offsets: number[] = [];
  await reader.prefetch(65_535);
  await reader.consume('log', ({ properties }) => offsets.push(properties.headers['x-stream-offset']), {
    arguments: { 'x-stream-offset': 'first' },
  });
  while (offsets.length < Math.min(messages, 65_535)) await reader.checkQueue('log');
  expect(offsets).toEqual([...offsets.keys()]);
  await reader.close();
}

/** What came straight from the publisher is still in its order. */
async function expectOrder({ vhost }: MeteredBroker) {
  for (const queue of vhost.topology.queues.values()) {
    const serials: number[] = [];
    await queue.browse(0, ({ message }) => {
      if (!message.annotations && message.exchange !== 'later') serials.push(Number(message.body));
      return true;
    });
    expect(serials, queue.name).toEqual(serials.toSorted((a, b) => a - b));
  }
}

/** Each message that was offered to a queue is still there, or has left it in a way that was counted. */
function expectNoLoss({ vhost, counts }: MeteredBroker, removed: number) {
  const { expired, rejected, overflow, delivery_limit, duplicate } = vhost.drops.totals;
  const kept = [...vhost.topology.queues.values()].map((queue) => queue.backlog?.length ?? queue.stats().messages);
  const gone = [expired, rejected, overflow, delivery_limit, duplicate, ...Object.values(vhost.deadLetters.totals)];
  expect([...kept, ...gone, vhost.traffic.acked, removed].reduce((a, b) => a + b)).toBe(counts.offers);
}

test.for(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'seed %i has no cliff',
  { timeout: 120_000 },
  async (seed) => {
    const [small, large] = [await run(seed, SIZE), await run(seed, 10 * SIZE)];
    expect(large.mostWorkInTurn, 'work in one turn').toBeLessThan(MOST_WORK_IN_TURN);
    expect(large.mostCachedBytes, 'bytes of messages in memory').toBeLessThan(CACHE_BYTES + 16 * 1024 * 1024);
    expect(large.work / small.work, 'growth of the work').toBeLessThan(15);
  },
);
