import type { Field, FieldTable } from '../codec/field-table.ts';
import { fitsShortString } from '../codec/wire.ts';
import type { QueueType } from './broker-settings.ts';
import { preconditionFailed } from './errors.ts';
import {
  checkArguments,
  factor,
  flag,
  InvalidValue,
  integer,
  invalidArgument,
  MAX_DURATION_MS,
  maxAge,
  oneOf,
  type Setting,
  type SettingsOf,
  type SettingsTable,
  shortText,
  text,
} from './settings.ts';

/** The usual case: the argument is the policy key with `x-` before it. */
function named<Value>(key: string, rest: Omit<Setting<Value>, 'argument' | 'policy'>): Setting<Value> {
  return { argument: `x-${key}`, policy: key, ...rest };
}

const duration = integer(0, MAX_DURATION_MS);
const positiveDuration = integer(1, MAX_DURATION_MS);

export const DEFAULT_RATE_INTERVAL_MS = 1000;
const rateInterval = named('rate-interval', { parse: positiveDuration, goesWith: 'rateLimit' });

export const GROUP_BY_HEADER = 'header:';

function groupBy(field: Field): string {
  const value = text(field);
  const header = value.startsWith(GROUP_BY_HEADER) ? value.slice(GROUP_BY_HEADER.length) : '';
  if (value === 'routing-key' || (header !== '' && header === header.trim() && fitsShortString(header))) return value;
  throw new InvalidValue(`it must be 'routing-key' or '${GROUP_BY_HEADER}NAME', not '${value}'`);
}

/** Declaring, redeclaring, policies and the console all read this table. */
export const QUEUE_SETTINGS = {
  messageTtlMs: named('message-ttl', { parse: duration, lowestWins: true }),
  expiresMs: named('expires', { parse: positiveDuration, lowestWins: true }),
  maxLength: named('max-length', { parse: integer(0), lowestWins: true }),
  maxLengthBytes: named('max-length-bytes', { parse: integer(0), lowestWins: true }),
  overflow: named('overflow', { parse: oneOf('drop-head', 'reject-publish', 'reject-publish-dlx') }),
  deadLetterExchange: named('dead-letter-exchange', { parse: shortText }),
  deadLetterRoutingKey: named('dead-letter-routing-key', { parse: shortText }),
  deadLetterStrategy: named('dead-letter-strategy', { parse: oneOf('at-most-once', 'at-least-once'), only: 'quorum' }),
  deliveryLimit: named('delivery-limit', { parse: integer(-Infinity), lowestWins: true }),
  consumerTimeoutMs: named('consumer-timeout', { parse: duration, lowestWins: true }),
  maxPriority: { argument: 'x-max-priority', parse: integer(0, 255), only: 'classic' },
  singleActiveConsumer: { argument: 'x-single-active-consumer', parse: flag },

  retryMinMs: named('delayed-retry-min', { parse: duration }),
  retryMaxMs: named('delayed-retry-max', { parse: duration }),
  retryMultiplier: named('delayed-retry-multiplier', { parse: factor }),
  retryType: named('delayed-retry-type', { parse: oneOf('all', 'failed', 'returned', 'disabled') }),

  groupBy: named('group-by', { parse: groupBy }),
  rateLimit: named('rate-limit', {
    parse: integer(1),
    lowestWins: true,
    per: { setting: rateInterval, byDefault: DEFAULT_RATE_INTERVAL_MS },
  }),
  rateIntervalMs: rateInterval,
  maxUnacked: named('max-unacked', { parse: integer(1), lowestWins: true }),

  deduplication: named('message-deduplication', { parse: flag }),
  deduplicationTtlMs: named('cache-ttl', { parse: positiveDuration, lowestWins: true }),
  deduplicationSize: named('cache-size', { parse: integer(1, 10_000_000), lowestWins: true }),

  // These choose how RabbitMQ stores and places a queue. They are checked and compared, and have no effect.
  mode: named('queue-mode', { parse: oneOf('default', 'lazy'), only: 'classic' }),
  version: named('queue-version', { parse: integer(1, 2), only: 'classic' }),
  masterLocator: named('queue-master-locator', { parse: text }),
  leaderLocator: named('queue-leader-locator', { parse: oneOf('client-local', 'balanced', 'random', 'least-leaders') }),
  initialGroupSize: { argument: 'x-quorum-initial-group-size', parse: integer(1), only: 'quorum' },
  maxInMemoryLength: named('max-in-memory-length', { parse: integer(0), lowestWins: true, only: 'quorum' }),
  maxInMemoryBytes: named('max-in-memory-bytes', { parse: integer(0), lowestWins: true, only: 'quorum' }),
  targetGroupSize: {
    argument: 'x-quorum-target-group-size',
    policy: 'target-group-size',
    parse: integer(1),
    only: 'quorum',
  },
} as const;

/** A stream takes these and no others. Its limits follow a policy, as in RabbitMQ, so that one can also raise them. */
export const STREAM_SETTINGS = {
  maxAge: named('max-age', { parse: maxAge, policyWins: true, only: 'stream' }),
  maxLengthBytes: { ...QUEUE_SETTINGS.maxLengthBytes, policyWins: true },
  consumerTimeoutMs: QUEUE_SETTINGS.consumerTimeoutMs,

  // These choose how RabbitMQ stores and places a stream. They are checked, and have no effect.
  leaderLocator: QUEUE_SETTINGS.leaderLocator,
  segmentSizeBytes: { argument: 'x-stream-max-segment-size-bytes', parse: integer(0, 3_000_000_000), only: 'stream' },
  initialClusterSize: { argument: 'x-initial-cluster-size', parse: integer(1), only: 'stream' },
  filterSizeBytes: { argument: 'x-stream-filter-size-bytes', parse: integer(16, 255) },
} as const;

export type QueueSettings = SettingsOf<typeof QUEUE_SETTINGS & typeof STREAM_SETTINGS>;

export const settingsTableOf = (type: QueueType): SettingsTable =>
  type === 'stream' ? STREAM_SETTINGS : QUEUE_SETTINGS;

/** The 406 for an argument that only other types of queue, or their consumers, take. */
export const argumentNotFor = (type: QueueType, argument: string, label: string): Error =>
  preconditionFailed(`invalid arg '${argument}' for ${label} of queue type rabbit_${type}_queue`);

export const QUEUE_TYPE_ARGUMENT = 'x-queue-type';

export function checkQueueArguments(given: FieldTable, type: QueueType, label: string): void {
  if (given.size === 0) return;
  const table = settingsTableOf(type);
  checkArguments(table, given, label);
  for (const [name, { argument, only }] of Object.entries<Setting>({ ...QUEUE_SETTINGS, ...STREAM_SETTINGS })) {
    const isForOthers = only ? only !== type : name in QUEUE_SETTINGS && !(name in table);
    if (isForOthers && given.has(argument)) throw argumentNotFor(type, argument, label);
  }
  const { deadLetterExchange, deadLetterRoutingKey, groupBy, maxPriority } = QUEUE_SETTINGS;
  if (given.has(groupBy.argument) && given.has(maxPriority.argument)) {
    throw invalidArgument(groupBy.argument, label, `${maxPriority.argument} would break the order of a group`);
  }
  if (given.has(deadLetterRoutingKey.argument) && !given.has(deadLetterExchange.argument)) {
    throw invalidArgument(deadLetterRoutingKey.argument, label, 'routing_key_but_no_dlx_defined');
  }
}
