/** RabbitMQ's `/metrics/detailed`: only the families that a scrape names, for the vhosts and queues that it names. */
import { allOf } from '../../base/iterables.ts';
import type { Client } from '../../broker/session/client.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Exchange } from '../../broker/topology/exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Traffic } from '../../model/traffic.ts';
import type { Queue } from '../../queue/queue.ts';
import { type Chunks, inChunks } from '../api/chunks.ts';
import type { ManagedNode } from '../api/request-context.ts';
import { channelName } from '../resources/clients/view.ts';
import { heading, identity, type Labels, sample } from './exposition.ts';
import type { CounterName } from './node-counters.ts';
import { consumerCapacityOf } from './queue-activity.ts';

interface Scope extends ManagedNode {
  readonly vhosts: readonly Vhost[];
  wants(label: 'vhost' | 'queue', name: string): boolean;
}

type Metrics<Subject> = Record<string, (subject: Subject, scope: Scope) => number | undefined>;
type Family = (scope: Scope, name: string) => Iterable<string>;

function family<Subject>(
  subjects: (scope: Scope) => Iterable<readonly [Labels, Subject]>,
  metrics: Metrics<Subject>,
  prefix = 'rabbitmq_detailed_',
): Family {
  return function* (scope, familyName) {
    // A copy, since an object that is made anew meanwhile would come twice, and Prometheus refuses that.
    const all = [...subjects(scope)];
    for (const [name, read] of Object.entries(metrics)) {
      yield heading(prefix + name, `As in RabbitMQ's family ${familyName}`);
      for (const [labels, subject] of all) yield sample(prefix + name, labels, read(subject, scope));
    }
  };
}

function* queues(scope: Scope): Generator<[Labels, Queue]> {
  for (const { name: vhost, topology } of scope.vhosts) {
    for (const [queue, subject] of topology.queues) if (scope.wants('queue', queue)) yield [{ vhost, queue }, subject];
  }
}

function* exchanges({ vhosts }: Scope): Generator<[Labels, Exchange]> {
  for (const { name: vhost, topology } of vhosts) {
    for (const [exchange, subject] of topology.exchanges) yield [{ vhost, exchange }, subject];
  }
}

const typedExchanges = (scope: Scope): [Labels, Exchange][] =>
  [...exchanges(scope)].map(([labels, exchange]) => [{ ...labels, type: exchange.type }, exchange]);

const clientsIn = ({ vhosts, control }: Scope): Client[] => [
  ...allOf(vhosts, ({ name }) => control.broker.clients.inVhost(name)),
];

const connections = (scope: Scope): [Labels, Client][] =>
  clientsIn(scope).map((client) => [{ connection: client.info.name }, client]);

const channels = (scope: Scope): [Labels, Session][] =>
  clientsIn(scope).flatMap(({ sessions }) =>
    [...sessions.values()].map((session): [Labels, Session] => [{ channel: channelName(session) }, session]),
  );

const vhostNames = ({ control, wants }: Scope): [Labels, string][] =>
  control.broker.vhosts
    .loaded()
    .flatMap(({ name }): [Labels, string][] => (wants('vhost', name) ? [[{ vhost: name }, name]] : []));

const counted =
  (counter: CounterName) =>
  ({ statistics }: Scope): number =>
    statistics.counters.get(counter);

function deliveries(of: 'queue' | 'channel'): Metrics<{ readonly traffic: Traffic }> {
  return {
    [`${of}_get_ack_total`]: ({ traffic }) => traffic.got,
    [`${of}_get_total`]: ({ traffic }) => traffic.gotNoAck,
    [`${of}_get_empty_total`]: ({ traffic }) => traffic.gotEmpty,
    [`${of}_messages_delivered_ack_total`]: ({ traffic }) => traffic.delivered,
    [`${of}_messages_delivered_total`]: ({ traffic }) => traffic.deliveredNoAck,
    [`${of}_messages_redelivered_total`]: ({ traffic }) => traffic.redelivered,
    [`${of}_messages_acked_total`]: ({ traffic }) => traffic.acked,
  };
}

const CONSUMER_COUNT: Metrics<Queue> = { queue_consumers: ({ consumers }) => consumers.size };
const OF_CLUSTER = 'rabbitmq_cluster_';

