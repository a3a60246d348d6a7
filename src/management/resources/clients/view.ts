import {
  type ClientChannel,
  type ClientConnection,
  type ClientConsumer,
  type ConnectionInfo,
  clientPropertiesOf,
} from '../../../broker/node/clients.ts';
import { tableToJson, textOf } from '../../../codec/field-values.ts';
import type { View } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { Channel, Connection, Consumer } from '../../api-types.ts';
import { TRAFFIC_NAMES } from '../../stats/statistics.ts';

export const channelName = ({ session, number }: ClientConsumer['channel']): string => `${session.name} (${number})`;

const clientNameOf = (session: ConnectionInfo): string | undefined =>
  textOf(clientPropertiesOf(session).get('connection_name'));

const peerOf = (session: ConnectionInfo): Omit<Channel['connection_details'], 'name'> => ({
  user_provided_name: clientNameOf(session),
  peer_host: session.peerHost,
  peer_port: session.peerPort,
});

export function connectionView(context: RequestContext): View<ClientConnection, Connection> {
  const history = context.statistics.connections;
  const span = context.historyWindow('data_rates');
  return {
    name: ({ session }) => session.name,
    node: () => context.nodeName,
    vhost: ({ session }) => session.vhost,
    user: ({ session }) => session.user,
    user_provided_name: ({ session }) => clientNameOf(session),
    type: () => 'network',
    protocol: () => 'AMQP 0-9-1',
    state: ({ state }) => state,
    auth_mechanism: ({ session }) => session.authMechanism,
    ssl: ({ session }) => session.tls,
    host: ({ session }) => session.host,
    port: ({ session }) => session.port,
    peer_host: ({ session }) => session.peerHost,
    peer_port: ({ session }) => session.peerPort,
    channels: ({ channels }) => channels.size,
    channel_max: ({ session }) => session.channelMax,
    frame_max: ({ session }) => session.frameMaxBytes,
    timeout: ({ session }) => session.heartbeatSeconds,
    connected_at: ({ session }) => Math.round(session.connectedAtMs),
    client_properties: ({ session }) => tableToJson(clientPropertiesOf(session)),
    ...history.view(['recv_oct', 'send_oct'], (connection: ClientConnection) => connection, span),
  };
}

export function channelView(context: RequestContext): View<ClientChannel, Channel> {
  const span = context.historyWindow('msg_rates');
  return {
    name: channelName,
    number: ({ number }) => number,
    node: () => context.nodeName,
    vhost: ({ session }) => session.vhost,
    user: ({ session }) => session.user,
    state: () => 'running',
    connection_details: ({ session }) => ({ name: session.name, ...peerOf(session) }),
    confirm: (channel) => channel.status().mode === 'confirm',
    transactional: (channel) => channel.status().mode === 'transactional',
    consumer_count: ({ consumers }) => consumers.size,
    prefetch_count: (channel) => channel.status().prefetchCount,
    global_prefetch_count: (channel) => channel.status().globalPrefetchCount,
    messages_unacknowledged: (channel) => channel.status().unackedCount,
    messages_unconfirmed: (channel) => channel.status().unconfirmedCount,
    messages_uncommitted: (channel) => channel.status().uncommittedPublishCount,
    acks_uncommitted: (channel) => channel.status().uncommittedAckCount,
    message_stats: (channel) => context.statistics.channels.rated(channel, TRAFFIC_NAMES, span),
  };
}

function activityOf(consumer: ClientConsumer): Consumer['activity_status'] {
  const { rules, consumers } = consumer.queue;
  if (!rules.settings.singleActiveConsumer) return 'up';
  return consumers.isActive(consumer) ? 'single_active' : 'waiting';
}

export function consumerView({ nodeName, broker }: RequestContext): View<ClientConsumer, Consumer> {
  return {
    consumer_tag: ({ tag }) => tag,
    queue: ({ queue, channel }) => ({ name: queue.name, vhost: channel.session.vhost }),
    channel_details: ({ channel }) => ({
      name: channelName(channel),
      number: channel.number,
      node: nodeName,
      user: channel.session.user,
      connection_name: channel.session.name,
      ...peerOf(channel.session),
    }),
    ack_required: ({ noAck }) => !noAck,
    exclusive: ({ exclusive }) => exclusive,
    active: (consumer) => activityOf(consumer) !== 'waiting',
    activity_status: activityOf,
    prefetch_count: ({ prefetchCount }) => prefetchCount,
    consumer_timeout: ({ queue }) =>
      Math.min(
        queue.rules.settings.consumerTimeoutMs ?? broker.context.settings.consumerTimeoutMs,
        Number.MAX_SAFE_INTEGER,
      ),
    arguments: (consumer) => tableToJson(consumer.arguments),
  };
}
