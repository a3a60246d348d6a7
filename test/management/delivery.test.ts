import { expect } from 'vitest';
import { textField } from '../../src/codec/field-values.ts';
import { forRabbitMq } from '../../src/definitions/for-rabbitmq.ts';
import { brokerWith } from '../compatibility/support.ts';
import { numbered, publish, send, take, text } from '../support/messages.ts';
import { type Api, basic, test } from './support.ts';

const JOBS = '/queues/%2F/jobs';

const stateOf = async (api: Api) => (await api.get(JOBS)).state;
const metrics = async ({ server }: Api) =>
  (await fetch(`${server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } })).text();

test('a paused queue takes publishes and acks, and delivers nothing until it is resumed', async ({ api, channel }) => {
  await channel.assertQueue('jobs');
  send(channel, 'jobs', 'before');
  const held = await take(channel, 'jobs');
  const received: string[] = [];
  await channel.consume('jobs', (message) => message && received.push(text(message)));
  expect([await api.status('PUT', `${JOBS}/pause`), await api.status('PUT', `${JOBS}/pause`)]).toEqual([204, 204]);
  send(channel, 'jobs', numbered(2));
  channel.ack(held);
  expect([await channel.get('jobs'), received]).toEqual([false, []]);
  expect(await api.get(JOBS)).toMatchObject({ state: 'paused', messages: 2, consumers: 1 });
  expect(await metrics(api)).toContain('leveret_queue_paused{vhost="/",queue="jobs"} 1');
  await api.put(`${JOBS}/resume`);
  await expect.poll(() => received).toEqual(numbered(2));
});

test('a pause outlives a restart, and an export carries it to a new queue', async ({ api }) => {
  await api.put(JOBS, { durable: true });
  await api.put(`${JOBS}/pause`);
  await api.restart();
  expect(await stateOf(api)).toBe('paused');
  const exported = await api.get('/definitions');
  expect(forRabbitMq(exported, false).left_out).toEqual(["queue 'jobs' in vhost '/': its pause"]);
  await api.put(`${JOBS}/resume`);
  await api.post('/definitions', exported);
  await api.restart();
  expect(await stateOf(api)).toBe('running');
  await api.delete(JOBS);
  await api.post('/definitions', exported);
  expect(await stateOf(api)).toBe('paused');
});

test('an invalid limit that an earlier release has stored unchecked has no effect', async ({ api }) => {
  const { definitions, store } = api.server.broker.vhosts.get('/');
  const given = new Map([['x-rate-limit', textField('10/s')]]);
  definitions.put(store.nextId(), {
    kind: 'queue',
    name: 'jobs',
    type: 'classic',
    autoDelete: false,
    arguments: given,
  });
  await api.restart();
  expect(await api.get(JOBS)).toMatchObject({ state: 'running', effective_settings: [] });
});

test('a stream has no pause', async ({ api }) => {
  await api.put(JOBS, { durable: true, arguments: { 'x-queue-type': 'stream' } });
  expect(await api.send('PUT', `${JOBS}/pause`)).toMatchObject({
    status: 400,
    text: expect.stringContaining('no pause'),
  });
});

test('a pause needs the configure permission, and the groups need read', async ({ api }) => {
  await api.put(JOBS, { arguments: { 'x-group-by': 'routing-key' } });
  const statuses = async (name: string, permissions: object) => {
    const user = await api.user(name, 'management', permissions);
    return [await user.status('PUT', `${JOBS}/pause`), await user.status('GET', `${JOBS}/groups`)];
  };
  expect(await statuses('reader', { read: '.*', write: '.*' })).toEqual([401, 200]);
  expect(await statuses('owner', { configure: '.*' })).toEqual([204, 401]);
  expect(await api.status('PUT', '/queues/%2F/missing/pause')).toBe(404);
});

test('a policy limits a live queue, whose state names the limit', async ({ api, channel }) => {
  await channel.assertQueue('jobs');
  send(channel, 'jobs', numbered(5));
  const limit = (definition: object) => api.put('/policies/%2F/p', { pattern: 'jobs', definition });
  await limit({ 'rate-limit': 1, 'rate-interval': 500 });
  await take(channel, 'jobs');
  expect(await stateOf(api)).toBe('rate-limited');
  expect(await metrics(api)).toContain('leveret_queue_limited{vhost="/",queue="jobs"} 1');
  await api.advance('messageClock', 500);
  expect(await stateOf(api)).toBe('running');
  await limit({ 'max-unacked': 1 });
  expect(await stateOf(api)).toBe('unacked-limited');
  expect((await api.send('PUT', '/policies/%2F/p', { pattern: '', definition: { 'group-by': 'x' } })).text).toContain(
    "not valid for 'group-by'",
  );
});

test('the groups with the longest backlog are shown with what they wait for', async ({ api, channel }) => {
  await channel.assertQueue('jobs', { arguments: { 'x-delayed-retry-min': 1000 } });
  await channel.bindQueue('jobs', 'amq.fanout', '');
  expect(await api.status('GET', `${JOBS}/groups`)).toBe(400);
  await api.put('/policies/%2F/p', { pattern: 'jobs', definition: { 'group-by': 'routing-key' } });
  for (const key of 'abaaabbcd') publish(channel, 'amq.fanout', key);
  channel.nack(await take(channel, 'jobs'));
  await channel.prefetch(1);
  await channel.consume('jobs', () => undefined, { consumerTag: 'worker' });
  await channel.checkQueue('jobs');
  expect(await api.get(`${JOBS}/groups?page_size=3`)).toMatchObject({
    group_by: 'routing-key',
    exact: true,
    items: [
      { key: 'a', messages: 4, waits_for: 'retry', consumer_tag: null },
      { key: 'b', messages: 2, waits_for: 'ack', consumer_tag: 'worker' },
      { key: 'c', messages: 1, waits_for: 'consumer' },
    ],
  });
  await api.put(`${JOBS}/pause`);
  expect((await api.get(`${JOBS}/groups`)).items[2].waits_for).toBe('queue');
});

test('leveretctl pauses and resumes a queue, and lists its groups', async () => {
  const { api, ctl } = await brokerWith();
  await api.put(JOBS, { arguments: { 'x-group-by': 'routing-key' } });
  const message = { routing_key: 'jobs', payload: '', payload_encoding: 'string', properties: {} };
  await api.post('/exchanges/%2F/amq.default/publish', message);
  await ctl('pause_queue jobs');
  expect(await ctl('-s list_queues name state')).toBe('jobs\tpaused\n');
  await ctl('resume_queue jobs');
  expect(await ctl('-s list_groups jobs --page-size 5')).toBe('jobs\t1\tconsumer\t\t\n');
});
