import { expect } from 'vitest';
import { type Api, basic, test } from './support.ts';

async function scrape(api: Api) {
  const response = await fetch(`${api.server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } });
  const samples = (await response.text()).matchAll(/^(\w+_total(?:\{.*\})?) (.*)$/gm);
  return Object.fromEntries([...samples].map(([, series, value]) => [series, Number(value)]));
}

async function useVhost(api: Api, messageCount: number) {
  await api.put('/vhosts/shop');
  await api.put('/queues/shop/q', { durable: true });
  await (await api.connect('guest', 'shop')).createChannel();
  for (let count = 0; count < messageCount; count++) {
    for (const key of ['q', 'nowhere'])
      await api.post('/exchanges/shop/amq.default/publish', { routing_key: key, payload: '' });
  }
}

test.for([
  ['a queue is deleted', ['DELETE /queues/shop/q']],
  ['a vhost is deleted', ['DELETE /vhosts/shop']],
  ['the broker is stopped and started', ['POST /node/stop-app', 'POST /node/start-app']],
] as const)('no counter falls when %s', async ([, requests], { api }) => {
  await useVhost(api, 3);
  const before = await scrape(api);
  for (const request of requests) await api.send(...(request.split(' ') as [string, string]));
  await useVhost(api, 1);
  const after = await scrape(api);
  for (const [series, value] of Object.entries(before)) expect(after[series], series).toBeGreaterThanOrEqual(value);
  expect(after).toMatchObject({
    'rabbitmq_global_messages_received_total{protocol="amqp091"}': 8,
    rabbitmq_connections_opened_total: 2,
    rabbitmq_channels_opened_total: 2,
    'rabbitmq_queue_messages_published_total{vhost="shop",queue="q"}': 4,
    'leveret_messages_dropped_total{vhost="shop",reason="unroutable"}': 4,
  });
});
