import { setTimeout as delay } from 'node:timers/promises';
import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { expect, onTestFinished } from 'vitest';
import { closing, type Node, PATIENTLY } from './nodes.ts';

const UNCONFIRMED_AT_ONCE = 20;
const WAIT_MS = 1500;
const PADDING = '.'.repeat(200);

/** The ways to the queue `arrived`, but for `kept`, which nobody reads before the audit. */
const ROUTES = [
  { exchange: '', key: 'arrived', options: {} },
  { exchange: '', key: 'kept', options: {} },
  { exchange: '', key: 'expiring', options: {} },
  { exchange: 'later', key: 'arrived', options: { headers: { 'x-delay': WAIT_MS } } },
] as const;

/** A client that publishes with confirms and consumes, reconnects to the next node when it must, and keeps the books. */
export class Load {
  readonly #nodes: readonly Node[];
  readonly #confirmed = new Set<number>();
  readonly #received = new Set<number>();
  readonly #wrong: string[] = [];
  readonly #sentAtMs: number[] = [];
  #connection: ChannelModel | undefined;
  #isPublishing = true;
  #isOver = false;
  /** The highest number among the confirmed. */
  #newest = -1;

  private constructor(nodes: readonly Node[]) {
    this.#nodes = nodes;
  }

  static async start(nodes: readonly Node[]) {
    const connection = await (nodes[0] as Node).connect();
    const channel = await connection.createChannel();
    for (const queue of ['arrived', 'kept']) await channel.assertQueue(queue);
    await channel.assertQueue('expiring', {
      messageTtl: WAIT_MS,
      deadLetterExchange: '',
      deadLetterRoutingKey: 'arrived',
    });
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    await channel.bindQueue('arrived', 'later', 'arrived');
    await connection.close();

    const load = new Load(nodes);
    void load.#keepConnected();
    onTestFinished(() => {
      load.#isOver = true;
    });
    await load.progress();
    return load;
  }

  /** Returns a way to ask whether a message that is sent from now on has been confirmed. */
  mark() {
    const first = this.#sentAtMs.length;
    return () => this.#newest >= first;
  }

  /** Waits until a few hundred messages that are sent from now on are confirmed. Gives the time that took. */
  async progress() {
    const [startMs, goal] = [performance.now(), this.#sentAtMs.length + 200];
    await expect.poll(() => this.#newest, { ...PATIENTLY, interval: 10 }).toBeGreaterThan(goal);
    return performance.now() - startMs;
  }

  /** Every confirmed message has to arrive, whole and not before its time. */
  async audit() {
    this.#isPublishing = false;
    const missing = () => [...this.#confirmed].filter((number) => !this.#received.has(number));
    // The next connection reads `kept` too. This one may be breaking already, and then its close never ends.
    this.#connection?.close().catch(() => {});
    await expect.poll(() => missing().slice(0, 10), PATIENTLY).toEqual([]);
    expect(this.#wrong).toEqual([]);
  }

  async #keepConnected() {
    for (let turn = 0; !this.#isOver; turn++) {
      try {
        this.#connection = await (this.#nodes[turn % this.#nodes.length] as Node).connect();
        const closed = closing(this.#connection);
        const channel = (await this.#connection.createConfirmChannel()).on('error', () => {});
        await channel.prefetch(200);
        for (const queue of this.#isPublishing ? ['arrived'] : ['arrived', 'kept']) await this.#consume(channel, queue);
        for (let count = 0; count < UNCONFIRMED_AT_ONCE; count++) this.#publish(channel);
        await closed;
      } catch {
        await delay(50);
      }
      this.#connection = undefined;
    }
  }

  #consume(channel: ConfirmChannel, queue: string) {
    return channel.consume(queue, (message) => {
      if (!message) return;
      const body = message.content.toString();
      const number = Number.parseInt(body, 10);
      const ageMs = performance.now() - (this.#sentAtMs[number] ?? Number.NaN);
      // Two processes agree on the time to within a few milliseconds.
      const leastAgeMs = number % ROUTES.length >= 2 ? WAIT_MS - 20 : 0;
      if (body !== number + PADDING || !(ageMs >= leastAgeMs)) this.#wrong.push(`${body} after ${ageMs} ms`);
      this.#received.add(number);
      whileOpen(() => channel.ack(message));
    });
  }

  #publish(channel: ConfirmChannel) {
    if (!this.#isPublishing || this.#isOver) return;
    const number = this.#sentAtMs.push(performance.now()) - 1;
    const { exchange, key, options } = ROUTES[number % ROUTES.length] as (typeof ROUTES)[number];
    const confirmed = (error: unknown) => {
      if (error) return;
      this.#confirmed.add(number);
      this.#newest = Math.max(this.#newest, number);
      this.#publish(channel);
    };
    const body = Buffer.from(number + PADDING);
    whileOpen(() => channel.publish(exchange, key, body, { persistent: true, ...options }, confirmed));
  }
}

/** amqplib throws on a channel that is closing. */
function whileOpen(action: () => void) {
  try {
    action();
  } catch (error) {
    if ((error as Error).name !== 'IllegalOperationError') throw error;
  }
}
