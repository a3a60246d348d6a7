import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, STALL_MS } from './client/connection.ts';
import type { Endpoint } from './client/frame-socket.ts';
import type { Table } from './client/wire.ts';
import type { Figure, Goal } from './figures.ts';
import type { LocalBroker } from './local-broker.ts';
import { anonymousMemoryMb, cpuTimeUs } from './process-stats.ts';
import type { Target } from './target.ts';

const PIPELINED_REQUESTS = 100;
const BUSY_SHARE = 0.9;
const IDLE_SHARE = 0.15;

/** The target or the machine lacks something that the scenario needs. */
export class Skip extends Error {}

export interface RunSettings {
  readonly seconds: number;
  readonly warmupSeconds: number;
  readonly size: number;
  readonly queueType: string;
}

export interface Span {
  readonly perSecond: number;
  /** The broker's CPU time for each thing counted. NaN without a pid. */
  readonly cpuUs: number;
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** Overlaps the work on a bounded number of items at a time. */
export async function inBatches<T, R>(items: readonly T[], work: (item: T, index: number) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let first = 0; first < items.length; first += PIPELINED_REQUESTS) {
    const batch = items.slice(first, first + PIPELINED_REQUESTS);
    results.push(...(await Promise.all(batch.map((item, offset) => work(item, first + offset)))));
  }
  return results;
}

/** What a scenario works with: one target's connections, names, meters and figures. */
export class Run {
  readonly settings: RunSettings;
  readonly figures: Figure[] = [];
  readonly notes = new Set<string>();
  /** Aborted by the first fault on any connection, and when the run is over. */
  readonly signal: AbortSignal;
  endpoint: Endpoint;

  private readonly target: Target;
  private readonly broker: LocalBroker | undefined;
  private readonly controller = new AbortController();
  private readonly connections = new Set<Connection>();
  private readonly sockets: Socket[] = [];
  private readonly queues: string[] = [];
  private readonly exchanges: string[] = [];
  private readonly prefix = `bench.${randomBytes(3).toString('hex')}`;
  private names = 0;
  private controlConnection: Promise<Connection> | undefined;

  constructor(target: Target, broker: LocalBroker | URL, settings: RunSettings) {
    this.target = target;
    this.broker = broker instanceof URL ? undefined : broker;
    this.endpoint = broker instanceof URL ? { url: broker } : broker.endpoint;
    this.settings = settings;
    this.signal = this.controller.signal;
  }

  get hasLocalBroker(): boolean {
    return this.broker !== undefined;
  }

  get localBroker(): LocalBroker {
    if (!this.broker) throw new Skip('it needs a broker that the benchmark starts');
    return this.broker;
  }

  async useTls(): Promise<void> {
    if (this.broker) this.endpoint = await this.broker.restartWithTls();
    else if (this.target.tlsUrl) this.endpoint = { url: this.target.tlsUrl };
    else throw new Skip('it needs an amqps URL');
  }

  async useOtherProtocols(): Promise<void> {
    await this.broker?.stop('SIGTERM');
    await this.broker?.start(['--mqtt-port', '0', '--stomp-port', '0']);
  }

  urlOf(protocol: 'mqtt' | 'stomp'): URL {
    const url = this.broker?.urlOf(protocol) ?? this.target[`${protocol}Url`];
    if (!url) throw new Skip(`it needs the option ${protocol}=URL`);
    return url;
  }

  closeAtEnd(socket: Socket): void {
    this.sockets.push(socket);
  }

  deleteAtEnd(queue: string): void {
    if (this.speaksAmqp) this.queues.push(queue);
  }

  fail(error: Error): void {
    this.controller.abort(error);
  }

  /** Leaves out a figure that this target cannot give. */
  report(name: string, value: number, goal?: Goal): void {
    if (Number.isFinite(value)) this.figures.push({ name, value, goal });
  }

  async connect(): Promise<Connection> {
    this.signal.throwIfAborted();
    if (!this.speaksAmqp) throw new Skip('it needs AMQP');
    const connection = new Connection(this.endpoint, (error) => {
      this.connections.delete(connection);
      if (error) this.fail(error);
    });
    this.connections.add(connection);
    return connection.open();
  }

  /** A connection for declarations and counts, apart from the load. */
  control(): Promise<Connection> {
    this.controlConnection ??= this.connect();
    return this.controlConnection;
  }

  newName(): string {
    return `${this.prefix}.${this.names++}`;
  }

