/** The headers of an event, under RabbitMQ's names. */
import type { BrokerEvent, Facts, Initiator } from '../../broker/events.ts';
import { userInLog } from '../../broker/node/audit-log.ts';
import { type ConnectionInfo, clientPropertiesOf } from '../../broker/session/connection-info.ts';
import type { Session } from '../../broker/session/session.ts';
import { tableToJson } from '../../codec/field-values.ts';

/** RabbitMQ's name for the broker itself. */
const NO_USER = 'rmq-internal';

const doneBy = (user: Initiator): Facts => ({ user_who_performed_action: userInLog(user) ?? NO_USER });

/** RabbitMQ names a channel by its process. Here the name that the API lists it under stands in. */
const channelName = ({ info, number }: Session): string => `${info.name} (${number})`;

function connectionFacts(info: ConnectionInfo): Facts {
  return {
    name: info.name,
    pid: info.name,
    user: info.user,
    host: info.host,
    port: info.port,
    peer_host: info.peerHost,
    peer_port: info.peerPort,
    ssl: info.tls,
    auth_mechanism: info.authMechanism,
    connected_at: info.connectedAtMs,
    client_properties: tableToJson(clientPropertiesOf(info)),
    ...doneBy(info.user),
  };
}

/** Undefined for an event that is not published. */
export function factsOf(event: BrokerEvent): Facts | undefined {
  if ('facts' in event) return { ...event.facts, ...doneBy(event.user) };
  switch (event.type) {
    case 'queue.created':
    case 'queue.deleted': {
      const { name, type, durable, autoDelete, owner, arguments: given } = event.queue;
      const flags = { durable, auto_delete: autoDelete, exclusive: owner !== undefined };
      return { name, type, ...flags, arguments: tableToJson(given), ...doneBy(event.user) };
    }
    case 'exchange.created':
    case 'exchange.deleted': {
      const { name, type, durable, autoDelete, internal, arguments: given } = event.exchange;
      return {
        name,
        type,
        durable,
        auto_delete: autoDelete,
        internal,
        arguments: tableToJson(given),
        ...doneBy(event.user),
      };
    }
    case 'binding.created':
    case 'binding.deleted': {
      const { source, destination, destinationKind, routingKey, arguments: given } = event.binding;
      const from = { source_name: source.name, source_kind: 'exchange' };
      const to = { destination_name: destination.name, destination_kind: destinationKind };
      return { ...from, ...to, routing_key: routingKey, arguments: tableToJson(given), ...doneBy(event.user) };
    }
    case 'policy.set':
    case 'policy.cleared': {
      const { name, pattern, definition, priority, applyTo, operator } = event.policy;
      return { name, pattern, definition, priority, 'apply-to': applyTo, operator, ...doneBy(event.user) };
    }
    case 'connection.created':
    case 'connection.closed':
      return connectionFacts(event.client.info);
    case 'channel.created':
    case 'channel.closed': {
      const { info, number } = event.session;
      const name = channelName(event.session);
      return { name, pid: name, connection: info.name, number, user: info.user, ...doneBy(info.user) };
    }
    case 'consumer.created':
    case 'consumer.deleted': {
      const { tag, queue, session, exclusive, noAck, prefetchCount, arguments: given } = event.subscription;
      const options = { exclusive, ack_required: !noAck, prefetch_count: prefetchCount, arguments: tableToJson(given) };
      return {
        consumer_tag: tag,
        queue: queue.name,
        channel: channelName(session),
        ...options,
        ...doneBy(session.info.user),
      };
    }
    default:
      return undefined;
  }
}
