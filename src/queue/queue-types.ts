import type { FieldTable } from '../codec/field-table.ts';
import { textOf } from '../codec/field-values.ts';
import type { QueueType } from '../model/broker-settings.ts';
import { argumentNotFor, QUEUE_TYPE_ARGUMENT, type QueueSettings } from '../model/queue-settings.ts';
import { checkArguments, integer, invalidArgument, type Setting, type SettingsTable } from '../model/settings.ts';
import type { FormatFeature } from '../store/metadata/format.ts';
import { ClassicQueue } from './classic/classic-queue.ts';
import type { ClassicTraits } from './classic/rules.ts';
import type { Queue, QueueServices, QueueSpec } from './queue.ts';
import { STREAM_CONSUMER_SETTINGS } from './stream/consumer-arguments.ts';
import { StreamQueue } from './stream/stream-queue.ts';

export interface QueueTypeInfo {
  /** A queue of this type cannot be transient, exclusive, auto-delete or server-named. */
  readonly isAlwaysDurable: boolean;
  readonly enforcesExclusiveConsumer: boolean;
  readonly allowsGlobalPrefetch: boolean;
  readonly allowsGetWithSingleActiveConsumer: boolean;
  /** With `if-empty` or `if-unused`. */
  readonly allowsConditionalDelete: boolean;
  /**
   * Reading leaves its messages where they are. So they are no backlog, they cannot be got, purged or replayed, and
   * only prefetch and acks can pace a consumer.
   */
  readonly keepsMessages: boolean;
  readonly defaultDeliveryLimit: number | undefined;
  /** The arguments of `basic.consume` that depend on the type. It refuses those that only other types take. */
  readonly consumerSettings: SettingsTable;
  /** What a store needs to hold a queue of this type. */
  readonly feature?: FormatFeature;
  create(id: number, spec: QueueSpec, settings: QueueSettings, services: QueueServices): Queue;
}

export const CLASSIC_CONSUMER_SETTINGS = { priority: { argument: 'x-priority', parse: integer(-Infinity) } };

const CLASSIC: ClassicTraits = {
  keepsTransientMessages: false,
  hasTwoPriorities: false,
  countsDeliveries: false,
  defaultDeliveryLimit: undefined,
};

/** A quorum queue is a classic one with RabbitMQ's rules for that type. It replicates nothing. */
const QUORUM: ClassicTraits = {
  keepsTransientMessages: true,
  hasTwoPriorities: true,
  countsDeliveries: true,
  defaultDeliveryLimit: 20,
};

/** All that differs between the types of queue. Code elsewhere asks this table, and never names a type. */
export const QUEUE_TYPES: Readonly<Record<QueueType, QueueTypeInfo>> = {
  classic: {
    isAlwaysDurable: false,
    enforcesExclusiveConsumer: true,
    allowsGlobalPrefetch: true,
    allowsGetWithSingleActiveConsumer: true,
    allowsConditionalDelete: true,
    keepsMessages: false,
    consumerSettings: CLASSIC_CONSUMER_SETTINGS,
    defaultDeliveryLimit: CLASSIC.defaultDeliveryLimit,
    create: (id, spec, settings, services) => new ClassicQueue(id, spec, CLASSIC, settings, services),
  },
  quorum: {
    isAlwaysDurable: true,
    enforcesExclusiveConsumer: false,
    allowsGlobalPrefetch: false,
    allowsGetWithSingleActiveConsumer: false,
    allowsConditionalDelete: false,
    keepsMessages: false,
    consumerSettings: CLASSIC_CONSUMER_SETTINGS,
    defaultDeliveryLimit: QUORUM.defaultDeliveryLimit,
    create: (id, spec, settings, services) => new ClassicQueue(id, spec, QUORUM, settings, services),
  },
  stream: {
    isAlwaysDurable: true,
    enforcesExclusiveConsumer: false,
    allowsGlobalPrefetch: false,
    allowsGetWithSingleActiveConsumer: false,
    allowsConditionalDelete: true,
    keepsMessages: true,
    consumerSettings: STREAM_CONSUMER_SETTINGS,
    defaultDeliveryLimit: undefined,
    feature: 'streams',
    create: (id, spec, settings, services) => new StreamQueue(id, spec, settings, services),
  },
};

const TYPED_CONSUMER_SETTINGS = Object.values<Setting>({ ...CLASSIC_CONSUMER_SETTINGS, ...STREAM_CONSUMER_SETTINGS });

/** Throws a 406 for an argument of `basic.consume` that is invalid, or that only other types of queue take. */
export function checkConsumerArguments(type: QueueType, given: FieldTable, label: string): void {
  const { consumerSettings } = QUEUE_TYPES[type];
  const taken = Object.values(consumerSettings);
  const foreign = TYPED_CONSUMER_SETTINGS.find((setting) => given.has(setting.argument) && !taken.includes(setting));
  if (foreign) throw argumentNotFor(type, foreign.argument, label);
  checkArguments(consumerSettings, given, label);
}

/** The type that a declaration's arguments name, if any. Throws a 406 for one that is not in the table. */
export function queueTypeIn(given: FieldTable, label: string): QueueType | undefined {
  const field = given.get(QUEUE_TYPE_ARGUMENT);
  if (!field) return undefined;
  const type = textOf(field);
  if (type !== undefined && Object.hasOwn(QUEUE_TYPES, type)) return type as QueueType;
  const cause = `unsupported queue type '${type ?? field.value}'`;
  throw invalidArgument(QUEUE_TYPE_ARGUMENT, label, `${cause}; use one of ${Object.keys(QUEUE_TYPES).join(', ')}`);
}
