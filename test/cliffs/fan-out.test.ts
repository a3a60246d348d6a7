// Messages for so many queues that their copies take several turns.
import { expect, onTestFinished, test, vi } from 'vitest';
import { MOST_QUEUES_IN_TURN } from '../../src/broker/router/fan-outs.ts';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import type { Engine, Write } from '../../src/store/kv/engine.ts';
import { openLmdb } from '../../src/store/kv/lmdb.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Client } from '../crash/client.ts';
import { folderWith } from '../support/folders.ts';
import { numbered } from '../support/messages.ts';
import { RawClient } from '../support/raw-client.ts';
import { type MeteredBroker, meteredBroker } from './metered-broker.ts';

const QUEUES = numbered(MOST_QUEUES_IN_TURN + 500);
const LAST = QUEUES.at(-1);

type Commit = { keyspaceId: number; writes: Write[] };

/** Keeps each commit, so that a test can start a broker on any state that a crash could have left. */
function recordCommits(engine: Engine): Commit[] {
  const commits: Commit[] = [];
  const keyspaceOf = engine.keyspace.bind(engine);
  engine.keyspace = (keyspaceId) => {
    const keyspace = keyspaceOf(keyspaceId);
    return {
      get: (key) => keyspace.get(key),
      range: (range) => keyspace.range(range),
      keys: (range) => keyspace.keys(range),
      commit(writes) {
        commits.push({
          keyspaceId,
          writes: writes.map(({ key, value }) => ({ key, value: value && Buffer.from(value) })),
        });
        return keyspace.commit(writes);
      },
    };
  };
  return commits;
}

async function startAfter(commits: Commit[]) {
  const folder = folderWith();
  const crashed = await openLmdb(folder);
  for (const { keyspaceId, writes } of commits) await crashed.keyspace(keyspaceId).commit(writes);
  await crashed.close();
  return startIn(folder);
}

async function startIn(folder: string) {
  const engine = await openLmdb(folder);
  const broker = await meteredBroker(engine);
  await broker.advance(1);
  return { ...broker, folder, engine };
}

async function wideBroker(engine?: Engine) {
  const broker = await meteredBroker(engine);
  const client = await RawClient.connect(broker.server.url);
  for (const queue of QUEUES) {
    client.send(1, 'queue.declare', { queue, durable: true, nowait: true });
    client.send(1, 'queue.bind', { queue, exchange: 'amq.fanout', nowait: true });
  }
  await client.call(1, 'queue.declare', { queue: LAST, durable: true });
  client.destroy();
  return broker;
}

const lengthsIn = ({ vhost }: MeteredBroker) => [
  ...new Set(QUEUES.map((name) => vhost.topology.queues.get(name).readyCount)),
];
const storedPieces = ({ vhost }: MeteredBroker) =>
  vhost.store.keyspace.keys({ ...under(keyOf(KIND.fanOut)), limit: 10 });
const storesFanOut = ({ writes }: Commit) => writes.some(({ key, value }) => key[0] === KIND.fanOut && value);

async function commitsUpToFanOut() {
  const engine = new MemoryEngine();
  const commits = recordCommits(engine);
  await (await wideBroker(engine)).publish(1, 'amq.fanout', '', { persistent: true });
  return commits.slice(0, commits.findIndex(storesFanOut) + 1);
}

test('a publish takes several turns, and is confirmed when every queue has it', async () => {
  const broker = await wideBroker();
  const lengthsAtConfirm = new Promise((resolve) =>
    broker.channel.publish('amq.fanout', '', Buffer.from('x'), {}, () => resolve(lengthsIn(broker))),
  );
  expect(await lengthsAtConfirm).toEqual([1]);
  expect(broker.counts.mostWorkInTurn).toBeLessThan(MOST_QUEUES_IN_TURN);
});

test('a later message of the same transaction does not overtake it', async () => {
  const { server, channel, settle } = await wideBroker();
  const client = await RawClient.connect(server.url);
  await client.call(1, 'tx.select');
  client.publish(1, { exchange: 'amq.fanout', routingKey: '' }, 'wide');
  client.publish(1, { exchange: '', routingKey: LAST }, 'narrow');
  await client.call(1, 'tx.commit');
  client.destroy();
  await settle();
  const got = [await channel.get(LAST), await channel.get(LAST), await channel.get(LAST)];
  expect(got.map((message) => message && String(message.content))).toEqual(['wide', 'narrow', false]);
});

