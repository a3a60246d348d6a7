import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { acknowledgements } from './activities/acknowledgements.ts';
import { archive } from './activities/archive.ts';
import { confirms } from './activities/confirms.ts';
import { deadLetters } from './activities/dead-letters.ts';
import { declarations } from './activities/declarations.ts';
import { deduplication } from './activities/deduplication.ts';
import { delays } from './activities/delays.ts';
import { groups } from './activities/groups.ts';
import { manyQueues } from './activities/many-queues.ts';
import { recurring } from './activities/recurring.ts';
import { replays } from './activities/replays.ts';
import { retries } from './activities/retries.ts';
import { streams } from './activities/streams.ts';
import { transactions } from './activities/transactions.ts';
import type { Activity, Eventually, Replay } from './activity.ts';
import { Client } from './client.ts';
import { Random } from './random.ts';

const KINDS = {
  confirms,
  acknowledgements,
  transactions,
  deadLetters,
  replays,
  retries,
  delays,
  deduplication,
  declarations,
  streams,
  manyQueues,
  groups,
  recurring,
  archive,
};
export const ACTIVITY_KINDS = Object.keys(KINDS);
/** The broker writes these only under the right load, so the tests check that the workload brings them about. */
export const LOAD_RECORD_KINDS = ['journal', 'delayIntake', 'delayRun'] as const;

const PATIENCE_MS = 30_000;

const eventuallyWith =
  (pause: () => Promise<unknown>): Eventually =>
  async (check) => {
    for (const giveUpAtMs = Date.now() + PATIENCE_MS; ; await pause()) {
      try {
        return check();
      } catch (error) {
        if (Date.now() > giveUpAtMs) throw error;
      }
    }
  };

async function stuck(kind: string): Promise<never> {
  await setTimeout(2 * PATIENCE_MS, undefined, { ref: false });
  throw new Error(`the audit of ${kind} is stuck`);
}

/**
 * All the activities at once: `declare`, then `start` and cut the broker as often as you like,
 * then `audit`. The vhost must have been restarted or taken over since the last `start`.
 */
export class Workload {
  readonly #seed: string;
  readonly #activities: Map<string, Activity>;
  #starts = 0;

  /** The seed is part of every name, so workloads can share a vhost. The archive costs as much as all the rest. */
  constructor(seed: string, { hasArchive = false } = {}) {
    this.#seed = seed;
    const kinds = Object.entries(KINDS).filter(([kind]) => hasArchive || kind !== 'archive');
    this.#activities = new Map(kinds.map(([kind, make]) => [kind, make(`${seed}.${kind}`)]));
  }

  async declare(url: string): Promise<void> {
    const client = await Client.connect(url);
    await this.#forEach(async ({ queues, exchanges = {}, prepare }) => {
      const channel = await client.channel();
      for (const [queue, given] of Object.entries(queues)) await channel.assertQueue(queue, { arguments: given });
      for (const [exchange, [type, options]] of Object.entries(exchanges)) {
        await channel.assertExchange(exchange, type, options);
        for (const queue of Object.keys(queues)) await channel.bindQueue(queue, exchange, '');
      }
      await prepare?.(client);
    });
    await client.close();
  }

  /** Resolves once connected. `ended` gives what went wrong, other than the loss of the connection that ends it. */
  async start(url: string, replay?: Replay): Promise<{ ended: Promise<string[]> }> {
    const client = await Client.connect(url);
    const seed = `${this.#seed}/${this.#starts++}`;
    const running = this.#forEach((activity, kind) =>
      activity.run(client, new Random(`${seed}/${kind}`), replay).catch(async (error) => {
        await setImmediate();
        if (client.isOpen && !/clos/i.test(error.message)) client.faults.push(`${kind}: ${error.stack}`);
      }),
    );
    return { ended: running.then(() => client.faults) };
  }

  /** Throws at a broken promise. Adds the number of those checked to `totals`, and deletes what was declared. */
  async audit(url: string, totals: Map<string, number> = new Map(), pause = () => setTimeout(5)): Promise<void> {
    const eventually = eventuallyWith(pause);
    const client = await Client.connect(url);
    await this.#forEach(async (activity, kind) => {
      const count = await Promise.race([activity.audit(client, eventually), stuck(kind)]);
      totals.set(kind, (totals.get(kind) ?? 0) + count);
      const channel = await client.channel();
      for (const queue of Object.keys(activity.queues)) await channel.deleteQueue(queue);
      for (const exchange of Object.keys(activity.exchanges ?? {})) await channel.deleteExchange(exchange);
    });
    await client.close();
    assert.deepEqual(client.faults, []);
  }

  #forEach(action: (activity: Activity, kind: string) => Promise<unknown>): Promise<unknown> {
    return Promise.all([...this.#activities].map(([kind, activity]) => action(activity, kind)));
  }
}
