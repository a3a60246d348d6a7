import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { fileWith, folderWith } from '../support/folders.ts';

const load = (flags: Record<string, string>, environment = {}) =>
  loadConfig(new Map(Object.entries(flags)), environment);
const fromFile = (content: string | Buffer, environment = {}) =>
  load({ config: fileWith(content) }, environment).config;

describe('sources', () => {
  test('a flag beats the environment, which beats the file', () => {
    const config = fileWith('management.tcp.port = 1\n');
    expect(load({ config }).config.managementPort).toBe(1);
    expect(load({ config }, { LEVERET_MANAGEMENT_PORT: '2' }).config.managementPort).toBe(2);
    expect(load({ config, 'management-port': '3' }, { LEVERET_MANAGEMENT_PORT: '2' }).config.managementPort).toBe(3);
  });

  test("RabbitMQ's variables work, and an empty one counts as unset", () => {
    const environment = { RABBITMQ_DEFAULT_USER: 'app', RABBITMQ_DEFAULT_PASS: 'a#b', RABBITMQ_DEFAULT_VHOST: '' };
    expect(fromFile('default_user = other\ndefault_vhost = shop', environment)).toMatchObject({
      defaultUser: 'app',
      defaultPassword: 'a#b',
      defaultVhost: 'shop',
    });
  });

  test('the variable that Kubernetes makes for a service called leveret is not taken for a port', () => {
    expect(load({}, { LEVERET_PORT: 'tcp://leveret.example:5672' }).config.listeners).toEqual([{ port: 5672 }]);
  });

  test('the main file may be named without its extension, and conf.d follows it in the order of names', () => {
    const folder = folderWith({
      'rabbitmq.conf': 'heartbeat = 1\nchannel_max = 1\nlisteners.tcp.default = 1',
      'conf.d/20-b.conf': 'heartbeat = 3',
      'conf.d/10-a.conf': 'heartbeat = 2\nlisteners.tcp.default = 2',
      'conf.d/30-c.conf.bak': 'heartbeat = 4',
    });
    const environment = {
      RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq'),
      RABBITMQ_CONFIG_FILES: join(folder, 'conf.d'),
    };
    expect(load({}, environment).config).toMatchObject({
      heartbeatSeconds: 3,
      channelMax: 1,
      listeners: [{ port: 2 }],
    });
  });

  test('Erlang arguments set the keys that they name', () => {
    const { config, ignored } = load(
      {},
      {
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
          '+S 2 -rabbit disk_free_limit 2147483648 -rabbit log_levels [{default,error}] -rabbitmq_management load_definitions "/a.json"',
      },
    );
    expect(config).toMatchObject({ diskFreeLimit: { bytes: 2 ** 31 }, definitions: '/a.json' });
    expect(ignored).toMatchObject([
      { name: '+S', place: 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS' },
      { name: 'log_levels.default', place: 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: log_levels' },
    ]);
  });

  test("the data goes to the user's folder unless it is in memory", () => {
    expect(load({}, { XDG_DATA_HOME: '/data' }).config.dataDir).toBe('/data/leveret');
    expect(load({}, { LEVERET_IN_MEMORY: 'true' }).config.dataDir).toBeUndefined();
    expect(load({}, { LEVERET_IN_MEMORY: 'false', XDG_DATA_HOME: '/data' }).config.dataDir).toBe('/data/leveret');
  });

  test('the plain management port opens by default, but not when it is turned off or only TLS is set', () => {
    expect(load({}).config.managementPort).toBe(15_672);
    expect(load({ 'management-port': 'none' }).config.managementPort).toBeUndefined();
    expect(fromFile('management.ssl.port = 15671').managementPort).toBeUndefined();
  });
});

describe('values', () => {
  test.each([
    ['disk_free_limit.absolute = 2GB', { diskFreeLimit: { bytes: 2e9 } }],
    ['disk_free_limit.absolute = 1.5GiB', { diskFreeLimit: { bytes: 1.5 * 2 ** 30 } }],
    ['disk_free_limit.relative = 1.5', { diskFreeLimit: { share: 1.5 } }],
    ['vm_memory_high_watermark.absolute = 512Mi', { memoryLimit: { bytes: 2 ** 29 } }],
    ['vm_memory_high_watermark.relative = 0.4', { memoryLimit: { share: 0.4 } }],
    ['connection_max = infinity', { maxConnections: 2 ** 31 }],
    ['channel_max = 0', { channelMax: 65_535 }],
    ['log.console.level = warning', { logLevel: 'warn' }],
    ['listeners.tcp = none', { listeners: [] }],
    [
      'listeners.tcp.1 = 127.0.0.1:1\nlisteners.tcp.2 = ::1:2\nlisteners.tcp.3 = [::]:3',
      {
        listeners: [
          { host: '127.0.0.1', port: 1 },
          { host: '::1', port: 2 },
          { host: '::', port: 3 },
        ],
      },
    ],
    ['auth_mechanisms.1 = EXTERNAL\nauth_mechanisms.2 = ANONYMOUS', { authMechanisms: ['EXTERNAL'] }],
    ['default_user_tags.monitoring = true', { defaultUserTags: ['monitoring'] }],
    ['loopback_users = none', { loopbackUsers: [] }],
    ['loopback_users.guest = false\nloopback_users.Admin = true', { loopbackUsers: ['Admin'] }],
    ['default_permissions.read = ^a', { defaultPermissions: { configure: '.*', write: '.*', read: '^a' } }],
    ["default_pass = 'a # b' # why", { defaultPassword: 'a # b' }],
    ['default_pass = a=b # why', { defaultPassword: 'a=b' }],
    ['default_pass = x$(SECRET)', { defaultPassword: 'x$&#' }],
  ])('%j is understood', (content, expected) => {
    expect(fromFile(content, { SECRET: '$&#' })).toMatchObject(expected);
  });

  test('a BOM, CRLF, letter case and stray spaces change nothing', () => {
    expect(fromFile('\ufeffHeartbeat=5  \r\n\r\n\tDEFAULT_QUEUE_TYPE   =  Quorum\t\r\n')).toEqual(
      fromFile('heartbeat = 5\ndefault_queue_type = quorum'),
    );
  });

  test('a key without effect is reported with its line, and without its value', () => {
    const config = fileWith('# Erlang\ndistributed_cookie = secret\n');
    expect(load({ config }).ignored).toEqual([
      { verdict: 'ignored', name: 'distributed_cookie', place: `${config}:2`, why: expect.stringContaining('Erlang') },
    ]);
  });
});

describe('refusals', () => {
  test.each([
    ['\nheartbeat = soon', /rabbitmq\.conf:2: heartbeat: expected a whole number from 0 to 65535, found "soon"$/],
    ['max_message_size = 513MiB', /:1: max_message_size: expected from 1 to 536870912 bytes/],
    ['vm_memory_high_watermark.relative = 60', /:1: .*from 0 to 1, found "60"/],
    ['vm_memory_high_watermark.relative = 0,6', /:1: .*found "0,6"/],
    ['default_queue_type = lazy', /:1: .*one of classic, quorum/],
    ['default_user =', /:1: default_user: expected a value/],
    ['default_pass hunter2', /:1: expected "key = value"$/],
    ['default_pass = $(MISSING)', /:1: the environment has no variable MISSING/],
    ['[{rabbit, [{heartbeat, 5}]}].', /:1: .*Erlang-term format/],
    [Buffer.from('heartbeat = 5', 'utf16le'), /:1: this is not UTF-8/],
    [Buffer.from('default_pass = caf\xe9', 'latin1'), /:1: this is not UTF-8/],
  ])('case %# names the line and the cause', (content, message) => {
    expect(() => fromFile(content)).toThrow(message);
  });

  test('a flag, a variable and a missing file are named', () => {
    expect(() => load({ port: '70000' })).toThrow(/^--port: expected a whole number from 0 to 65535/);
    expect(() => load({}, { LEVERET_LOG_LEVEL: 'loud' })).toThrow(/^LEVERET_LOG_LEVEL: expected one of/);
    expect(() => load({ config: '/no/such.conf' })).toThrow('cannot read /no/such.conf: no such file or directory');
  });

  test("a wrong store's URL is not repeated, since it may hold a password", () => {
    expect(() => load({ store: 'mysql://u:hunter2@db' })).toThrow(
      /^--store: expected a URL that starts with postgres:\/\/$/,
    );
  });
});

test("a permission's pattern is checked as the broker will read it", () => {
  const read = (pattern: string) => load({ config: fileWith(`default_permissions.read = ${pattern}`) });
  expect(read('(?i)^orders').config.defaultPermissions?.read).toBe('(?i)^orders');
  expect(() => read('(a)\\1')).toThrow('default_permissions.read: expected a regular expression');
});

test('--advertise is refused outside a cluster', () => {
  expect(() => load({ advertise: 'node1' })).toThrow('needs --store');
  expect(load({ advertise: 'node1', store: 'postgres://db/leveret' }).config.advertise).toBe('node1');
});
