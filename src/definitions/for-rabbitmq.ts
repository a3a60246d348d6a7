/** Turns an export into one that RabbitMQ 4.2 takes, and says what that costs. */
import type { JsonValue } from '../codec/field-values.ts';
import { DELAYED_TYPE, EXCHANGE_SETTINGS, FEDERATION_TYPE } from '../model/exchange-settings.ts';
import { FEDERATION_KEYS, SHOVEL, UPSTREAM, UPSTREAM_SET } from '../model/links/components.ts';
import { EVENT_EXCHANGE } from '../model/names.ts';
import { QUEUE_SETTINGS, QUEUE_TYPE_ARGUMENT } from '../model/queue-settings.ts';
import type { Setting } from '../model/settings.ts';

type Table = Readonly<Record<string, JsonValue>>;
type Section = 'parameters' | 'policies' | 'queues' | 'exchanges' | 'bindings';

export interface RabbitMqNotes {
  /** Sentences, so that an import does not take them for a section. */
  readonly left_out: string[];
  readonly needs_plugins: string[];
}

// These lists name what RabbitMQ has, so that a setting which Leveret gains later is left out without a change here.
const OPERATOR_KEYS = `expires message-ttl max-length max-length-bytes max-in-memory-length max-in-memory-bytes
  delivery-limit overflow queue-version target-group-size`.split(/\s+/);
const POLICY_KEYS = [
  ...OPERATOR_KEYS,
  ...FEDERATION_KEYS,
  ...`alternate-exchange dead-letter-exchange dead-letter-routing-key dead-letter-strategy consumer-timeout queue-mode
  queue-master-locator queue-leader-locator max-age initial-cluster-size stream-max-segment-size-bytes
  stream-filter-size-bytes`.split(/\s+/),
];
const QUEUE_ARGUMENTS = [
  ...POLICY_KEYS,
  ...['max-priority', 'single-active-consumer', 'quorum-initial-group-size', 'quorum-target-group-size'],
].map((key) => `x-${key}`);
export const OWN_QUEUE_SETTINGS: readonly Setting[] = Object.values<Setting>(QUEUE_SETTINGS).filter(
  ({ argument }) => !QUEUE_ARGUMENTS.includes(argument),
);
const OWN_ARGUMENTS = OWN_QUEUE_SETTINGS.map(({ argument }) => argument);

const PLUGINS = new Map<unknown, string>([
  [SHOVEL, 'rabbitmq_shovel'],
  [UPSTREAM, 'rabbitmq_federation'],
  [UPSTREAM_SET, 'rabbitmq_federation'],
  [FEDERATION_TYPE, 'rabbitmq_federation'],
  ['x-consistent-hash', 'rabbitmq_consistent_hash_exchange'],
  ['x-random', 'rabbitmq_random_exchange'],
  ['x-recent-history', 'rabbitmq_recent_history_exchange'],
  ['x-modulus-hash', 'rabbitmq_sharding'],
  ['x-message-deduplication', 'rabbitmq_message_deduplication'],
  [DELAYED_TYPE, 'rabbitmq_delayed_message_exchange'],
  [EVENT_EXCHANGE, 'rabbitmq_event_exchange'],
]);

class Conversion {
  readonly leftOut: string[] = [];
  readonly plugins = new Set<string>();
  private readonly keepsDelays: boolean;

  constructor(keepsDelays: boolean) {
    this.keepsDelays = keepsDelays;
  }

  parameters({ creator: _creator, ...entry }: Table): Table[] {
    const { component } = entry;
    if (component === 'operator_policy') {
      const value = entry.value as Table;
      return [
        { ...entry, value: { ...value, definition: this.definition('operator policy', entry, value, OPERATOR_KEYS) } },
      ];
    }
    if (this.needs(component) || component === 'vhost-limits') return [entry];
    this.note(`${component}`, entry, 'all of it');
    return [];
  }

  policies(entry: Table): Table[] {
    if (FEDERATION_KEYS.some((key) => key in (entry.definition as Table))) this.needs(UPSTREAM);
    return [{ ...entry, definition: this.definition('policy', entry, entry, POLICY_KEYS) }];
  }

  queues({ paused, ...entry }: Table): Table[] {
    if (paused) this.note('queue', entry, 'its pause');
    const given = entry.arguments as Table;
    const isClassic = given[QUEUE_TYPE_ARGUMENT] === 'classic';
    const isOwn = (key: string): boolean => OWN_ARGUMENTS.includes(key) || (isClassic && key === 'x-delivery-limit');
    return [{ ...entry, arguments: this.without('queue', entry, given, isOwn) }];
  }

  exchanges(entry: Table): Table[] {
    if (entry.type !== DELAYED_TYPE || this.keepsDelays) {
      this.needs(entry.type);
      return [entry];
    }
    const { [EXCHANGE_SETTINGS.delayedType.argument]: type = 'direct', ...others } = entry.arguments as Table;
    this.needs(type);
    this.note('exchange', entry, `its delays; it becomes a ${type} exchange`);
    return [{ ...entry, type, arguments: others }];
  }

  bindings(entry: Table): Table[] {
    if (entry.source === EVENT_EXCHANGE) this.needs(EVENT_EXCHANGE);
    return [entry];
  }

  private definition(kind: string, entry: Table, policy: Table, known: readonly string[]): Table {
    const definition = policy.definition as Table;
    const appliesTo = policy['apply-to'];
    // With `delivery-limit` in it, RabbitMQ would pass over the classic queues that the policy applies to here.
    const hasOwnKeys = Object.keys(definition).some((key) => !POLICY_KEYS.includes(key));
    const limitsClassicQueues = appliesTo === 'classic_queues' || (hasOwnKeys && appliesTo !== 'quorum_queues');
    const isOwn = (key: string): boolean => !known.includes(key) || (limitsClassicQueues && key === 'delivery-limit');
    const kept = this.without(kind, entry, definition, isOwn);
    // RabbitMQ refuses a policy with no key. This one still outranks others, so it gets a key that states a default.
    return Object.keys(kept).length > 0 ? kept : { 'queue-version': 2 };
  }

  private without(kind: string, entry: Table, table: Table, isOwn: (key: string) => boolean): Table {
    const own = Object.keys(table).filter(isOwn);
    if (own.length > 0) this.note(kind, entry, own.join(', '));
    return Object.fromEntries(Object.entries(table).filter(([key]) => !isOwn(key)));
  }

  private needs(feature: unknown): boolean {
    const plugin = PLUGINS.get(feature);
    if (plugin) this.plugins.add(plugin);
    return plugin !== undefined;
  }

  private note(kind: string, { name, vhost }: Table, what: string): void {
    this.leftOut.push(`${kind} '${name}'${vhost === undefined ? '' : ` in vhost '${vhost}'`}: ${what}`);
  }
}

/** `keepsDelays` is for a RabbitMQ with the delayed-message plugin, which it does not ship with. */
export function forRabbitMq(exported: object, keepsDelays: boolean): RabbitMqNotes {
  const file = exported as Record<Section, Table[]>;
  const conversion = new Conversion(keepsDelays);
  const sections = (['parameters', 'policies', 'queues', 'exchanges', 'bindings'] as const).map((section) => [
    section,
    file[section].flatMap((entry) => conversion[section](entry)),
  ]);
  const notes = { left_out: conversion.leftOut, needs_plugins: [...conversion.plugins].sort() };
  return { ...file, ...Object.fromEntries(sections), ...notes };
}
