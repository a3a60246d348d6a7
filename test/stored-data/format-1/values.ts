// Values that were written as they stand here, and must be read back so. Like the data, they never change.
import type { Table } from '../../support/wire.ts';

/** Two pieces, with no stretch that repeats. */
export const LARGE_BODY = Array.from({ length: 3600 }, (_, index) => index).join(' ');

export const LONG_KEY = 'a deduplication key that is so long that only its hash is kept in the store';

export const EVERY_TYPE: Table = [
  ['boolean', 't', true],
  ['int8', 'b', -8],
  ['uint8', 'B', 200],
  ['int16', 's', -1600],
  ['uint16', 'u', 60_000],
  ['int32', 'I', -320_000],
  ['uint32', 'i', 4_000_000_000],
  ['int64', 'l', -6_400_000_000],
  ['float', 'f', 1.5],
  ['double', 'd', 0.1],
  ['decimal', 'D', Buffer.from([2, 0, 0, 4, 210])],
  ['timestamp', 'T', 1_600_000_000],
  ['text', 'S', 'größe'],
  ['not-utf-8', 'S', Buffer.from([0xff, 0xfe])],
  ['bytes', 'x', Buffer.from([0, 1, 2])],
  [
    'array',
    'A',
    [
      ['I', 1],
      ['S', 'two'],
    ],
  ],
  ['table', 'F', [['inner', 't', false]]],
  ['void', 'V'],
];

export const EVERY_PROPERTY = {
  contentType: 'text/plain',
  contentEncoding: 'utf-8',
  headers: EVERY_TYPE,
  deliveryMode: 2,
  priority: 3,
  correlationId: 'correlation',
  replyTo: 'replies',
  expiration: '86400000',
  messageId: 'message',
  timestamp: 1_650_000_000,
  type: 'kind',
  userId: 'guest',
  appId: 'app',
  clusterId: 'cluster',
};

const into = (queue: string) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
const QUORUM = { 'x-queue-type': 'quorum' };

/** The arguments of the queues in `/`, by name. */
export const QUEUES: Record<string, Record<string, unknown>> = {
  plain: {},
  mixed: { 'x-delivery-limit': 5 },
  priorities: { 'x-max-priority': 9 },
  deadlines: { 'x-message-ttl': 60_000, ...into('timed-out') },
  'timed-out': {},
  retries: { 'x-delayed-retry-min': 45_000 },
  'large-1': {},
  'large-2': {},
  blind: { 'x-dead-letter-exchange': 'direct' },
  'loop-1': { 'x-message-ttl': 1000, ...into('loop-2') },
  'loop-2': { 'x-message-ttl': 60_000, 'x-dead-letter-exchange': 'direct' },
  copies: {},
  routed: {},
  purged: {},
  once: { 'x-message-deduplication': true, 'x-cache-ttl': 90_000, 'x-cache-size': 10 },
  spilled: {},
  leaving: { 'x-delivery-limit': 0, ...into('dead') },
  dead: {},
  held: {
    ...QUORUM,
    'x-dead-letter-exchange': 'absent',
    'x-dead-letter-strategy': 'at-least-once',
    'x-overflow': 'reject-publish',
  },
  'to-the-back': { ...QUORUM, 'x-delivery-limit': -1 },
  due: {},
  'classic-settings': {
    'x-expires': 86_400_000,
    'x-max-length': 1,
    'x-max-length-bytes': 1000,
    'x-overflow': 'reject-publish-dlx',
    'x-consumer-timeout': 600_000,
    'x-single-active-consumer': true,
    'x-delayed-retry-min': 100,
    'x-delayed-retry-max': 900,
    'x-delayed-retry-multiplier': 1.5,
    'x-delayed-retry-type': 'failed',
    'x-queue-mode': 'lazy',
    'x-queue-version': 2,
    'x-queue-master-locator': 'min-masters',
  },
  'quorum-settings': {
    ...QUORUM,
    'x-queue-leader-locator': 'balanced',
    'x-quorum-initial-group-size': 3,
    'x-quorum-target-group-size': 5,
    'x-max-in-memory-length': 10,
    'x-max-in-memory-bytes': 2000,
  },
};

const exchange = (name: string, type: string, more = {}) => ({
  ...{ vhost: '/', name, type, durable: true, auto_delete: false, internal: false, arguments: {} },
  ...more,
});

export const EXCHANGES = [
  exchange('direct', 'direct'),
  exchange('fanout', 'fanout', { auto_delete: true }),
  exchange('topic', 'topic', { arguments: { 'alternate-exchange': 'inner' } }),
  exchange('inner', 'fanout', { internal: true }),
  exchange('headers', 'headers'),
  exchange('by-header', 'x-consistent-hash', { arguments: { 'hash-header': 'shard' } }),
  exchange('by-property', 'x-consistent-hash', { arguments: { 'hash-property': 'message_id' } }),
  exchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } }),
];

const binding = (source: string, key: string, destination: string, type = 'queue') => ({
  ...{ vhost: '/', source, routing_key: key, destination, destination_type: type, arguments: {} },
});

export const BINDINGS = [
  binding('amq.direct', 'built-in', 'routed'),
  binding('direct', 'hidden', 'copies'),
  binding('direct', 'copy', 'copies'),
  binding('direct', 'loop-2', 'loop-1'),
  binding('direct', 'loop-2', 'routed'),
  binding('fanout', '', 'large-1'),
  binding('fanout', '', 'large-2'),
  binding('topic', 'on.#', 'by-header', 'exchange'),
  binding('by-header', '3', 'routed'),
  binding('inner', '', 'copies'),
  binding('later', 'key', 'due'),
];
