import type { StaticShovel } from './links/shovel-spec.ts';

const MiB = 1024 * 1024;

/** A number of bytes, or a share of the memory that the process may use. */
export type Watermark = { readonly bytes: number } | { readonly share: number };

export const QUEUE_TYPE_NAMES = ['classic', 'quorum', 'stream'] as const;
export type QueueType = (typeof QUEUE_TYPE_NAMES)[number];
export type AltNameType = 'dns' | 'ip' | 'email' | 'uri' | 'other_name';
export type AuthMechanism = 'PLAIN' | 'AMQPLAIN' | 'EXTERNAL';

/** When a publish gets the time, and the name of the node. */
export type PublishStamps = Readonly<Partial<Record<'time' | 'node', 'always' | 'if-absent'>>>;

export type HashingAlgorithm = `rabbit_password_hashing_${'md5' | 'sha256' | 'sha512'}`;

/** By name. Each applies to the new vhosts that its `vhostPattern` matches. */
export type DefaultEntries<Entry> = Readonly<Record<string, Readonly<Entry & { vhostPattern?: string }>>>;

interface DefaultPolicy {
  pattern?: string;
  applyTo?: 'all' | 'queues' | 'classic_queues' | 'quorum_queues' | 'streams';
}

interface DefaultUser {
  password?: string;
  tags?: readonly string[];
  configure?: string;
  write?: string;
  read?: string;
}

export interface BrokerSettings {
  readonly nodeName: string;
  readonly clusterName: string;
  readonly targetClusterSize: number;
  readonly nodeTags: Readonly<Record<string, string>>;
  readonly clusterTags: Readonly<Record<string, string>>;
  /** Where the event exchange is, if not in the default vhost. */
  readonly eventVhost?: string;
  readonly staticShovels?: readonly StaticShovel[];
  /** Shovels wait for their queues, unless their parameters say otherwise. */
  readonly shovelsPredeclared: boolean;

  /** What `connection.tune` offers. */
  readonly channelMax: number;
  readonly frameMaxBytes: number;
  readonly heartbeatSeconds: number;
  /** The largest frame before a connection is open, which limits a token's size. */
  readonly initialFrameMaxBytes: number;
  readonly handshakeTimeoutMs: number;
  /** Each AMQP connection begins with a header of the PROXY protocol. */
  readonly proxyProtocol: boolean;
  readonly authMechanisms: readonly AuthMechanism[];
  /** Which part of a client's certificate is its user name under `EXTERNAL`. */
  readonly certificateLoginFrom: 'distinguished_name' | 'common_name' | 'subject_alternative_name';
  readonly certificateAltNameType: AltNameType;
  /** Counts from 0, among the names of that type. */
  readonly certificateAltNameIndex: number;

  readonly maxConnections: number;
  readonly maxVhosts: number;
  readonly maxChannels: number;
  readonly objectLimits: { readonly queue: number; readonly exchange: number };
  readonly maxConsumersPerChannel: number;
  /** What an AMQP channel has until its client sets another. */
  readonly defaultPrefetch?: { readonly count: number; readonly isGlobal: boolean };
  readonly publishStamps?: PublishStamps;
  /** A quorum queue may be declared again as a classic one. */
  readonly relaxQuorumChecks: boolean;
  readonly maxMessageBytes: number;
  /** Message bytes that one connection may hold in open transactions. */
  readonly maxTransactionBytes: number;
  readonly consumerTimeoutMs: number;
  readonly defaultQueueType: QueueType;

  /** Publishers are blocked while more memory is used, or less disk is free, than these. */
  readonly memoryLimit: Watermark;
  readonly diskFreeLimit: Watermark;
  /** Stands for the machine's memory where a limit is a share of that. */
  readonly totalMemoryBytes?: number;
  /** Memory that all queues share for their messages. The rest is on disk only. */
  readonly messageCacheBytes: number;

