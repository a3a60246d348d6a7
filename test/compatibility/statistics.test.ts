import { expect, test } from 'vitest';
import { type Api, basic } from '../management/support.ts';
import { MqttClient } from '../support/packet-client.ts';
import { reservePort } from '../support/ports.ts';
import { brokerWith } from './support.ts';

async function scrape(api: Api, path = '') {
  const url = `${api.server.managementUrl}/metrics${path}`;
  const text = await (await fetch(url, { headers: { authorization: basic('guest') } })).text();
  const samples = [...text.matchAll(/^(\w.*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)] as const);
  expect(new Map(samples).size, 'no series comes twice').toBe(samples.length);
  return Object.fromEntries(samples);
}

async function pass(api: Api, seconds: number) {
  for (let left = seconds; left > 0; left -= 5) {
    await api.advance('messageClock', 5000);
    await api.advance('networkClock', 5000);
  }
}

test("a queue tells its owner, its head's timestamp, its consumers' capacity and since when it is idle", async () => {
  const { api, ctl } = await brokerWith();
  const channel = await (await api.connect()).createConfirmChannel();
  await channel.assertQueue('q', { exclusive: true });
  for (const timestamp of [111, 222]) channel.sendToQueue('q', Buffer.from('x'), { timestamp });
  await channel.waitForConfirms();
  const [{ name, peer_port }] = await api.get('/connections');
  const queue = () => api.get('/queues/%2F/q');
  expect(await queue()).toMatchObject({
    head_message_timestamp: 111,
    consumer_capacity: 0,
    owner_pid_details: { name, peer_port },
  });
  expect(await queue()).not.toHaveProperty('idle_since');
  expect((await api.get('/queues'))[0]).not.toHaveProperty('head_message_timestamp');
  expect(await api.get('/queues/detailed')).toMatchObject([{ head_message_timestamp: 111 }]);

  await channel.prefetch(1);
  await channel.consume('q', () => undefined);
  await pass(api, 10);
  expect(await ctl('-s list_queues name head_message_timestamp consumer_utilisation owner_pid')).toBe(
    `q\t111\t0\t${name}\n`,
  );
  expect(Date.parse((await queue()).idle_since)).toBe(Math.floor(api.networkClock.wallNow() - 5000));

  channel.ackAll();
  await channel.checkQueue('q');
  await pass(api, 5);
  expect(await queue()).toMatchObject({ head_message_timestamp: 222, consumer_capacity: 0.5 });
  expect(await queue()).not.toHaveProperty('idle_since');
});

test("a vhost's octets include those of its closed connections, and reset_stats_db forgets only the charts", async () => {
  const { api, ctl } = await brokerWith();
  const connection = await api.connect();
  const [{ recv_oct, send_oct }] = await api.get('/connections');
  expect(await api.get('/vhosts/%2F')).toMatchObject({ recv_oct, send_oct });
  await pass(api, 5);
  await connection.close();
  const vhost = () => api.get('/vhosts/%2F?data_rates_age=60');
  expect((await vhost()).recv_oct_details.samples).toHaveLength(2);
  await ctl('reset_stats_db');
  expect((await vhost()).recv_oct_details.samples).toEqual([]);
  expect((await vhost()).recv_oct).toBeGreaterThan(recv_oct);
  expect(await api.status('DELETE', '/reset/other')).toBe(404);
});

test('the global counters are by protocol, and sizes count from the first scrape', async () => {
  const { api, ctl } = await brokerWith('', { mqttPort: await reservePort() });
  const channel = await (await api.connect()).createConfirmChannel();
  const send = async (...sizes: number[]) => {
    for (const size of sizes) channel.publish('amq.fanout', '', Buffer.alloc(size));
    await channel.waitForConfirms();
  };
  await send(1);
  await scrape(api);
  await send(100, 101);
  const client = new MqttClient(api.server.node.listeners().find(({ protocol }) => protocol === 'mqtt')?.port ?? 0);
  client.send({ cmd: 'connect', protocolVersion: 5, clientId: 'sensor' });
  await client.next();
  await client.publish('t', 'x', { qos: 1 });
  expect(await ctl('-s list_mqtt_connections client_id protocol user')).toBe('sensor\tMQTT 5-0\tguest\n');
  expect(await ctl('-s list_web_mqtt_connections')).toBe('');
  await client.disconnect();
  await expect.poll(() => api.get('/connections')).toHaveLength(1);

  expect(await scrape(api)).toMatchObject({
    'rabbitmq_global_messages_received_total{protocol="amqp091"}': 3,
    'rabbitmq_global_messages_received_confirm_total{protocol="amqp091"}': 3,
    'rabbitmq_global_messages_received_total{protocol="mqtt50"}': 1,
    'rabbitmq_global_publishers{protocol="amqp091"}': 1,
    'rabbitmq_message_size_bytes_bucket{le="100.0"}': 2,
    'rabbitmq_message_size_bytes_bucket{le="5e+07"}': 3,
    rabbitmq_message_size_bytes_sum: 202,
  });
  expect(await ctl('-s message_size_stats')).toMatch(/^up to 100 bytes\t2\t66.67\nup to 1000 bytes\t1\t33.33\n/);
});

test('/metrics/detailed has the families, vhosts and queues that are named', async () => {
  const { api } = await brokerWith();
  await api.put('/vhosts/shop');
  for (const path of ['shop/a', 'shop/b', '%2F/a']) await api.put(`/queues/${path}`);
  await api.post('/exchanges/shop/amq.default/publish', { routing_key: 'a', payload: 'x' });
  await (await api.connect('guest', 'shop')).createChannel();
  const detailed = async (query: string) =>
    Object.entries(await scrape(api, `/detailed?${query}`)).filter(([series]) => !series.includes('_info{'));
  expect(await detailed('')).toEqual([]);
  expect(await detailed('family=queue_coarse_metrics&family=ra_metrics&vhost=shop&queue=a')).toEqual([
    ['rabbitmq_detailed_queue_messages_ready{vhost="shop",queue="a"}', 1],
    ['rabbitmq_detailed_queue_messages_unacked{vhost="shop",queue="a"}', 0],
    ['rabbitmq_detailed_queue_messages{vhost="shop",queue="a"}', 1],
  ]);
  const families =
    'queue_consumer_count queue_metrics channel_metrics connection_churn_metrics vhost_status exchange_bindings';
  expect(Object.fromEntries(await detailed(families.replace(/(\w+) ?/g, 'family=$1&')))).toMatchObject({
    'rabbitmq_detailed_queue_messages_bytes{vhost="shop",queue="a"}': 1,
    rabbitmq_detailed_channels_opened_total: 1,
    'rabbitmq_cluster_vhost_status{vhost="/"}': 1,
    'rabbitmq_cluster_exchange_bindings{vhost="shop",exchange="amq.topic",type="topic"}': 0,
  });
});

test('logins are counted by source only while that is on, and the counts can be reset', async () => {
  const { api, ctl } = await brokerWith();
  const bySource = () => ctl('-s list_node_auth_attempt_stats --by-source');
  await api.connect();
  expect(await bySource()).toBe('');
  await ctl('enable_auth_attempt_source_tracking');
  await expect(api.connect('eve')).rejects.toThrow('403');
  await ctl('disable_auth_attempt_source_tracking');
  await api.connect();
  expect(await bySource()).toBe('127.0.0.1\teve\tamqp091\t1\t1\t0\n');
  await ctl('reset_node_auth_attempt_metrics');
  expect((await bySource()) + (await ctl('-s list_node_auth_attempt_stats'))).toBe('');
});
