import fc from 'fast-check';
import { expect, test as plainTest, vi } from 'vitest';
import type { DelayedExchange } from '../../src/broker/delay/delayed-exchange.ts';
import { encodeIdTable, MOST_PAGES, pagesWith } from '../../src/store/delays/archive/run-format.ts';
import { compareDue, type DuePlace, START } from '../../src/store/delays/delay-records.ts';
import { inDueOrder } from '../../src/store/delays/due-order.ts';
import { ARCHIVE_FROM_COUNT } from '../../src/store/delays/pending-delays.ts';
import { KIND } from '../../src/store/keys.ts';
import { Random } from '../crash/random.ts';
import { type GatedBroker, test } from '../simulation/gated-broker.ts';
import { publish, text } from '../support/messages.ts';
import { check, garble, recordsOf, salvageInPlace } from './support.ts';

const MINUTE_MS = 60_000;
const ARCHIVE_KINDS = [KIND.delayIntake, KIND.delayRun, KIND.delayRunPage, KIND.delayRunIds];

/** A delayed exchange, and what it should hold. */
async function delayedOn(broker: GatedBroker) {
  let channel = await broker.channel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('due');
  await channel.bindQueue('due', 'later', '');
  let model: { id: string; dueAtMs: number; persistent: boolean }[] = [];
  let sent = 0;
  const vhost = () => broker.server.broker.vhosts.get('/') ?? expect.fail('No vhost');
  const inDueOrder = () => model.sort((a, b) => a.dueAtMs - b.dueAtMs);
  const delayed = {
    ids: () => inDueOrder().map(({ id }) => id),
    scheduler: () => (vhost().topology.exchanges.get('later') as DelayedExchange).scheduler,
    /** As when the message cache needs the room. */
    async endRun() {
      broker.server.broker.context.cache.freeMemory(Infinity);
      await vhost().store.committer.flush();
    },
    async schedule(count: number, delayMs: () => number, persistent = true) {
      for (let n = 0; n < count; n++) {
        const [id, delay] = [`${sent++}`, delayMs()];
        publish(channel, 'later', '', id, { messageId: id, persistent, headers: { 'x-delay': delay } });
        model.push({ id, dueAtMs: broker.clock.now() + delay, persistent });
      }
      await channel.waitForConfirms();
    },
    async cancel(ids: string[]) {
      const counts = await Promise.all(ids.map((id) => delayed.scheduler().cancel(id, () => true)));
      expect(counts).toEqual(ids.map((id) => model.filter((each) => each.id === id).length));
      model = model.filter(({ id }) => !ids.includes(id));
    },
    async crash() {
      await broker.server.idle();
      channel = await broker.crash();
      model = model.filter(({ persistent }) => persistent);
    },
    /** Returns the bodies that have arrived. */
    async arrivals() {
      await broker.server.idle();
      const bodies: string[] = [];
      const { consumerTag } = await channel.consume('due', (message) => message && bodies.push(text(message)), {
        noAck: true,
      });
      await broker.server.idle();
      await channel.cancel(consumerTag);
      await vhost().store.committer.flush();
      return bodies;
    },
    async expectDueAfter(ms: number) {
      broker.clock.advance(ms);
      const due = inDueOrder().filter(({ dueAtMs }) => dueAtMs <= broker.clock.now());
      model = model.slice(due.length);
      expect(await delayed.arrivals()).toEqual(due.map(({ id }) => id));
      expect(delayed.scheduler().count).toBe(model.length);
    },
  };
  await delayed.schedule(ARCHIVE_FROM_COUNT, () => 1000 * MINUTE_MS);
  return delayed;
}

const archiveOf = async ({ disk }: GatedBroker) =>
  (await Promise.all(ARCHIVE_KINDS.map((kind) => recordsOf(disk, kind)))).flat();

