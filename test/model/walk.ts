// Does the same random things to a broker, over a socket, and to the model, and compares all that a client can see.
import { expect } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { type LaunchOptions, launch, type RunningServer } from '../../src/server/launch.ts';
import { RawClient, type Received } from '../support/raw-client.ts';
import type { Fields, Table } from '../support/wire.ts';
import * as cases from './cases.ts';
import { type Entry, type Letter, Model, ModelQueue } from './model.ts';
import { Random } from './random.ts';

const START_MS = 1_800_000_000_000;
const NEVER_MS = 2 ** 38;

export class Walk {
  readonly model = new Model(START_MS);
  /** The steps so far, for the report of a failure. */
  readonly trail: string[] = [];
  readonly #random: Random;
  readonly #clock = new ManualClock(START_MS);
  readonly #launch: () => Promise<RunningServer>;
  #server!: RunningServer;
  #client!: RawClient;
  /** Unsettled deliveries by tag. */
  readonly #held = new Map<number, Entry>();
  #serial = 0;
  #published = 0;

  constructor(seed: number, config: ServerConfig, options: LaunchOptions) {
    this.#random = new Random(seed);
    const settings = { host: '127.0.0.1', port: 0, consumerTimeoutMs: NEVER_MS, ...config };
    this.#launch = () => launch(settings, { messageClock: this.#clock, networkClock: new ManualClock(), ...options });
  }