  async declareQueues(count: number, args?: Table): Promise<string[]> {
    // Each declaration waits for the disk. Those of several connections share a sync.
    const extraCount = Math.min(PIPELINED_REQUESTS, Math.floor(count / PIPELINED_REQUESTS));
    const extras = await Promise.all(times(extraCount, () => this.connect()));
    const connections = [await this.control(), ...extras];
    const names = times(count, () => this.newName());
    await inBatches(names, (name, index) => {
      const connection = connections[index % connections.length] as Connection;
      this.queues.push(name);
      return connection.declareQueue(name, 'durable', { 'x-queue-type': this.settings.queueType, ...args });
    });
    await Promise.all(extras.map((connection) => connection.close()));
    return names;
  }

  async declareQueue(args?: Table): Promise<string> {
    return (await this.declareQueues(1, args))[0] as string;
  }

  async declareExchange(type: string, args?: Table): Promise<string> {
    const name = this.newName();
    this.exchanges.push(name);
    await (await this.control()).declareExchange(name, type, args);
    return name;
  }

  /** Resolves with the milliseconds from the new launch to the first open connection. */
  async restart(signal: 'SIGTERM' | 'SIGKILL', pauseSeconds = 0): Promise<number> {
    this.disconnect();
    await this.localBroker.stop(signal);
    await this.sleep(pauseSeconds);
    await this.localBroker.start();
    return this.localBroker.startupMs;
  }

  async sleep(seconds: number): Promise<void> {
    this.signal.throwIfAborted();
    await sleep(seconds * 1000);
    this.signal.throwIfAborted();
  }

  /** Waits until nothing is owed, and fails when the debt stands still for longer than `patienceMs`. */
  async untilNone(what: string, owed: () => number | Promise<number>, patienceMs = STALL_MS): Promise<void> {
    let last = await owed();
    let changedAt = performance.now();
    while (last > 0) {
      await this.sleep(0.002);
      const now = await owed();
      if (now !== last) changedAt = performance.now();
      else if (performance.now() - changedAt > patienceMs) throw new Error(`lost or stalled: ${now} ${what}`);
      last = now;
    }
  }

  /** Waits for what the broker does in the background, such as freeing pages. */
  async untilIdle(): Promise<void> {
    const sliceSeconds = 0.5;
    for (let slices = 0; slices * sliceSeconds * 1000 < STALL_MS; slices++) {
      const beforeUs = this.cpuUs();
      await this.sleep(sliceSeconds);
      if (!(this.cpuUs() - beforeUs > IDLE_SHARE * sliceSeconds * 1e6)) return;
    }
    this.notes.add('the broker did not come to rest');
  }

  async restingMemoryMb(): Promise<number> {
    await this.untilIdle();
    await this.sleep(this.settings.warmupSeconds);
    return this.pid === undefined ? Number.NaN : anonymousMemoryMb(this.pid);
  }

  /** Measures how far `count` rises during `work`. */
  async measure(count: () => number, work: () => Promise<unknown>): Promise<Span> {
    const start = { count: count(), brokerUs: this.cpuUs(), own: process.cpuUsage(), ms: performance.now() };
    await work();
    const seconds = (performance.now() - start.ms) / 1000;
    const counted = count() - start.count;
    if (counted === 0) throw new Error('nothing completed in the measured time');
    const { user, system } = process.cpuUsage(start.own);
    if (user + system > BUSY_SHARE * seconds * 1e6)
      this.notes.add('the load took a whole core and may have set the rate');
    return { perSecond: counted / seconds, cpuUs: (this.cpuUs() - start.brokerUs) / counted };
  }

  /** Measures something that goes on by itself, after the warm-up. */
  async measureFlow(count: () => number, afterWarmup?: () => void): Promise<Span> {
    await this.sleep(this.settings.warmupSeconds);
    afterWarmup?.();
    return this.measure(count, () => this.sleep(this.settings.seconds));
  }

  /** Stops the load, and leaves nothing behind on a broker that lives on. */
  async end(): Promise<void> {
    this.controller.abort();
    this.disconnect();
    if (this.broker || this.queues.length + this.exchanges.length === 0) return;
    const connection = await new Connection(this.endpoint).open();
    await inBatches(this.exchanges, (name) => connection.deleteExchange(name));
    await inBatches(this.queues, (name) => connection.deleteQueue(name));
    await connection.close();
  }

  private disconnect(): void {
    this.controlConnection = undefined;
    for (const connection of [...this.connections, ...this.sockets]) connection.destroy();
  }

  private get speaksAmqp(): boolean {
    return this.endpoint.url.protocol !== 'mqtt:';
  }

  private get pid(): number | undefined {
    return this.broker?.pid ?? this.target.pid;
  }

  private cpuUs(): number {
    return this.pid === undefined ? Number.NaN : cpuTimeUs(this.pid);
  }
}