test.for([1, 2])('random delays, cancels and crashes go as a model says (seed %i)', async (seed, { broker }) => {
  const random = new Random(seed);
  const delayed = await delayedOn(broker);
  expect(await archiveOf(broker)).toEqual([]);
  for (let step = 0; step < 40; step++) {
    const choice = random.below(10);
    if (choice < 4) {
      const delayMs = () => 1 + random.below(40) * 15_000 + random.below(3);
      await delayed.schedule(random.pick([5, 700]), delayMs, !random.oneIn(4));
      if (random.oneIn(2)) await delayed.endRun();
    } else if (choice < 6) {
      await delayed.expectDueAfter(random.below(8) * 15_000 + random.below(3));
    } else if (choice < 8) {
      const ids = delayed.ids().slice(0, 1500);
      await delayed.cancel([...new Set(Array.from({ length: 30 }, () => random.pick(ids))), 'unknown']);
    } else if (choice < 9) {
      const { items } = await delayed.scheduler().page(100, 1500);
      expect(items.map(({ messageId }) => messageId)).toEqual(delayed.ids().slice(100, 1600));
      const found: unknown[] = [];
      for (let after: DuePlace | undefined = START; after; ) {
        const search = { test: () => true, after, mostScanned: 997, isAbandoned: () => false };
        const step = await delayed.scheduler().page(0, 1500, undefined, search);
        found.push(...step.items.map(({ messageId }) => messageId));
        after = step.last;
      }
      expect(found).toEqual(delayed.ids());
    } else {
      expect((await check(broker.disk)).findings).toEqual([]);
      await delayed.crash();
    }
  }
  await delayed.expectDueAfter(20 * MINUTE_MS);
  expect(await archiveOf(broker)).toEqual([]);
});

test('scheduling writes a few records for many messages, and a cancel reads one page', async ({ broker }) => {
  const random = new Random(1);
  const delayed = await delayedOn(broker);
  const commit = vi.spyOn(broker.disk.keyspace(1), 'commit');
  await delayed.schedule(17_000, () => MINUTE_MS + random.below(100 * MINUTE_MS));
  expect(await recordsOf(broker.disk, KIND.delayRun)).toHaveLength(1);
  expect(commit.mock.calls.flat(2).length).toBeLessThan(17_000 / 10);
  const get = vi.spyOn(broker.disk.keyspace(1), 'get');
  await delayed.cancel(['9000']);
  expect(get).toHaveBeenCalledOnce();
});

test('a lookup that is open sees a message that is scheduled meanwhile', async ({ broker }) => {
  const delayed = await delayedOn(broker);
  const lookup = await delayed.scheduler().lookUp(`${ARCHIVE_FROM_COUNT}`);
  await delayed.schedule(1, () => MINUTE_MS);
  expect(lookup.pending()).toHaveLength(1);
  lookup.close();
});

test('messages with one due time keep their order, and a deleted exchange leaves nothing', async ({ broker }) => {
  const delayed = await delayedOn(broker);
  for (const minutes of [1, 2, 1, 1]) {
    await delayed.endRun();
    await delayed.schedule(600, () => minutes * MINUTE_MS);
  }
  await delayed.expectDueAfter(MINUTE_MS - 1);
  await delayed.expectDueAfter(1);
  await delayed.schedule(1, () => MINUTE_MS);
  await (await broker.channel()).deleteExchange('later');
  await broker.server.idle();
  expect(await archiveOf(broker)).toEqual([]);
});

test('a damaged page is dropped and counted, and the rest arrive', async ({ broker }) => {
  const delayed = await delayedOn(broker);
  await delayed.schedule(1000, () => MINUTE_MS);
  await delayed.endRun();
  await garble(broker.disk, (await recordsOf(broker.disk, KIND.delayRunPage))[1]);
  const { findings } = await check(broker.disk);
  broker.clock.advance(MINUTE_MS);
  const lostCount = 1000 - (await delayed.arrivals()).length;
  expect(broker.server.broker.vhosts.get('/')?.drops.totals.damaged).toBe(lostCount);
  expect(findings).toContain(`vhost "/": exchange "later": ${lostCount} delayed messages cannot be read`);
  expect(await archiveOf(broker)).toEqual([]);
});

