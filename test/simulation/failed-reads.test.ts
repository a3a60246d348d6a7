import { expect, test, vi } from 'vitest';
import type { RunningServer } from '../../src/server/launch.ts';
import { ARCHIVE_FROM_COUNT, ARCHIVE_FROM_DELAY_MS } from '../../src/store/delays/pending-delays.ts';
import { cancel } from '../crash/activities/delays.ts';
import { Client } from '../crash/client.ts';
import { test as apiTest } from '../management/support.ts';
import { numbered } from '../support/messages.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const ARCHIVED = 300;

const READS = [
  ['a page of the archive', 'get'],
  ['the index of ids', 'range'],
] as const;

/** Fills the archive of the exchange `later`, and makes the next read of this kind fail. */
async function failingArchive(server: RunningServer, read: 'get' | 'range') {
  const client = await Client.connect(server.url);
  const channel = await client.confirmChannel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  const ids = numbered(ARCHIVE_FROM_COUNT + ARCHIVED);
  const options = { persistent: true, headers: { 'x-delay': ARCHIVE_FROM_DELAY_MS } };
  for (const messageId of ids) channel.publish('later', '', Buffer.alloc(0), { ...options, messageId });
  await channel.waitForConfirms();
  const vhost = server.broker.vhosts.get('/');
  vhost.context.cache.freeMemory(Infinity);
  await server.idle();

  const reads = vi.spyOn(vhost.store.keyspace, read).mockRejectedValueOnce(new Error('a simulated failure'));
  return { client, channel, ids, reads, exchange: vhost.topology.exchanges.get('later') };
}

test.for(READS)('a cancellation waits out a failed read of %s', async ([, read]) => {
  const { server, networkClock } = await protocolBroker();
  const { client, channel, ids, reads, exchange } = await failingArchive(server, read);
  const wasPending = cancel(channel, 'later', ids.at(-1));
  await expect.poll(() => reads.mock.calls.length).toBe(1);
  await server.idle();
  networkClock.advance(1000);
  expect(await wasPending).toBe(true);
  expect(exchange.heldCount).toBe(ids.length - 1);
  expect(client.faults).toEqual([]);
});

apiTest('over HTTP, a failed read is refused with its cause, and leaves the message pending', async ({ api }) => {
  const { ids, reads, exchange } = await failingArchive(api.server, 'get');
  const path = `/delayed/%2F/later/${ids.at(-1)}`;
  await expect(api.delete(path)).rejects.toThrow('the store could not be read');
  expect(exchange.heldCount).toBe(ids.length);
  reads.mockRejectedValueOnce(new Error('a simulated failure'));
  expect([await api.status('POST', `${path}/release`), exchange.heldCount]).toEqual([503, ids.length]);
  expect([await api.status('DELETE', path), exchange.heldCount]).toEqual([204, ids.length - 1]);
});
