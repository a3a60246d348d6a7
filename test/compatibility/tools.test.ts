// The requests that other people's tools send, and the fields that they read from the answers.
import { expect } from 'vitest';
import { test } from '../management/support.ts';

const numbers = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, expect.any(Number)]));
/** Go refuses a fraction where it expects an integer. */
const integers = (names: string) =>
  Object.fromEntries(names.split(' ').map((name) => [name, expect.toSatisfy(Number.isInteger)]));
const rates = (names: string) =>
  Object.fromEntries(names.split(' ').map((name) => [`${name}_details`, numbers('rate')]));

test('Telegraf', async ({ api, channel }) => {
  await channel.assertQueue('q');
  const traffic = {
    ...integers('ack deliver deliver_get publish redeliver'),
    ...rates('ack deliver deliver_get publish redeliver'),
  };
  expect(await api.get('/overview')).toMatchObject({
    message_stats: { ...traffic, ...integers('return_unroutable') },
    object_totals: integers('channels connections consumers exchanges queues'),
    queue_totals: integers('messages messages_ready messages_unacknowledged'),
    listeners: expect.arrayContaining([expect.objectContaining({ protocol: 'amqp' })]),
  });
  const [node] = await api.get('/nodes');
  expect(node).toMatchObject({
    ...integers('disk_free disk_free_limit fd_total fd_used mem_limit mem_used proc_total proc_used run_queue'),
    ...integers('sockets_total sockets_used uptime'),
    ...{ running: true, mem_alarm: false, disk_free_alarm: expect.any(Boolean) },
  });
  expect((await api.get(`/nodes/${node.name}/memory`)).memory).toMatchObject({
    ...integers('binary other_proc'),
    total: integers('rss'),
  });
  expect(await api.get('/queues')).toMatchObject([
    {
      ...integers('messages messages_ready messages_unacknowledged consumers'),
      ...integers('message_bytes message_bytes_ready message_bytes_unacknowledged'),
      ...{
        vhost: '/',
        node: node.name,
        durable: true,
        auto_delete: false,
        consumer_utilisation: 0,
        message_stats: traffic,
      },
    },
  ]);
  expect((await api.get('/exchanges'))[0].message_stats).toMatchObject({
    ...integers('publish_in publish_out'),
    ...rates('publish_in publish_out'),
  });
  expect(await api.get('/federation-links')).toEqual([]);
});

test('KEDA', async ({ api, channel }) => {
  for (const name of ['jobs.a', 'other']) await channel.assertQueue(name);
  channel.sendToQueue('jobs.a', Buffer.from('x'));
  await channel.waitForConfirms();
  const queue = {
    name: 'jobs.a',
    messages: 1,
    messages_ready: 1,
    messages_unacknowledged: 0,
    message_stats: rates('publish deliver_get'),
  };
  expect(await api.get('/queues/%2F/jobs.a')).toMatchObject(queue);
  const matching = (pattern: string) =>
    api.get(`/queues/%2F?page=1&use_regex=true&pagination=false&name=${pattern}&page_size=100`);
  expect(await matching('%5Ejobs%5C.')).toMatchObject({ items: [queue], page_count: 1 });
  expect(await matching('none')).toMatchObject({ items: [], page_count: 0 });
});

