// Does the same random things to one queue and to the delivery model, and compares every delivery.
import { expect } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { OPERATOR } from '../../src/broker/auth/authorizer.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { type LaunchOptions, launch, type RunningServer } from '../../src/server/launch.ts';
import { RawClient, type Received } from '../support/raw-client.ts';
import type { Fields, Table } from '../support/wire.ts';
import {
  DELAY_MS,
  DELIVERY_LIMIT,
  DeliveryModel,
  type Item,
  RATE_INTERVAL_MS,
  RETRY_MS,
  TTL_MS,
} from './delivery-model.ts';
import { Random } from './random.ts';

const START_MS = 1_800_000_000_000;
const KEYS = ['a', 'a', 'a', 'b', 'b', 'c', 'd', 'e'];
const queue = 'work';
/** Deliveries come on this channel, which is lost now and then. All else goes over the first. */
const WORKER = 2;

export class DeliveryWalk {
  readonly model: DeliveryModel;
  readonly trail: string[] = [];
  readonly #random: Random;
  readonly #clock = new ManualClock(START_MS);
  readonly #launch: () => Promise<RunningServer>;
  readonly #arguments: Table;
  #server!: RunningServer;
  #client!: RawClient;
  readonly #held = new Map<number, { item: Item; byConsumer: boolean }>();
  /** What has come while the walk waited for an answer. */
  #deliveries: Received[] = [];
  #consumers = 0;
  #serial = 0;

  constructor(seed: number, config: ServerConfig, options: LaunchOptions) {
    this.#random = new Random(seed);
    const retries = this.#random.oneIn(2);
    this.model = new DeliveryModel(START_MS, retries);
    this.#arguments = [
      ['x-queue-type', 'S', this.#random.pick(['classic', 'quorum'])],
      ['x-delivery-limit', 'l', DELIVERY_LIMIT],
      ['x-delayed-retry-min', 'l', retries ? RETRY_MS : 0],
      ['x-delayed-retry-max', 'l', RETRY_MS],
    ];
    const settings = { host: '127.0.0.1', port: 0, consumerTimeoutMs: 2 ** 38, ...config };
    this.#launch = () => launch(settings, { messageClock: this.#clock, networkClock: new ManualClock(), ...options });
  }

