import { DEFAULT_SETTINGS as DEFAULTS } from '../../model/broker-settings.ts';
import { AMQP_PORT, MANAGEMENT_PORT, type TlsConfig } from './server-config.ts';
import { append, type Setting, set, toggle } from './setting.ts';
import * as value from './values.ts';

const MiB = 1024 * 1024;

const logLevel = value.oneOf({
  debug: 'debug',
  info: 'info',
  notice: 'info',
  warn: 'warn',
  warning: 'warn',
  error: 'error',
  critical: 'fatal',
  none: 'silent',
});

/** The settings that are flags. */
const BASICS: readonly Setting[] = [
  {
    flag: '--host <address>',
    variable: 'RABBITMQ_NODE_IP_ADDRESS',
    help: 'The address that every port is opened on',
    byDefault: 'all interfaces',
    read: set('host', value.nonEmpty),
  },
  {
    flag: '--port <port>',
    variable: 'RABBITMQ_NODE_PORT',
    help: 'The AMQP port; 0 takes a free one',
    byDefault: AMQP_PORT,
    read: set('port', value.port),
  },
  {
    flag: '--management-port <port>',
    keys: ['management.tcp.port', 'management.listener.port'],
    help: 'The port of the console, the HTTP API and the metrics; 0 takes a free one, "none" opens none',
    byDefault: MANAGEMENT_PORT,
    read: set('managementPort', value.orWord(value.port, 'none', undefined)),
  },
  {
    flag: '--data-dir <folder>',
    help: 'The folder for the data and for the socket of leveretctl',
    byDefault: "the user's data folder",
    read: set('dataDir', value.nonEmpty),
  },
  {
    flag: '--in-memory',
    help: 'Keep everything in memory, and lose it at exit',
    read: set('inMemory', value.boolean),
  },
  {
    flag: '--store <url>',
    help: 'Keep everything in this PostgreSQL database; nodes that share one form a cluster',
    read: set('store', value.postgresUrl),
  },
  {
    flag: '--advertise <address>',
    help: 'Where the other nodes of a cluster reach this one, if not at its listening address',
    read: set('advertise', value.nonEmpty),
  },
  {
    flag: '--definitions <path>',
    keys: ['definitions.local.path', 'load_definitions', 'management.load_definitions'],
    help: 'A definitions file, or a folder of them, to import at every start',
    read: set('definitions', value.nonEmpty),
  },
  {
    flag: '--log-level <level>',
    keys: ['log.console.level', 'log.default.level'],
    help: 'debug, info, warning, error, critical or none',
    byDefault: 'info',
    read: set('logLevel', logLevel),
  },
];

const LISTENERS: readonly Setting[] = [
  {
    keys: ['listeners.tcp.*', 'listeners.tcp'],
    help: 'AMQP listeners, each a port or address:port; "none" opens none',
    byDefault: AMQP_PORT,
    read: append('listeners', value.address),
  },
  {
    keys: ['listeners.ssl.*', 'listeners.ssl'],
    help: 'AMQP listeners with TLS, usually on 5671',
    read: append('tlsListeners', value.address),
  },
  {
    keys: ['management.tcp.ip', 'management.listener.ip'],
    help: 'The address of the management port',
    byDefault: 'all interfaces',
    read: set('managementHost', value.nonEmpty),
  },
  {
    keys: ['management.ssl.port'],
    help: 'The management port with TLS, usually 15671. With it, the plain one opens only if it is set too',
    read: set('managementTlsPort', value.port),
  },
  {
    keys: ['management.ssl.ip'],
    help: 'The address of the management port with TLS',
    byDefault: 'all interfaces',
    read: set('managementTlsHost', value.nonEmpty),
  },
  {
    keys: ['prometheus.tcp.port'],
    help: 'A port that serves /metrics alone, with no login; usually 15692',
    read: set('metricsPort', value.port),
  },
  {
    keys: ['prometheus.tcp.ip'],
    help: 'The address of that port',
    byDefault: 'all interfaces',
    read: set('metricsHost', value.nonEmpty),
  },
];

const tlsVersion = value.oneOf({ 'tlsv1.2': 'TLSv1.2', 'tlsv1.3': 'TLSv1.3', 'tlsv1.1': 'TLSv1.1', tlsv1: 'TLSv1' });

