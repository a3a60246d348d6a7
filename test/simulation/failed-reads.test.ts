import { expect, test, vi } from 'vitest';
import { ARCHIVE_FROM_COUNT, ARCHIVE_FROM_DELAY_MS } from '../../src/store/delays/pending-delays.ts';
import { cancel } from '../crash/activities/delays.ts';
import { Client } from '../crash/client.ts';
import { numbered } from '../support/messages.ts';
import { protocolBroker } from '../support/protocol-broker.ts';

const ARCHIVED = 300;

test.for([
  ['a page of the archive', 'get'],
  ['the index of ids', 'range'],
] as const)('a cancellation waits out a failed read of %s', async ([, read]) => {
  const { server, networkClock } = await protocolBroker();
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
  const wasPending = cancel(channel, 'later', ids.at(-1));
  await expect.poll(() => reads.mock.calls.length).toBe(1);
  await server.idle();
  networkClock.advance(1000);
  expect(await wasPending).toBe(true);
  expect(vhost.topology.exchanges.get('later').heldCount).toBe(ids.length - 1);
  expect(client.faults).toEqual([]);
});
