import { oneOf, type SettingsOf, shortText } from './settings.ts';

const ROUTING_TYPES = ['direct', 'fanout', 'topic', 'headers', 'x-consistent-hash'] as const;
export const DELAYED_TYPE = 'x-delayed-message';
export const EXCHANGE_TYPES = [...ROUTING_TYPES, DELAYED_TYPE] as const;

export type RoutingType = (typeof ROUTING_TYPES)[number];
export type ExchangeType = (typeof EXCHANGE_TYPES)[number];

export const EXCHANGE_SETTINGS = {
  alternateExchange: { argument: 'alternate-exchange', policy: 'alternate-exchange', parse: shortText },
  delayedType: { argument: 'x-delayed-type', parse: oneOf(...ROUTING_TYPES) },
  hashHeader: { argument: 'hash-header', parse: shortText },
  hashProperty: { argument: 'hash-property', parse: oneOf('correlation_id', 'message_id', 'timestamp') },
} as const;

export type ExchangeSettings = SettingsOf<typeof EXCHANGE_SETTINGS>;