function tlsSettings(prefix: string, field: 'tls' | 'managementTls'): Setting[] {
  const option = (key: string, help: string, read: (text: string, earlier: TlsConfig) => TlsConfig): Setting => ({
    keys: [`${prefix}.${key}`],
    help,
    read: (text, _name, { [field]: earlier = {} }) => ({ [field]: { ...earlier, ...read(text, earlier) } }),
  });
  return [
    option('certfile', 'The certificate and its chain, as PEM', (text) => ({ certFile: value.nonEmpty(text) })),
    option('keyfile', 'Its private key, as PEM', (text) => ({ keyFile: value.nonEmpty(text) })),
    option('password', 'The password of that key', (text) => ({ keyPassword: text })),
    option('cacertfile', "The authorities for clients' certificates", (text) => ({ caFile: value.nonEmpty(text) })),
    option('verify', 'verify_peer asks clients for a certificate and checks it; verify_none does not', (text) => ({
      verifyPeer: value.oneOf({ verify_peer: true, verify_none: false })(text),
    })),
    option('fail_if_no_peer_cert', 'With verify_peer, false admits a client that has no certificate', (text) => ({
      requirePeerCertificate: value.boolean(text),
    })),
    option('versions.*', 'The versions allowed; without these keys, tlsv1.2 and tlsv1.3', (text, earlier) => ({
      versions: [...(earlier.versions ?? []), tlsVersion(text)],
    })),
  ];
}

const appendMechanism = append(
  'authMechanisms',
  value.oneOf({ PLAIN: 'PLAIN', AMQPLAIN: 'AMQPLAIN', EXTERNAL: 'EXTERNAL' }),
);

const ACCESS: readonly Setting[] = [
  {
    variable: 'RABBITMQ_DEFAULT_USER',
    keys: ['default_user'],
    help: 'The user that a new broker starts with',
    byDefault: DEFAULTS.defaultUser,
    read: set('defaultUser', value.nonEmpty),
  },
  {
    variable: 'RABBITMQ_DEFAULT_PASS',
    keys: ['default_pass'],
    help: "That user's password",
    byDefault: DEFAULTS.defaultPassword,
    read: set('defaultPassword', value.nonEmpty),
  },
  {
    variable: 'RABBITMQ_DEFAULT_VHOST',
    keys: ['default_vhost'],
    help: 'The vhost that a new broker starts with',
    byDefault: DEFAULTS.defaultVhost,
    read: set('defaultVhost', value.nonEmpty),
  },
  {
    keys: ['default_user_tags.*'],
    help: 'true gives the first user the tag of that name, false withholds it',
    byDefault: DEFAULTS.defaultUserTags.join(', '),
    read: toggle('defaultUserTags'),
  },
  ...(['configure', 'write', 'read'] as const).map(
    (right): Setting => ({
      keys: [`default_permissions.${right}`],
      help: `What the first user may ${right}`,
      byDefault: DEFAULTS.defaultPermissions[right],
      read: (text, _name, { defaultPermissions = DEFAULTS.defaultPermissions }) => ({
        defaultPermissions: { ...defaultPermissions, [right]: value.pattern(text) },
      }),
    }),
  ),
  {
    keys: ['loopback_users.*', 'loopback_users'],
    help: 'true confines the user of that name to this machine, false lifts that; "none" lifts it for all',
    byDefault: DEFAULTS.loopbackUsers.join(', '),
    read: toggle('loopbackUsers'),
  },
  {
    keys: ['auth_mechanisms.*'],
    help: 'The logins offered: PLAIN, AMQPLAIN, EXTERNAL. ANONYMOUS is passed over',
    byDefault: DEFAULTS.authMechanisms.join(', '),
    read: (text, name, earlier) => (/^anonymous$/i.test(text) ? {} : appendMechanism(text, name, earlier)),
  },
  {
    keys: ['ssl_cert_login_from'],
    help: 'The user name under EXTERNAL: distinguished_name or common_name',
    byDefault: DEFAULTS.certificateLoginFrom,
    read: set(
      'certificateLoginFrom',
      value.oneOf({ distinguished_name: 'distinguished_name', common_name: 'common_name' }),
    ),
  },
];

const waitMs = value.integer(1, Number.MAX_SAFE_INTEGER);

