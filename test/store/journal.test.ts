import type { ConfirmChannel } from 'amqplib';
import { expect, vi } from 'vitest';
import { KIND } from '../../src/store/keys.ts';
import { Random } from '../crash/random.ts';
import { type GatedBroker, test } from '../simulation/gated-broker.ts';
import { confirmed, numbered, publish, take, text } from '../support/messages.ts';
import { check, garble, recordsOf, salvageInPlace } from './support.ts';

const QUEUES = numbered(20);

async function fanout(broker: GatedBroker, queues = QUEUES, exchange = 'all') {
  const channel = await broker.channel();
  await channel.assertExchange(exchange, 'fanout');
  for (const queue of queues) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, '');
  }
  return channel;
}

async function publishEach(channel: ConfirmChannel, bodies: string[], exchange = 'all') {
  for (const body of bodies) await confirmed(channel, exchange, '', body);
}

const storeOf = (broker: GatedBroker) => broker.server.broker.vhosts.get('/')?.store ?? expect.fail('No vhost');

test('a commit to many queues is a record or two, and each page is written once', async ({ broker }) => {
  const channel = await fanout(broker);
  const commit = vi.spyOn(broker.disk.keyspace(1), 'commit');
  const bodies = numbered(100).map((body) => body.padEnd(700));
  await publishEach(channel, bodies);
  const written = (kind: number) => commit.mock.calls.flat(2).filter(({ key, value }) => value && key[0] === kind);
  expect(written(KIND.page)).toHaveLength(4 * QUEUES.length);
  expect(written(KIND.journal).length).toBeLessThan(2 * bodies.length);
  await broker.crash();
  for (const queue of QUEUES) expect(await broker.drain(queue)).toEqual(bodies);
  await storeOf(broker).committer.flush();
  for (const kind of [KIND.journal, KIND.page, KIND.segmentState])
    expect(await recordsOf(broker.disk, kind)).toEqual([]);
});

test('a few queues do without it, and so do many while a node of the cluster lacks it', async ({ broker }) => {
  const channel = await fanout(broker, QUEUES.slice(0, 15));
  await publishEach(channel, ['few']);
  await fanout(broker);
  vi.spyOn(broker.server.broker.context.features, 'isAvailable').mockReturnValue(false);
  await publishEach(channel, ['many']);
  expect(await recordsOf(broker.disk, KIND.journal)).toEqual([]);
  expect(await recordsOf(broker.disk, KIND.page)).toHaveLength(QUEUES.length);
});

test('queues that stand still do not keep it growing', async ({ broker }) => {
  const idle = QUEUES.map((queue) => `idle-${queue}`);
  await publishEach(await fanout(broker, idle, 'idle'), ['old'], 'idle');
  await publishEach(await fanout(broker), Array(600).fill('x'.repeat(700)));
  const bytes = (await recordsOf(broker.disk, KIND.journal)).reduce((sum, { value }) => sum + value.length, 0);
  expect(bytes).toBeLessThan(4 * 2 ** 20);
  await broker.crash();
  for (const queue of idle) expect(await broker.drain(queue)).toEqual(['old']);
});

test.for([1, 2])('random work and crashes leave every queue as a model says (seed %i)', async (seed, { broker }) => {
  const random = new Random(seed);
  const model = new Map(QUEUES.map((queue) => [queue, [] as string[]]));
  let channel = await fanout(broker);
  const some = () => QUEUES.filter(() => !random.oneIn(12));
  const getAll = (queues: string[]) =>
    Promise.all(
      queues.map(async (queue) => {
        const message = await channel.get(queue);
        expect(message ? text(message) : undefined).toBe(model.get(queue)?.[0]);
        return { queue, message };
      }),
    );
  for (let step = 0; step < 120; step++) {
    // A small cache makes pages leave the journal, and the journal short.
    broker.server.broker.context.cache.limitBytes = seed % 2 ? 400_000 : 2 ** 26;
    const choice = random.below(20);
    if (choice < 11) {
      const body = `${step}`.padEnd(random.pick([10, 10, 900, 3000, 20_000]));
      publish(channel, 'all', '', body);
      for (const bodies of model.values()) bodies.push(body);
    } else if (choice < 14) {
      for (const { queue, message } of await getAll(some())) {
        if (message) channel.ack(message);
        model.get(queue)?.shift();
      }
    } else if (choice < 16) {
      await getAll(some());
      channel.nackAll();
    } else if (choice < 18) {
      const queue = random.pick(QUEUES);
      await (choice === 16
        ? channel.purgeQueue(queue)
        : channel.deleteQueue(queue).then(() => fanout(broker, [queue])));
      model.set(queue, []);
    } else {
      const messageCount = [...model.values()].flat().length;
      expect(await check(broker.disk)).toMatchObject({ findings: [], messageCount });
      channel = await (random.oneIn(3) ? broker.restart() : broker.crash());
    }
    await channel.waitForConfirms();
    await channel.checkQueue('0');
    await storeOf(broker).committer.flush();
  }
  await broker.stop();
  expect(await salvageInPlace(broker.disk)).toEqual([]);
  await broker.start();
  for (const [queue, bodies] of model) expect(await broker.drain(queue)).toEqual(bodies);
});

test('a purge keeps a delivery that only the journal holds', async ({ broker }) => {
  const channel = await fanout(broker);
  await publishEach(channel, ['delivered', 'purged']);
  await take(channel, '0');
  await channel.purgeQueue('0');
  await broker.crash();
  expect(await broker.drain('0')).toEqual(['delivered']);
});

test.for(['damaged', 'missing'])(
  'a %s record stops the start, and a salvage keeps the rest',
  async (how, { broker }) => {
    await publishEach(await fanout(broker), ['first', 'lost', 'last']);
    await broker.stop();
    const [, record = expect.fail('No second record')] = await recordsOf(broker.disk, KIND.journal);
    if (how === 'damaged') await garble(broker.disk, record);
    else await broker.disk.keyspace(1).commit([{ key: record.key, value: undefined }]);
    await expect(broker.start()).rejects.toThrow('record 0f');

    expect(await salvageInPlace(broker.disk)).toContainEqual(expect.stringMatching(/a gap .* held 1 message$/));
    expect(await check(broker.disk)).toMatchObject({ findings: [], messageCount: 2 * QUEUES.length });
    await broker.start();
    for (const queue of QUEUES) expect(await broker.drain(queue)).toEqual(['first', 'last']);
  },
);
