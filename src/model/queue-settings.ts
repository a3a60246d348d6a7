import type { FieldTable } from '../codec/field-table.ts';
import type { QueueType } from './broker-settings.ts';
import { preconditionFailed } from './errors.ts';
import {
  checkArguments,
  factor,
  flag,
  integer,
  invalidArgument,
  MAX_DURATION_MS,
  oneOf,
  type Setting,
  type SettingsOf,
  shortText,
  text,
} from './settings.ts';

/** The usual case: the argument is the policy key with `x-` before it. */
function named<Value>(key: string, rest: Omit<Setting<Value>, 'argument' | 'policy'>): Setting<Value> {
  return { argument: `x-${key}`, policy: key, ...rest };
}

const duration = integer(0, MAX_DURATION_MS);
const positiveDuration = integer(1, MAX_DURATION_MS);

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

export type QueueSettings = SettingsOf<typeof QUEUE_SETTINGS>;

export const QUEUE_TYPE_ARGUMENT = 'x-queue-type';

export function checkQueueArguments(given: FieldTable, type: QueueType, label: string): void {
  if (given.size === 0) return;
  checkArguments(QUEUE_SETTINGS, given, label);
  for (const { argument, only } of Object.values<Setting>(QUEUE_SETTINGS)) {
    if (only && only !== type && given.has(argument)) {
      throw preconditionFailed(`invalid arg '${argument}' for ${label} of queue type rabbit_${type}_queue`);
    }
  }
  const { deadLetterExchange, deadLetterRoutingKey } = QUEUE_SETTINGS;
  if (given.has(deadLetterRoutingKey.argument) && !given.has(deadLetterExchange.argument)) {
    throw invalidArgument(deadLetterRoutingKey.argument, label, 'routing_key_but_no_dlx_defined');
  }
}
