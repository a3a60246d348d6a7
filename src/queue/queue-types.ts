import type { FieldTable } from '../codec/field-table.ts';
import { textOf } from '../codec/field-values.ts';
import type { QueueType } from '../model/broker-settings.ts';
import { QUEUE_TYPE_ARGUMENT, type QueueSettings } from '../model/queue-settings.ts';
import { invalidArgument } from '../model/settings.ts';
import { ClassicQueue } from './classic/classic-queue.ts';
import type { ClassicTraits } from './classic/rules.ts';
import type { Queue, QueueServices, QueueSpec } from './queue.ts';

export interface QueueTypeInfo {
  /** A queue of this type cannot be transient, exclusive, auto-delete or server-named. */
  readonly isAlwaysDurable: boolean;
  readonly enforcesExclusiveConsumer: boolean;
  readonly allowsGlobalPrefetch: boolean;
  readonly allowsGetWithSingleActiveConsumer: boolean;
  /** With `if-empty` or `if-unused`. */
  readonly allowsConditionalDelete: boolean;
  readonly defaultDeliveryLimit: number | undefined;
  create(id: number, spec: QueueSpec, settings: QueueSettings, services: QueueServices): Queue;
}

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
    defaultDeliveryLimit: CLASSIC.defaultDeliveryLimit,
    create: (id, spec, settings, services) => new ClassicQueue(id, spec, CLASSIC, settings, services),
  },
  quorum: {
    isAlwaysDurable: true,
    enforcesExclusiveConsumer: false,
    allowsGlobalPrefetch: false,
    allowsGetWithSingleActiveConsumer: false,
    allowsConditionalDelete: false,
    defaultDeliveryLimit: QUORUM.defaultDeliveryLimit,
    create: (id, spec, settings, services) => new ClassicQueue(id, spec, QUORUM, settings, services),
  },
};

/** The type that a declaration's arguments name, if any. Throws a 406 for one that is not in the table. */
export function queueTypeIn(given: FieldTable, label: string): QueueType | undefined {
  const field = given.get(QUEUE_TYPE_ARGUMENT);
  if (!field) return undefined;
  const type = textOf(field);
  if (type !== undefined && Object.hasOwn(QUEUE_TYPES, type)) return type as QueueType;
  const cause =
    type === 'stream' ? 'stream queues are not supported' : `unsupported queue type '${type ?? field.value}'`;
  throw invalidArgument(QUEUE_TYPE_ARGUMENT, label, `${cause}; use ${Object.keys(QUEUE_TYPES).join(' or ')}`);
}
