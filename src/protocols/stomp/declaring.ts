// The queue that a destination stands for, and the arguments of its consumer.

import { createHash } from 'node:crypto';
import { userKeyOf } from '../../broker/auth/backend.ts';
import type { Client } from '../../broker/session/client.ts';
import type { QueueRequest } from '../../broker/topology/declaration-rules.ts';
import type { Field, FieldTable } from '../../codec/field-table.ts';
import { arrayField, booleanField, longField, textField, textOf } from '../../codec/field-values.ts';
import { accessRefused } from '../../model/errors.ts';
import { cleanName, generatedName } from '../../model/names.ts';
import { QUEUE_SETTINGS, QUEUE_TYPE_ARGUMENT, STREAM_SETTINGS } from '../../model/queue-settings.ts';
import { STREAM_CONSUMER_SETTINGS } from '../../queue/stream/consumer-arguments.ts';
import type { Destination } from './destinations.ts';
import type { StompHeaders } from './frames.ts';
import { booleanHeader, invalidHeader, wholeNumber } from './headers.ts';

const SUBSCRIPTION_PREFIX = 'stomp-subscription-';
/** The argument that names the user of a durable subscription's queue. */
const OWNER_ARGUMENT = 'x-stomp-owner';

const QUEUE_ARGUMENTS = [
  QUEUE_TYPE_ARGUMENT,
  ...Object.values({ ...QUEUE_SETTINGS, ...STREAM_SETTINGS }).map(({ argument }) => argument),
];
/** These hold a name, even if it looks like a number. */
const TEXT_ARGUMENTS: readonly string[] = [
  QUEUE_SETTINGS.deadLetterExchange.argument,
  QUEUE_SETTINGS.deadLetterRoutingKey.argument,
  STREAM_CONSUMER_SETTINGS.group.argument,
];

/** A header is always text, so the argument's type is guessed from how the text looks. */
function argumentOf(name: string, text: string): Field {
  if (TEXT_ARGUMENTS.includes(name)) return textField(text);
  if (/^-?\d+$/.test(text)) return longField(wholeNumber(name, text, Number.MIN_SAFE_INTEGER));
  if (/^\d+\.\d+$/.test(text)) return { type: 'd', value: Number(text) };
  return /^(true|false)$/i.test(text) ? booleanField(text.length === 4) : textField(text);
}

function argumentsIn(headers: StompHeaders, names: readonly string[]): Map<string, Field> {
  return new Map(
    [...headers].flatMap(([name, text]) => (names.includes(name) ? [[name, argumentOf(name, text)]] : [])),
  );
}

/** On SEND, `persistent` speaks of the message alone. */
const durableHeader = (headers: StompHeaders, isSend: boolean): boolean | undefined =>
  booleanHeader(headers, 'durable') ?? (isSend ? undefined : booleanHeader(headers, 'persistent'));

export function namedQueueRequest(name: string, headers: StompHeaders, isSend: boolean): QueueRequest {
  const durable = durableHeader(headers, isSend) ?? true;
  return {
    name,
    durable,
    exclusive: booleanHeader(headers, 'exclusive') ?? !durable,
    autoDelete: booleanHeader(headers, 'auto-delete') ?? !durable,
    arguments: argumentsIn(headers, QUEUE_ARGUMENTS),
  };
}

export const isDurableSubscription = (headers: StompHeaders): boolean =>
  durableHeader(headers, false) === true && booleanHeader(headers, 'auto-delete') === false;

/** The user is part of the name, so that two users with the same destination and id each have their own. */
export function durableQueueName(client: Client, { exchange, key }: Destination, id: string): string {
  const digest = createHash('sha256')
    .update(JSON.stringify([userKeyOf(client.principal), exchange, key, id]))
    .digest();
  return SUBSCRIPTION_PREFIX + digest.toString('base64url', 0, 16);
}

export const newSubscriptionName = (): string => generatedName(SUBSCRIPTION_PREFIX);

/** For a subscription to a topic or an exchange. A queue with a made-up name goes with its connection, since nobody can come back to it. */
export function subscriptionQueueRequest(
  client: Client,
  destination: Destination,
  id: string,
  headers: StompHeaders,
  madeUpName: string,
): QueueRequest {
  const isDurable = isDurableSubscription(headers);
  const given = argumentsIn(headers, QUEUE_ARGUMENTS);
  const ownName = headers.get('x-queue-name');
  if (isDurable && !ownName) given.set(OWNER_ARGUMENT, textField(userKeyOf(client.principal)));
  return {
    name: ownName || (isDurable ? durableQueueName(client, destination, id) : madeUpName),
    durable: durableHeader(headers, false) ?? false,
    exclusive: booleanHeader(headers, 'exclusive') ?? (!isDurable && (!ownName || destination.kind === 'exchange')),
    autoDelete: booleanHeader(headers, 'auto-delete') ?? true,
    arguments: given,
  };
}

/** Throws if the queue is the durable subscription of another user. */
export function checkNotAnothers(client: Client, queueName: string): void {
  const { topology, queues } = client.vhost;
  const owner = textOf(topology.queues.get(cleanName(queueName))?.arguments.get(OWNER_ARGUMENT));
  if (owner === undefined || owner === userKeyOf(client.principal)) return;
  throw accessRefused(`${queues.labelOf(queueName)} is the durable subscription of another user`);
}

export function consumerArguments(headers: StompHeaders): FieldTable {
  const { matchesUnfiltered, isTracked, group } = STREAM_CONSUMER_SETTINGS;
  const forStreams = [matchesUnfiltered, isTracked, group].map(({ argument }) => argument);
  const given = argumentsIn(headers, ['x-priority', 'x-consumer-timeout', ...forStreams]);
  const [offset, filter] = [headers.get('x-stream-offset'), headers.get('x-stream-filter')];
  if (offset !== undefined) given.set('x-stream-offset', streamOffsetOf(offset));
  if (filter !== undefined) given.set('x-stream-filter', arrayField(filter.split(',').map(textField)));
  return given;
}

function streamOffsetOf(text: string): Field {
  const [, kind, number] = /^(offset|timestamp)=(\d{1,15})$/.exec(text) ?? [];
  if (number !== undefined) return { type: kind === 'offset' ? 'l' : 'T', value: BigInt(number) };
  if (/^(first|last|next|\d+[YMDhms])$/.test(text)) return textField(text);
  throw invalidHeader('x-stream-offset', 'first, last, next, offset=N or timestamp=SECONDS', text);
}
