import assert from 'node:assert/strict';
import type { ConfirmChannel, Options } from 'amqplib';
import { type Client, publish } from './client.ts';
import type { Random } from './random.ts';

/** Repeats a check until it passes, while the broker's time goes on. Gives up with the check's error. */
export type Eventually = (check: () => void) => Promise<void>;

/** Resolves with how many messages were moved: 0 if the broker went away before it answered. */
export type Replay = (queue: string, request: { to: string; count: number }) => Promise<number>;

/** One kind of traffic, and what the client was promised by it. */
export interface Activity {
  /** By name, with their arguments. */
  readonly queues: Record<string, object>;
  /** By name, with their type and options. Each is bound to all of `queues`. */
  readonly exchanges?: Record<string, [type: string, options?: Options.AssertExchange]>;
  /** Called once, after the declarations. */
  prepare?(client: Client): Promise<void>;
  /** Goes on until the connection is lost. It may be called again after each restart. */
  run(client: Client, random: Random, replay?: Replay): Promise<unknown>;
  /** Uses up the queues, and throws at a broken promise. Returns how many promises it has checked. */
  audit(client: Client, eventually: Eventually): Promise<number>;
}

/** What was sent, in order, and which of it was confirmed. */
export class Ledger {
  readonly sent: string[] = [];
  readonly confirmed = new Set<string>();
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  nextId(): string {
    const id = `${this.#name}#${this.sent.length}`;
    this.sent.push(id);
    return id;
  }

  async publish(channel: ConfirmChannel, exchange: string, key: string, options?: Options.Publish): Promise<string> {
    const id = this.nextId();
    await publish(channel, exchange, key, id, options);
    this.confirmed.add(id);
    return id;
  }

  /** Each confirmed message is there once, unless it is excused; any other that was sent, at most once. */
  assertKept(found: readonly string[], excused: ReadonlySet<string> = new Set()): void {
    const unseen = new Set(this.sent);
    for (const id of found) assert(unseen.delete(id), `${id} is there twice, or should not be there at all`);
    for (const id of this.confirmed) assert(!unseen.has(id) || excused.has(id), `${id} was confirmed and is lost`);
  }

  assertInOrder(found: readonly string[]): void {
    const present = new Set(found);
    const expected = this.sent.filter((id) => present.has(id));
    assert.deepEqual(found, expected, `${this.#name} is out of order`);
  }
}

/** Keeps this many calls of `step` going, until one fails. */
export function repeat(width: number, step: () => Promise<unknown>): Promise<unknown> {
  return Promise.all(
    Array.from({ length: width }, async () => {
      for (;;) await step();
    }),
  );
}
