import { type Clock, endOfTick, type Timer } from '../../base/clock.ts';
import { allOf } from '../../base/iterables.ts';
import type { Broker } from '../../broker/broker.ts';
import type { Client } from '../../broker/session/client.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Exchange } from '../../broker/topology/exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { Traffic } from '../../model/traffic.ts';
import type { Queue } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import type { NodeControl } from '../node-control.ts';
import { Histogram } from './histogram.ts';
import { History, type HistoryWindow, type Rated, SAMPLE_INTERVAL_MS } from './history.ts';
import { NodeCounters } from './node-counters.ts';

type Counted = { readonly traffic: Traffic };

export const messagesIn = (queue: Queue): number => queue.stats().messages;

const deliveriesOf = ({ traffic }: Counted): number =>
  traffic.delivered + traffic.deliveredNoAck + traffic.got + traffic.gotNoAck;

const QUEUE_TRAFFIC = {
  publish: ({ traffic }: Counted): number => traffic.published,
  deliver: ({ traffic }: Counted): number => traffic.delivered,
  deliver_no_ack: ({ traffic }: Counted): number => traffic.deliveredNoAck,
  get: ({ traffic }: Counted): number => traffic.got,
  get_no_ack: ({ traffic }: Counted): number => traffic.gotNoAck,
  get_empty: ({ traffic }: Counted): number => traffic.gotEmpty,
  deliver_get: deliveriesOf,
  redeliver: ({ traffic }: Counted): number => traffic.redelivered,
  ack: ({ traffic }: Counted): number => traffic.acked,
};

const TRAFFIC = {
  ...QUEUE_TRAFFIC,
  confirm: ({ traffic }: Counted): number => traffic.confirmed,
  return_unroutable: ({ traffic }: Counted): number => traffic.returnedUnroutable,
  drop_unroutable: ({ traffic }: Counted): number => traffic.droppedUnroutable,
};

const CHURN = {
  connection_created: 'connection.created',
  connection_closed: 'connection.closed',
  channel_created: 'channel.created',
  channel_closed: 'channel.closed',
  queue_declared: 'declared',
  queue_created: 'created',
  queue_deleted: 'deleted',
} as const;

type ChurnName = keyof typeof CHURN;

export const CHURN_NAMES = Object.keys(CHURN) as ChurnName[];

function churnOf(counters: NodeCounters): Record<ChurnName, () => number> {
  const readers = CHURN_NAMES.map((name) => [name, () => counters.get(CHURN[name])]);
  return Object.fromEntries(readers);
}

export const QUEUE_TRAFFIC_NAMES = Object.keys(QUEUE_TRAFFIC) as (keyof typeof QUEUE_TRAFFIC)[];
export const TRAFFIC_NAMES = Object.keys(TRAFFIC) as (keyof typeof TRAFFIC)[];
export const LENGTH_NAMES = ['messages', 'messages_ready', 'messages_unacknowledged'] as const;

type LengthName = (typeof LENGTH_NAMES)[number];

/** The sums over a vhost's queues and exchanges, as of the last `tally`. A stream's messages are no backlog. */
export class VhostTotals implements Counted {
  messages = 0;
  ready = 0;
  unacked = 0;
  waiting = 0;
  parked = 0;
  delayed = 0;
  /** No backlog, since reading does not remove them. */
  inStreams = 0;
  consumers = 0;
  receivedBytes = 0;
  sentBytes = 0;
  readonly traffic: Traffic;

  constructor(traffic: Traffic) {
    this.traffic = traffic;
  }
}

function addBytes(totals: VhostTotals, { transport, output }: Client): void {
  totals.receivedBytes += transport.receivedBytes;
  totals.sentBytes += output.sentBytes;
}

const SIZE_BUCKETS_BYTES = [100, 1e3, 1e4, 1e5, 1e6, 1e7, 5e7, 1e8];
const COMMIT_BUCKETS_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

/**
 * Reads the broker's counters every few seconds, so that there are rates. The hot path knows nothing of it.
 * It is loaded at the start, unlike the rest of the API, and so must import no package.
 */
export class Statistics {
  readonly queues: History<Queue, keyof typeof QUEUE_TRAFFIC | LengthName>;
  readonly vhosts: History<VhostTotals, keyof typeof TRAFFIC | LengthName | 'recv_oct' | 'send_oct'>;
  readonly exchanges: History<Exchange, 'publish_in' | 'publish_out'>;
  readonly channels: History<Session, keyof typeof TRAFFIC>;
  readonly connections: History<Client, 'recv_oct' | 'send_oct'>;
  readonly node: History<NodeControl, ChurnName | 'mem_used' | 'disk_free'>;
  readonly counters = new NodeCounters();
  readonly commitSeconds = new Histogram(COMMIT_BUCKETS_SECONDS);
  private readonly totals = new WeakMap<Vhost, VhostTotals>();
  private readonly ofClosedClients = new WeakMap<Vhost, VhostTotals>();
  private sizes: Histogram | undefined;
  private readonly control: NodeControl;
  private readonly clock: Clock;
  private timer: Timer | undefined;
  private state: 'new' | 'sampling' | 'stopped' = 'new';