  async run(stepCount: number): Promise<void> {
    const weights: [number, () => unknown][] = [
      [24, () => this.#publish(this.#queue())],
      [4, () => this.#fanOut()],
      [6, () => this.#delay()],
      [3, () => this.#cancel()],
      [20, () => this.#get(this.#queue())],
      [6, () => this.#consume(this.#queue())],
      [24, () => this.#settleOne()],
      [3, () => this.#settleMany()],
      [8, () => this.#advance(this.#random.pick(cases.units(1, 1, 2, 6)))],
      [1, () => this.#purge(this.#queue())],
      [1, () => this.#declare(this.#random.pick(cases.QUEUES))],
      [3, () => this.#restart()],
    ];
    const steps = weights.flatMap(([weight, step]) => Array<() => unknown>(weight).fill(step));
    await this.#start();
    try {
      const delayed = { exchange: 'later', type: 'x-delayed-message', durable: true };
      await this.#client.call(1, 'exchange.declare', { ...delayed, arguments: [['x-delayed-type', 'S', 'direct']] });
      for (const name of cases.QUEUES) await this.#declare(name);
      for (let count = 0; count < stepCount; count++) {
        await this.#advance(1);
        const { moves } = this.model;
        await this.#random.pick(steps)();
        // Where nothing is left to the background, the next step may meet a commit or an eviction half done.
        await this.#compareCounts(this.model.moves > moves || this.#random.oneIn(3));
      }
      await this.#finish();
    } finally {
      this.#client.destroy();
      await this.#server.close();
    }
  }

  async #start(): Promise<void> {
    this.#server = await this.#launch();
    this.#client = await RawClient.connect(this.#server.url);
    await this.#client.call(1, 'confirm.select');
    this.#published = 0;
  }

  #note(what: string, details: unknown = ''): void {
    this.trail.push(`${this.model.nowMs - START_MS} ms: ${what} ${JSON.stringify(details)}`);
  }

  #queue(): ModelQueue {
    return this.#random.pick([...this.model.queues.values()]);
  }

  #letters(): Letter[] {
    const letters = cases.randomLetters(this.#random, this.#serial);
    this.#serial += letters.length;
    return letters;
  }

  async #idle(): Promise<void> {
    await this.#client.call(1, 'basic.qos');
    await this.#server.idle();
  }

  async #compareCounts(whenIdle: boolean): Promise<void> {
    if (whenIdle) await this.#idle();
    for (const queue of cases.QUEUES) this.#client.send(1, 'queue.declare', { queue, passive: true });
    for (const { name, ready } of this.model.queues.values()) {
      expect((await this.#client.expect('queue.declare-ok')).messageCount, `ready in ${name}`).toBe(ready.length);
    }
  }

  /** Replaces a queue of that name. */
  async #declare(queue: string): Promise<void> {
    const settings = cases.randomSettings(this.#random, queue);
    this.#note(`declare ${queue}`, settings);
    this.model.queues.get(queue)?.entries.splice(0);
    this.model.queues.set(queue, new ModelQueue(queue, settings));
    await this.#client.call(1, 'queue.delete', { queue });
    await this.#client.call(1, 'queue.declare', { queue, durable: true, arguments: cases.argumentsOf(settings) });
    await this.#client.call(1, 'queue.bind', { queue, exchange: 'amq.fanout' });
    await this.#client.call(1, 'queue.bind', { queue, exchange: 'later', routingKey: queue });
  }

  /** Checks the confirms against what `inModel` says, and returns all else that came before the last of them. */
  async #send(letters: Letter[], to: Fields, headers: Table, inModel: (letter: Letter) => boolean) {
    this.#note('publish', { ...to, headers, letters });
    for (const letter of letters)
      this.#client.publish(1, to, cases.bodyOf(letter), cases.propertiesOf(letter, headers));
    const verdicts: boolean[] = [];
    const others: Received[] = [];
    while (verdicts.length < letters.length) {
      const received = await this.#client.next();
      if (received.method !== 'basic.ack' && received.method !== 'basic.nack') others.push(received);
      else
        for (; this.#published < Number(received.deliveryTag); this.#published++)
          verdicts.push(received.method === 'basic.ack');
    }
    expect(verdicts, 'confirms').toEqual(letters.map(inModel));
    return others;
  }

  #publish({ name }: ModelQueue): Promise<Received[]> {
    return this.#send(this.#letters(), { routingKey: name }, [], (letter) => this.model.publish(name, letter));
  }

  async #fanOut(): Promise<void> {
    await this.#send(this.#letters(), { exchange: 'amq.fanout' }, [], (letter) =>
      cases.QUEUES.map((name) => this.model.publish(name, letter)).every(Boolean),
    );
  }

  async #delay(): Promise<void> {
    const [queue, delayMs] = [this.#queue().name, this.#random.pick(cases.units(1, 4, 20))];
    await this.#send(
      this.#letters(),
      { exchange: 'later', routingKey: queue },
      [['x-delay', 'l', delayMs]],
      (letter) => {
        this.model.delay(queue, letter, delayMs);
        return true;
      },
    );
  }

  /** With a delay it is a reschedule. */
  async #cancel(): Promise<void> {
    const [queue, messageId] = [this.#queue().name, this.#random.pick(cases.MESSAGE_IDS)];
    const delayMs = this.#random.maybe(2, cases.units(1, 9));
    const headers: Table = [['x-delay-cancel', 'S', messageId]];
    if (delayMs) headers.push(['x-delay', 'l', delayMs]);
    const wasPending = this.model.cancel(messageId) > 0;
    const to = { exchange: 'later', routingKey: queue, mandatory: true };
    const returned = await this.#send(this.#letters().slice(0, 1), to, headers, (letter) => {
      if (wasPending && delayMs) this.model.delay(queue, letter, delayMs);
      return true;
    });
    expect(returned.map(({ replyCode }) => replyCode)).toEqual(wasPending ? [] : [312]);
  }

  /** Finds a delivery among the entries that it may be. */
  #identify(received: Received, allowed: Entry[]): Entry {
    const views = allowed.map(cases.expectedView);
    const view = cases.receivedView(received);
    this.#note(`  got tag ${received.deliveryTag}`, JSON.parse(view));
    expect(views).toContain(view);
    const entry = allowed[views.indexOf(view)] as Entry;
    expect(received.content?.body.equals(cases.bodyOf(entry.letter)), 'the body is intact').toBe(true);
    return entry;
  }

  #take(queue: ModelQueue, received: Received, noAck: boolean): void {
    const entry = this.#identify(received, queue.candidates);
    queue.take(entry);
    if (noAck) queue.remove(entry);
    else this.#held.set(received.deliveryTag as number, entry);
  }

  async #get(queue: ModelQueue, noAck = this.#random.oneIn(4)): Promise<void> {
    this.#note(`get ${queue.name}`, { noAck });
    this.#client.send(1, 'basic.get', { queue: queue.name, noAck });
    if (queue.ready.length === 0) await this.#client.expect('basic.get-empty');
    else this.#take(queue, await this.#client.expect('basic.get-ok'), noAck);
  }

  /** A consumer takes what its prefetch allows from the backlog, and then from new publishes. */
  async #consume(queue: ModelQueue): Promise<void> {
    const prefetchCount = this.#random.pick([1, 3, 12]);
    this.#note(`consume ${queue.name}`, { prefetchCount });
    await this.#client.call(1, 'basic.qos', { prefetchCount });
    await this.#client.call(1, 'basic.consume', { queue: queue.name, consumerTag: 'walk' });
    for (queue.credit = prefetchCount; queue.credit > 0 && queue.ready.length > 0; queue.credit--) {
      this.#take(queue, await this.#client.expect('basic.deliver'), false);
    }
    const deliveries = await this.#publish(queue);
    for (const entry of this.model.handedOver.splice(0)) {
      const received = deliveries.shift() ?? (await this.#client.expect('basic.deliver'));
      this.#held.set(received.deliveryTag as number, this.#identify(received, [entry]));
    }
    expect(deliveries).toEqual([]);
    queue.credit = 0;
    await this.#client.call(1, 'basic.cancel', { consumerTag: 'walk' });
  }

