// The black-box tests' view of a broker. With AMQP_URL set they run against that one, which is how each expectation
// is checked against RabbitMQ: `AMQP_URL=amqp://localhost npx vitest run --passWithNoTests test/protocol`.
import { randomBytes } from 'node:crypto';
import { type Channel, type ChannelModel, type ConfirmChannel, connect, type Message, type Options } from 'amqplib';
import { test as base, expect } from 'vitest';
import { EXTERNAL_URL, type Host, type RestartOptions, startHost } from './host.ts';
import { text } from './messages.ts';
import { type Handshake, RawClient } from './raw-client.ts';
import { failedMethod, type Refusal } from './refusals.ts';

type Arguments = Record<string, unknown>;
type ChannelFailure = Error & { code: number; classId: number; methodId: number };

/** A consumer's deliveries. Each reader first waits for the broker to settle. */
export interface Inbox {
  readonly consumerTag: string;
  messages(): Promise<Message[]>;
  bodies(): Promise<string[]>;
  /** The delivery at this index, which must have come. */
  at(index: number): Promise<Message>;
}

/** One test's use of the broker. What it names and opens is removed when the test ends. */
export class Target {
  readonly #host: Host;
  readonly #prefix = `test-${randomBytes(4).toString('hex')}`;
  readonly #names: string[] = [];
  readonly #connections = new Set<ChannelModel>();
  readonly #channels = new Set<Channel>();
  readonly #rawClients: RawClient[] = [];
  /** Channel errors that no test has asked for. */
  readonly #failures = new Map<Channel, ChannelFailure>();
  #control: RawClient;
  #sharedConnection: Promise<ChannelModel> | undefined;
  #ownChannel: Promise<Channel> | undefined;
  #hasOwnSettings = false;

  constructor(host: Host, control: RawClient) {
    this.#host = host;
    this.#control = control;
  }

  get url(): string {
    return this.#host.url;
  }

  /** Marks a deliberate difference from RabbitMQ, and picks the value for the broker under test. */
  differs<A, B>(values: { leveret: A; rabbitmq: B }): A | B {
    const isLeveret = this.#control.serverProperties.some(([name]) => name === 'leveret_version');
    return isLeveret ? values.leveret : values.rabbitmq;
  }

  /** A name that no other test uses, for a queue or an exchange. */
  name(suffix = ''): string {
    const name = `${this.#prefix}-${this.#names.length}${suffix}`;
    this.#names.push(name);
    return name;
  }

  /** The same, filled up to a length. */
  longName(bytes: number, filler = 'n'): string {
    const room = bytes - `${this.#prefix}-${this.#names.length}`.length;
    const fillerBytes = Buffer.byteLength(filler);
    return this.name('n'.repeat(room % fillerBytes) + filler.repeat(Math.floor(room / fillerBytes)));
  }

