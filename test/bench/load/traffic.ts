import type { Connection } from '../client/connection.ts';
import { METHOD, uint } from '../client/wire.ts';
import { inBatches, type Run, type Span, times } from '../run.ts';
import { Confirms } from './confirms.ts';
import { Consumers, type Consuming } from './consumers.ts';
import { Ledger } from './ledger.ts';
import { Messages } from './messages.ts';
import type { Topology } from './topologies.ts';

const WRITE_BATCH_BYTES = 256 * 1024;
const DEFAULT_CONSUMER_CONNECTIONS = 10;

export interface Workload extends Consuming {
  readonly bodyBytes: number;
  readonly persistent?: boolean;
  /** Each has a connection, and takes every `producers`-th route. */
  readonly producers?: number;
  /** One for each queue, unless it says otherwise. */
  readonly consumers?: number;
  readonly consumerConnections?: number;
  /** The most that a producer may have sent and not seen arrive. */
  readonly window?: number;
  /** Turns confirms on: the most that a producer may have sent and not had confirmed. */
  readonly unconfirmed?: number;
  /** Commits each batch of up to `unconfirmed` messages, in place of confirms. */
  readonly transactional?: boolean;
  /** Publishes at this rate, in a burst each millisecond, and not as fast as the windows allow. */
  readonly perSecond?: number;
  /** Priorities, TTLs or delays change the order. */
  readonly reorders?: boolean;
  /** Keeps each message's time from publish to arrival. */
  readonly timed?: boolean;
}

interface Producer {
  readonly index: number;
  readonly connection: Connection;
  readonly confirms: Confirms;
  published: number;
  nextRoute: number;
}

export function ledgerFor({ queues, routes, fansOut }: Topology, workload: Workload): Ledger {
  return new Ledger({
    bodyBytes: workload.bodyBytes,
    queueOfRoute: routes.map((route) => route.queue),
    copies: fansOut ? queues.length : 1,
    producers: workload.producers ?? 1,
    consumers: workload.consumers ?? queues.length,
    queues: queues.length,
    ordered: !workload.reorders,
  });
}

/** Messages on their way through a topology, each checked on arrival. */
export class Traffic {
  readonly topology: Topology;
  readonly ledger: Ledger;
  /** In order of arrival, for a timed workload. */
  arrivals: { readonly sequence: number; readonly tookMs: number; readonly atMs: number }[] = [];
  /** One for each write of a producer. */
  confirmTimesMs: number[] = [];

  private readonly run: Run;
  private readonly workload: Workload;
  private readonly messages: Messages;
  private readonly sentAtMs: number[] = [];
  private producers: Producer[] = [];
  private consumers: Consumers | undefined;
  /** Publishing stops at this count. */
  private limit = 0;
  /** When a paced workload would have sent its first message, had it never paused. */
  private paceOriginMs = 0;
  private isAwake = false;

  constructor(run: Run, topology: Topology, workload: Workload) {
    this.run = run;
    this.topology = topology;
    this.workload = workload;
    this.ledger = ledgerFor(topology, workload);
    this.messages = new Messages(this.ledger, topology.routes, workload.persistent ?? false);
  }

  get confirmed(): number {
    return this.ledger.published - this.unconfirmed;
  }

  async startConsumers(ownConnections?: readonly Connection[]): Promise<void> {
    const { queues } = this.topology;
    const { consumers = queues.length, consumerConnections = DEFAULT_CONSUMER_CONNECTIONS, timed } = this.workload;
    const connections = ownConnections ?? (await this.connect(Math.min(consumers, consumerConnections)));
    for (const connection of connections) connection.onProgress = this.wake;
    this.consumers = new Consumers(connections, queues, this.workload);
    await this.consumers.start(consumers, (consumer, bytes, at, size) => {
      const sequence = this.ledger.check(consumer, bytes, at, size);
      if (!timed) return;
      const atMs = performance.now();
      this.arrivals.push({ sequence, atMs, tookMs: atMs - (this.sentAtMs[sequence] as number) });
    });
  }

  /** Publishing goes on in the background until the total reaches `limit`. */
  async startPublishing(limit = Number.POSITIVE_INFINITY): Promise<void> {
    if (this.producers.length === 0) {
      const connections = await this.connect(this.workload.producers ?? 1);
      this.producers = await inBatches(connections, (connection, index) => this.openProducer(connection, index));
    }
    this.limit = limit;
    if (this.workload.perSecond) this.pace(this.workload.perSecond);
    this.wake();
  }