  #settle(deliveryTag: number, multiple: boolean, verdict: 'ack' | 'reject' | 'returned' | 'failed'): void {
    this.#note(`${verdict} tag ${deliveryTag}`, { multiple });
    const tags = [...this.#held.keys()].filter((tag) => tag === deliveryTag || (multiple && tag < deliveryTag));
    const entries = tags.map((tag) => this.#held.get(tag) as Entry);
    for (const tag of tags) this.#held.delete(tag);
    const method = ({ ack: 'basic.ack', failed: 'basic.reject' } as const)[verdict as 'ack'] ?? 'basic.nack';
    this.#client.send(1, method, { deliveryTag, multiple, requeue: verdict !== 'reject' });
    if (verdict === 'ack') for (const entry of entries) entry.queue.remove(entry);
    else if (verdict === 'reject') for (const entry of entries) this.model.reject(entry);
    else this.model.requeue(entries, verdict);
  }

  #settleOne(): void {
    const verdict = this.#random.pick(['ack', 'reject', 'returned', 'failed'] as const);
    if (this.#held.size > 0) this.#settle(this.#random.pick([...this.#held.keys()]), false, verdict);
  }

  #settleMany(): void {
    const verdict = this.#random.pick(['ack', 'reject', 'returned', 'returned'] as const);
    if (this.#held.size > 0) this.#settle(this.#random.pick([...this.#held.keys()]), true, verdict);
  }

  async #purge(queue: ModelQueue): Promise<void> {
    this.#note(`purge ${queue.name}`);
    const { queued } = queue;
    for (const entry of queued) queue.remove(entry);
    expect((await this.#client.call(1, 'queue.purge', { queue: queue.name })).messageCount).toBe(queued.length);
  }

  /** Stops a millisecond before each event and on it, so that nothing may be early or late. */
  async #advance(durationMs: number): Promise<void> {
    const { model } = this;
    const endMs = model.nowMs + durationMs;
    if (durationMs > 1) this.#note('advance', durationMs);
    while (model.nowMs < endMs) {
      const eventAtMs = model.nextEventAtMs;
      const toMs = Math.min(endMs, eventAtMs - 1 > model.nowMs ? eventAtMs - 1 : eventAtMs);
      this.#clock.advance(toMs - model.nowMs);
      model.leapTo(toMs);
      if (toMs >= eventAtMs - 1) await this.#compareCounts(true);
    }
    // If one came back to a full queue it could expire or overflow, and either would be right.
    for (const [tag, { queue, deadlineMs }] of this.#held) {
      if (queue.isLimited && deadlineMs <= endMs) this.#settle(tag, false, 'ack');
    }
  }

  async #restart(): Promise<void> {
    const { model } = this;
    // A downtime or a shutdown packs into one moment things whose order would matter. Those are kept out of it.
    const isOrderFree = model.delayed.every(({ queue }) => !model.queues.get(queue)?.isLimited);
    const downtimeMs = (isOrderFree && this.#random.maybe(2, cases.units(1, 8))) || 0;
    for (const [tag, { queue, letter }] of this.#held) {
      if (downtimeMs === 0 && !queue.isLimited && letter.persistent) continue;
      this.#settle(tag, false, 'failed');
      await this.#idle();
    }
    await this.#client.call(1, 'basic.qos');
    this.#note('restart', { downtimeMs });
    model.requeue([...this.#held.values()], 'failed', true);
    this.#held.clear();
    await Promise.all([
      this.#server.close(),
      this.#client.expect('connection.close').then(() => this.#client.destroy()),
    ]);
    this.#clock.advance(downtimeMs);
    model.restart(downtimeMs);
    await this.#start();
    await this.#idle();
  }

  /** Reads all that is left, after which no message may take up memory. */
  async #finish(): Promise<void> {
    for (const tag of this.#held.keys()) this.#settle(tag, false, 'ack');
    for (const queue of this.model.queues.values()) {
      while (queue.ready.length > 0) await this.#get(queue, true);
      await this.#purge(queue);
    }
    await this.#compareCounts(true);
    const { routes, topology } = this.#server.broker.vhosts.get('/');
    routes.evict();
    topology.exchanges.get('later').close();
    expect(this.#server.broker.context.cache.usedBytes, 'bytes in the message cache').toBe(0);
  }
}
