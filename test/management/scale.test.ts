import { get } from 'node:http';
import { expect } from 'vitest';
import { basic, test } from './support.ts';

const QUEUES = 100_000;

test('AMQP requests are answered all the while that 100,000 queues are listed', { timeout: 120_000 }, async ({
  api,
  channel,
}) => {
  await api.post('/definitions', { queues: Array.from({ length: QUEUES }, (_, index) => ({ name: `q${index}` })) });

  /** Counts round trips, before the first byte of the answer and after it. Work done in one go would allow a handful. */
  async function roundTripsDuring(path: string) {
    const trips = { before: 0, after: 0, bytes: 0 };
    let phase: 'before' | 'after' | undefined = 'before';
    get(`${api.server.managementUrl}${path}`, { headers: { authorization: basic('guest') } }, (response) => {
      phase = 'after';
      response.on('data', (chunk) => {
        trips.bytes += chunk.length;
      });
      response.on('end', () => {
        phase = undefined;
      });
    });
    while (phase) {
      trips[phase]++;
      await channel.checkQueue('q1');
    }
    return trips;
  }

  const listing = await roundTripsDuring('/api/queues?sort=messages');
  expect(listing.bytes).toBeGreaterThan(QUEUES * 500);
  expect(listing.before).toBeGreaterThan(10);
  expect(listing.after).toBeGreaterThan(50);
  expect((await roundTripsDuring('/metrics')).after).toBeGreaterThan(10);
  expect(await api.get('/queues?page=1&page_size=1&sort_reverse=true&columns=name')).toMatchObject({
    items: [{ name: 'q99999' }],
    total_count: QUEUES,
  });
});