test('once its transaction is committed, another connection finds it in any queue', async () => {
  const { server, channel } = await wideBroker();
  const client = await RawClient.connect(server.url);
  await client.call(1, 'tx.select');
  for (const body of numbered(3)) client.publish(1, { exchange: 'amq.fanout', routingKey: '' }, body);
  await client.call(1, 'tx.commit');
  expect(await channel.purgeQueue(LAST)).toEqual({ messageCount: 3 });
  await client.call(1, 'basic.qos');
  client.destroy();
  expect(await channel.get(LAST)).toBe(false);
});

test('a full queue among them still refuses the publish', async () => {
  const broker = await wideBroker();
  const channel = await (await Client.connect(broker.server.url)).confirmChannel();
  await channel.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
  await channel.bindQueue('full', 'amq.fanout', '');
  channel.publish('amq.fanout', '', Buffer.from('x'), {}, () => undefined);
  await expect(channel.waitForConfirms()).rejects.toThrow('nacked');
  expect(lengthsIn(broker)).toEqual([1]);
  expect(broker.vhost.drops.totals.overflow).toBe(1);
});

test('after a crash at any commit on LMDB, each queue gets a dead letter exactly once', async () => {
  const engine = await openLmdb(folderWith());
  const commits = recordCommits(engine);
  const broker = await wideBroker(engine);
  await broker.channel.assertQueue('source', { deadLetterExchange: 'amq.fanout' });
  await broker.publish(1, '', 'source', { persistent: true });
  await broker.vhost.whenDurable();
  const before = commits.length;
  // A commit is full after some hundred copies, so there are several however slow the disk is.
  const { committer } = broker.vhost.store;
  const weigh = committer.weigh.bind(committer);
  committer.weigh = () => weigh(16_000);
  broker.channel.reject(await broker.channel.get('source'), false);
  await broker.settle();
  await broker.vhost.whenDurable();
  expect(commits.filter(storesFanOut).length).toBeGreaterThan(1);

  for (let count = before; count <= commits.length; count++) {
    const restarted = await startAfter(commits.slice(0, count));
    const { messageCount } = await restarted.channel.checkQueue('source');
    expect(lengthsIn(restarted), `after ${count - before} commits`).toEqual([1 - messageCount]);
    await restarted.vhost.whenDurable();
    expect(await storedPieces(restarted)).toEqual([]);
  }
});

test('the copies that a start makes after a crash are marked as redelivered, since a consumer may have had them', async () => {
  const { channel } = await startAfter(await commitsUpToFanOut());
  channel.publish('amq.fanout', '', Buffer.from('new'));
  const got = [await channel.get(LAST), await channel.get(LAST)];
  expect(got.map((message) => (message ? message.fields.redelivered : undefined))).toEqual([true, false]);
});

test('those copies keep their mark through a clean restart', async () => {
  const { server, engine, folder } = await startAfter(await commitsUpToFanOut());
  await server.close();
  await engine.close();
  const { channel } = await startIn(folder);
  expect(await channel.get(LAST)).toMatchObject({ fields: { redelivered: true } });
});

test.for([
  ['publishes', { exchange: 'amq.fanout', routingKey: '' }, 1],
  ['large publishes', { exchange: 'amq.fanout', routingKey: '' }, 15_000],
  ['publishes that expire at once', { exchange: '', routingKey: 'wide' }, 1],
] as const)('a steady stream of such %s starves no dead letter, delayed message or confirm', async ([, to, bytes]) => {
  const { server, channel, vhost, counts, messageClock } = await wideBroker();
  await channel.assertQueue('wide', { messageTtl: 0, deadLetterExchange: 'amq.fanout' });
  await channel.assertQueue('target');
  await channel.assertQueue('source', { messageTtl: 10, deadLetterExchange: '', deadLetterRoutingKey: 'target' });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('target', 'later', '');
  channel.sendToQueue('source', Buffer.from('expired'));
  channel.publish('later', '', Buffer.from('delayed'), { headers: { 'x-delay': 10 } });
  await channel.waitForConfirms();

  const publishers = await Promise.all(numbered(3).map(() => RawClient.connect(server.url)));
  onTestFinished(() => publishers.forEach((client) => void client.destroy()));
  for (const client of publishers) await client.call(1, 'confirm.select');
  const copiesAtArrivals: number[] = [];
  const target = vhost.topology.queues.get('target');
  vhost.observers.add({
    offered(_message, queue) {
      if (queue === target) copiesAtArrivals.push(counts.offers);
      if (counts.offers === 2 * QUEUES.length) setImmediate(() => messageClock.advance(10));
    },
  });
  for (const client of publishers) for (const _ of numbered(20)) client.publish(1, to, 'x'.repeat(bytes));
  await Promise.all(publishers.map((client) => client.expect('basic.ack')));
  // How many of the 60 fan-outs come first depends on the sockets. What is starved waits for all of them.
  expect(counts.offers).toBeLessThan(12 * QUEUES.length);
  await expect.poll(() => copiesAtArrivals.length).toBe(2);
  expect(Math.max(...copiesAtArrivals)).toBeLessThan(12 * QUEUES.length);
});

