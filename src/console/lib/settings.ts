import type { Suggestion, ValueType } from '../ui/entries-editor.tsx';
import { count, exactDuration, plural } from './format.ts';
import { fieldText } from './names.ts';

export const DELAYED_TYPE = 'x-delayed-message';

/** How the console presents a setting of a queue or an exchange. */
interface Setting {
  readonly label: string;
  readonly type: ValueType;
  readonly placeholder: string;
  readonly badge?: string;
  /** Says what the setting does, given its value as `spell` wrote it. */
  readonly explain: (spelled: string) => string;
  /** Writes a number for a sentence, without rounding it. */
  readonly spell?: (value: number) => string;
  readonly unit?: string;
  /** Fixed when the queue is declared, so no policy can set it. */
  readonly argumentOnly?: boolean;
}

type Kind = Pick<Setting, 'type' | 'placeholder' | 'spell' | 'unit'>;

const numeric = (placeholder: string, spell: (value: number) => string): Kind => ({
  type: 'number',
  placeholder,
  spell,
});
const text = (placeholder: string): Kind => ({ type: 'string', placeholder });
const MILLISECONDS: Kind = { ...numeric('milliseconds', exactDuration), unit: 'ms' };
const FLAG: Kind = { type: 'boolean', placeholder: 'true' };

/** By policy key. A queue's argument is the same with `x-` in front. */
const QUEUE_SETTINGS: Readonly<Record<string, Setting>> = {
  'message-ttl': {
    ...MILLISECONDS,
    label: 'Message TTL',
    badge: 'TTL',
    explain: (time) => `Messages expire after ${time}.`,
  },
  expires: {
    ...MILLISECONDS,
    label: 'Queue expiry',
    badge: 'Exp',
    explain: (time) => `The queue is deleted after ${time} without use.`,
  },
  'max-length': {
    ...numeric('messages', count),
    label: 'Max length',
    badge: 'Lim',
    explain: (limit) => `Holds at most ${limit} messages.`,
  },
  'max-length-bytes': {
    ...numeric('bytes', (size) => plural(size, 'byte')),
    unit: 'bytes',
    label: 'Max bytes',
    badge: 'Lim B',
    explain: (limit) => `Holds at most ${limit} of messages.`,
  },
  'max-age': {
    ...text('7D, 12h, 30m'),
    label: 'Max age',
    badge: 'Age',
    explain: (age) => `The stream drops messages that are older than ${age}.`,
  },
  overflow: {
    ...text('drop-head, reject-publish'),
    label: 'Overflow',
    badge: 'Ovfl',
    explain: (mode) => `When full, it ${mode === 'drop-head' ? 'drops the oldest message' : 'refuses new messages'}.`,
  },
  'dead-letter-exchange': {
    ...text('exchange'),
    label: 'Dead-letter exchange',
    badge: 'DLX',
    explain: (name) => `Rejected, expired and dropped messages go to ${name === '""' ? 'the default exchange' : name}.`,
  },
  'dead-letter-routing-key': {
    ...text('routing key'),
    label: 'Dead-letter key',
    badge: 'DLK',
    explain: (key) => `Dead letters leave with the routing key ${key}.`,
  },
  'max-priority': {
    ...numeric('1 to 255', count),
    label: 'Max priority',
    badge: 'Pri',
    argumentOnly: true,
    explain: (highest) => `Delivers by priority, from ${highest} down to 0.`,
  },
  'single-active-consumer': {
    ...FLAG,
    label: 'Single active consumer',
    badge: 'SAC',
    argumentOnly: true,
    explain: () => 'One consumer receives at a time; the others stand by.',
  },
  'delivery-limit': {
    ...numeric('deliveries', count),
    label: 'Delivery limit',
    explain: (limit) =>
      limit.startsWith('-')
        ? 'A message may come back any number of times.'
        : `A message that comes back more than ${limit} times is not delivered again.`,
  },
  'delayed-retry-min': {
    ...MILLISECONDS,
    label: 'Retry delay',
    badge: 'Retry',
    explain: (time) => `A requeued message waits ${time} at first, and longer each time.`,
  },
  'delayed-retry-max': {
    ...MILLISECONDS,
    label: 'Max retry delay',
    explain: (time) => `A requeued message waits ${time} at most.`,
  },
  'group-by': {
    ...text('routing-key, header:NAME'),
    label: 'Group by',
    badge: 'Groups',
    explain: (key) => `Messages with the same ${key} are delivered in order, one at a time.`,
  },
  'rate-limit': {
    ...numeric('deliveries', count),
    label: 'Rate limit',
    badge: 'Rate',
    explain: (limit) => `Makes at most ${limit} deliveries in each rate interval, which is a second by default.`,
  },
  'rate-interval': {
    ...MILLISECONDS,
    label: 'Rate interval',
    explain: (time) => `The rate limit holds for any span of ${time}.`,
  },
  'max-unacked': {
    ...numeric('deliveries', count),
    label: 'Max unacked',
    badge: 'Unacked',
    explain: (limit) => `At most ${limit} deliveries are unacked at a time, over all consumers.`,
  },
  'message-deduplication': {
    ...FLAG,
    label: 'Deduplication',
    badge: 'Dedup',
    explain: () => 'A message whose x-deduplication-header the queue already knows is dropped.',
  },
};

const ALTERNATE_EXCHANGE: Setting = {
  ...text('exchange'),
  label: 'Alternate exchange',
  badge: 'AE',
  explain: (name) => `Messages that match no binding go to ${name}.`,
};

const FEDERATION_UPSTREAM: Setting = {
  ...text('upstream'),
  label: 'Federation upstream',
  explain: (name) => `It also takes messages from the upstream ${name}.`,
};

const SETTINGS = new Map([
  ...Object.entries(QUEUE_SETTINGS),
  ['alternate-exchange', ALTERNATE_EXCHANGE],
  ['federation-upstream', FEDERATION_UPSTREAM],
]);

interface Description {
  readonly shown: string;
  readonly badge?: string | undefined;
  readonly meaning?: string;
}

export function describeSetting(key: string, value: unknown): Description {
  const setting = SETTINGS.get(key);
  const isNumber = typeof value === 'number';
  const shown = isNumber && setting ? `${count(value)} ${setting.unit ?? ''}`.trim() : fieldText(value);
  if (!setting || value === false) return { shown };
  return { shown, badge: setting.badge, meaning: setting.explain(isNumber ? (setting.spell ?? count)(value) : shown) };
}

export const QUEUE_ARGUMENTS: readonly Suggestion[] = Object.entries(QUEUE_SETTINGS).map(([key, setting]) => ({
  ...setting,
  key: `x-${key}`,
}));

export const EXCHANGE_ARGUMENTS: readonly Suggestion[] = [{ ...ALTERNATE_EXCHANGE, key: 'alternate-exchange' }];

export const POLICY_KEYS: readonly Suggestion[] = [...SETTINGS]
  .filter(([, { argumentOnly }]) => !argumentOnly)
  .map(([key, setting]) => ({ ...setting, key }));
