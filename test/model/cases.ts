// Random queues and messages, and how they look on the wire.
import type { Received } from '../support/raw-client.ts';
import type { Fields, Table } from '../support/wire.ts';
import type { Entry, Letter, Settings } from './model.ts';
import type { Random } from './random.ts';

/** Every wait is a multiple of this and every step takes 1 ms, so what different steps set off never coincides. */
export const UNIT_MS = 10_000;
export const units = (...counts: number[]): number[] => counts.map((count) => count * UNIT_MS);

/** Dead letters of one moment arrive in any order, so the queues that get them have no limit for it to affect. */
const FRONT_QUEUES = ['front-1', 'front-2'];
const BACK_QUEUES = ['back-1', 'back-2'];
export const QUEUES = [...FRONT_QUEUES, ...BACK_QUEUES];

export function randomSettings(random: Random, name: string): Settings {
  const quorum = random.oneIn(4);
  const settings: Settings = {
    quorum,
    ttlMs: random.oneIn(20) ? 0 : random.maybe(3, units(3, 10, 40)),
    maxPriority: quorum ? undefined : random.maybe(3, [1, 5, 255]),
    deadLetterTo: random.oneIn(6) ? undefined : random.pick(BACK_QUEUES),
    deliveryLimit: random.maybe(2, [0, 1, 3]),
  };
  if (random.oneIn(3)) {
    settings.retry = {
      minMs: random.pick(units(1, 3)),
      maxMs: random.maybe(2, units(4)),
      multiplier: random.maybe(2, [1, 2]),
      type: random.maybe(2, ['all', 'failed', 'returned', 'disabled'] as const),
    };
  }
  if (BACK_QUEUES.includes(name)) return random.oneIn(3) ? { ...settings, deliveryLimit: -1 } : settings;
  return {
    ...settings,
    maxLength: random.maybe(2, [0, 1, 5, 20, 60]),
    maxBytes: random.maybe(3, [3000, 50_000, 200_000]),
    overflow: random.maybe(2, ['drop-head', 'reject-publish', quorum ? 'drop-head' : 'reject-publish-dlx'] as const),
    deduplication: random.maybe(3, [
      { ttlMs: 5 * UNIT_MS, size: 100 },
      { ttlMs: 1000 * UNIT_MS, size: 4 },
    ]),
  };
}

const given = (table: Table): Table => table.filter(([, , value]) => value !== undefined);

export function argumentsOf({ retry, deduplication, ...settings }: Settings): Table {
  return given([
    ['x-queue-type', 'S', settings.quorum ? 'quorum' : undefined],
    ['x-message-ttl', 'l', settings.ttlMs],
    ['x-max-length', 'l', settings.maxLength],
    ['x-max-length-bytes', 'l', settings.maxBytes],
    ['x-overflow', 'S', settings.overflow],
    ['x-max-priority', 'l', settings.maxPriority],
    ['x-dead-letter-exchange', 'S', settings.deadLetterTo && ''],
    ['x-dead-letter-routing-key', 'S', settings.deadLetterTo],
    ['x-delivery-limit', 'l', settings.deliveryLimit],
    ['x-delayed-retry-min', 'l', retry?.minMs],
    ['x-delayed-retry-max', 'l', retry?.maxMs],
    ['x-delayed-retry-multiplier', 'l', retry?.multiplier],
    ['x-delayed-retry-type', 'S', retry?.type],
    ['x-message-deduplication', 't', deduplication && true],
    ['x-cache-ttl', 'l', deduplication?.ttlMs],
    ['x-cache-size', 'l', deduplication?.size],
  ]);
}

export const MESSAGE_IDS = ['a', 'b', 'c', 'd'];

/** A few messages with one priority and one expiration. Their sizes lie on both sides of a page's. */
export function randomLetters(random: Random, firstSerial: number): Letter[] {
  const priority = random.maybe(2, [0, 1, 4, 5, 200]);
  const expirationMs = random.maybe(3, units(0, 1, 2, 7, 30));
  return Array.from({ length: random.pick([1, 1, 1, 2, 4, 16]) }, (_, index) => ({
    serial: firstSerial + index,
    bodyBytes: random.oneIn(8)
      ? random.pick([16_150 + random.below(300), 40_000, 140_000])
      : random.pick([0, 20, 300, 2000, 6000]),
    persistent: !random.oneIn(4),
    priority,
    expirationMs,
    messageId: random.maybe(1, MESSAGE_IDS),
    deduplicationKey: random.oneIn(2) ? `key-${random.below(8)}` : undefined,
    deaths: [],
  }));
}

export const bodyOf = ({ serial, bodyBytes }: Letter): Buffer => Buffer.alloc(bodyBytes, `<${serial}>`);

export function propertiesOf(letter: Letter, headers: Table = []): Fields {
  return {
    headers: given([
      ['x-deduplication-header', 'S', letter.deduplicationKey],
      ['serial', 'l', letter.serial],
      ...headers,
    ]),
    deliveryMode: letter.persistent ? 2 : 1,
    priority: letter.priority,
    correlationId: String(letter.serial),
    expiration: letter.expirationMs?.toString(),
    messageId: letter.messageId,
  };
}

/** What a consumer should see of an entry. */
export function expectedView({ letter, returns, queue }: Entry): string {
  const { quorum, deliveryLimit = -1, retry } = queue.settings;
  const deliveryCount = returns > 0 && (quorum || deliveryLimit >= 0 || retry) ? returns : undefined;
  const { serial, expirationMs, deaths } = letter;
  return JSON.stringify({ serial, redelivered: returns > 0, deliveryCount, expirationMs, deaths });
}

export function receivedView({ redelivered, content }: Received): string {
  const { correlationId, expiration, headers } = content?.properties ?? {};
  const field = (table: unknown, name: string) => (table as Table).find(([each]) => each === name)?.[2];
  const history = (field(headers, 'x-death') ?? []) as [string, Table][];
  return JSON.stringify({
    serial: Number(correlationId),
    redelivered,
    deliveryCount: field(headers, 'x-delivery-count'),
    expirationMs: expiration && Number(expiration),
    deaths: history.map(([, death]) => ['queue', 'reason', 'count'].map((name) => field(death, name))),
  });
}
