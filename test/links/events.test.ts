import { expect, test } from 'vitest';
import { ALL, names } from '../management/support.ts';
import { eventually, Site } from './support.ts';

const LISTENING = {
  queues: [{ vhost: '/', name: 'events' }],
  bindings: [
    { vhost: '/', source: 'amq.rabbitmq.event', destination: 'events', destination_type: 'queue', routing_key: '#' },
  ],
};

test("what happens in any vhost is published with RabbitMQ's keys and headers", async () => {
  const site = await Site.start();
  expect(await site.status('POST', '/definitions', LISTENING)).toBe(204);
  await site.restart();
  await site.delete('/queues/%2F/events/contents');
  await site.put('/vhosts/shop');
  await site.user('ann', 'monitoring');
  await site.put('/permissions/shop/ann', ALL);
  await site.with({ authorization: `Basic ${btoa('ann:wrong')}` }).status('GET', '/whoami');
  const connection = await site.connect('ann', 'shop');
  const channel = await connection.createChannel();
  await channel.assertExchange('x', 'topic');
  await channel.assertQueue('q', { exclusive: true });
  await channel.bindQueue('q', 'x', 'k');
  await channel.consume('q', () => {}, { consumerTag: 'c' });
  await connection.close();
  await site.put('/policies/shop/p', { pattern: '^q', definition: { 'max-length': 1 } });
  await site.put('/users/ann', { password: 'new' });
  await site.delete('/users/ann');
  await site.delete('/vhosts/shop');
  await site.server.idle();

  const events = await site.take('events');
  const byAnn = { vhost: 'shop', user_who_performed_action: 'ann' };
  const byGuest = { user_who_performed_action: 'guest' };
  expect(events.slice(0, 21).map(({ fields, properties }) => [fields.routingKey, properties.headers])).toMatchObject([
    ['vhost.created', { name: 'shop', ...byGuest }],
    ['user.created', { name: 'ann', ...byGuest }],
    ['user.tags.set', { name: 'ann', tags: ['monitoring'] }],
    ['permission.created', { user: 'ann', vhost: 'shop', ...ALL }],
    ['user.authentication.failure', { name: 'ann' }],
    ['user.authentication.success', { name: 'ann' }],
    ['connection.created', { user: 'ann', peer_port: expect.any(Number) }],
    ['channel.created', { number: 1, user: 'ann' }],
    ['exchange.created', { name: 'x', type: 'topic', durable: true, ...byAnn }],
    ['queue.created', { name: 'q', exclusive: true, auto_delete: false, ...byAnn }],
    ['binding.created', { source_name: 'x', destination_name: 'q', destination_kind: 'queue', routing_key: 'k' }],
    ['consumer.created', { queue: 'q', consumer_tag: 'c', ack_required: true }],
    ['consumer.deleted', { consumer_tag: 'c' }],
    ['channel.closed', { pid: expect.any(String) }],
    ['binding.deleted', { source_name: 'x' }],
    ['queue.deleted', { name: 'q' }],
    ['connection.closed', { name: expect.stringContaining('->') }],
    ['policy.set', { name: 'p', pattern: '^q', definition: { 'max-length': 1 }, ...byGuest }],
    ['user.password.changed', { name: 'ann' }],
    ['user.deleted', { name: 'ann' }],
    ['vhost.deleted', { name: 'shop' }],
  ]);
  const stamped = { deliveryMode: 2, timestamp: expect.any(Number), headers: { timestamp_in_ms: expect.any(Number) } };
  expect(events[0]).toMatchObject({ content: Buffer.alloc(0), properties: stamped });
});

test('an event with arguments too large for a frame arrives without them', async () => {
  const site = await Site.start();
  await site.post('/definitions', LISTENING);
  await site.declare('large', { note: 'x'.repeat(200_000) });
  const event = await eventually(
    async () =>
      (await site.take('events')).find(({ properties }) => properties.headers?.name === 'large') ?? expect.fail(),
  );
  expect(event.properties.headers).not.toHaveProperty('arguments');
});

test('only one vhost has the exchange, and no client can publish to it', async () => {
  const site = await Site.start({ eventVhost: 'audit' });
  await site.put('/vhosts/audit');
  expect(names(await site.get('/exchanges/%2F'))).not.toContain('amq.rabbitmq.event');
  expect(await site.get('/exchanges/audit/amq.rabbitmq.event')).toMatchObject({
    type: 'topic',
    internal: true,
    durable: true,
  });
  await expect(site.publish('amq.rabbitmq.event', 'user.created', [''], {}, 'audit')).rejects.toThrow();
});