  async connect(): Promise<ChannelModel> {
    const connection = await connect(this.url, { noDelay: true });
    this.#connections.add(connection);
    connection.on('close', () => this.#connections.delete(connection));
    return connection;
  }

  /** A new channel, by default on a connection that the test's channels share. */
  async channel(connection?: ChannelModel): Promise<Channel> {
    return this.#watch(await (connection ?? (await this.#shared())).createChannel());
  }

  async confirmChannel(): Promise<ConfirmChannel> {
    return this.#watch(await (await this.#shared()).createConfirmChannel());
  }

  /** A raw client that has logged in and opened channel 1. */
  async raw(handshake?: Handshake): Promise<RawClient> {
    return this.#keep(await RawClient.connect(this.url, handshake));
  }

  /** A raw client that has said nothing yet. */
  async dial(): Promise<RawClient> {
    return this.#keep(await RawClient.dial(this.url));
  }

  /** Declares a durable queue with these arguments. */
  async queue(args: Arguments = {}, name = this.name()): Promise<string> {
    await (await this.#own()).assertQueue(name, { arguments: args });
    return name;
  }

  /** Declares a durable exchange. */
  async exchange(type: string, options?: Options.AssertExchange): Promise<string> {
    const name = this.name();
    await (await this.#own()).assertExchange(name, type, options);
    return name;
  }

  /** Declares a durable queue and binds it. */
  async boundQueue(exchange: string, key = '', bindingArguments?: Arguments): Promise<string> {
    const queue = await this.queue();
    await (await this.#own()).bindQueue(queue, exchange, key, bindingArguments);
    return queue;
  }

  /** Declares a queue with these arguments, and the queue `dead` that gets its dead letters through `dlx`. */
  async deadLettering(args: Arguments = {}): Promise<{ queue: string; dead: string; dlx: string }> {
    const dlx = await this.exchange('fanout');
    const dead = await this.boundQueue(dlx);
    return { queue: await this.queue({ 'x-dead-letter-exchange': dlx, ...args }), dead, dlx };
  }

  async consume(channel: Channel, queue: string, options?: Options.Consume): Promise<Inbox> {
    await this.settle();
    const received: Message[] = [];
    const { consumerTag } = await channel.consume(queue, (message) => message && received.push(message), options);
    const messages = () => this.settle().then(() => [...received]);
    return {
      consumerTag,
      messages,
      bodies: async () => (await messages()).map(text),
      at: async (index) => (await messages()).at(index) ?? expect.fail(`No delivery at index ${index}`),
    };
  }

  /** Empties a queue, once the broker has settled. */
  async drainMessages(queue: string): Promise<Message[]> {
    await this.settle();
    const channel = await this.#own();
    const messages: Message[] = [];
    for (;;) {
      const message = await channel.get(queue, { noAck: true });
      if (!message) return messages;
      messages.push(message);
    }
  }

  async drain(queue: string): Promise<string[]> {
    return (await this.drainMessages(queue)).map(text);
  }

  /** How many messages are ready, once the broker has settled. */
  async count(queue: string): Promise<number> {
    await this.settle();
    return (await (await this.#own()).checkQueue(queue)).messageCount;
  }

  /** Asks with a passive declare, which renews a queue's `x-expires`. */
  async exists(kind: 'queue' | 'exchange', name: string): Promise<boolean> {
    await this.settle();
    const channel = await this.channel();
    await (kind === 'queue' ? channel.checkQueue(name) : channel.checkExchange(name)).catch(() => {});
    const failure = this.#failures.get(channel);
    this.#failures.delete(channel);
    return failure?.code !== 404;
  }

  /** Why the broker closes a channel (by default a new one) after `action`. Undefined if it stays open. */
  async refusal(action: (channel: Channel) => unknown, on?: Channel): Promise<Refusal | undefined> {
    const channel = on ?? (await this.channel());
    try {
      await action(channel);
      await this.settle();
    } catch (error) {
      if (!this.#failures.has(channel)) throw error;
    }
    const failure = this.#failures.get(channel);
    this.#failures.delete(channel);
    if (!failure) return undefined;
    const [, replyText = ''] = /with message "(.*)"$/s.exec(failure.message) ?? [];
    const method = failedMethod(failure.classId, failure.methodId);
    return { scope: 'channel', code: failure.code, method, text: replyText };
  }

  /** Waits until the broker has acted on all that was sent, and the clients have read the outcome. */
  async settle(): Promise<void> {
    await this.#roundTrips();
    await this.#host.idle();
    await this.#roundTrips();
  }

  /** The message clock, in milliseconds since the epoch. */
  now(): number {
    return this.#host.now();
  }

  /** Moves the clock of TTLs, delays, retries and the consumer timeout. */
  advance(ms: number): Promise<void> {
    return this.#advance('message', ms);
  }

  /** Moves the clock of heartbeats and handshakes. */
  advanceNetwork(ms: number): Promise<void> {
    return this.#advance('network', ms);
  }

  /** Moves to just before a deadline that is `ms` away. `cross` then moves onto it. */
  approach(ms: number, clock: 'message' | 'network' = 'message'): Promise<void> {
    return this.#advance(clock, ms - this.#host.precision.beforeMs);
  }

  cross(clock: 'message' | 'network' = 'message'): Promise<void> {
    return this.#advance(clock, this.#host.precision.beforeMs + this.#host.precision.afterMs);
  }

  /** Stops the broker cleanly under its clients, starts it on the same store, and returns a new channel. */
  async restart(options: RestartOptions = {}): Promise<Channel> {
    await this.settle();
    this.#dropRawClients();
    await this.#host.restart(options);
    this.#hasOwnSettings = options.settings !== undefined;
    this.#connections.clear();
    this.#channels.clear();
    this.#sharedConnection = undefined;
    this.#ownChannel = undefined;
    this.#control = await RawClient.connect(this.url);
    return this.channel();
  }

  async cleanUp(): Promise<void> {
    await Promise.allSettled([...this.#connections].map((connection) => connection.close()));
    for (const client of this.#rawClients) client.destroy();
    await this.settle();
    for (const name of this.#names) {
      this.#control.send(1, 'queue.delete', { queue: name, nowait: true });
      this.#control.send(1, 'exchange.delete', { exchange: name, nowait: true });
    }
    await this.#control.call(1, 'basic.qos');
    this.#dropRawClients();
    if (this.#hasOwnSettings) await this.#host.restart({});
    expect([...this.#failures.values()].map(String), 'channels that the broker closed').toEqual([]);
  }

  async #advance(clock: 'message' | 'network', ms: number): Promise<void> {
    await this.settle();
    await this.#host.advance(clock, ms);
    await this.settle();
  }

  async #roundTrips(): Promise<void> {
    // A channel may close meanwhile; `#watch` records why.
    await Promise.allSettled([...this.#channels].map(async (channel) => channel.checkExchange('amq.direct')));
    // Raw clients may be in no state to be asked. Two trips elsewhere give their sockets a turn in each direction.
    await this.#control.call(1, 'basic.qos');
    await this.#control.call(1, 'basic.qos');
  }

  #shared(): Promise<ChannelModel> {
    this.#sharedConnection ??= this.connect();
    return this.#sharedConnection;
  }

  #own(): Promise<Channel> {
    this.#ownChannel ??= this.channel();
    return this.#ownChannel;
  }

  #watch<C extends Channel>(channel: C): C {
    this.#channels.add(channel);
    channel.on('error', (failure) => this.#failures.set(channel, failure as ChannelFailure));
    channel.on('close', () => this.#channels.delete(channel));
    return channel;
  }

  #keep(client: RawClient): RawClient {
    this.#rawClients.push(client);
    return client;
  }

  #dropRawClients(): void {
    for (const client of [this.#control, ...this.#rawClients.splice(0)]) client.destroy();
  }
}

/** A test that holds for Leveret and RabbitMQ alike. The tests of a file share one broker. */
export const test = base.extend<{ host: Host; broker: Target; channel: Channel; raw: RawClient }>({
  host: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
    async ({}, use) => {
      const host = await startHost();
      await use(host);
      await host.close();
    },
    { scope: 'file' },
  ],
  broker: async ({ host }, use) => {
    const target = new Target(host, await RawClient.connect(host.url));
    await use(target);
    await target.cleanUp();
  },
  channel: async ({ broker }, use) => use(await broker.channel()),
  raw: async ({ broker }, use) => use(await broker.raw()),
});

const ignore = (): void => {};

/** A test of Leveret's own features, or one that restarts it or leaps in time. Not registered under AMQP_URL. */
export const leveretTest = EXTERNAL_URL
  ? (Object.assign(() => {}, { for: () => ignore }) as unknown as typeof test)
  : test;