const LIMITS: readonly Setting[] = [
  {
    keys: ['heartbeat'],
    help: 'The heartbeat offered to clients, in seconds; 0 offers none',
    byDefault: DEFAULTS.heartbeatSeconds,
    read: set('heartbeatSeconds', value.integer(0, 65_535)),
  },
  {
    keys: ['frame_max'],
    help: 'The largest frame, in bytes',
    byDefault: DEFAULTS.frameMaxBytes,
    read: set('frameMaxBytes', value.bytes(4096, 128 * MiB)),
  },
  {
    keys: ['channel_max'],
    help: "Channels on one connection; 0 is the protocol's limit",
    byDefault: DEFAULTS.channelMax,
    read: set('channelMax', value.orWord(value.integer(0, 65_535), '0', 65_535)),
  },
  {
    keys: ['connection_max'],
    help: 'Connections to this node, or "infinity"',
    byDefault: DEFAULTS.maxConnections,
    read: set('maxConnections', value.orWord(value.integer(0, 2 ** 31), 'infinity', 2 ** 31)),
  },
  {
    keys: ['handshake_timeout'],
    help: 'Milliseconds that a client has to log in',
    byDefault: DEFAULTS.handshakeTimeoutMs,
    read: set('handshakeTimeoutMs', waitMs),
  },
  {
    keys: ['consumer_timeout'],
    help: 'Milliseconds that a delivery may stay unacknowledged',
    byDefault: DEFAULTS.consumerTimeoutMs,
    read: set('consumerTimeoutMs', waitMs),
  },
  {
    keys: ['max_message_size'],
    help: 'The largest message body, up to 512MiB',
    byDefault: `${DEFAULTS.maxMessageBytes / MiB}MiB`,
    read: set('maxMessageBytes', value.bytes(1, 512 * MiB)),
  },
  {
    keys: ['leveret.max_transaction_size'],
    help: 'Message bytes that one connection may hold in open transactions',
    byDefault: `${DEFAULTS.maxTransactionBytes / MiB}MiB`,
    read: set('maxTransactionBytes', value.bytes(1)),
  },
  {
    keys: ['leveret.message_cache_size'],
    help: 'Memory that all queues share for messages; the rest is on disk only',
    byDefault: `${DEFAULTS.messageCacheBytes / MiB}MiB`,
    read: set('messageCacheBytes', value.bytes(MiB)),
  },
  {
    keys: ['vm_memory_high_watermark.relative'],
    help: "Publishers are blocked above this share of the machine's or the container's memory",
    byDefault: 0.6,
    read: (text) => ({ memoryLimit: { share: value.decimal(1)(text) } }),
  },
  {
    keys: ['vm_memory_high_watermark.absolute'],
    help: 'The same limit as a size',
    read: (text) => ({ memoryLimit: { bytes: value.bytes()(text) } }),
  },
  {
    keys: ['disk_free_limit.absolute'],
    help: 'Publishers are blocked below this much free disk',
    byDefault: '50MB',
    read: (text) => ({ diskFreeLimit: { bytes: value.bytes()(text) } }),
  },
  {
    keys: ['disk_free_limit.relative'],
    help: 'The same limit as a multiple of the memory',
    read: (text) => ({ diskFreeLimit: { share: value.decimal(1000)(text) } }),
  },
];

const NODE: readonly Setting[] = [
  {
    keys: ['default_queue_type'],
    help: 'classic or quorum, where neither the client nor the vhost names a type',
    byDefault: DEFAULTS.defaultQueueType,
    read: set('defaultQueueType', value.oneOf({ classic: 'classic', quorum: 'quorum' })),
  },
  {
    variable: 'RABBITMQ_NODENAME',
    help: "This node's name in the API and the console",
    byDefault: DEFAULTS.nodeName,
    read: set('nodeName', value.nonEmpty),
  },
  {
    keys: ['cluster_name'],
    help: 'The name that clients and the console are told',
    byDefault: DEFAULTS.clusterName,
    read: set('clusterName', value.nonEmpty),
  },
];

/** Every setting, by its heading in docs/configuration.md. Parsing, `--help` and that page all read this table. */
export const SETTING_GROUPS: Readonly<Record<string, readonly Setting[]>> = {
  Basics: BASICS,
  Listeners: LISTENERS,
  'TLS for AMQP': tlsSettings('ssl_options', 'tls'),
  'TLS for HTTP': tlsSettings('management.ssl', 'managementTls'),
  Access: ACCESS,
  Limits: LIMITS,
  Node: NODE,
};

export const SETTINGS: readonly Setting[] = Object.values(SETTING_GROUPS).flat();
