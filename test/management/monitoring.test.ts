import { once } from 'node:events';
import { expect } from 'vitest';
import { type Api, basic, test } from './support.ts';

const metricsUrl = ({ server }: Api) =>
  `http://127.0.0.1:${server.node.listeners().find(({ protocol }) => protocol === 'http/prometheus')?.port}`;

test('the metrics count messages, drops and commits, and a name cannot break a line', async ({ api, channel }) => {
  const name = 'a"\\b';
  await api.put(`/queues/%2F/${encodeURIComponent(name)}`, { durable: true });
  channel.sendToQueue(name, Buffer.from('x'), { persistent: true });
  channel.sendToQueue('nowhere', Buffer.from('x'));
  await channel.waitForConfirms();
  await api.advance('messageClock', 2500);

  const lines = (await (await fetch(`${metricsUrl(api)}/metrics`)).text()).trimEnd().split('\n');
  expect(lines).toEqual(
    expect.arrayContaining([
      'rabbitmq_connections 1',
      'rabbitmq_global_messages_received_total{protocol="amqp091"} 2',
      'rabbitmq_queue_messages_ready{vhost="/",queue="a\\"\\\\b"} 1',
      'leveret_queue_oldest_message_age_seconds{vhost="/",queue="a\\"\\\\b"} 2.5',
      'leveret_messages_dropped_total{vhost="/",reason="unroutable"} 1',
      expect.stringMatching(/^leveret_commit_duration_seconds_bucket\{le="\+Inf"\} [1-9]/),
    ]),
  );
  for (const line of lines)
    expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="([^"\\]|\\.)*",?)+\})? [\d.e+-]+)$/);
});

test('the metrics need a monitor on the management port, and their own port serves nothing else', async ({ api }) => {
  const status = async (url: string, user: string) =>
    (await fetch(url, { headers: { authorization: basic(user) } })).status;
  await api.user('ann', 'management');
  expect(await status(`${api.server.managementUrl}/metrics`, 'ann')).toBe(401);
  expect(await status(`${api.server.managementUrl}/metrics`, 'guest')).toBe(200);
  for (const path of ['/', '/api/overview']) expect(await status(metricsUrl(api) + path, 'guest')).toBe(404);
});

test.for([
  ['memory-limit', { bytes: 1 }, { share: 1 }, 'low on memory'],
  ['disk-free-limit', { bytes: 8e15 }, { bytes: 1 }, 'low on disk'],
] as const)(
  'an alarm from the %s fails the health check and stops publishing',
  async ([limit, raise, clear, cause], { api, channel }) => {
    await api.put(`/node/${limit}`, raise);
    const failed = { status: 503, body: { reason: expect.stringContaining(cause) } };
    expect(await api.send('GET', '/health/checks/alarms')).toMatchObject(failed);
    expect(await api.send('GET', '/aliveness-test/%2F')).toMatchObject(failed);
    expect(await api.send('POST', '/exchanges/%2F/amq.direct/publish', { routing_key: '', payload: '' })).toMatchObject(
      failed,
    );
    channel.sendToQueue('q', Buffer.from(''));
    await once(channel.connection, 'blocked');
    await api.put(`/node/${limit}`, clear);
    await channel.waitForConfirms();
    expect(await api.get('/health/checks/local-alarms')).toEqual({ status: 'ok' });
  },
);

test('a stopped broker says so, and still checks logins', async ({ api }) => {
  expect(await api.status('GET', '/health/checks/protocol-listener/mqtt')).toBe(503);
  await api.post('/node/stop-app');
  for (const path of ['/queues', '/health/checks/ready-to-serve-clients', '/health/checks/protocol-listener/amqp']) {
    expect(await api.status('GET', path), path).toBe(503);
  }
  expect(await api.get('/node')).toMatchObject({ running: false });
  expect(await api.with({}).status('POST', '/node/start-app')).toBe(401);
  await api.post('/node/start-app');
  await api.get('/health/checks/ready-to-serve-clients');
});

test('rates and commit times cover what happened before the first request', async ({ api, channel }) => {
  await channel.assertQueue('orders');
  for (const count of [10, 40]) {
    for (let sent = 0; sent < count; sent++) channel.sendToQueue('orders', Buffer.from('x'), { persistent: true });
    await channel.waitForConfirms();
    await api.advance('networkClock', 5000);
  }
  const { rate, samples } = (await api.get('/queues/%2F/orders?msg_rates_age=60')).message_stats.publish_details;
  expect(rate).toBe(8);
  expect(samples.map(({ sample }) => sample)).toEqual([50, 10, 0]);

  const timedCommits = async () => {
    const metrics = await (await fetch(`${metricsUrl(api)}/metrics`)).text();
    return Number(/^leveret_commit_duration_seconds_count (\d+)/m.exec(metrics)?.[1]);
  };
  expect(await timedCommits()).toBe(api.server.broker.commits.commitCount);

  await api.post('/node/stop-app');
  const atStop = api.server.broker.commits.commitCount;
  await api.post('/node/start-app');
  await api.put('/queues/%2F/more', { durable: true });
  await api.server.idle();
  expect(await timedCommits()).toBe(atStop + api.server.broker.commits.commitCount);
});
