/** This node's figures in Prometheus's text format. They are written as they are read, so many queues stall nothing. */

import type { Broker } from '../../broker/broker.ts';
import { DelayedExchange } from '../../broker/delay/delayed-exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { DROP_REASONS } from '../../model/reasons.ts';
import type { Queue } from '../../queue/queue.ts';
import { type Chunks, inChunks } from '../api/chunks.ts';
import type { ManagedNode } from '../api/request-context.ts';
import type { StreamInfo } from '../api-types.ts';
import type { NodeControl } from '../node-control.ts';
import { fileDescriptors } from '../resources/nodes/view.ts';
import { oldestAgeMs } from '../resources/queues/view.ts';
import { describeStream, placesOf, streamsIn } from '../resources/streams/view.ts';
import { heading, histogram, identity, quoted, sample, single } from './exposition.ts';
import { LINK_METRICS } from './link-metrics.ts';
import type { CounterName } from './node-counters.ts';
import { protocolLines } from './protocol-metrics.ts';
import type { RisingSeries } from './rising-series.ts';
import { messagesIn } from './statistics.ts';
import { UnackedAges } from './unacked-ages.ts';

export const METRICS_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** By name: what it counts, and how to read it. A name that ends in `_total` is a counter. */
type Metrics<Subject> = Record<
  string,
  [help: string, read: (subject: Subject, vhost: Vhost, ages: UnackedAges) => number]
>;

const alarm = (broker: Broker, kind: string): number =>
  Number(broker.alarms.all().some(({ resource }) => resource === kind));

function sum<Item>(items: Iterable<Item>, read: (item: Item) => number): number {
  let total = 0;
  for (const item of items) total += read(item);
  return total;
}

const consumerCount = ({ clients }: Broker): number =>
  sum(clients.all, ({ sessions }) => sum(sessions.values(), ({ subscriptions }) => subscriptions.size));

const NODE_METRICS: Record<string, [help: string, read: (broker: Broker) => number | undefined]> = {
  rabbitmq_queues: ['Queues', ({ vhosts }) => sum(vhosts.loaded(), ({ topology }) => topology.queues.size)],
  rabbitmq_connections: ['Open connections', ({ clients }) => clients.all.size],
  rabbitmq_channels: ['Open channels', ({ clients }) => sum(clients.all, ({ sessions }) => sessions.size)],
  rabbitmq_consumers: ['Consumers', consumerCount],
  rabbitmq_process_resident_memory_bytes: ['Anonymous memory in use', ({ resources }) => resources.memoryUsedBytes],
  rabbitmq_resident_memory_limit_bytes: [
    'Memory at which the alarm is raised',
    ({ resources }) => resources.memoryLimitBytes,
  ],
  rabbitmq_disk_space_available_bytes: ['Free disk space', ({ resources }) => resources.diskFreeBytes],
  rabbitmq_disk_space_available_limit_bytes: [
    'Free disk space at which the alarm is raised',
    ({ resources }) => resources.diskFreeLimitBytes,
  ],
  leveret_store_size_bytes: ['Size of the data file', ({ engine }) => engine.disk?.fileBytes()],
  leveret_store_free_bytes: ['Free room inside the data file', ({ engine }) => engine.disk?.reusableBytes()],
  rabbitmq_alarms_memory_used_watermark: ['1 during a memory alarm', (broker) => alarm(broker, 'memory')],
  rabbitmq_alarms_free_disk_space_watermark: ['1 during a disk alarm', (broker) => alarm(broker, 'disk')],
  leveret_alarms_store: ['1 while the store cannot be written', (broker) => alarm(broker, 'store')],
  leveret_log_lines_dropped_total: [
    'Log lines that could not be written',
    ({ context }) => context.log.droppedLines?.() ?? 0,
  ],
  process_cpu_seconds_total: ['CPU time used', () => sum(Object.values(process.cpuUsage()), (micros) => micros) / 1e6],
};

/** By name: what it counts, and the node's counter. */
const NODE_TOTALS: Record<string, [help: string, counter: CounterName]> = {
  rabbitmq_connections_opened_total: ['Connections opened', 'connection.created'],
  rabbitmq_connections_closed_total: ['Connections closed', 'connection.closed'],
  rabbitmq_channels_opened_total: ['Channels opened', 'channel.created'],
  rabbitmq_channels_closed_total: ['Channels closed', 'channel.closed'],
  leveret_commit_failures_total: ['Attempts to commit that failed', 'commitFailures'],
  rabbitmq_queues_declared_total: ['Declarations of queues', 'declared'],
  rabbitmq_queues_created_total: ['Queues created', 'created'],
  rabbitmq_queues_deleted_total: ['Queues deleted', 'deleted'],
};