  get #vhost() {
    return this.#server.broker.vhosts.get('/');
  }

  async run(stepCount: number): Promise<void> {
    const weights: [number, () => unknown][] = [
      [20, () => this.#publish()],
      [36, () => this.#settle()],
      [3, () => this.#schedule()],
      [8, () => this.#get()],
      [10, () => this.#consume()],
      [8, () => this.#advance(this.#random.pick([4001, 300_007, 1_100_009]))],
      [5, () => this.#loseChannel()],
      [3, () => this.#setRules()],
      [4, () => this.#pause(this.#random.oneIn(5))],
      [3, () => this.#compareGroups()],
      [1, () => this.#purge()],
      [2, () => this.#restart()],
    ];
    const steps = weights.flatMap(([weight, step]) => Array<() => unknown>(weight).fill(step));
    await this.#start();
    try {
      await this.#call(1, 'queue.declare', { queue, durable: true, arguments: this.#arguments });
      await this.#call(1, 'queue.bind', { queue, exchange: 'amq.fanout' });
      const delayed = { exchange: 'later', type: 'x-delayed-message', durable: true };
      await this.#call(1, 'exchange.declare', { ...delayed, arguments: [['x-delayed-type', 'S', 'fanout']] });
      await this.#call(1, 'queue.bind', { queue, exchange: 'later' });
      await this.#setRules();
      for (let count = 0; count < stepCount; count++) {
        await this.#advance(1);
        await this.#random.pick(steps)();
        await this.#compare();
      }
    } finally {
      this.#client.destroy();
      await this.#server.close();
    }
  }

  async #start(): Promise<void> {
    this.#server = await this.#launch();
    this.#client = await RawClient.connect(this.#server.url);
    await this.#call(WORKER, 'channel.open');
  }

  #note(what: string, details: unknown = ''): void {
    this.trail.push(`${this.model.nowMs - START_MS} ms: ${what} ${JSON.stringify(details)}`);
  }

  async #call(channel: number, method: Parameters<RawClient['send']>[1], fields: Fields = {}): Promise<Received> {
    this.#client.send(channel, method, fields);
    for (;;) {
      const received = await this.#client.next();
      if (received.method !== 'basic.deliver') return received;
      this.#deliveries.push(received);
    }
  }

  async #compare(): Promise<void> {
    const { model } = this;
    const expected = model.dispatch();
    await this.#call(WORKER, 'exchange.declare', { exchange: 'amq.fanout', passive: true });
    await this.#server.idle();
    const { messageCount } = await this.#call(1, 'queue.declare', { queue, passive: true });
    const deliveries = this.#deliveries.splice(0);
    if (deliveries.length > 0) this.#note('  got', deliveries.map(nameOf));
    expect(deliveries.map(nameOf)).toEqual(expected.map(({ name }) => name));
    for (const [index, item] of expected.entries()) {
      this.#held.set(deliveries[index]?.deliveryTag as number, { item, byConsumer: true });
    }
    expect(messageCount, 'ready').toBe(model.in('ready').length);
    const { state } = this.#vhost.topology.queues.get(queue);
    if (model.obstacle && model.in('ready').length > 0) expect(state).toBe(model.obstacle);
  }

  #publish(): void {
    const random = this.#random;
    for (let left = random.pick([1, 1, 2, 5, 12]); left > 0; left--) {
      const fields = { name: String(this.#serial++), routingKey: random.pick(KEYS), customer: random.maybe(1, KEYS) };
      if (random.oneIn(8)) fields.customer = undefined;
      // Groups that expiry frees at one moment could go in any order, so only one message of a step expires.
      const ttlMs = left === 1 ? random.maybe(3, [TTL_MS]) : undefined;
      this.#note('publish', { ...fields, ttlMs });
      this.model.publish(fields, ttlMs);
      const body = Buffer.alloc(random.pick([0, 10, 10, 3000, 9000, 20_000]));
      this.#client.publish(1, { exchange: 'amq.fanout', routingKey: fields.routingKey }, body, {
        correlationId: fields.name,
        deliveryMode: 2,
        expiration: ttlMs?.toString(),
        headers: fields.customer ? [['customer', 'S', fields.customer]] : [],
      });
    }
  }

  /** Each id stands for one kind of message, so no two fall due together. */
  async #schedule(): Promise<void> {
    const [messageId, name] = [this.#random.pick(['recurring', 'timer']), String(this.#serial++)];
    const [recurs, cancels] = [messageId === 'recurring', this.#random.oneIn(4)];
    this.#note('schedule', { messageId, name, cancels });
    if (cancels) this.model.scheduled.delete(messageId);
    else this.model.schedule(messageId, name, recurs);
    const replacing: Table = [
      ['x-delay-replace', 't', true],
      ['x-delay', 'l', DELAY_MS],
    ];
    const scheduling: Table = recurs ? [['x-cron', 'S', '*/10 * * * *']] : replacing;
    const headers: Table = cancels ? [['x-delay-cancel', 'S', messageId]] : scheduling;
    const properties = { messageId, correlationId: name, deliveryMode: 2, headers };
    this.#client.publish(
      1,
      { exchange: 'later', routingKey: 'a' },
      Buffer.alloc(this.#random.pick([0, 20_000])),
      properties,
    );
    await this.#call(1, 'basic.qos');
  }

  #settle(): void {
    const entry = this.#random.maybe(1, [...this.#held]);
    if (!entry) return;
    const [deliveryTag, { item, byConsumer }] = entry;
    const verdict = this.#random.pick(['ack', 'ack', 'reject', 'requeue']);
    this.#note(verdict, item.name);
    this.#held.delete(deliveryTag);
    if (byConsumer) this.model.credit++;
    if (verdict === 'requeue') this.model.requeue(item, false);
    else this.model.remove(item);
    const method = verdict === 'ack' ? 'basic.ack' : 'basic.nack';
    this.#client.send(WORKER, method, { deliveryTag, requeue: verdict === 'requeue' });
  }

  async #get(): Promise<void> {
    const noAck = this.#random.oneIn(3);
    const item = this.model.next;
    this.#note('get', { noAck, expected: item?.name });
    const answer = await this.#call(WORKER, 'basic.get', { queue, noAck });
    expect(nameOf(answer)).toBe(item?.name);
    if (!item) return;
    this.model.take(item);
    if (noAck) this.model.remove(item);
    else this.#held.set(answer.deliveryTag as number, { item, byConsumer: false });
  }

  async #consume(): Promise<void> {
    if (this.#consumers++ >= 3) return;
    const prefetchCount = this.#random.pick([1, 2, 6]);
    this.#note('consume', { prefetchCount });
    this.model.credit += prefetchCount;
    await this.#call(WORKER, 'basic.qos', { prefetchCount });
    await this.#call(WORKER, 'basic.consume', { queue });
  }

  #loseAll(): void {
    for (const { item } of this.#held.values()) this.model.requeue(item, true);
    this.#held.clear();
    this.#consumers = 0;
    this.model.credit = 0;
  }

  async #loseChannel(): Promise<void> {
    this.#note('lose the channel');
    this.#loseAll();
    await this.#call(WORKER, 'channel.close');
    await this.#call(WORKER, 'channel.open');
  }

  async #setRules(): Promise<void> {
    const random = this.#random;
    const rules = {
      'group-by': random.pick([undefined, 'routing-key', 'header:customer', 'header:customer'] as const),
      'rate-limit': random.maybe(4, [1, 10]),
      'max-unacked': random.maybe(4, [1, 4]),
    };
    this.#note('rules', rules);
    this.model.rules = rules;
    const constant = { 'rate-interval': RATE_INTERVAL_MS, 'max-length': 1_000_000 };
    const definition = JSON.parse(JSON.stringify({ ...rules, ...constant }));
    await this.#vhost.policies.set({
      name: 'p',
      operator: false,
      pattern: '',
      applyTo: 'queues',
      priority: 0,
      definition,
    });
  }

  #pause(isPaused: boolean): void {
    this.#note('pause', isPaused);
    this.model.isPaused = isPaused;
    this.#vhost.queues.setPaused(OPERATOR, queue, isPaused);
  }

  async #compareGroups(): Promise<void> {
    const { model } = this;
    const report = await this.#vhost.topology.queues.get(queue).longestGroups(100, () => false);
    const expected = [...new Set(KEYS)].flatMap((key) => {
      const states = model.items.filter((item) => model.groupOf(item) === key).map(({ state }) => state);
      const messages = states.filter((state) => state !== 'unacked').length;
      const waitsFor = states.includes('waiting') ? 'retry' : states.includes('unacked') ? 'ack' : 'turn';
      return messages > 0 ? [`${key} ${messages} ${waitsFor}`] : [];
    });
    const shown = report?.groups.map(({ key, messages, waitsFor }) => `${key} ${messages} ${waitsFor}`) ?? [];
    expect(shown.sort()).toEqual(expected);
  }

  async #purge(): Promise<void> {
    this.#note('purge');
    this.model.remove(...this.model.in('ready'), ...this.model.in('waiting'));
    await this.#call(1, 'queue.purge', { queue });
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
      model.nowMs = toMs;
      if (toMs >= eventAtMs - 1) await this.#compare();
    }
  }

  async #restart(): Promise<void> {
    this.#note('restart');
    this.#loseAll();
    this.model.restart();
    await Promise.all([
      this.#server.close(),
      this.#client.expect('connection.close').then(() => this.#client.destroy()),
    ]);
    await this.#start();
  }
}

const nameOf = ({ content }: Received) => content?.properties.correlationId;
