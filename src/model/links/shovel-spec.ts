import { z } from 'zod';
import { InvalidInput } from '../../base/input.ts';
import { EMPTY_TABLE, type FieldTable } from '../../codec/field-table.ts';
import { camelCase, type Properties } from '../../codec/properties.ts';
import * as inputs from '../inputs.ts';
import type { AmqpUri } from './amqp-uri.ts';
import {
  ACK_MODES,
  type AckMode,
  fieldTable,
  LINK_DEFAULTS,
  prefetchCount,
  reconnectSeconds,
  uris,
} from './link-inputs.ts';

type Lifetime = {
  readonly name: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly passive: boolean;
};

/** What a static shovel declares at one of its ends, with each connection. */
export type Declaration = { readonly arguments: FieldTable } & (
  | (Lifetime & { readonly kind: 'queue'; readonly exclusive: boolean })
  | (Lifetime & { readonly kind: 'exchange'; readonly type: string; readonly internal: boolean })
  | {
      readonly kind: 'binding';
      readonly source: string;
      readonly destinationKind: 'queue' | 'exchange';
      readonly destination: string;
      readonly routingKey: string;
    }
);

export interface ShovelEnd {
  readonly uris: readonly AmqpUri[];
  readonly protocol: 'amqp091' | 'local';
  readonly queue: string | undefined;
  readonly exchange: string | undefined;
  readonly exchangeKey: string | undefined;
  readonly queueArguments: FieldTable;
  /** The shovel waits for a missing queue, and does not declare it. */
  readonly isPredeclared: boolean;
  readonly declarations?: readonly Declaration[];
}

export interface ShovelSpec {
  readonly source: ShovelEnd;
  readonly destination: ShovelEnd;
  readonly consumerArguments: FieldTable;
  readonly prefetchCount: number;
  readonly deleteAfter: 'never' | 'queue-length' | number;
  readonly ackMode: AckMode;
  /** 0 is never. */
  readonly reconnectDelayMs: number;
  readonly addsForwardHeaders: boolean;
  readonly addsTimestampHeader: boolean;
  readonly publishProperties: Properties | undefined;
}

/** A shovel of the configuration. Its source queue is empty for the last one that it declares. */
export interface StaticShovel {
  readonly name: string;
  readonly spec: ShovelSpec;
}

const { shortString, flag } = inputs;
const protocol = z.enum(['amqp091', 'local'], 'expected amqp091 or local; Leveret has no AMQP 1.0');
const deleteAfter = z.union(
  [z.enum(['never', 'queue-length']), inputs.count],
  'expected never, queue-length or a count',
);
const octet = z.int().min(0).max(255);

const properties = inputs.table
  .pipe(
    z
      .strictObject({
        content_type: shortString,
        content_encoding: shortString,
        delivery_mode: octet,
        priority: octet,
        correlation_id: shortString,
        reply_to: shortString,
        expiration: shortString.regex(/^\d+$/, 'expected milliseconds, as text'),
        message_id: shortString,
        timestamp: z.int().min(0),
        type: shortString,
        user_id: shortString,
        app_id: shortString,
        cluster_id: shortString,
      })
      .partial(),
  )
  .transform((given): Properties | undefined => {
    const entries = Object.entries(given).map(([name, value]) => [camelCase(name), value]);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  });

const value = z
  .strictObject({
    'src-protocol': protocol,
    'src-queue': inputs.name,
    'src-exchange': shortString,
    'src-exchange-key': shortString,
    'src-queue-args': fieldTable,
    'src-consumer-args': fieldTable,
    'src-predeclared': flag,
    'src-prefetch-count': prefetchCount,
    'src-delete-after': deleteAfter,
    'dest-protocol': protocol,
    'dest-queue': inputs.name,
    'dest-exchange': shortString,
    'dest-exchange-key': shortString,
    'dest-queue-args': fieldTable,
    'dest-predeclared': flag,
    'dest-add-forward-headers': flag,
    'dest-add-timestamp-header': flag,
    'dest-publish-properties': properties,
    'ack-mode': z.enum(ACK_MODES),
    'reconnect-delay': reconnectSeconds,
    // RabbitMQ's older spellings.
    'prefetch-count': prefetchCount,
    'delete-after': deleteAfter,
    'add-forward-headers': flag,
    'add-timestamp-header': flag,
    'publish-properties': properties,
    // RabbitMQ marks the shovels of its own tools with these.
    internal: flag,
    internal_owner: z.unknown(),
  })
  .partial()
  .extend({ 'src-uri': uris, 'dest-uri': uris });

function endOf(given: z.infer<typeof value>, side: 'src' | 'dest', isPredeclared: boolean): ShovelEnd {
  const [queue, exchange] = [given[`${side}-queue`], given[`${side}-exchange`]];
  if (queue !== undefined && exchange !== undefined) {
    throw new InvalidInput(`give only one of ${side}-queue and ${side}-exchange`);
  }
  return {
    uris: given[`${side}-uri`],
    protocol: given[`${side}-protocol`] ?? 'amqp091',
    queue,
    exchange,
    exchangeKey: given[`${side}-exchange-key`],
    queueArguments: given[`${side}-queue-args`] ?? EMPTY_TABLE,
    isPredeclared: given[`${side}-predeclared`] ?? isPredeclared,
  };
}

/** Reads the value of a `shovel` parameter. Throws an InvalidInput that names the key at fault. */
export function parseShovel(json: unknown, predeclaredByDefault = false): ShovelSpec {
  const given = inputs.validate(value, json);
  const spec = {
    source: endOf(given, 'src', predeclaredByDefault),
    destination: endOf(given, 'dest', predeclaredByDefault),
    consumerArguments: given['src-consumer-args'] ?? EMPTY_TABLE,
    prefetchCount: given['src-prefetch-count'] ?? given['prefetch-count'] ?? LINK_DEFAULTS.prefetchCount,
    deleteAfter: given['src-delete-after'] ?? given['delete-after'] ?? 'never',
    ackMode: given['ack-mode'] ?? LINK_DEFAULTS.ackMode,
    reconnectDelayMs: (given['reconnect-delay'] ?? LINK_DEFAULTS.reconnectSeconds) * 1000,
    addsForwardHeaders: given['dest-add-forward-headers'] ?? given['add-forward-headers'] ?? false,
    addsTimestampHeader: given['dest-add-timestamp-header'] ?? given['add-timestamp-header'] ?? false,
    publishProperties: given['dest-publish-properties'] ?? given['publish-properties'],
  };
  if ((spec.source.queue ?? spec.source.exchange) === undefined) {
    throw new InvalidInput('give one of src-queue and src-exchange');
  }
  if (spec.ackMode === 'no-ack' && typeof spec.deleteAfter === 'number') {
    throw new InvalidInput('src-delete-after cannot be a count with the ack-mode no-ack');
  }
  return spec;
}