  constructor(control: NodeControl, clock: Clock) {
    this.control = control;
    this.clock = clock;
    this.queues = new History(clock, {
      ...QUEUE_TRAFFIC,
      messages: messagesIn,
      messages_ready: (queue: Queue) => queue.readyCount,
      messages_unacknowledged: (queue: Queue) => queue.stats().unacked,
    });
    this.vhosts = new History(clock, {
      ...TRAFFIC,
      messages: ({ messages }: VhostTotals) => messages,
      messages_ready: ({ ready }: VhostTotals) => ready,
      messages_unacknowledged: ({ unacked }: VhostTotals) => unacked,
      recv_oct: ({ receivedBytes }: VhostTotals) => receivedBytes,
      send_oct: ({ sentBytes }: VhostTotals) => sentBytes,
    });
    this.exchanges = new History(clock, {
      publish_in: ({ publishedIn }: Exchange) => publishedIn,
      publish_out: ({ publishedOut }: Exchange) => publishedOut,
    });
    this.channels = new History(clock, TRAFFIC);
    this.connections = new History(clock, {
      recv_oct: ({ transport }: Client) => transport.receivedBytes,
      send_oct: ({ output }: Client) => output.sentBytes,
    });
    this.node = new History(clock, {
      ...churnOf(this.counters),
      mem_used: ({ broker }: NodeControl) => broker.resources.memoryUsedBytes,
      disk_free: (node: NodeControl) => (node.isRunning() ? (node.broker.resources.diskFreeBytes ?? 0) : 0),
    });
  }

  /** Call with each new broker before it starts. */
  watch(broker: Broker): void {
    this.counters.watch(broker);
    broker.commits.onCommit = (durationMs) => this.commitSeconds.observe(durationMs / 1000);
    broker.context.events.listen((event) => {
      if (event.type === 'vhost.loaded') event.vhost.messageSizes = this.sizes;
      if (event.type !== 'connection.closed') return;
      const { vhost } = event.client;
      const closed = this.ofClosedClients.get(vhost) ?? new VhostTotals(vhost.traffic);
      this.ofClosedClients.set(vhost, closed);
      // A transport counts the bytes that closed it only once it has read them all.
      endOfTick(() => addBytes(closed, event.client));
    });
  }

  /** Publishes are measured only from the first call on, so that they cost nothing where nobody asks. */
  messageSizes(): Histogram {
    this.sizes ??= new Histogram(SIZE_BUCKETS_BYTES);
    for (const vhost of this.control.broker.vhosts.loaded()) vhost.messageSizes = this.sizes;
    return this.sizes;
  }

  /** Forgets the rates and the charts. The counters stay. */
  clearHistory(): void {
    for (const history of [this.queues, this.vhosts, this.exchanges, this.channels, this.connections, this.node])
      history.clear();
  }

  /** Only the first call counts. */
  startSampling(): void {
    if (this.state !== 'new') return;
    this.state = 'sampling';
    this.tick();
  }

  async tally(vhost: Vhost): Promise<VhostTotals> {
    const sums = new VhostTotals(vhost.traffic);
    await vhost.tasks.pacer.each(vhost.topology.queues.values(), (queue) => {
      sums.consumers += queue.consumers.size;
      const { messages, ready, unacked, waiting, parked } = queue.stats();
      if (QUEUE_TYPES[queue.type].keepsMessages) {
        sums.inStreams += messages;
        return;
      }
      sums.messages += messages;
      sums.ready += ready;
      sums.unacked += unacked;
      sums.waiting += waiting;
      sums.parked += parked;
    });
    await vhost.tasks.pacer.each(vhost.topology.exchanges.values(), ({ heldCount }) => {
      sums.delayed += heldCount ?? 0;
    });
    const { receivedBytes = 0, sentBytes = 0 } = this.ofClosedClients.get(vhost) ?? {};
    Object.assign(sums, { receivedBytes, sentBytes });
    for (const client of this.control.broker.clients.inVhost(vhost.name)) addBytes(sums, client);
    // History is kept by object, so a vhost's first `VhostTotals` is updated in place.
    const totals = Object.assign(this.totals.get(vhost) ?? sums, sums);
    this.totals.set(vhost, totals);
    return totals;
  }

  /** As of the vhost's last `tally`. */
  octetsOf(vhost: Vhost, span: HistoryWindow | undefined): Rated<'recv_oct' | 'send_oct'> | undefined {
    const totals = this.totals.get(vhost);
    return totals && this.vhosts.rated(totals, ['recv_oct', 'send_oct'], span);
  }

  stop(): void {
    this.state = 'stopped';
    this.timer?.cancel();
  }

  private tick(): void {
    const { broker } = this.control;
    const nextAtMs = this.clock.now() + SAMPLE_INTERVAL_MS;
    const sampling = this.sample(broker)
      .catch((error) => broker.context.log.debug({ err: error }, 'Could not sample the statistics'))
      .then(() => {
        if (this.state === 'sampling') this.timer = this.clock.at(nextAtMs, () => this.tick());
      });
    broker.context.tasks.track(sampling);
  }

  private async sample({ vhosts, clients, context }: Broker): Promise<void> {
    const { pacer } = context.tasks;
    const loaded = vhosts.loaded();
    const totals: VhostTotals[] = [];
    for (const vhost of loaded) totals.push(await this.tally(vhost));
    await this.vhosts.record(totals, pacer);
    await this.queues.record(
      allOf(loaded, ({ topology }) => topology.queues.values()),
      pacer,
    );
    await this.exchanges.record(
      allOf(loaded, ({ topology }) => topology.exchanges.values()),
      pacer,
    );
    await this.connections.record(clients.all, pacer);
    await this.channels.record(
      allOf(clients.all, ({ sessions }) => sessions.values()),
      pacer,
    );
    await this.node.record([this.control], pacer);
  }
}
