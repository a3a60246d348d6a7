import { createHash } from 'node:crypto';
import type { BindingRequest } from '../../../broker/topology/bindings.ts';
import type { Binding, Destination } from '../../../broker/topology/exchange.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { EMPTY_TABLE } from '../../../codec/field-table.ts';
import { fingerprint, tableField, tableToJson } from '../../../codec/field-values.ts';
import type { View } from '../../api/listing.ts';
import type * as api from '../../api-types.ts';

/** By names, since the default exchange's bindings exist only in listings. */
export interface NamedBinding extends BindingRequest {
  readonly vhost: string;
  readonly binding?: Binding;
}

export const named = (vhost: Vhost, binding: Binding): NamedBinding => ({
  vhost: vhost.name,
  source: binding.source.name,
  destinationKind: binding.destinationKind,
  destination: binding.destination.name,
  routingKey: binding.routingKey,
  arguments: binding.arguments,
  binding,
});

const implicit = (vhost: Vhost, queue: string): NamedBinding => ({
  vhost: vhost.name,
  source: '',
  destinationKind: 'queue',
  destination: queue,
  routingKey: queue,
  arguments: EMPTY_TABLE,
});

export function* bindingsFrom(vhost: Vhost, source: string): Generator<NamedBinding> {
  if (source === '') for (const queue of vhost.topology.queues.keys()) yield implicit(vhost, queue);
  for (const binding of vhost.topology.exchanges.get(source)?.bindings.values() ?? []) yield named(vhost, binding);
}

export function* bindingsTo(vhost: Vhost, destination: Destination | undefined): Generator<NamedBinding> {
  if (!destination) return;
  if ('backlog' in destination) yield implicit(vhost, destination.name);
  for (const binding of vhost.topology.bindingsTo(destination)) yield named(vhost, binding);
}

/** Tells apart the bindings between two ends. The routing key is escaped as RabbitMQ does it, which frees `~`. */
export function propertiesKey({ routingKey, arguments: given }: BindingRequest): string {
  const key = encodeURIComponent(routingKey)
    .replace(/[!'()*~]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%20', '+');
  // No URL can hold the segment `.` or `..`.
  if (given.size === 0) return /^\.\.?$/.test(key) ? key.replaceAll('.', '%2E') : key || '~';
  return `${key}~${createHash('sha256')
    .update(fingerprint(tableField(given)))
    .digest('base64url')
    .slice(0, 12)}`;
}

export const BINDING_VIEW: View<NamedBinding, api.Binding> = {
  source: ({ source }) => source,
  vhost: ({ vhost }) => vhost,
  destination: ({ destination }) => destination,
  destination_type: ({ destinationKind }) => destinationKind,
  routing_key: ({ routingKey }) => routingKey,
  arguments: (binding) => tableToJson(binding.arguments),
  properties_key: propertiesKey,
};
