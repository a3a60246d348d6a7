import { expect } from 'vitest';
import { names, test } from '../management/support.ts';

const vhost = 'shop';
const binding = (destination: string) => ({ vhost, source: 'amq.topic', destination, destination_type: 'queue' });

/** In the form of `rabbitmqctl export_definitions`, with what RabbitMQ 4.2 takes and Leveret would refuse. */
const EXPORT = {
  rabbit_version: '4.2.5',
  rabbitmq_version: '4.2.5',
  vhosts: [{ name: vhost, limits: [['max-queues', 100]] }],
  policies: [
    { vhost, name: 'twice', pattern: '^(a)\\1', definition: { 'max-length': 1 } },
    { vhost, name: 'long', pattern: '^old', definition: { 'message-ttl': 1e15 } },
  ],
  exchanges: [{ vhost, name: 'plain', type: 'fanout', arguments: { 'hash-header': 5 } }],
  queues: [{ vhost, name: 'old', type: 'quorum', arguments: { 'x-queue-type': 'undefined', 'x-cache-size': 'many' } }],
  bindings: [binding('old'), binding('private'), binding('amq.gen-abc'), { ...binding('old'), source: 'internal' }],
};

test("RabbitMQ's own export imports, and what cannot be taken is named", async ({ api }) => {
  const { skipped } = await api.post('/definitions', EXPORT);
  expect(names(skipped)).toEqual([
    'twice',
    'long',
    'plain',
    'old',
    'amq.topic -> private',
    'amq.topic -> amq.gen-abc',
    'internal -> old',
  ]);
  expect(await api.get('/queues/shop/old')).toMatchObject({ type: 'quorum', policy: 'long' });
  expect(await api.get('/vhost-limits/shop')).toMatchObject([{ value: { 'max-queues': 100 } }]);
  expect(await api.get('/exchanges/shop/amq.topic/bindings/source')).toHaveLength(1);
});

test('a slip that RabbitMQ would refuse too is still refused', async ({ api }) => {
  const slips = [
    { policies: [{ vhost, name: 'p', pattern: '(', definition: { 'max-length': 1 } }] },
    { queues: [{ vhost, name: 'q', arguments: { 'x-max-length': 'many' } }] },
    { vhosts: [{ name: vhost }] },
  ];
  for (const slip of slips) expect(await api.status('POST', '/definitions', { ...EXPORT, ...slip })).toBe(400);
});
