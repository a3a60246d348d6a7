import { expect } from 'vitest';
import { type Api, test } from './support.ts';

async function declareBoth(api: Api) {
  for (const type of ['classic', 'quorum']) {
    await api.put(`/queues/%2F/${type}`, { durable: true, arguments: { 'x-queue-type': type } });
  }
}

test.for([
  [{ 'delivery-limit': 2 }, 'all', ['quorum']],
  [{ 'delivery-limit': 2, 'dead-letter-exchange': 'dead' }, 'queues', ['quorum']],
  [{ 'delivery-limit': 2 }, 'classic_queues', ['classic']],
  [{ 'delivery-limit': 2, 'delayed-retry-min': 10 }, 'queues', ['classic', 'quorum']],
  [{ 'delivery-limit': 2, 'cache-size': 10 }, 'all', ['classic', 'quorum']],
  [{ 'delivery-limit': 2, 'dead-letter-strategy': 'at-most-once', 'cache-size': 10 }, 'all', ['quorum']],
  [{ 'queue-master-locator': 'random' }, 'all', ['classic']],
  [{ 'queue-version': 2 }, 'all', ['classic', 'quorum']],
  [{ 'stream-filter-size-bytes': 32 }, 'all', ['classic', 'quorum']],
  [{ 'max-age': '1D' }, 'all', []],
] as const)('%j for %s reaches %j, as its preview says', async ([definition, applyTo, reached], { api }) => {
  await declareBoth(api);
  await api.put('/policies/%2F/own', { pattern: '', definition: { 'max-length': 9 } });
  const policy = { pattern: '^(classic|quorum)$', priority: 1, 'apply-to': applyTo, definition };
  const { items } = await api.post('/policy-preview/%2F', policy);
  expect(items.filter(({ applies }: { applies: boolean }) => applies)).toMatchObject(
    reached.map((name) => ({ name, policy: 'own', applies: true })),
  );

  await api.put('/policies/%2F/new', policy);
  await api.restart();
  for (const { name, policy } of await api.get('/queues')) {
    expect(policy, name).toBe(reached.some((type) => type === name) ? 'new' : 'own');
  }
});

test("an operator policy with a delivery limit leaves classic queues' own in place", async ({ api }) => {
  await declareBoth(api);
  await api.put('/operator-policies/%2F/cap', { pattern: '', definition: { 'max-length': 9 } });
  await api.put('/operator-policies/%2F/limit', { pattern: '', priority: 1, definition: { 'delivery-limit': 1 } });
  expect(await api.get('/queues')).toMatchObject([{ operator_policy: 'cap' }, { operator_policy: 'limit' }]);
});

test('the preview of a lower priority shows that another policy would take over', async ({ api }) => {
  await api.put('/queues/%2F/orders');
  await api.put('/policies/%2F/first', { pattern: 'orders', priority: 5, definition: { 'max-length': 1 } });
  await api.put('/policies/%2F/second', { pattern: 'orders', priority: 3, definition: { 'max-length': 2 } });
  const { items } = await api.post('/policy-preview/%2F', { name: 'first', pattern: 'orders', priority: 1 });
  expect(items).toMatchObject([{ name: 'orders', policy: 'first', policy_after: 'second', applies: false }]);
});