test.for(['delayRun', 'delayRunIds'] as const)('a salvage makes a damaged %s record anew', async (kind, { broker }) => {
  const delayed = await delayedOn(broker);
  await delayed.schedule(1000, () => MINUTE_MS);
  await delayed.endRun();
  await garble(broker.disk, (await recordsOf(broker.disk, KIND[kind]))[0]);
  expect(await salvageInPlace(broker.disk)).toHaveLength(2);
  await delayed.crash();
  await delayed.cancel(['5000']);
  await delayed.expectDueAfter(MINUTE_MS);
});

test('a crash after any commit on the way out loses and repeats nothing', async ({ broker }) => {
  const random = new Random(1);
  const delayed = await delayedOn(broker);
  for (let run = 0; run < 4; run++) {
    await delayed.endRun();
    await delayed.schedule(600, () => MINUTE_MS + random.below(MINUTE_MS));
  }
  const disk = broker.disk.keyspace(1);
  const commit = disk.commit.bind(disk);
  for (let round = 0; round < 6; round++) {
    let commitsLeft = 1 + round;
    const spy = vi.spyOn(disk, 'commit').mockImplementation((writes) => {
      if (--commitsLeft === 0) broker.gate.cut();
      return commit(writes);
    });
    broker.clock.advance(round === 0 ? MINUTE_MS + 10_000 : 10_000);
    await broker.server.idle();
    spy.mockRestore();
    await delayed.crash();
  }
  await delayed.expectDueAfter(0);
});

plainTest.for([3, 2 ** 30, 2 ** 39, 2 ** 39 + 2, 2 ** 47])('a run is sorted when its times span %d ms', (spanMs) => {
  const random = new Random(1);
  const timesMs = [0, 1, Math.floor(spanMs / 3), spanMs - 2, spanMs - 1].map((ms) => 1.8e12 + ms);
  const places = Array.from({ length: 16_383 }, (_, id) => ({ dueAtMs: random.pick(timesMs), id }));
  const idsOf = (sorted: DuePlace[]) => sorted.map(({ id }) => id).join();
  expect(idsOf(inDueOrder(places))).toBe(idsOf(places.toSorted(compareDue)));
});

plainTest('an id table gives the pages of a hash, however unevenly its hashes are spread', () => {
  const anyHash = fc.integer({ min: 1, max: 2 ** 24 - 1 });
  const hash = fc.oneof(anyHash, fc.constantFrom(1, 2, 2 ** 23, 2 ** 24 - 2, 2 ** 24 - 1));
  const rows = fc.array(fc.tuple(hash, fc.nat(MOST_PAGES - 1)), { maxLength: 600, size: 'max' });
  const property = fc.property(rows, hash, (rows, other) => {
    const table = encodeIdTable(rows.map(([hash, page]) => hash * MOST_PAGES + page));
    for (const sought of [other, ...rows.slice(0, 20).map(([hash]) => hash)]) {
      const pages = rows.filter(([hash]) => hash === sought).map(([, page]) => page);
      expect(pagesWith(table, sought)).toEqual([...new Set(pages)].sort((a, b) => a - b));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a listing keeps its messages when their pages are reused', async ({ broker }) => {
  const delayed = await delayedOn(broker);
  await delayed.schedule(600, () => MINUTE_MS);
  const ids = delayed.ids().slice(0, 600);
  const [intake] = delayed.scheduler().pending.archive.sources(START);
  await delayed.endRun();
  await delayed.schedule(1200, () => MINUTE_MS);
  const listed: unknown[] = [];
  for await (const slice of intake.slices) listed.push(...slice.map(({ messageId }) => messageId));
  expect(listed).toEqual(ids);
});
