import type { Field } from '../codec/field-table.ts';
import { longField, textOf } from '../codec/field-values.ts';
import { integer, MAX_DURATION_MS, oneOf, type SettingsOf, type SettingsTable, shortText, text } from './settings.ts';

const ROUTING_TYPES = [
  'direct',
  'fanout',
  'topic',
  'headers',
  'x-consistent-hash',
  'x-random',
  'x-local-random',
  'x-modulus-hash',
] as const;
export const DELAYED_TYPE = 'x-delayed-message';
/** What a federation link declares on its upstream. */
export const FEDERATION_TYPE = 'x-federation-upstream';
export const EXCHANGE_TYPES = [
  ...ROUTING_TYPES,
  DELAYED_TYPE,
  FEDERATION_TYPE,
  'x-recent-history',
  'x-message-deduplication',
] as const;
/** An exchange of any other type, or that routes as any other, needs a feature of the stored format. */
export const FORMAT_1_TYPES: readonly string[] = [
  'direct',
  'fanout',
  'topic',
  'headers',
  'x-consistent-hash',
  DELAYED_TYPE,
];

export type RoutingType = (typeof ROUTING_TYPES)[number];
export type ExchangeType = (typeof EXCHANGE_TYPES)[number];

/** Undefined for a type that does more than match. */
export const routingTypeNamed = (name: string | undefined): RoutingType | undefined =>
  ROUTING_TYPES.find((type) => type === name);

export const EXCHANGE_SETTINGS = {
  alternateExchange: { argument: 'alternate-exchange', policy: 'alternate-exchange', parse: shortText },
  delayedType: { argument: 'x-delayed-type', parse: oneOf(...ROUTING_TYPES) },
  hashHeader: { argument: 'hash-header', parse: shortText },
  hashProperty: { argument: 'hash-property', parse: oneOf('correlation_id', 'message_id', 'timestamp') },
} as const;

export type ExchangeSettings = SettingsOf<typeof EXCHANGE_SETTINGS>;

/** The plugins take a number as text too, which is what RabbitMQ's console sends by default. */
const amount =
  (max: number) =>
  (field: Field): number =>
    integer(1, max)(/^\d{1,15}$/.test(textOf(field) ?? '') ? longField(Number(textOf(field))) : field);

export const HISTORY_SETTINGS = { length: { argument: 'x-recent-history-length', parse: amount(10_000) } } as const;

export const DEDUPLICATION_SETTINGS = {
  size: { argument: 'x-cache-size', parse: amount(10_000_000) },
  ttlMs: { argument: 'x-cache-ttl', parse: amount(MAX_DURATION_MS) },
  persistence: { argument: 'x-cache-persistence', parse: oneOf('disk', 'memory') },
} as const;

export const FEDERATION_SETTINGS = {
  maxHops: { argument: 'x-max-hops', parse: integer(0) },
  clusterName: { argument: 'x-downstream-name', parse: text },
  vhostName: { argument: 'x-downstream-vhost', parse: text },
} as const;

/** The arguments that only one type reads. */
export const OWN_SETTINGS: Readonly<Record<string, SettingsTable | undefined>> = {
  [FEDERATION_TYPE]: FEDERATION_SETTINGS,
  'x-recent-history': HISTORY_SETTINGS,
  'x-message-deduplication': DEDUPLICATION_SETTINGS,
};
