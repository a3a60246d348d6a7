import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { fileWith, folderWith } from '../support/folders.ts';

const load = (content = '', environment = {}, flags = {}) =>
  loadConfig(new Map(Object.entries({ config: fileWith(content), ...flags })), environment);
const advanced = (terms: string, content = '') =>
  load(content, { RABBITMQ_ADVANCED_CONFIG_FILE: fileWith(terms, 'advanced.config') }).config;
const withArguments = (text: string) => load('', { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: text }).config;

describe('keys', () => {
  test.each([
    'auth_backends.1 = kerberos',
    'auth_oauth2.issuer = http://app:hunter2@login.example',
    'default_pass = encrypted:hunter2',
    'ssl_option.verify = verify_peer',
    'stream.proxy_protocol = true',
    'credential_validator.validation_backend = own_module',
    'raft.data_dir = /mnt/quorum',
    'cluster_formation.peer_discovery_backend = k8s',
    'definitions.https.url = http://app:hunter2@config.example',
    'definitions.import_backend = https',
    'auth_ldap.dn_lookup_bind = hunter2',
  ])('%s stops the start with its name, and without its secret', (line) => {
    expect(() => load(line)).toThrow(line.split(' ')[0]);
    expect(() => load(line)).not.toThrow('hunter2');
  });

  test('a value that asks for what Leveret does anyway is only a warning', () => {
    const lines = [
      'auth_ldap.anon_auth = false',
      'stream.proxy_protocol = false',
      'prevent_startup_if_node_was_reset = false',
      'colour = red',
    ];
    expect(load(lines.join('\n')).ignored).toHaveLength(4);
    expect(load('cluster_formation.peer_discovery_backend = k8s', {}, { store: 'postgres://db' }).ignored).toHaveLength(
      1,
    );
  });

  test('ANONYMOUS alone does not bring the default mechanisms back', () => {
    expect(() => load('auth_mechanisms.1 = ANONYMOUS')).toThrow('auth_mechanisms leaves no way');
  });
});

