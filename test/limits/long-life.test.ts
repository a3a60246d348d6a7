// Counters that a busy broker takes days or months to fill, set to just before their end.
import { expect } from 'vitest';
import type { ClassicQueue } from '../../src/queue/classic/classic-queue.ts';
import type { StreamQueue } from '../../src/queue/stream/stream-queue.ts';
import { ONE_DELIVERY } from '../../src/store/segments/entry-state.ts';
import { type Api, test } from '../management/support.ts';
import { confirmed, send, take } from '../support/messages.ts';

const queueNamed = (api: Api, name: string) => api.server.broker.vhosts.get('/').topology.queues.get(name);

test('a message can be requeued for ever', async ({ api, channel }) => {
  await channel.assertQueue('work');
  await confirmed(channel, '', 'work', 'poison');
  (queueNamed(api, 'work') as ClassicQueue).backlog.head().states.entries[0] += (2 ** 29 - 2) * ONE_DELIVERY;
  for (let round = 0; round < 3; round++) channel.nack(await take(channel, 'work'));
  await channel.checkQueue('work');
  await api.restart();
  const { items } = await api.get('/queues/%2F/work/messages');
  expect(items).toMatchObject([{ payload: 'poison', delivery_count: 2 ** 29 - 1 }]);
});

test('a stream keeps its size limit after 256 TiB have passed through it', async ({ api, channel }) => {
  const limited = { arguments: { 'x-queue-type': 'stream', 'x-max-length-bytes': 100_000 } };
  const sizes = [];
  for (const [name, bytes] of Object.entries({ young: 0, old: 2 ** 48 - 50_000 })) {
    await channel.assertQueue(name, limited);
    const start = { offset: 0, atMs: 0, bytes, bodyBytes: bytes };
    (queueNamed(api, name) as StreamQueue).log.restore({ first: start, end: start });
    send(channel, name, Array(200).fill('x'.repeat(1000)));
    await channel.waitForConfirms();
    await api.server.idle();
    const { messages, message_bytes, stream } = await api.get(`/queues/%2F/${name}`);
    sizes.push([messages, message_bytes, Math.round(stream.stored_bytes / 10_000)]);
  }
  expect(sizes).toEqual([
    [94, 94_000, 10],
    [94, 94_000, 10],
  ]);
});