const FAMILIES: Readonly<Record<string, Family>> = {
  connection_churn_metrics: family((scope) => [[{}, scope]], {
    connections_opened_total: counted('connection.created'),
    connections_closed_total: counted('connection.closed'),
    channels_opened_total: counted('channel.created'),
    channels_closed_total: counted('channel.closed'),
    queues_declared_total: counted('declared'),
    queues_created_total: counted('created'),
    queues_deleted_total: counted('deleted'),
  }),
  queue_coarse_metrics: family(queues, {
    queue_messages_ready: (queue) => queue.readyCount,
    queue_messages_unacked: (queue) => queue.stats().unacked,
    queue_messages: (queue) => queue.stats().messages,
  }),
  queue_consumer_count: family(queues, CONSUMER_COUNT),
  queue_metrics: family(queues, {
    ...CONSUMER_COUNT,
    queue_consumer_capacity: (queue, { statistics }) => consumerCapacityOf(queue, statistics),
    queue_consumer_utilisation: (queue, { statistics }) => consumerCapacityOf(queue, statistics),
    queue_messages_bytes: (queue) => queue.stats().bytes,
    queue_messages_ready_bytes: (queue) => queue.stats().readyBytes,
    queue_messages_unacked_bytes: (queue) => queue.stats().unackedBytes,
  }),
  queue_delivery_metrics: family(queues, deliveries('queue')),
  queue_exchange_metrics: family(queues, {
    queue_exchange_messages_published_total: ({ traffic }) => traffic.published,
  }),
  exchange_metrics: family(exchanges, { exchange_messages_published_total: ({ publishedIn }) => publishedIn }),
  connection_coarse_metrics: family(connections, {
    connection_incoming_bytes_total: ({ transport }) => transport.receivedBytes,
    connection_outgoing_bytes_total: ({ output }) => output.sentBytes,
  }),
  connection_metrics: family(connections, { connection_channels: ({ sessions }) => sessions.size }),
  channel_metrics: family(channels, {
    channel_consumers: ({ subscriptions }) => subscriptions.size,
    channel_messages_unacked: (session) => session.status().unackedCount,
    channel_messages_unconfirmed: (session) => session.status().unconfirmedCount,
    channel_messages_uncommitted: (session) => session.status().uncommittedPublishCount,
    channel_acks_uncommitted: (session) => session.status().uncommittedAckCount,
    consumer_prefetch: (session) => session.status().prefetchCount,
    channel_prefetch: (session) => session.status().globalPrefetchCount,
  }),
  channel_exchange_metrics: family(channels, {
    channel_messages_published_total: ({ traffic }) => traffic.published,
    channel_messages_confirmed_total: ({ traffic }) => traffic.confirmed,
    channel_messages_unroutable_returned_total: ({ traffic }) => traffic.returnedUnroutable,
    channel_messages_unroutable_dropped_total: ({ traffic }) => traffic.droppedUnroutable,
  }),
  channel_queue_metrics: family(channels, deliveries('channel')),
  vhost_status: family(vhostNames, { vhost_status: () => 1 }, OF_CLUSTER),
  exchange_names: family(typedExchanges, { exchange_name: () => 1 }, OF_CLUSTER),
  exchange_bindings: family(typedExchanges, { exchange_bindings: ({ bindings }) => bindings.size }, OF_CLUSTER),
};

function* lines(scope: Scope, named: readonly string[]): Generator<string> {
  yield identity(scope.control.broker, 'detailed');
  for (const [name, write] of Object.entries(FAMILIES)) {
    // The larger family has the same series.
    const isCovered = name === 'queue_consumer_count' && named.includes('queue_metrics');
    if (named.includes(name) && !isCovered) yield* write(scope, name);
  }
}

/** A family that Leveret lacks gives no series, so that a scrape which names it among others still works. */
export function detailedMetricsText(node: ManagedNode, query: Readonly<Record<string, string[] | undefined>>): Chunks {
  const { vhosts, context } = node.control.broker;
  const wants: Scope['wants'] = (label, name) => query[label]?.includes(name) ?? true;
  const scope = { ...node, wants, vhosts: vhosts.loaded().filter(({ name }) => wants('vhost', name)) };
  return inChunks(lines(scope, query.family ?? []), context.tasks.pacer);
}
