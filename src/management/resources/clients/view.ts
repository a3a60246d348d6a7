import type { Client } from '../../../broker/session/client.ts';
import { type ConnectionInfo, clientPropertiesOf } from '../../../broker/session/connection-info.ts';
import type { Subscription } from '../../../broker/session/receivers.ts';
import type { Session } from '../../../broker/session/session.ts';
import { tableToJson, textOf } from '../../../codec/field-values.ts';
import { render, type View } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { Channel, Connection, Consumer } from '../../api-types.ts';
import { TRAFFIC_NAMES } from '../../stats/statistics.ts';

export const channelName = ({ info, number }: Session): string => `${info.name} (${number})`;

const clientNameOf = (info: ConnectionInfo): string | undefined =>
  textOf(clientPropertiesOf(info).get(info.protocol?.includes('MQTT') ? 'client_id' : 'connection_name'));

const peerOf = (info: ConnectionInfo): Omit<Channel['connection_details'], 'name'> => ({
  user_provided_name: clientNameOf(info),
  peer_host: info.peerHost,
  peer_port: info.peerPort,
});

export function connectionView(context: RequestContext): View<Client, Connection> {
  const history = context.statistics.connections;
  const span = context.historyWindow('data_rates');
  return {
    name: ({ info }) => info.name,
    node: () => context.nodeName,
    vhost: ({ info }) => info.vhost,
    user: ({ info }) => info.user,
    user_provided_name: ({ info }) => clientNameOf(info),
    type: () => 'network',
    protocol: ({ info }) => info.protocol ?? 'AMQP 0-9-1',
    state: ({ state }) => state,
    auth_mechanism: ({ info }) => info.authMechanism,
    auth_backend: ({ principal }) => principal.backend,
    token_expires_at: ({ principal }) => principal.expiresAtMs,
    ssl: ({ info }) => info.tls,
    ssl_protocol: ({ info }) => info.tlsDetails?.version,
    ssl_cipher: ({ info }) => info.tlsDetails?.cipher,
    peer_cert_subject: ({ info }) => info.tlsDetails?.subject,
    peer_cert_issuer: ({ info }) => info.tlsDetails?.issuer,
    peer_cert_validity: ({ info }) => info.tlsDetails?.validity,
    host: ({ info }) => info.host,
    port: ({ info }) => info.port,
    peer_host: ({ info }) => info.peerHost,
    peer_port: ({ info }) => info.peerPort,
    channels: ({ sessions }) => sessions.size,
    channel_max: ({ info }) => info.channelMax,
    frame_max: ({ info }) => info.frameMaxBytes,
    timeout: ({ info }) => info.heartbeatSeconds,
    connected_at: ({ info }) => Math.round(info.connectedAtMs),
    client_properties: ({ info }) => tableToJson(clientPropertiesOf(info)),
    ...history.view(['recv_oct', 'send_oct'], (connection: Client) => connection, span),
    send_pend: ({ output }) => output.waitingBytes,
  };
}

export function channelView(context: RequestContext): View<Session, Channel> {
  const span = context.historyWindow('msg_rates');
  return {
    name: channelName,
    number: ({ number }) => number,
    node: () => context.nodeName,
    vhost: ({ info }) => info.vhost,
    user: ({ info }) => info.user,
    state: () => 'running',
    connection_details: ({ info }) => ({ name: info.name, ...peerOf(info) }),
    confirm: (channel) => channel.status().mode === 'confirm',
    transactional: (channel) => channel.status().mode === 'transactional',
    consumer_count: ({ subscriptions }) => subscriptions.size,
    prefetch_count: (channel) => channel.status().prefetchCount,
    global_prefetch_count: (channel) => channel.status().globalPrefetchCount,
    messages_unacknowledged: (channel) => channel.status().unackedCount,
    messages_unconfirmed: (channel) => channel.status().unconfirmedCount,
    messages_uncommitted: (channel) => channel.status().uncommittedPublishCount,
    acks_uncommitted: (channel) => channel.status().uncommittedAckCount,
    message_stats: (channel) => context.statistics.channels.rated(channel, TRAFFIC_NAMES, span),
  };
}

function activityOf(consumer: Subscription): Consumer['activity_status'] {
  const { queue } = consumer;
  if (!queue.settings.singleActiveConsumer) return 'up';
  return queue.isActive(consumer) ? 'single_active' : 'waiting';
}

export function consumerView({ nodeName }: RequestContext): View<Subscription, Consumer> {
  return {
    consumer_tag: ({ tag }) => tag,
    queue: ({ queue, session }) => ({ name: queue.name, vhost: session.info.vhost }),
    channel_details: ({ session }) => ({
      name: channelName(session),
      number: session.number,
      node: nodeName,
      user: session.info.user,
      connection_name: session.info.name,
      ...peerOf(session.info),
    }),
    ack_required: ({ noAck }) => !noAck,
    exclusive: ({ exclusive }) => exclusive,
    active: (consumer) => activityOf(consumer) !== 'waiting',
    activity_status: activityOf,
    prefetch_count: ({ prefetchCount }) => prefetchCount,
    messages_unacknowledged: ({ unackedCount }) => unackedCount,
    consumer_timeout: ({ timeoutMs }) => Math.min(timeoutMs, Number.MAX_SAFE_INTEGER),
    arguments: (consumer) => tableToJson(consumer.arguments),
  };
}

/** In slices, since one queue or channel may have 100,000 consumers. */
export async function describeConsumers(
  context: RequestContext,
  consumers: Iterable<Subscription>,
): Promise<Consumer[]> {
  const view = consumerView(context);
  const described: Consumer[] = [];
  await context.pacer.each([...consumers], (consumer) => described.push(render(view, consumer)));
  return described;
}
