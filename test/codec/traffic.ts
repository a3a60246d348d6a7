// Frames for the fuzz tests: mostly well formed, with awkward values and few names, so that they reach deep.
import type { Random } from '../model/random.ts';
import {
  bodyFrame,
  type Fields,
  headerFrame,
  integer,
  methodFrame,
  type Table,
  tableEntries,
} from '../support/wire.ts';
import { METHODS, type MethodName } from '../support/wire-methods.ts';

/** `FUZZ_ROUNDS=100 FUZZ_SEED=7` makes each fuzz test 100 times as long, on other input. */
export const FUZZ_ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 1);
export const FUZZ_SEED = Number(process.env.FUZZ_SEED ?? 0);

const QUEUES = ['a', 'b', 'c', '__proto__'];
const EXCHANGES = ['', '', '', 'amq.fanout', 'amq.topic', 'amq.headers', 'x', 'y', 'later', 'later'];
const TYPES = ['direct', 'fanout', 'topic', 'headers', 'x-consistent-hash', 'x-delayed-message'];
const ODD_TEXTS = [
  '',
  '#',
  '*.#',
  '1',
  '-1',
  '1e400',
  'a\r\n',
  'amq.rabbitmq.reply-to',
  'n'.repeat(255),
  '€'.repeat(85),
];
const NOT_UTF8 = [Buffer.from([0xc3]), Buffer.alloc(255, 0xff)];
const NUMBERS = [0, 1, 2, 3, 50, 255, -1, 2 ** 31, 315_360_000_000, 2n ** 63n - 1n];

type Value = [type: string, value?: unknown];
const longs = (...values: number[]): Value[] => values.map((value) => ['l', value]);
const texts = (...values: string[]): Value[] => values.map((value) => ['S', value]);

const ARGUMENTS: Record<string, Value[]> = {
  'x-queue-type': texts('quorum', 'classic'),
  'x-message-ttl': longs(0, 50),
  'x-expires': longs(500),
  'x-max-length': longs(0, 3),
  'x-max-length-bytes': longs(100),
  'x-overflow': texts('reject-publish', 'reject-publish-dlx'),
  'x-dead-letter-exchange': texts(...EXCHANGES),
  'x-dead-letter-routing-key': texts(...QUEUES),
  'x-dead-letter-strategy': texts('at-least-once'),
  'x-delivery-limit': longs(-1, 0, 2),
  'x-max-priority': longs(3),
  'x-priority': longs(-1, 1),
  'x-consumer-timeout': longs(0, 50),
  'x-single-active-consumer': [['t', true]],
  'x-delayed-retry-min': longs(50),
  'x-delayed-retry-multiplier': [['d', 1e300]],
  'x-message-deduplication': [['t', true]],
  'x-cache-size': longs(2),
  'x-match': texts('any', 'all-with-x'),
  'alternate-exchange': texts(...EXCHANGES),
  'hash-header': texts('CC'),
  'hash-property': texts('timestamp'),
};

const HEADERS: Record<string, Value[]> = {
  CC: [['A', texts(...QUEUES)]],
  BCC: [
    ['A', texts('a', 'n'.repeat(70_000))],
    ['A', texts('b')],
  ],
  'x-delay': longs(1, 100),
  'x-delay-cancel': texts('a', 'b'),
  'x-deduplication-header': texts('a', 'b'),
  'x-delivery-count': longs(5),
  'x-first-death-reason': texts('expired'),
};

function oddValue(random: Random, depth = 0): Value {
  const type = random.pick([...'tbBsuIilLTfdDSSxV', ...(depth < 3 ? 'AAFF' : '')]);
  if (type === 'A') return [type, Array.from({ length: random.below(3) }, () => oddValue(random, depth + 1))];
  if (type === 'F') return [type, oddTable(random, depth + 1)];
  if (type === 'S' || type === 'x') return [type, random.pick([...ODD_TEXTS, ...NOT_UTF8])];
  if (type === 'f' || type === 'd') return [type, random.pick([NaN, Infinity, -Infinity, -0, 0.5, 1e300])];
  if (type === 'D') return [type, random.bytes(5)];
  return type === 'V' ? [type] : [type, random.pick(NUMBERS)];
}

function oddTable(random: Random, depth = 0): Table {
  const name = () => random.pick([...ODD_TEXTS, ...NOT_UTF8, '__proto__', 'count', 'time']) as string;
  return Array.from({ length: random.below(3) }, () => [name(), ...oddValue(random, depth)]);
}

function tableOf(random: Random, known: Record<string, Value[]>, most: number): Table {
  const entries = Array.from({ length: random.below(most + 1) }, (): Table[number] => {
    const [name, values] = random.pick(Object.entries(known));
    return [name, ...(random.oneIn(6) ? oddValue(random) : random.pick(values))];
  });
  return random.oneIn(4) ? [...entries, ...oddTable(random)] : entries;
}

/** As a client might republish it, or forge it. */
function deathHistory(random: Random): Table {
  const death = (): Value => {
    const reason = random.pick(['expired', 'rejected', 'maxlen']);
    return ['F', [['queue', 'S', random.pick(QUEUES)], ['reason', 'S', reason], ...oddTable(random)]];
  };
  return [
    ['x-death', ...(random.oneIn(4) ? oddValue(random) : (['A', [death(), oddValue(random), death()]] as Value))],
  ];
}

