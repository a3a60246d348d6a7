// The middle of a long queue is folded in memory. Whatever reaches into it must find each message in its place.
import { expect, test, vi } from 'vitest';
import { KIND, keyOf, under } from '../../src/store/keys.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Client } from '../crash/client.ts';
import { startOn } from '../faults/filled-store.ts';
import { numbered } from '../support/messages.ts';

const IDS = numbered(1200);
/** Two to a page. */
const BODY_BYTES = 8000;

async function longQueue(persistent: boolean) {
  const engine = new MemoryEngine();
  const { server, networkClock } = await startOn({ engine }, { messageCacheBytes: 64 * 1024 });
  const channel = await (await Client.connect(server.url)).confirmChannel();
  await channel.assertQueue('long');
  for (const id of IDS) channel.sendToQueue('long', Buffer.from(id.padEnd(BODY_BYTES)), { persistent });
  await channel.waitForConfirms();
  await server.idle();
  const vhost = server.broker.vhosts.get('/');
  const queue = vhost.topology.queues.get('long');

  const visit = async (offset: number, limit: number, act = (_queued, _id: string) => {}) => {
    const ids: string[] = [];
    await queue.browse(offset, (queued) => {
      ids.push(String(queued.message.body).trimEnd());
      act(queued, ids.at(-1));
      return ids.length < limit;
    });
    return ids;
  };
  const storedCount = async (kind: number) =>
    (await engine.keyspace(1).keys({ ...under(keyOf(kind)), limit: Infinity })).length;
  return { server, networkClock, channel, queue, visit, storedCount };
}

test.for([true, false])(
  '600 pages cost a few objects, and browse from anywhere (persistent: %s)',
  async (persistent) => {
    const { queue, visit } = await longQueue(persistent);
    expect([...queue.backlog.walk()].length).toBeLessThan(20);
    for (const offset of [701, 511, 512, 0, 1197])
      expect(await visit(offset, 5)).toEqual(IDS.slice(offset, offset + 5));
    expect(await visit(0, Infinity)).toEqual(IDS);
  },
);

test('a read ahead leaves room in a small cache for the page that was asked for', async () => {
  const { server, channel } = await longQueue(true);
  const load = vi.spyOn(server.broker.vhosts.get('/').segments, 'load');
  for (const id of IDS.slice(0, 2)) {
    expect(String((await channel.get('long', { noAck: true })).content).trimEnd()).toBe(id);
    await server.idle();
  }
  expect(load).toHaveBeenCalledOnce();
});

test('a walk that empties pages as it goes misses nothing', async () => {
  const { visit } = await longQueue(true);
  const isKept = (id: string) => Number(id) % 7 === 0;
  expect(await visit(0, Infinity, (queued, id) => isKept(id) || queued.remove())).toEqual(IDS);
  expect(await visit(0, Infinity)).toEqual(IDS.filter(isKept));
});

test.for([
  ['stored', true, KIND.page],
  ['spilled', false, KIND.spilledPage],
] as const)('a purge frees every %s page', async ([, persistent, kind]) => {
  const { server, channel, storedCount } = await longQueue(persistent);
  expect(await storedCount(kind)).toBeGreaterThan(590);
  await channel.purgeQueue('long');
  await server.idle();
  expect([await storedCount(kind), await storedCount(KIND.segmentState)]).toEqual([0, 0]);
});

test('acks that nobody waits for are stored after 10 ms', async () => {
  const { server, networkClock, channel, storedCount } = await longQueue(true);
  const storedAfter = async (ms: number) => {
    networkClock.advance(ms);
    await server.idle();
    return storedCount(KIND.page);
  };
  await channel.get('long');
  channel.ack(await channel.get('long'), true);
  await channel.checkQueue('long');
  expect([await storedAfter(9), await storedAfter(1)]).toEqual([600, 599]);
});
