import type { FieldTable } from '../../codec/field-table.ts';
import { TYPE_NAMES } from '../../codec/field-values.ts';
import { fitsShortString } from '../../codec/wire.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import { Differences } from '../../model/equivalence.ts';
import { accessRefused, preconditionFailed, type ResourceKind } from '../../model/errors.ts';
import {
  DELAYED_TYPE,
  EXCHANGE_SETTINGS,
  EXCHANGE_TYPES,
  type ExchangeType,
  FEDERATION_SETTINGS,
  FEDERATION_TYPE,
  OWN_SETTINGS,
} from '../../model/exchange-settings.ts';
import { RESERVED_PREFIX } from '../../model/names.ts';
import {
  checkQueueArguments,
  QUEUE_SETTINGS,
  QUEUE_TYPE_ARGUMENT,
  STREAM_SETTINGS,
  settingsTableOf,
} from '../../model/queue-settings.ts';
import { checkArguments, type Setting } from '../../model/settings.ts';
import type { QueueSpec } from '../../queue/queue.ts';
import { QUEUE_TYPES, queueTypeIn } from '../../queue/queue-types.ts';
import type { ExchangeSpec } from './exchange.ts';

// What may be declared, as functions that change nothing, so that an import can check a whole file first.
// `label` is the `resourceLabel` of the queue or exchange.

export interface QueueRequest {
  /** Empty for a name that the broker picks. */
  readonly name: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
  /** For an import, which has checked `max-queues` itself. */
  readonly ignoresQueueLimit?: boolean;
}

export interface ExchangeRequest extends Omit<ExchangeSpec, 'type'> {
  readonly type: string;
  /** An import must not stop halfway. */
  readonly ignoresLimit?: boolean;
}

const UNCOMPARED: readonly Setting[] = [QUEUE_SETTINGS.consumerTimeoutMs, STREAM_SETTINGS.filterSizeBytes];

const comparedArguments = (type: QueueType): string[] =>
  Object.values(settingsTableOf(type))
    .filter((setting) => !UNCOMPARED.includes(setting))
    .map(({ argument }) => argument);

export function checkNewName(kind: ResourceKind, name: string): void {
  if (name.startsWith(RESERVED_PREFIX)) throw accessRefused(`${kind} name '${name}' contains reserved prefix 'amq.*'`);
  if (!fitsShortString(name)) throw preconditionFailed(`the ${kind} name is longer than 255 bytes`);
}

export function checkNotDefaultExchange(name: string): void {
  if (name === '') throw accessRefused('operation not permitted on the default exchange');
}

/** Only a classic queue can be temporary, so a vhost's default type holds for the others alone. */
export function requestedQueueType(request: QueueRequest, byDefault: QueueType, label: string): QueueType {
  const isLasting = request.name !== '' && temporaryProperty(request) === undefined;
  return queueTypeIn(request.arguments, label) ?? (isLasting ? byDefault : 'classic');
}

export function checkNewQueue(request: QueueRequest, type: QueueType, label: string): void {
  checkNamesExchange(QUEUE_SETTINGS.deadLetterExchange, request.arguments, label);
  checkQueueArguments(request.arguments, type, label);
  if (!QUEUE_TYPES[type].isAlwaysDurable) return;
  if (request.name === '') throw preconditionFailed(`Cannot declare a server-named queue of type ${type}`);
  const property = temporaryProperty(request);
  if (property) throw preconditionFailed(`invalid property '${property}' for ${label}`);
}

export function checkSameQueue(request: QueueRequest, type: QueueType, current: QueueSpec, label: string): void {
  new Differences()
    .compare('durable', request.exclusive ? current.durable : request.durable, current.durable)
    .compare('auto_delete', request.autoDelete, current.autoDelete)
    .compare(QUEUE_TYPE_ARGUMENT, type, current.type)
    .compareArguments(comparedArguments(current.type), request.arguments, current.arguments)
    .refuseIfAny(label);
}

export function exchangeTypeOf({ type }: ExchangeRequest): ExchangeType {
  const known = EXCHANGE_TYPES.find((each) => each === type);
  if (!known) throw preconditionFailed(`unknown exchange type '${type}'`);
  return known;
}

export function checkNewExchange(request: ExchangeRequest, label: string): void {
  const { alternateExchange, delayedType, hashHeader, hashProperty } = EXCHANGE_SETTINGS;
  const { maxHops } = FEDERATION_SETTINGS;
  const given = request.arguments;
  checkNamesExchange(alternateExchange, given, label);
  checkArguments({ ...EXCHANGE_SETTINGS, ...OWN_SETTINGS[request.type] }, given, label);
  if (request.type === DELAYED_TYPE && !given.has(delayedType.argument)) {
    throw preconditionFailed(`Invalid argument, '${delayedType.argument}' must be an existing exchange type`);
  }
  if (request.type === FEDERATION_TYPE && !given.has(maxHops.argument)) {
    throw preconditionFailed(`invalid arg '${maxHops.argument}' for ${label}: it is required`);
  }
  if (request.type === 'x-consistent-hash' && given.has(hashHeader.argument) && given.has(hashProperty.argument)) {
    throw preconditionFailed('hash-header and hash-property are mutually exclusive');
  }
}

export function checkSameExchange(request: ExchangeRequest, current: ExchangeSpec, label: string): void {
  new Differences()
    .compare('type', request.type, current.type)
    .compare('durable', request.durable, current.durable)
    .compare('auto_delete', request.autoDelete, current.autoDelete)
    .compare('internal', request.internal, current.internal)
    .compareArguments([EXCHANGE_SETTINGS.alternateExchange.argument], request.arguments, current.arguments)
    .refuseIfAny(label);
}

function temporaryProperty({ durable, exclusive, autoDelete }: QueueRequest): string | undefined {
  if (autoDelete) return 'auto-delete';
  if (exclusive) return 'exclusive-owner';
  return durable ? undefined : 'non-durable';
}

function checkNamesExchange({ argument }: Setting, given: FieldTable, label: string): void {
  const field = given.get(argument);
  if (field && field.type !== 'S') {
    throw preconditionFailed(`invalid type '${TYPE_NAMES[field.type]}' for arg '${argument}' in ${label}`);
  }
}