  /** Starts consumers and producers, which go on until `finish`. */
  async start(): Promise<this> {
    await this.startConsumers();
    await this.startPublishing();
    return this;
  }

  async publishUpTo(total: number): Promise<void> {
    await this.startPublishing(total);
    await this.run.untilNone('messages not published or not confirmed', () => total - this.confirmed);
  }

  async stopPublishing(): Promise<void> {
    this.limit = 0;
    await this.run.untilNone('messages not confirmed', () => this.unconfirmed);
  }

  async untilArrived(): Promise<void> {
    await this.run.untilNone('messages did not arrive', () => this.ledger.owed);
  }

  /** Consumes what was stored, and finishes. */
  async drain(): Promise<Span> {
    const span = await this.run.measure(
      () => this.ledger.delivered,
      () => this.startConsumers().then(() => this.untilArrived()),
    );
    await this.finish();
    return span;
  }

  /** Stops publishing, and fails unless every message has arrived exactly once. */
  async finish(): Promise<void> {
    await this.stopPublishing();
    await this.untilArrived();
    await this.consumers?.finish(this.run);
  }

  private get unconfirmed(): number {
    return this.producers.reduce((sum, producer) => sum + producer.confirms.outstanding, 0);
  }

  private connect(count: number): Promise<Connection[]> {
    return inBatches(times(count, Number), () => this.run.connect());
  }

  private async openProducer(connection: Connection, index: number): Promise<Producer> {
    const confirms = new Confirms((tookMs) => this.confirmTimesMs.push(tookMs));
    if (this.workload.transactional) await connection.call(METHOD.txSelect);
    else if (this.workload.unconfirmed) await connection.call(METHOD.confirmSelect, uint(1, 0));
    connection.onConfirm = (tag, multiple): void => confirms.confirm(tag, multiple);
    connection.onProgress = this.wake;
    return { index, connection, confirms, published: 0, nextRoute: index };
  }

  private pace(perSecond: number): void {
    this.paceOriginMs = performance.now() - (this.ledger.published * 1000) / perSecond;
    const timer = setInterval(() => {
      if (this.run.signal.aborted || this.ledger.published >= this.limit) clearInterval(timer);
      else this.publish();
    }, 1);
  }

  // Publishing waits for the end of the event loop's turn, so that all of its reads widen one write.
  private readonly wake = (): void => {
    if (this.isAwake || this.workload.perSecond) return;
    this.isAwake = true;
    setImmediate(this.publish);
  };

  private readonly publish = (): void => {
    this.isAwake = false;
    if (this.run.signal.aborted) return;
    const { perSecond, window = Number.POSITIVE_INFINITY, unconfirmed = Number.POSITIVE_INFINITY } = this.workload;
    const nowMs = performance.now();
    const due = perSecond ? Math.ceil(((nowMs - this.paceOriginMs) * perSecond) / 1000) : this.limit;
    for (const producer of this.producers) {
      const { outstanding } = producer.confirms;
      if (producer.connection.socket.isFull || (this.workload.transactional && outstanding > 0)) continue;
      const room = Math.min(
        Math.min(this.limit, due) - this.ledger.published,
        window - (producer.published - this.ledger.arrivedFrom(producer.index)),
        unconfirmed - outstanding,
      );
      if (room > 0) this.writeBatch(producer, room, nowMs);
    }
  };

  private writeBatch(producer: Producer, room: number, nowMs: number): void {
    const { connection, confirms } = producer;
    const { socket } = connection;
    let count = 0;
    for (; count < room && socket.outputBytes < WRITE_BATCH_BYTES; count++) {
      this.messages.write(socket, producer.nextRoute);
      producer.nextRoute += this.producers.length;
      if (producer.nextRoute >= this.topology.routes.length) producer.nextRoute = producer.index;
      if (this.workload.timed) this.sentAtMs.push(nowMs);
    }
    producer.published += count;
    if (this.workload.unconfirmed) confirms.expect(count, nowMs);
    if (this.workload.transactional) {
      connection.call(METHOD.txCommit).then(
        () => confirms.confirmAll(),
        (error: Error) => this.run.fail(error),
      );
    }
    socket.flush();
  }
}