export function randomTable(random: Random): Buffer {
  const entries = tableEntries([...tableOf(random, ARGUMENTS, 3), ...oddTable(random), ...deathHistory(random)]);
  return Buffer.concat([integer(entries.length, 4), entries]);
}

function fieldValue(random: Random, name: string, type: string): unknown {
  if (type === 'bit') return ['durable', 'requeue', 'multiple', 'active'].includes(name) !== random.oneIn(8);
  if (type === 'table') return tableOf(random, ARGUMENTS, 5);
  if (type === 'longstr') return random.bytes(4);
  if (name === 'prefetchSize') return 0;
  if (type !== 'shortstr') return random.oneIn(20) ? random.pick(NUMBERS) : random.below(3);
  if (random.oneIn(name === 'type' ? 100 : 15)) return random.pick(random.oneIn(10) ? NOT_UTF8 : ODD_TEXTS);
  if (name === 'type') return random.pick(TYPES);
  if (name === 'consumerTag') return random.pick(['', '', 'tag']);
  return random.pick(name === 'queue' || name === 'routingKey' ? QUEUES : EXCHANGES);
}

export function randomMethod(random: Random, channel: number, method: MethodName, given: Fields = {}): Buffer {
  const layout = METHODS[method][2].match(/\S+/g)?.map((field) => field.split(':')) ?? [];
  const fields = Object.fromEntries(layout.map(([name = '', type = 'bit']) => [name, fieldValue(random, name, type)]));
  return methodFrame(channel, method, { ...fields, ...given });
}

export function randomHeader(random: Random, channel: number, bodyBytes: number): Buffer {
  const odd = () => random.maybe(30, [...ODD_TEXTS, ...NOT_UTF8]);
  return headerFrame(channel, bodyBytes, {
    headers: random.oneIn(4)
      ? undefined
      : [...tableOf(random, HEADERS, 2), ...(random.oneIn(3) ? deathHistory(random) : [])],
    deliveryMode: random.maybe(1, [1, 2, 2, 2, 255]),
    priority: random.maybe(3, [0, 2, 255]),
    replyTo: odd(),
    expiration: odd() ?? random.maybe(3, ['0', '20']),
    messageId: random.maybe(2, ['a', 'b', ...NOT_UTF8]),
    timestamp: random.maybe(4, NUMBERS),
    userId: odd(),
  });
}

const WEIGHTS: Partial<Record<MethodName, number>> = {
  'basic.publish': 30,
  'basic.get': 10,
  'basic.consume': 5,
  'basic.cancel': 2,
  'basic.qos': 2,
  'basic.ack': 2,
  'basic.nack': 4,
  'basic.reject': 2,
  'basic.recover': 1,
  'queue.declare': 8,
  'queue.bind': 6,
  'queue.unbind': 1,
  'queue.purge': 1,
  'queue.delete': 1,
  'exchange.declare': 3,
  'exchange.bind': 2,
  'exchange.unbind': 1,
  'exchange.delete': 1,
  'confirm.select': 2,
  'tx.select': 2,
  'tx.commit': 2,
  'tx.rollback': 1,
};
const USUAL_METHODS = Object.entries(WEIGHTS).flatMap(([name, weight]) =>
  Array<MethodName>(weight).fill(name as never),
);
export const ALL_METHODS = Object.keys(METHODS) as MethodName[];

/** A new channel and some requests on it. A refusal that closes it spares the next one. */
export function randomChannel(random: Random, channel: number): Buffer[] {
  const requests = Array.from({ length: random.below(12) }, () => {
    const method = random.pick(random.oneIn(150) ? ALL_METHODS : USUAL_METHODS);
    if (method === 'exchange.declare' && random.oneIn(3)) {
      const delayed = { exchange: 'later', type: 'x-delayed-message' };
      return [
        randomMethod(random, channel, method, { ...delayed, arguments: [['x-delayed-type', 'S', random.pick(TYPES)]] }),
      ];
    }
    if (method !== 'basic.publish') return [randomMethod(random, channel, method)];
    const parts = Array.from({ length: random.below(3) }, () => Buffer.alloc(random.pick([1, 10, 100, 9000])));
    const header = randomHeader(random, channel, Buffer.concat(parts).length);
    return [randomMethod(random, channel, method), header, ...parts.map((part) => bodyFrame(channel, part))];
  });
  return [methodFrame(channel, 'channel.open'), ...requests.flat()];
}

/** Changes, drops, adds or repeats a few bytes. */
export function damaged(random: Random, bytes: Buffer): Buffer {
  const at = random.below(bytes.length);
  const patch = random.pick([
    random.bytes(1),
    random.bytes(4),
    Buffer.alloc(4, 0xff),
    Buffer.alloc(1),
    Buffer.alloc(0),
  ]);
  const resumeAt = random.oneIn(3) ? random.below(bytes.length + 1) : at + patch.length;
  const result = Buffer.concat([bytes.subarray(0, at), patch, bytes.subarray(resumeAt)]);
  return random.oneIn(3) ? damaged(random, result) : result;
}
