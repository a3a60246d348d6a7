import { randomInt } from 'node:crypto';
import { expect, vi } from 'vitest';
import { test } from './support.ts';

vi.mock('node:crypto', { spy: true });

test('an import does not go through all vhosts for each new one', async ({ api }) => {
  const { vhosts } = api.server.broker;
  // The first request starts the sampling of statistics, which makes scans of its own.
  await api.get('/whoami');
  await api.server.idle();
  const scans = [vi.spyOn(vhosts, 'specs'), vi.spyOn(vhosts, 'loaded')];
  await api.post('/definitions', { vhosts: Array.from({ length: 200 }, (_, index) => ({ name: `v${index}` })) });

  for (const { mock } of scans) expect(mock.calls.length).toBeLessThan(10);
  expect(vhosts.loaded()).toHaveLength(201);
});

test('a new vhost never gets the keyspace of another, even of one in the same import', async ({ api }) => {
  for (const id of [7, 7, 8, 8, 7, 9]) vi.mocked(randomInt).mockImplementationOnce(() => id);
  await api.post('/definitions', { vhosts: [{ name: 'a' }, { name: 'b' }] });
  await api.put('/vhosts/c');

  expect(['a', 'b', 'c'].map((name) => api.server.broker.vhosts.spec(name)?.keyspaceId)).toEqual([7, 8, 9]);
});
