import { expect, test, vi } from 'vitest';
import { PAGE_BYTES } from '../../src/store/records.ts';
import { Random } from '../crash/random.ts';
import { numbered } from '../support/messages.ts';
import { CACHE_BYTES, meteredBroker } from './metered-broker.ts';

const BODY = Buffer.alloc(4000);
const MESSAGES_PER_PAGE = Math.floor(PAGE_BYTES / BODY.length);
const PAGES = Math.ceil((8 * CACHE_BYTES) / PAGE_BYTES);

test('when random TTLs of a queue on disk have run out, each page is read about once', async () => {
  const { channel, vhost, advance, settle } = await meteredBroker();
  const random = new Random(1);
  await channel.assertQueue('work');
  for (let left = PAGES * MESSAGES_PER_PAGE; left > 0; left--)
    channel.sendToQueue('work', BODY, { persistent: true, expiration: 1 + random.below(1000) });
  await channel.waitForConfirms();
  await settle();

  const loads = vi.spyOn(vhost.segments, 'load');
  await advance(1000);
  expect(vhost.drops.totals.expired).toBe(PAGES * MESSAGES_PER_PAGE);
  const pagesRead = loads.mock.calls.reduce((sum, [segments]) => sum + segments.length, 0);
  expect(pagesRead).toBeGreaterThan(PAGES / 2);
  expect(pagesRead).toBeLessThan(1.2 * PAGES);
});

test('with one TTL for all, dead letters keep their order when only the later pages are in memory', async () => {
  const { channel, vhost, advance, settle } = await meteredBroker();
  await channel.assertQueue('dead');
  await channel.assertQueue('work', { messageTtl: 1000, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  const ids = numbered(4 * MESSAGES_PER_PAGE);
  for (const messageId of ids) {
    channel.sendToQueue('work', BODY, { persistent: true, messageId });
    await channel.waitForConfirms();
    if (messageId === ids[0]) await advance(1);
  }
  await advance(999);
  const { page } = vhost.topology.queues.get('work').backlog.firstDue().states;
  vhost.context.cache.release(page);
  page.evict();
  await settle();
  await advance(1);
  const arrived = [];
  for (let got = await channel.get('dead'); got; got = await channel.get('dead'))
    arrived.push(got.properties.messageId);
  expect(arrived).toEqual(ids);
});
