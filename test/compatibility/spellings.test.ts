import { hostname } from 'node:os';
import { expect, test, vi } from 'vitest';
import { listenerProtocolFor } from '../../src/management/resources/health/protocol-names.ts';
import { listenersOf } from '../../src/management/resources/nodes/view.ts';
import { inspectConfig } from '../../src/server/config/load-config.ts';
import { fileWith } from '../support/folders.ts';
import { brokerWith, ctl } from './support.ts';

test.each([
  ['amqp', 'AMQP amqp091 amqp0.9.1 amqp0-9-1 amqp0_9_1'],
  ['amqp/ssl', 'amqps amqp/ssl'],
  ['mqtt', 'mqtt3.1.1 mqtt311 mqtt5'],
  ['stomp/ssl', 'stomps stomp+tls'],
  ['http', 'http http1.1 http_api management management_ui ui'],
  ['https', 'https'],
  ['http/prometheus', 'prometheus http/prometheus'],
  ['http/web-stomp', 'webstomp web_stomp http/web-stomp'],
  ['https/web-mqtt', 'webmqtt/tls web-mqtt+ssl https/web-mqtt'],
])('the check for a listener knows the other names of %s', (protocol, aliases) => {
  expect(new Set(aliases.split(' ').map(listenerProtocolFor))).toEqual(new Set([protocol]));
});

test("a node answers to RabbitMQ's default name for its host, and to no other host's", async () => {
  const { api } = await brokerWith();
  for (const route of ['/nodes/NODE', '/nodes/NODE/memory', '/healthchecks/node/NODE', '/auth/attempts/NODE']) {
    expect(await api.status('GET', route.replace('NODE', `rabbit@${hostname()}`)), route).toBe(200);
    expect(await api.status('GET', route.replace('NODE', 'rabbit@elsewhere')), route).toBe(404);
  }
  const question = `{rabbit:is_running('rabbit@${hostname()}'), rabbit:is_running(rabbit@elsewhere)}.`;
  expect(await ctl(['eval', question])).toBe('{true,false}\n');
});

test('commands read the arguments that they are given', async () => {
  await brokerWith('heartbeat = 7');
  expect(await ctl(['eval', 'application:get_env(rabbit, heartbeat, 60).'])).toBe('7\n');
  await expect(ctl('rebalance qourum')).rejects.toThrow('one of all, classic, quorum, stream');
});

test('os_env hides a variable that it does not know, and an address with a password', async () => {
  await brokerWith();
  vi.stubEnv('RABBITMQ_CREDENTIALS', 'app hunter2');
  vi.stubEnv('RABBITMQ_HOST', 'app:hunter2@mq');
  const printed = await ctl('os_env');
  expect(printed).toContain('RABBITMQ_CREDENTIALS=(hidden)\n');
  expect(printed).not.toContain('hunter2');
});

const inspected = (terms: string, environment = {}) =>
  inspectConfig(new Map([['data-dir', '/data']]), {
    RABBITMQ_ADVANCED_CONFIG_FILE: fileWith(`[${terms}].`, 'advanced.config'),
    ...environment,
  });

test('frame_max = 0 and the TLS versions of the application ssl do not stop the start', () => {
  expect(inspected("{ssl, [{versions, ['tlsv1.2']}]}, {rabbit, [{frame_max, 0}]}").config?.frameMaxBytes).toBe(2 ** 27);
  expect(inspected("{ssl, [{protocol_version, ['tlsv1.3']}]}").config).toBeUndefined();
});

test.each(['LOG', 'LOGS', 'LOG_BASE', 'KEEP_PID_FILE_ON_EXIT'])('RABBITMQ_%s is not ignored in silence', (suffix) => {
  const name = `RABBITMQ_${suffix}`;
  expect(inspected('', { [name]: 'x' }).findings).toContainEqual(expect.objectContaining({ name, verdict: 'ignored' }));
});

test("an operator policy is imported in the form that some releases' export_definitions gives it", async () => {
  const { api } = await brokerWith();
  const value = { pattern: '^amq', definition: [['expires', 1800]], priority: 1, 'apply-to': 'queues' };
  const parameters = [{ vhost: '/', component: 'operator_policy', name: 'ttl', value }];
  await ctl(['import_definitions', fileWith(JSON.stringify({ rabbitmq_version: '4.1.4', parameters }), 'all.json')]);
  expect(await api.get('/operator-policies')).toMatchObject([{ name: 'ttl', definition: { expires: 1800 } }]);
});

test('a node tells how many queues it has made', async () => {
  const { api, admin } = await brokerWith();
  await admin('declare queue name=q');
  expect(await api.get('/nodes')).toMatchObject([{ queue_created: 1, queue_deleted: 0 }]);
});

test('a listener of any protocol says whether it has TLS', () => {
  const protocols = ['mqtt', 'mqtt/ssl', 'http/web-stomp', 'https/web-stomp', 'https/prometheus'];
  const control = { listeners: () => protocols.map((protocol) => ({ protocol })) };
  expect(listenersOf({ control } as never).map(({ tls }) => tls)).toEqual([false, true, false, true, true]);
});

test('disabling a plugin whose work is always on says that it goes on', async () => {
  const file = fileWith('[rabbitmq_shovel].', 'enabled_plugins');
  const printed = await ctl(['plugins', 'disable', 'rabbitmq_shovel', '--offline', '--enabled-plugins-file', file]);
  expect(printed).toContain('rabbitmq_shovel is built in, and goes on working');
});