test("Terraform's provider reads back what it has put, and takes 404 for deleted", async ({ api }) => {
  const permissions = { configure: '.*', write: '^w', read: '^r' };
  const policy = { pattern: '.*', priority: 1, 'apply-to': 'queues', definition: { 'max-length': 5 } };
  const shovel = {
    'src-uri': ['amqp:///tf'],
    'src-protocol': 'amqp091',
    'src-queue': 'a',
    'dest-uri': ['amqp:///tf'],
    'dest-protocol': 'amqp091',
    'dest-queue': 'b',
    'ack-mode': 'on-confirm',
    'reconnect-delay': 1,
    'src-delete-after': 'never',
  };
  const upstream = {
    uri: ['amqp://127.0.0.1:1'],
    'prefetch-count': 1000,
    'reconnect-delay': 5,
    'ack-mode': 'on-confirm',
    'trust-user-id': false,
    'max-hops': 1,
  };
  const resources: [path: string, body: object, readBack?: object][] = [
    ['/vhosts/tf', { description: 'd', tags: [], tracing: false, default_queue_type: 'classic' }],
    ['/users/ann', { password: 'x', tags: ['management'] }, { name: 'ann', tags: ['management'] }],
    ['/permissions/tf/ann', permissions],
    [
      '/topic-permissions/tf/ann',
      { exchange: 'amq.topic', write: '^w', read: '' },
      [{ user: 'ann', vhost: 'tf', write: '^w' }],
    ],
    ['/exchanges/tf/x', { type: 'topic', durable: true, auto_delete: false, arguments: { 'alternate-exchange': 'y' } }],
    ['/queues/tf/q', { durable: true, auto_delete: false, arguments: { 'x-message-ttl': 5000 } }],
    ['/policies/tf/p', policy],
    ['/operator-policies/tf/p', policy],
    ['/parameters/shovel/tf/s', { value: shovel }],
    ['/parameters/federation-upstream/tf/u', { value: upstream }],
  ];
  for (const [path, body, readBack = body] of resources) {
    await api.put(path, body);
    expect(await api.get(path), path).toMatchObject(readBack);
  }
  await api.put('/vhost-limits/tf/max-queues', { value: 9 });
  expect(await api.get('/vhost-limits/tf')).toEqual([{ vhost: 'tf', value: { 'max-queues': 9 } }]);

  const { headers } = await api.send('POST', '/bindings/tf/e/x/q/q', { routing_key: 'a.#', arguments: { k: 'v' } });
  const key = decodeURIComponent(headers.get('location')?.split('/').at(-1) ?? '');
  expect(await api.get('/bindings/tf/e/x/q/q')).toMatchObject([{ properties_key: key, destination_type: 'queue' }]);
  await api.delete(`/bindings/tf/e/x/q/q/${encodeURIComponent(key)}`);
  for (const [path] of resources.toReversed()) {
    await api.delete(path);
    expect(await api.status('GET', path), path).toBe(404);
  }
});

test("MassTransit's harness makes a vhost and empties it, and its endpoints delay through a fanout", async ({
  api,
}) => {
  await api.put('/vhosts/test');
  const channel = await (await api.connect('guest', 'test')).createConfirmChannel();
  await channel.assertExchange('order', 'fanout');
  await channel.assertExchange('order_delay', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  const queueArguments = {
    'x-queue-type': 'quorum',
    'x-quorum-initial-group-size': 3,
    'x-single-active-consumer': true,
    'x-consumer-timeout': { '!': 'long', value: 60_000 },
  };
  await channel.assertQueue('order', { arguments: queueArguments });
  await channel.bindExchange('order', 'order_delay', '');
  await channel.bindQueue('order', 'order', '');
  channel.publish('order_delay', '', Buffer.from('{}'), { headers: { 'x-delay': { '!': 'long', value: 1000 } } });
  await channel.waitForConfirms();
  await api.advance('messageClock', 1000);
  expect(await channel.checkQueue('order')).toMatchObject({ messageCount: 1 });

  const own = async (kind: string) =>
    (await api.get(`/${kind}/test`)).map(({ name }: never) => name).filter((name: string) => /^(?!amq\.)./.test(name));
  for (const name of await own('exchanges')) await channel.deleteExchange(name);
  for (const name of await own('queues')) await channel.deleteQueue(name);
  expect([await own('exchanges'), await own('queues')]).toEqual([[], []]);
});

test('Spring AMQP finds the node of a queue, and tells refusals apart by code, class, method and text', async ({
  api,
  channel,
}) => {
  await channel.assertQueue('q');
  await channel.consume('q', () => undefined, { exclusive: true });
  expect(await api.get('/aliveness-test/%2F')).toEqual({ status: 'ok' });
  expect((await api.get('/queues/%2F/q')).node).toBe((await api.get('/overview')).node);
  expect(await channel.checkQueue('amq.rabbitmq.reply-to')).toMatchObject({ consumerCount: 1 });

  const connection = await api.connect();
  const another = async () => (await connection.createChannel()).on('error', () => undefined);
  await expect((await another()).checkQueue('none')).rejects.toMatchObject({ code: 404, classId: 50, methodId: 10 });
  await expect((await another()).checkExchange('none')).rejects.toMatchObject({ code: 404, classId: 40, methodId: 10 });
  await expect((await another()).assertQueue('q', { durable: false })).rejects.toMatchObject({
    code: 406,
    classId: 50,
    methodId: 10,
  });
  await expect((await another()).assertExchange('amq.topic', 'direct')).rejects.toMatchObject({
    code: 406,
    classId: 40,
    methodId: 10,
  });
  const refusal = { code: 403, classId: 60, methodId: 20, message: expect.stringContaining('exclusive') };
  await expect((await another()).consume('q', () => undefined)).rejects.toMatchObject(refusal);
});
