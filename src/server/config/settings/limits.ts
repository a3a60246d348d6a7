import { DEFAULT_SETTINGS as DEFAULTS } from '../../../model/broker-settings.ts';
import { type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';

const MiB = 1024 * 1024;

const waitMs = value.integer(1, Number.MAX_SAFE_INTEGER);
const countOrInfinity = value.orWord(value.integer(0, 2 ** 31), 'infinity', 2 ** 31);

function prefetch(text: string): { count: number; isGlobal: boolean } {
  const [, scope, count = text] = /^\{\s*(true|false)\s*,\s*(\d+)\s*\}$/.exec(text) ?? [];
  return { count: value.integer(0, 65_535)(count), isGlobal: scope === 'true' };
}

const MAX_FRAME_BYTES = 128 * MiB;
const frameSize = value.bytes(4096, MAX_FRAME_BYTES);

export const LIMITS: readonly ConfigOption[] = [
  {
    keys: ['heartbeat'],
    help: 'The heartbeat offered to clients, in seconds; 0 offers none',
    byDefault: DEFAULTS.heartbeatSeconds,
    read: set('heartbeatSeconds', value.integer(0, 65_535)),
  },
  {
    keys: ['frame_max'],
    help: 'The largest frame, in bytes; 0 means 128MiB, the highest value',
    byDefault: DEFAULTS.frameMaxBytes,
    read: set('frameMaxBytes', value.orWord(frameSize, '0', MAX_FRAME_BYTES)),
  },
  {
    keys: ['initial_frame_max'],
    help: 'The largest frame before a connection is open; with the oauth2 backend, 72 KiB unless set',
    byDefault: DEFAULTS.initialFrameMaxBytes,
    read: set('initialFrameMaxBytes', frameSize),
  },
  {
    keys: ['channel_max'],
    help: "Channels on one connection; 0 is the protocol's limit",
    byDefault: DEFAULTS.channelMax,
    read: set('channelMax', value.orWord(value.integer(0, 65_535), '0', 65_535)),
  },
  {
    keys: ['connection_max', 'ranch_connection_max'],
    help: 'Connections to this node, or "infinity"',
    byDefault: DEFAULTS.maxConnections,
    read: set('maxConnections', countOrInfinity),
  },
  {
    keys: ['vhost_max'],
    help: 'Vhosts, or "infinity"',
    byDefault: 'infinity',
    read: set('maxVhosts', countOrInfinity),
  },
  ...(['queue', 'exchange'] as const).map(
    (kind): ConfigOption => ({
      keys: [`cluster_${kind}_limit`],
      help: `The most ${kind}s that clients may declare, in all the vhosts that a node serves, or "infinity"`,
      byDefault: 'infinity',
      read: (text, _name, { objectLimits = DEFAULTS.objectLimits }) => ({
        objectLimits: { ...objectLimits, [kind]: text === 'infinity' ? Infinity : countOrInfinity(text) },
      }),
    }),
  ),
  {
    keys: ['channel_max_per_node'],
    help: 'Channels on this node, or "infinity"',
    byDefault: 'infinity',
    read: set('maxChannels', countOrInfinity),
  },
  {
    keys: ['consumer_max_per_channel'],
    help: 'Consumers on one channel, or "infinity"',
    byDefault: 'infinity',
    read: set('maxConsumersPerChannel', countOrInfinity),
  },
  {
    keys: ['default_consumer_prefetch'],
    help: 'The prefetch of a channel that sets none: {false,250}, or with true for the whole channel',
    read: set('defaultPrefetch', prefetch),
  },
  {
    keys: ['handshake_timeout'],
    help: 'Milliseconds that a client has to log in',
    byDefault: DEFAULTS.handshakeTimeoutMs,
    read: set('handshakeTimeoutMs', waitMs),
  },
  {
    keys: ['consumer_timeout'],
    help: 'Milliseconds that a delivery may stay unacknowledged, or "undefined" for no limit',
    byDefault: DEFAULTS.consumerTimeoutMs,
    read: set('consumerTimeoutMs', (text) =>
      /^(undefined|infinity|false)$/.test(text) ? Number.MAX_SAFE_INTEGER : waitMs(text),
    ),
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
    keys: ['total_memory_available_override_value'],
    help: "The memory that relative limits refer to, in place of the machine's",
    read: set('totalMemoryBytes', value.bytes(1)),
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
