import { clearTimeout, setTimeout } from 'node:timers';
import type { Message } from '../model/message.ts';
import { toTestMessage } from './messages.ts';
import type { TestMessage } from './types.ts';

// Taken at import, before a test fakes them. Unlike the broker's own timers, a wait keeps the process alive.
const real = { setTimeout, clearTimeout };

const REMEMBERED_MESSAGES = 10_000;
const REMEMBERED_BYTES = 64 * 1024 * 1024;

export interface Arrival {
  readonly vhost: string;
  readonly queue: string;
  readonly message: Message;
  /** A wait has returned it. */
  claimed: boolean;
}

export interface Wanted {
  readonly vhost: string;
  readonly queue: string;
  readonly match: (message: TestMessage) => boolean;
}

interface Wait extends Wanted {
  readonly resolve: (message: TestMessage | undefined) => void;
  readonly reject: (error: unknown) => void;
}

/** The messages that have entered queues lately, and the tests that wait for one. */
export class Arrivals {
  /** Oldest first. */
  readonly recent = new Set<Arrival>();
  private readonly waits = new Set<Wait>();
  private bytes = 0;

  add(vhost: string, queue: string, borrowed: Message): void {
    const arrival: Arrival = { vhost, queue, message: borrowed.detach(), claimed: false };
    this.recent.add(arrival);
    this.bytes += arrival.message.size;
    for (const wait of this.waits) this.offer(arrival, wait);
    for (const oldest of this.recent) {
      if (this.recent.size <= REMEMBERED_MESSAGES && this.bytes <= REMEMBERED_BYTES) break;
      this.recent.delete(oldest);
      this.bytes -= oldest.message.size;
    }
  }

  /** Resolves with undefined at the timeout. */
  async next(wanted: Wanted, timeoutMs: number): Promise<TestMessage | undefined> {
    let timer: NodeJS.Timeout | undefined;
    const found = new Promise<TestMessage | undefined>((resolve, reject) => {
      const wait: Wait = { ...wanted, resolve, reject };
      this.waits.add(wait);
      for (const arrival of this.recent) if (this.waits.has(wait)) this.offer(arrival, wait);
      timer = real.setTimeout(() => this.waits.delete(wait) && resolve(undefined), timeoutMs);
    });
    return found.finally(() => real.clearTimeout(timer));
  }

  forget(): void {
    this.recent.clear();
    this.bytes = 0;
  }

  failWaits(cause: string): void {
    for (const { queue, reject } of this.waits) reject(new Error(`No message reached queue '${queue}': ${cause}`));
    this.waits.clear();
  }

  private offer(arrival: Arrival, wait: Wait): void {
    if (arrival.claimed || arrival.queue !== wait.queue || arrival.vhost !== wait.vhost) return;
    try {
      const message = toTestMessage(arrival.message);
      if (!wait.match(message)) return;
      arrival.claimed = true;
      wait.resolve(message);
    } catch (error) {
      // The test's own `match` has thrown, in the middle of somebody's publish.
      wait.reject(error);
    }
    this.waits.delete(wait);
  }
}
