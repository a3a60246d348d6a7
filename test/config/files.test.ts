import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inspectConfig, loadConfig } from '../../src/server/config/load-config.ts';
import { folderWith } from '../support/folders.ts';

const flagsFor = (files: Record<string, string | Buffer>) => new Map([['config', join(folderWith(files), 'rabbitmq')]]);
const load = (files: Record<string, string | Buffer>) => loadConfig(flagsFor(files), {}).config;
const withArguments = (text: string) => loadConfig(new Map(), { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: text }).config;

test('Erlang arguments take atoms and tuples, and several pairs after one flag', () => {
  expect(withArguments('-rabbit consumer_timeout undefined').consumerTimeoutMs).toBe(Number.MAX_SAFE_INTEGER);
  expect(
    withArguments('-rabbit vm_memory_high_watermark {absolute,500000000} disk_free_limit {mem_relative,0.1}'),
  ).toMatchObject({ memoryLimit: { bytes: 500_000_000 }, diskFreeLimit: { share: 0.1 } });
});

test('a file of Erlang terms may have its extension in capitals', () => {
  const file = join(folderWith({ 'RABBITMQ.CONFIG': '[{rabbit, [{heartbeat, 7}]}].' }), 'RABBITMQ.CONFIG');
  expect(loadConfig(new Map([['config', file]]), {}).config.heartbeatSeconds).toBe(7);
});

test.for(['advanced.config', 'rabbitmq.config'])('%s is read', (name) => {
  const terms = '[{rabbit, [{heartbeat, 0}]}, {rabbitmq_management, [{load_definitions, "/a.json"}]}].';
  const files = { ...(name === 'advanced.config' && { 'rabbitmq.conf': '' }), [name]: terms };
  expect(load(files)).toMatchObject({ heartbeatSeconds: 0, definitions: '/a.json' });
});

test('includes, files as values, earlier keys and fenced values', () => {
  const config = load({
    'rabbitmq.conf': "default_user = app\ninclude more/*.conf\ndefault_vhost = '''\n a # b\n'''\nchannel_max = 2",
    'more/a.conf': 'default_pass = $(<secret)\nchannel_max = 1',
    'more/b.conf': 'heartbeat = 7\nhandshake_timeout = $(heartbeat)000',
    'more/secret': 'hunter2\r\n',
  });
  expect(config).toMatchObject({ defaultPassword: 'hunter2', defaultVhost: 'a # b', channelMax: 2 });
  expect(config.handshakeTimeoutMs).toBe(7000);
  expect(() => load({ 'rabbitmq.conf': 'include rabbitmq.conf' })).toThrow('included more than once');
});

test('the metrics plugin opens its usual port, unless a key shuts it', () => {
  const portWith = (line: string) =>
    load({ 'rabbitmq.conf': line, enabled_plugins: '[rabbitmq_prometheus].' }).metricsPort;
  expect(['', 'prometheus.tcp.listener = none', 'prometheus.ssl.port = 1'].map(portWith)).toEqual([
    15692,
    undefined,
    undefined,
  ]);
});

test("a plugin's dependencies count as enabled", () => {
  const { plugins, managementPort } = load({ 'rabbitmq.conf': '', enabled_plugins: '[rabbitmq_shovel_management].' });
  expect(plugins).toEqual(expect.arrayContaining(['rabbitmq_shovel', 'rabbitmq_management']));
  expect(managementPort).toBe(15_672);
});

test.for<[string, (text: string) => string | Buffer]>([
  ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['CR alone', (text) => text.replaceAll('\n', '\r')],
  ['blank lines and trailing spaces', (text) => `\n\n${text.replaceAll('\n', ' \t\n\n')}`],
  ['UTF-16LE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['UTF-16BE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
])('every file gives the same with %s', ([, save]) => {
  const files = {
    'rabbitmq.conf': save('# Ours\ndefault_pass = café\n'),
    'advanced.config': save('% Ours\n[{rabbit, [\n{heartbeat, 0}]}].\n'),
    enabled_plugins: save('[rabbitmq_prometheus].\n'),
  };
  expect(load(files)).toMatchObject({ defaultPassword: 'café', heartbeatSeconds: 0, plugins: ['rabbitmq_prometheus'] });
});

test('any term as the value of any key gives a finding, and never an exception', () => {
  const keys = ['tcp_listeners', 'ssl_options', 'loopback_users', 'default_permissions', 'cluster_nodes', 'log', 'x'];
  const leaves = ['1', '-1.5', 'none', 'true', 'ip', 'versions', '"a"', '<<"(">>', "'__proto__'", '#{}'];
  const { term } = fc.letrec<{ term: string }>((tie) => {
    const members = fc.array(tie('term'), { maxLength: 4 });
    const [list, tuple] = [members.map((all) => `[${all}]`), members.map((all) => `{${all}}`)];
    return { term: fc.oneof({ maxDepth: 3 }, fc.constantFrom(...leaves), list, tuple) };
  });
  const property = fc.property(fc.constantFrom(...keys, 'disk_free_limit', 'default_limits'), term, (key, value) => {
    const { config, findings } = inspectConfig(new Map(), { RABBITMQ_SERVER_START_ARGS: `-rabbit ${key} ${value}` });
    expect(config === undefined).toBe(findings.some(({ verdict }) => verdict === 'refused'));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