const QUEUE_METRICS: Metrics<Queue> = {
  rabbitmq_queue_messages: ['All messages in the queue', messagesIn],
  rabbitmq_queue_messages_ready: ['Messages ready for delivery', (queue) => queue.readyCount],
  rabbitmq_queue_messages_unacked: ['Messages delivered and not yet settled', (queue) => queue.stats().unacked],
  rabbitmq_queue_messages_ready_bytes: ['Body bytes of the ready messages', (queue) => queue.stats().readyBytes],
  rabbitmq_queue_consumers: ["The queue's consumers", (queue) => queue.consumers.size],
  rabbitmq_queue_messages_published_total: ['Messages that entered the queue', (queue) => queue.traffic.published],
  rabbitmq_queue_messages_acked_total: ['Deliveries acknowledged', ({ traffic }) => traffic.acked],
  rabbitmq_queue_messages_redelivered_total: ['Deliveries that were repeats', ({ traffic }) => traffic.redelivered],
  leveret_queue_messages_dead_lettered_total: [
    'Messages sent to its dead-letter exchange',
    ({ traffic }) => traffic.deadLettered,
  ],
  leveret_queue_messages_dropped_total: ['Messages dropped at the queue', ({ traffic }) => traffic.dropped],
  leveret_queue_oldest_unacked_age_seconds: [
    'Time since the oldest unacknowledged delivery, or 0',
    (queue, vhost, ages) => (ages.ageMsOf(queue, vhost) ?? 0) / 1000,
  ],
  leveret_queue_messages_waiting: ['Messages that wait for a retry', (queue) => queue.stats().waiting],
  leveret_queue_messages_parked: ['Messages kept after the default delivery limit', (queue) => queue.stats().parked],
  leveret_queue_paused: ['1 while the queue is paused', ({ state }) => Number(state === 'paused')],
  leveret_queue_limited: [
    '1 while a limit keeps the queue from delivering its ready messages',
    ({ state }) => Number(state?.endsWith('-limited') ?? false),
  ],
  leveret_queue_oldest_message_age_seconds: [
    'Age of the oldest ready message, or 0',
    (queue, vhost) => (oldestAgeMs(queue, vhost) ?? 0) / 1000,
  ],
};

const DELAY_METRICS: Metrics<DelayedExchange> = {
  leveret_delayed_messages: ['Messages that wait in a delayed exchange', ({ heldCount }) => heldCount],
  leveret_delayed_messages_scheduled_total: ['Messages delayed', ({ totals }) => totals.scheduled],
  leveret_delayed_messages_released_total: ['Delayed messages sent on', ({ totals }) => totals.released],
  leveret_delayed_messages_recurred_total: ['Firings of recurring messages', ({ totals }) => totals.recurred],
  leveret_delayed_messages_cancelled_total: ['Delayed messages cancelled', ({ totals }) => totals.cancelled],
};

const STREAM_METRICS: Record<string, [help: string, field: keyof StreamInfo]> = {
  leveret_stream_first_offset: ['Offset of the oldest kept message', 'first_offset'],
  leveret_stream_next_offset: ['Offset that the next message gets', 'next_offset'],
  leveret_stream_stored_bytes: ['Stored size of the kept messages', 'stored_bytes'],
  leveret_stream_readers_overtaken_total: ['Times that retention overtook a reader', 'readers_overtaken'],
  leveret_stream_messages_missed_total: ['Messages that overtaken readers missed', 'messages_missed'],
};

const PLACE_METRICS: Record<string, [help: string, field: 'offset' | 'lag' | 'consumers']> = {
  leveret_stream_place_offset: ['Offset at which a tracked consumer or a group resumes', 'offset'],
  leveret_stream_place_lag: ['Kept messages from that offset on', 'lag'],
  leveret_stream_place_consumers: ['Consumers that read from that place', 'consumers'],
};

/** RabbitMQ's dashboards select a bucket by Prometheus 3's spelling of its bound: 100.0, and from a million on 1e+06. */
const asInDashboards = (bound: number): string =>
  bound < 1e6 ? bound.toFixed(1) : bound.toExponential().replace('+', '+0');

function* nodeLines({ control: { broker }, statistics }: ManagedNode, rising: RisingSeries): Generator<string> {
  yield single('rabbitmq_erlang_uptime_seconds', 'Time since the start', process.uptime());
  for (const [name, [help, read]] of Object.entries(NODE_METRICS)) yield single(name, help, read(broker));
  for (const [name, [help, counter]] of Object.entries(NODE_TOTALS))
    yield single(name, help, statistics.counters.get(counter));
  yield* protocolLines(broker, statistics.counters);
  const attempts = [...broker.logins.attempts.byProtocol];
  for (const outcome of ['succeeded', 'failed'] as const) {
    const name = `rabbitmq_auth_attempts_${outcome}_total`;
    yield heading(name, `Logins that ${outcome}`);
    for (const [protocol, counts] of attempts)
      yield sample(name, { protocol }, rising.next(`${name} ${protocol}`, counts[outcome]));
  }

  const commits = 'Time that a commit takes, with its disk sync';
  yield histogram('leveret_commit_duration_seconds', commits, statistics.commitSeconds, String);
  yield histogram('rabbitmq_message_size_bytes', 'Body sizes of publishes', statistics.messageSizes(), asInDashboards);
}