describe("Erlang's terms", () => {
  test('are read as the keys that they stand for, and a list replaces that of rabbitmq.conf', () => {
    const terms = `\ufeff% a comment\r
      [{rabbit, [{tcp_listeners, [{"127.0.0.1", 1}, {{0,0,0,0,0,0,0,1}, 2}]}, {loopback_users, [<<"admin">>]},
                 {ssl_options, [{certfile, "/a%b" ".pem"}, {versions, ['tlsv1.3']}]}, {consumer_timeout, undefined},
                 {default_permissions, [<<"^a\\\\.">>, <<>>, <<".*">>]}, {disk_free_limit, {mem_relative, 1.5}}]},
       {rabbitmq_management, [{listener, [{port, 3}, {ssl, true}, {ssl_opts, [{keyfile, "/k"}]}]}]}].`;
    expect(advanced(terms, 'listeners.tcp.default = 5672')).toMatchObject({
      listeners: [
        { host: '127.0.0.1', port: 1 },
        { host: '0:0:0:0:0:0:0:1', port: 2 },
      ],
      loopbackUsers: ['admin'],
      tls: { certFile: '/a%b.pem', versions: ['TLSv1.3'] },
      defaultPermissions: { configure: '^a\\.', write: '', read: '.*' },
      diskFreeLimit: { share: 1.5 },
      managementPort: undefined,
      managementTlsPort: 3,
      managementTls: { keyFile: '/k' },
    });
  });

  test.each([
    ['{rabbit, [{auth_backends, [{rabbit_auth_backend_internal, my_backend}]}]}', 'auth_backends'],
    [
      '{rabbit, [{default_pass, {encrypted, <<"x">>}}]}',
      'default_pass: it is encrypted, and config_entry_decoder has no passphrase',
    ],
    ['{rabbit, [{ssl_options, [{verify_fun, {mine, check}}]}]}', 'ssl_options.verify_fun'],
    ['{rabbit, [{tcp_listen_options, [binary, {ip, {127,0,0,1}}]}]}', 'tcp_listen_options.ip'],
    ['{rabbitmq_auth_backend_oauth2, [{key_config, #{<<"a">> => 1}}]}', 'key_config'],
    ['{rabbit, [{heartbeat 5}]}', 'advanced.config: line 1: expected "," or "}"'],
    ['"/etc/other.config"', 'expected the form'],
  ])('%s stops the start', (terms, message) => {
    expect(() => advanced(`[${terms}].`)).toThrow(message);
  });

  test('count in arguments too, with spaces, quotes and several pairs after one flag', () => {
    const text = `+S 2 -kernel a b -rabbit tcp_listeners [] default_pass <<"a -b">> loopback_users '[<<"x">>, <<"y">>]' -noshell`;
    expect(withArguments(text)).toMatchObject({ listeners: [], defaultPassword: 'a -b', loopbackUsers: ['x', 'y'] });
    expect(() => withArguments('-rabbit heartbeat 5 auth_backends [kerberos]')).toThrow('auth_backends');
    expect(() => withArguments('-config /etc/other')).toThrow('-config is not supported');
  });

  test('rabbitmq.config is found without its extension, and advanced.config beside it', () => {
    const folder = folderWith({
      'rabbitmq.config': '[{rabbit, [{heartbeat, 1}]}].',
      'advanced.config': '[{rabbit, [{channel_max, 2}]}].',
    });
    const { config } = loadConfig(new Map(), { RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq') });
    expect(config).toMatchObject({ heartbeatSeconds: 1, channelMax: 2 });
  });
});

describe('variables', () => {
  test('a secret is read from its file, however that was saved', () => {
    const environment = { RABBITMQ_DEFAULT_PASS: '', RABBITMQ_DEFAULT_PASS_FILE: fileWith('\ufefftcp://a b\r\n') };
    expect(load('', environment).config.defaultPassword).toBe('tcp://a b');
  });

  test.each([
    { RABBITMQ_DEFAULT_PASS: '' },
    { RABBITMQ_DEFAULT_PASS_FILE: '/no/such/file' },
    { RABBITMQ_DEFAULT_PASS_FILE: '/dev/null' },
    { RABBITMQ_DEFAULT_USER_FILE: '/dev/null', RABBITMQ_DEFAULT_USER: 'app' },
    { LEVERET_STORE: '' },
    { LEVERET_HOST: '' },
    { LEVERET_DATA_DIR: '' },
    { LEVERET_DEFINITIONS: '' },
    { RABBITMQ_DEFAULT_PASSWORD: 'secret', RABBITMQ_DEFAULT_USER: 'app' },
    { LEVERET_DATADIR: '/volume' },
    { LEVERET_STORE_URL: 'postgres://db/leveret' },
    { RABBITMQ_SSL_CERTFILE: '/server.pem' },
    { RABBITMQ_QUORUM_DIR: '/mnt/quorum' },
  ])('%j stops the start', (environment) => {
    expect(() => load('', environment)).toThrow(Object.keys(environment)[0]);
  });

  test.for([
    { RABBITMQ_DEFAULT_PASSWORD: 'secret', RABBITMQ_DEFAULT_PASS: 'secret' },
    { LEVERET_STORE_PASSWORD: 'secret', LEVERET_STORE: 'postgres://db/leveret' },
    { LEVERET_STORE_SERVICE_HOST: '10.0.0.1', LEVERET_DATA_PORT: 'tcp://10.0.0.1:5432' },
  ])('%j is not taken for a misspelling', (environment) => {
    expect(() => load('', environment)).not.toThrow();
  });

  test("the data goes into RabbitMQ's folder, unless that would leave earlier data behind", () => {
    const environment = {
      RABBITMQ_MNESIA_DIR: '/volume/node',
      RABBITMQ_MNESIA_BASE: '/volume',
      XDG_DATA_HOME: '/home',
    };
    expect(load('', { ...environment, RABBITMQ_QUORUM_DIR: '/volume/node/quorum' }).config.dataDir).toBe(
      '/volume/node/leveret',
    );
    const XDG_DATA_HOME = folderWith({ 'leveret/data.mdb': '' });
    expect(() => load('', { ...environment, XDG_DATA_HOME })).toThrow(`there is data in ${XDG_DATA_HOME}/leveret`);
  });

  test('rabbitmq-env.conf counts below the environment, and is refused if it needs a shell', () => {
    const RABBITMQ_CONF_ENV_FILE = fileWith('A=127.0 # half\nexport NODE_IP_ADDRESS="$A.0.1"\nNODE_PORT=1\n');
    const { config } = load('', { RABBITMQ_CONF_ENV_FILE, RABBITMQ_NODE_PORT: '2' });
    expect(config.listeners).toEqual([{ host: '127.0.0.1', port: 2 }]);
    expect(() => load('', { RABBITMQ_CONF_ENV_FILE: fileWith('\nNODENAME=$(hostname)') })).toThrow(
      ':2: expected NAME=',
    );
  });
});

describe('listeners', () => {
  test("RabbitMQ's node address yields to the address of an HTTP port", () => {
    const { config } = load('management.tcp.ip = 127.0.0.1', { RABBITMQ_NODE_IP_ADDRESS: '192.0.2.1' });
    expect(config).toMatchObject({
      listeners: [{ host: '192.0.2.1' }],
      managementHost: '127.0.0.1',
      metricsHost: '192.0.2.1',
    });
  });

  test.each([
    ['0.0.0.0', '127.0.0.1', '127.0.0.1'],
    ['192.0.2.1', '127.0.0.1', '127.0.0.1'],
    ['127.0.0.1', '0.0.0.0', '127.0.0.1'],
  ])('--host %s and a listener on %s give %s', (host, own, expected) => {
    const { config } = load(`listeners.tcp.1 = ${own}:1\nprometheus.tcp.ip = ${own}`, {}, { host });
    expect([config.host, config.listeners?.[0].host, config.metricsHost]).toEqual([undefined, expected, expected]);
  });

  test('nothing reopens plain AMQP after none', () => {
    const { config, ignored } = load('listeners.tcp = none\nlisteners.tcp.default = 1', {}, { port: '2' });
    expect([config.port, config.listeners, ignored[0].name]).toEqual([undefined, [], '--port']);
  });

  test('a certificate for the console gives HTTPS only, and a list of plugins without it gives no port', () => {
    expect(load('management.ssl.certfile = /a').config).toMatchObject({ managementTlsPort: 15_671 });
    expect(load('management.ssl.certfile = /a').config.managementPort).toBeUndefined();
    const portWith = (list: string) =>
      load('', { RABBITMQ_ENABLED_PLUGINS_FILE: fileWith(list) }).config.managementPort;
    expect([portWith('[].'), portWith('[rabbitmq_management].')]).toEqual([undefined, 15_672]);
  });
});