test('a dead letter and a delay that are being read from the disk do not wait for a fan-out that begins meanwhile', async () => {
  const { channel, vhost, messageClock, settle } = await meteredBroker();
  await channel.assertQueue('target');
  await channel.assertQueue('source', { messageTtl: 10, deadLetterExchange: '', deadLetterRoutingKey: 'target' });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('target', 'later', '');
  channel.sendToQueue('source', Buffer.from('expired'), { persistent: true });
  channel.publish('later', '', Buffer.from('delayed'), { persistent: true, headers: { 'x-delay': 10 } });
  await channel.waitForConfirms();
  vhost.context.cache.freeMemory(Infinity);
  await settle();
  messageClock.advance(10);
  vhost.store.pacer.hold(() => undefined);
  await settle();
  expect(await channel.checkQueue('target')).toMatchObject({ messageCount: 2 });
});

test('a queue that has read its dead letter in vain, since another began a fan-out, goes first the next time', async () => {
  const broker = await wideBroker();
  const { channel, vhost } = broker;
  await channel.assertQueue('target');
  await channel.assertQueue('wide', { messageTtl: 10, deadLetterExchange: 'amq.fanout' });
  await channel.assertQueue('narrow', { messageTtl: 11, deadLetterExchange: '', deadLetterRoutingKey: 'target' });
  await broker.publish(5, '', 'wide');
  await broker.publish(1, '', 'narrow');
  vhost.context.cache.freeMemory(Infinity);
  await broker.settle();
  const sources: string[] = [];
  vhost.observers.add({ died: (_message, { queue }) => sources.push(queue.name) });
  await broker.advance(20);
  expect(sources).toEqual(['wide', 'narrow', 'wide', 'wide', 'wide', 'wide']);
});

test('queues whose dead letters go to very many queues take turns with those whose do not', async () => {
  const broker = await wideBroker();
  const { channel, vhost } = broker;
  await channel.assertQueue('target');
  for (const [index, deadLetterExchange] of ['amq.fanout', '', 'amq.fanout'].entries()) {
    const options = { messageTtl: 10 + index, deadLetterExchange, deadLetterRoutingKey: 'target' };
    await broker.publish(5, '', (await channel.assertQueue(`source ${index}`, options)).queue);
  }
  const sources: string[] = [];
  vhost.observers.add({ died: (_message, { queue }) => sources.push(queue.name) });
  await broker.advance(20);
  expect(sources.lastIndexOf('source 1')).toBeLessThan(10);
  expect(lengthsIn(broker)).toEqual([10]);
  expect(broker.counts.mostWorkInTurn).toBeLessThan(MOST_QUEUES_IN_TURN);
});

test('a stored fan-out that has lost a piece is counted as damage, and deleted', async () => {
  const commits = await commitsUpToFanOut();
  const { keyspaceId, writes } = commits.at(-1);
  const { key } = writes.find((write) => write.key[0] === KIND.fanOut);
  const restarted = await startAfter([...commits, { keyspaceId, writes: [{ key, value: undefined }] }]);
  expect(restarted.vhost.drops.totals.damaged).toBe(1);
  expect(await storedPieces(restarted)).toEqual([]);
});

test('while a node of the cluster could not finish it, a fan-out is made in one turn', async () => {
  const broker = await wideBroker();
  vi.spyOn(broker.server.broker.context.features, 'isAvailable').mockReturnValue(false);
  await broker.publish(1, 'amq.fanout', '', { persistent: true });
  expect(broker.counts.mostWorkInTurn).toBe(QUEUES.length);
});