function* vhostLines({ broker, services }: NodeControl, rising: RisingSeries): Generator<string> {
  const vhosts = broker.vhosts.loaded();
  const ages = new UnackedAges(broker.clients);
  // A slow scrape may reach a vhost after it has stopped. Its counts would be mixed up with those of its successor.
  function line(name: string, vhost: Vhost, label: string, text: string, value: number, otherLabels = ''): string {
    if (vhost.stopping) return '';
    const series = `${name}{vhost=${quoted(vhost.name)},${label}=${quoted(text)}${otherLabels}}`;
    return `${series} ${name.endsWith('_total') ? rising.next(series, value) : value}\n`;
  }

  const dropped = 'leveret_messages_dropped_total';
  yield heading(dropped, 'Messages that the broker dropped');
  for (const vhost of vhosts) {
    for (const reason of DROP_REASONS) yield line(dropped, vhost, 'reason', reason, vhost.drops.totals[reason]);
  }
  for (const [name, [help, read]] of Object.entries(DELAY_METRICS)) {
    yield heading(name, help);
    for (const vhost of vhosts) {
      for (const exchange of vhost.topology.exchanges.values()) {
        if (exchange instanceof DelayedExchange)
          yield line(name, vhost, 'exchange', exchange.name, read(exchange, vhost, ages));
      }
    }
  }
  for (const [name, [help, read]] of Object.entries(LINK_METRICS)) {
    yield heading(name, help);
    for (const vhost of vhosts) {
      for (const link of services.runningIn(vhost)) {
        yield line(name, vhost, 'link', link.plan.name, read(link), `,kind="${link.plan.kind}"`);
      }
    }
  }
  for (const [name, [help, field]] of Object.entries(STREAM_METRICS)) {
    yield heading(name, help);
    for (const vhost of vhosts) {
      for (const stream of streamsIn(vhost)) {
        yield line(name, vhost, 'queue', stream.name, Number(describeStream(stream, vhost)[field]));
      }
    }
  }
  for (const [name, [help, read]] of Object.entries(QUEUE_METRICS)) {
    yield heading(name, help);
    for (const vhost of vhosts) {
      // A copy, since a queue that is declared anew meanwhile would come twice, and Prometheus refuses that.
      for (const queue of [...vhost.topology.queues.values()]) {
        if (!queue.isClosed) yield line(name, vhost, 'queue', queue.name, read(queue, vhost, ages));
      }
    }
  }
}

function* placeLines(vhosts: readonly Vhost[]): Generator<string> {
  for (const [metric, [help, field]] of Object.entries(PLACE_METRICS)) {
    yield heading(metric, help);
    for (const vhost of vhosts) {
      for (const stream of streamsIn(vhost)) {
        for (const { kind, name, [field]: value } of placesOf(stream, vhost)) {
          yield sample(metric, { vhost: vhost.name, queue: stream.name, kind, place: name }, value);
        }
      }
    }
  }
}

function* backendLines({ control }: ManagedNode): Generator<string> {
  const name = 'leveret_auth_provider_requests_total';
  yield heading(name, 'Requests to the providers of logins and permissions');
  for (const [backend, counts] of control.outsideLogins?.requestCounts ?? []) {
    for (const [outcome, count] of Object.entries(counts)) yield sample(name, { backend, outcome }, count);
  }
}

function* lines(
  node: ManagedNode,
  rising: RisingSeries,
  endpoint: string,
  files: { fd_used: number; fd_total: number },
): Generator<string> {
  yield identity(node.control.broker, endpoint);
  yield single('rabbitmq_process_open_fds', 'Open file descriptors', files.fd_used);
  yield single('rabbitmq_process_max_fds', 'Their limit', files.fd_total);
  yield* nodeLines(node, rising);
  yield* backendLines(node);
  yield* vhostLines(node.control, rising);
  yield* placeLines(node.control.broker.vhosts.loaded());
}

export const metricsText = async (node: ManagedNode, rising: RisingSeries, endpoint: string): Promise<Chunks> =>
  inChunks(lines(node, rising, endpoint, await fileDescriptors()), node.control.broker.context.tasks.pacer);
