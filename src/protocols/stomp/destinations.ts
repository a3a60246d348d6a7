import { fitsShortString } from '../../codec/wire.ts';
import { StompError } from './errors.ts';
import { quoted } from './frames.ts';

/** `queue` is declared on use, while `existing-queue` and `reply-queue` are not. */
export interface Destination {
  readonly kind: 'queue' | 'existing-queue' | 'reply-queue' | 'temp-queue' | 'topic' | 'exchange';
  /** Empty for the kinds that name a queue. */
  readonly exchange: string;
  /** The routing key, which for those kinds is the queue's name. */
  readonly key: string;
}

export const TEMP_QUEUE_PREFIX = '/temp-queue/';
export const REPLY_QUEUE_PREFIX = '/reply-queue/';

const PREFIXES = [
  ['/queue/', 'queue'],
  ['/topic/', 'topic'],
  ['/exchange/', 'exchange'],
  ['/amq/queue/', 'existing-queue'],
  [REPLY_QUEUE_PREFIX, 'reply-queue'],
  [TEMP_QUEUE_PREFIX, 'temp-queue'],
] as const;

const decoded = (name: string): string => name.replace(/%2F/gi, '/');
const encoded = (name: string): string => name.replaceAll('/', '%2F');

/** A slash in a queue's name or a routing key may be written as it is, or as RabbitMQ's `%2F`. */
export function parseDestination(text: string, topicExchange: string): Destination {
  const [prefix, kind] = text.startsWith('/')
    ? (PREFIXES.find(([start]) => text.startsWith(start)) ?? [])
    : (['', 'queue'] as const);
  if (!kind) {
    const known = PREFIXES.map(([start]) => start).join(', ');
    throw new StompError('Unknown destination', `${quoted(text)} is not a valid destination. One starts with ${known}`);
  }
  const rest = text.slice(prefix.length);
  if (rest === '') throw new StompError('Invalid destination', `${quoted(text)} names nothing`);
  const destination = partsOf(kind, rest, topicExchange);
  if (fitsShortString(destination.exchange) && fitsShortString(destination.key)) return destination;
  throw new StompError('Invalid destination', `${quoted(text)} has a name that is longer than 255 bytes`);
}

function partsOf(kind: Destination['kind'], rest: string, topicExchange: string): Destination {
  if (kind === 'reply-queue') return { kind, exchange: '', key: rest };
  if (kind !== 'exchange') return { kind, exchange: kind === 'topic' ? topicExchange : '', key: decoded(rest) };
  const slash = rest.includes('/') ? rest.indexOf('/') : rest.length;
  return { kind, exchange: decoded(rest.slice(0, slash)), key: decoded(rest.slice(slash + 1)) };
}

/** Whether the client writes the slashes of the key as they are, and so expects them back that way. */
export const hasPlainSlashes = (text: string, { key }: Destination): boolean => key.includes('/') && text.endsWith(key);

/** The `destination` of a MESSAGE frame, which says where the message was sent. */
export function formatDestination(exchange: string, key: string, topicExchange: string, plainSlashes: boolean): string {
  const shownKey = plainSlashes ? key : encoded(key);
  if (exchange === '') return `/queue/${shownKey}`;
  if (exchange === topicExchange) return `/topic/${shownKey}`;
  return key === '' ? `/exchange/${encoded(exchange)}` : `/exchange/${encoded(exchange)}/${shownKey}`;
}
