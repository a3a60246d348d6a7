import type { LogLevel } from '../../../base/logger.ts';
import { DEFAULT_SETTINGS as DEFAULTS } from '../../../model/broker-settings.ts';
import { AMQP_PORT, MANAGEMENT_PORT } from '../server-config.ts';
import { type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';

export const logLevel: value.Parse<LogLevel> = value.oneOf({
  debug: 'debug',
  info: 'info',
  notice: 'info',
  warn: 'warn',
  warning: 'warn',
  error: 'error',
  critical: 'fatal',
  none: 'silent',
});

export const BASICS: readonly ConfigOption[] = [
  {
    flag: '--host <address>',
    help: 'The address to open every port on. A port that has its own address keeps it, unless this one lets fewer machines in',
    byDefault: 'all interfaces',
    neverEmpty: true,
    read: set('host', value.nonEmpty),
  },
  {
    variable: 'RABBITMQ_NODE_IP_ADDRESS',
    help: 'As --host for the AMQP ports. An HTTP port uses it only if it has no address of its own',
    read: set('nodeAddress', value.nonEmpty),
  },
  {
    flag: '--port <port>',
    variable: 'RABBITMQ_NODE_PORT',
    help: 'The plain AMQP port; 0 picks a free one. It stays shut with listeners.tcp = none',
    byDefault: AMQP_PORT,
    read: set('port', value.port),
  },
  {
    flag: '--management-port <port>',
    keys: ['management.tcp.port', 'management.listener.port'],
    help: 'The port of the console, the HTTP API and the metrics; 0 picks a free one, "none" opens none',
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
    isSecret: true,
    neverEmpty: true,
    read: set('store', value.postgresUrl),
  },
  {
    flag: '--advertise <address>',
    help: 'Where the other nodes of a cluster reach this one, if not at its listening address',
    read: set('advertise', value.nonEmpty),
  },
  {
    flag: '--log-level <level>',
    keys: ['log.console.level', 'log.default.level'],
    help: 'debug, info, warning, error, critical or none',
    byDefault: 'info',
    read: set('logLevel', logLevel),
  },
];

const interceptor = (stamp: 'time' | 'node', name: string, what: string): ConfigOption => ({
  keys: [`message_interceptors.incoming.set_header_${name}.overwrite`],
  help: `Setting this adds ${what} to every publish. true overwrites what the publisher set, and false keeps it`,
  read: (text, _name, { publishStamps }) => ({
    publishStamps: { ...publishStamps, [stamp]: value.boolean(text) ? 'always' : 'if-absent' },
  }),
});

export const NODE: readonly ConfigOption[] = [
  {
    keys: ['default_queue_type'],
    help: 'classic, quorum or stream, where neither the client nor the vhost names a type',
    byDefault: DEFAULTS.defaultQueueType,
    read: set('defaultQueueType', value.oneOf({ classic: 'classic', quorum: 'quorum', stream: 'stream' })),
  },
  {
    keys: ['quorum_queue.property_equivalence.relaxed_checks_on_redeclaration'],
    help: 'true lets a client declare an existing quorum queue as a classic one',
    byDefault: 'false',
    read: set('relaxQuorumChecks', value.boolean),
  },
  interceptor('time', 'timestamp', 'the property timestamp and the header timestamp_in_ms'),
  interceptor('node', 'routing_node', 'the header x-routed-by'),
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
  ...(['node', 'cluster'] as const).map(
    (scope): ConfigOption => ({
      keys: [`${scope}_tags.*`],
      help: `A tag of the ${scope}, shown in the API's overview`,
      read: (text, name, earlier) => ({ [`${scope}Tags`]: { ...earlier[`${scope}Tags`], [name]: text } }),
    }),
  ),
  {
    variable: 'RABBITMQ_PID_FILE',
    help: "A file for the process's id, written once the broker serves and removed at the exit",
    read: set('pidFile', value.nonEmpty),
  },
  {
    keys: ['cluster_formation.target_cluster_size_hint'],
    help: 'The number of nodes below which the health check reached-target-cluster-size fails',
    byDefault: DEFAULTS.targetClusterSize,
    read: set('targetClusterSize', value.integer(1, 1000)),
  },
  {
    keys: ['event_exchange.vhost'],
    help: 'The vhost that has `amq.rabbitmq.event`',
    byDefault: 'The default vhost',
    read: set('eventVhost', value.nonEmpty),
  },
];