  /** Created when the store is new, unless `seedDefaults` is false. */
  readonly seedDefaults: boolean;
  readonly defaultUser: string;
  /** The default user is created as one that logs in from this machine only. */
  readonly confinesDefaultUser?: boolean;
  readonly defaultPassword: string;
  readonly defaultUserTags: readonly string[];
  readonly defaultVhost: string;
  readonly defaultPermissions: { readonly configure: string; readonly write: string; readonly read: string };
  readonly defaultVhostLimits: DefaultEntries<{ 'max-connections'?: number; 'max-queues'?: number }>;
  /** An entry's other properties are the keys of the policy's definition. */
  readonly defaultOperatorPolicies: DefaultEntries<DefaultPolicy>;
  readonly defaultUsers: DefaultEntries<DefaultUser>;
  /** These three apply to a password that is set in plain text. */
  readonly passwordHashing: HashingAlgorithm;
  readonly passwordMinLength?: number;
  readonly passwordPattern?: string;
  /** Users who may log in from this machine only. */
  readonly loopbackUsers: readonly string[];
  readonly tracksLoginSources: boolean;
  /** The login of a STOMP or MQTT client that gives none. With null such a client is refused. */
  readonly anonymousUser: string | null;
  readonly anonymousPassword: string;

  /** On the management ports. The metrics ports and the socket in the data folder are not affected. */
  readonly refuseHttpPasswords: boolean;
  readonly refuseHttpOperatorPolicies: boolean;
  readonly maxHttpBodyBytes?: number;
  readonly metricsNeedLogin: boolean;
  readonly metricsPath: string;
  /** How long a login to the console lasts. */
  readonly sessionLifetimeMs: number;
  /** Set on every HTTP answer, over Leveret's own. */
  readonly httpHeaders: Readonly<Record<string, string>>;
  /** Where the console and the API are on the management ports: empty, or a path with no slash at its end. */
  readonly httpPathPrefix: string;
  /** The origins whose pages may call the API. `*` stands for all. */
  readonly corsOrigins: readonly string[];
  readonly corsMaxAgeSeconds: number;
}

export const DEFAULT_SETTINGS: BrokerSettings = {
  nodeName: 'leveret@localhost',
  clusterName: 'leveret',
  targetClusterSize: 1,
  nodeTags: {},
  clusterTags: {},
  shovelsPredeclared: false,
  channelMax: 2047,
  frameMaxBytes: 131_072,
  heartbeatSeconds: 60,
  initialFrameMaxBytes: 8192,
  handshakeTimeoutMs: 10_000,
  proxyProtocol: false,
  authMechanisms: ['AMQPLAIN', 'PLAIN'],
  certificateLoginFrom: 'distinguished_name',
  certificateAltNameType: 'dns',
  certificateAltNameIndex: 0,
  maxConnections: 65_536,
  maxVhosts: 2 ** 31,
  maxChannels: 2 ** 31,
  objectLimits: { queue: Infinity, exchange: Infinity },
  maxConsumersPerChannel: 2 ** 31,
  relaxQuorumChecks: false,
  maxMessageBytes: 16 * MiB,
  maxTransactionBytes: 256 * MiB,
  consumerTimeoutMs: 30 * 60_000,
  defaultQueueType: 'classic',
  memoryLimit: { share: 0.6 },
  diskFreeLimit: { bytes: 50_000_000 },
  messageCacheBytes: 48 * MiB,
  seedDefaults: true,
  defaultUser: 'guest',
  defaultPassword: 'guest',
  defaultUserTags: ['administrator'],
  defaultVhost: '/',
  defaultPermissions: { configure: '.*', write: '.*', read: '.*' },
  defaultVhostLimits: {},
  defaultOperatorPolicies: {},
  defaultUsers: {},
  passwordHashing: 'rabbit_password_hashing_sha256',
  loopbackUsers: ['guest'],
  tracksLoginSources: false,
  anonymousUser: 'guest',
  anonymousPassword: 'guest',
  refuseHttpPasswords: false,
  refuseHttpOperatorPolicies: false,
  metricsNeedLogin: false,
  metricsPath: '/metrics',
  sessionLifetimeMs: 8 * 60 * 60_000,
  httpHeaders: {},
  httpPathPrefix: '',
  corsOrigins: [],
  corsMaxAgeSeconds: 1800,
};
