// Messages for so many queues that their copies take several turns.
import { expect, test, vi } from 'vitest';
import { MOST_QUEUES_IN_TURN } from '../../src/broker/router/fan-outs.ts';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import type { Write } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Client } from '../crash/client.ts';
import { numbered } from '../support/messages.ts';
import { RawClient } from '../support/raw-client.ts';
import { type MeteredBroker, meteredBroker } from './metered-broker.ts';

const QUEUES = numbered(MOST_QUEUES_IN_TURN + 500);
const LAST = QUEUES.at(-1);

type Commit = { keyspaceId: number; writes: Write[] };

/** Keeps each commit, so that a test can start a broker on any state that a crash could have left. */
class RecordingEngine extends MemoryEngine {
  readonly commits: Commit[] = [];

  override keyspace(keyspaceId: number) {
    const keyspace = super.keyspace(keyspaceId);
    const commit = (writes: readonly Write[]) => {
      const copies = writes.map(({ key, value }) => ({ key, value: value && Buffer.from(value) }));
      this.commits.push({ keyspaceId, writes: copies });
      return keyspace.commit(writes);
    };
    return Object.assign(Object.create(keyspace), { commit });
  }
}

async function startAfter(commits: Commit[]) {
  const engine = new MemoryEngine();
  for (const { keyspaceId, writes } of commits) await engine.keyspace(keyspaceId).commit(writes);
  const broker = await meteredBroker(engine);
  await broker.advance(1);
  return broker;
}

async function wideBroker(engine?: MemoryEngine) {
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

test('after a crash at any commit, each queue gets a dead letter exactly once', async () => {
  const engine = new RecordingEngine();
  const broker = await wideBroker(engine);
  await broker.channel.assertQueue('source', { deadLetterExchange: 'amq.fanout' });
  await broker.publish(1, '', 'source', { persistent: true });
  await broker.vhost.whenDurable();
  const before = engine.commits.length;
  broker.channel.reject(await broker.channel.get('source'), false);
  await broker.settle();
  await broker.vhost.whenDurable();
  expect(engine.commits.filter(storesFanOut).length).toBeGreaterThan(1);

  for (let count = before; count <= engine.commits.length; count++) {
    const restarted = await startAfter(engine.commits.slice(0, count));
    const { messageCount } = await restarted.channel.checkQueue('source');
    expect(lengthsIn(restarted), `after ${count - before} commits`).toEqual([1 - messageCount]);
    await restarted.vhost.whenDurable();
    expect(await storedPieces(restarted)).toEqual([]);
  }
});

test('a stored fan-out that has lost a piece is counted as damage, and deleted', async () => {
  const engine = new RecordingEngine();
  await (await wideBroker(engine)).publish(1, 'amq.fanout', '', { persistent: true });
  const commits = engine.commits.slice(0, engine.commits.findIndex(storesFanOut) + 1);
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
