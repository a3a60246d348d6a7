import type { Clock } from '../../base/clock.ts';
import { Wakeup } from '../../base/tasks.ts';
import type { Message } from '../../model/message.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import { type DamageListener, DelayIndex } from '../../store/delays/delay-index.ts';
import type { Delayed } from '../../store/delays/delay-records.ts';
import { unpack } from '../../store/messages/message-format.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { delayMsOf, withDelayServed } from './delay-headers.ts';

export interface DelayListener {
  due(message: Message): void;
  readonly damaged: DamageListener;
}

const DUE_PER_TURN = 256;

/** Sends a delayed exchange's messages on when they are due. Leaving the timeline and arriving are one commit. */
export class DelayScheduler {
  readonly index: DelayIndex;
  /** Since the start. */
  readonly totals = { scheduled: 0, released: 0, cancelled: 0 };
  private stopped = false;
  /** The next one due is being read, or the disk is behind. */
  private waiting = false;
  private refilling = false;
  private readonly wakeup: Wakeup;
  private readonly durable: boolean;
  private readonly store: VhostStore;
  private readonly clock: Clock;
  private readonly host: DelayListener;

  constructor(store: VhostStore, clock: Clock, exchange: { id: number; durable: boolean }, host: DelayListener) {
    this.store = store;
    this.clock = clock;
    this.host = host;
    this.durable = exchange.durable;
    this.index = new DelayIndex(store, exchange.id, host.damaged);
    this.wakeup = new Wakeup(clock, store.context.tasks, () => this.advance());
  }

  /** Returns whether the message outlives a restart. */
  add(message: Message, nowMs: number): boolean {
    if (this.stopped) return false;
    const durable = this.durable && message.persistent;
    const dueAtMs = Math.ceil(nowMs + Math.min(delayMsOf(message), MAX_DURATION_MS));
    this.index.add(withDelayServed(message), dueAtMs, durable);
    this.totals.scheduled++;
    this.wakeup.noLaterThan(dueAtMs);
    return durable;
  }

  /** For entries from `index.withMessageId`. Returns how many were still pending. */
  remove(entries: readonly Delayed[]): number {
    const count = entries.filter((entry) => this.index.remove(entry)).length;
    this.totals.cancelled += count;
    this.refill();
    return count;
  }

  /** Resolves with how many were pending, once their cancellation is on disk. */
  async cancel(messageId: string): Promise<number> {
    const count = await this.index.withMessageId(messageId, (pending) => this.remove(pending()));
    await this.store.committer.whenDurable();
    return count;
  }

  /** Sends them on now. Resolves with how many were pending, once that is on disk. */
  async release(messageId: string): Promise<number> {
    let count = 0;
    await this.index.withMessageId(messageId, async (pending) => {
      for (const entry of pending()) {
        await this.index.take(entry, (message) => {
          count++;
          this.send(message);
        });
      }
    });
    this.refill();
    await this.store.committer.whenDurable();
    return count;
  }

  /** Sends on what is due, and sets the timer for the rest. */
  advance(): void {
    const { index, store } = this;
    const nowMs = this.clock.now();
    for (let sent = 0; !this.stopped && !this.waiting; sent++) {
      const entry = index.first();
      if (!entry) break;
      if (entry.dueAtMs > nowMs || sent === DUE_PER_TURN) {
        this.wakeup.noLaterThan(entry.dueAtMs);
        break;
      }
      if (store.committer.congested) this.waitFor(new Promise((resolve) => store.committer.onDrain(resolve)));
      else if (!entry.packed) this.waitFor(index.take(entry, (message) => this.send(message)));
      else if (index.remove(entry)) this.send(unpack(entry.packed));
    }
    this.refill();
  }

  stop(): void {
    this.stopped = true;
    this.wakeup.cancel();
    this.index.close();
  }

  delete(): void {
    this.stop();
    this.index.delete();
  }

  private send(message: Message): void {
    this.totals.released++;
    this.host.due(message);
  }

  private waitFor(event: Promise<void>): void {
    this.waiting = true;
    this.advanceAfter(event, () => {
      this.waiting = false;
    });
  }

  private refill(): void {
    if (this.refilling || this.stopped || !this.index.wantsRefill) return;
    this.refilling = true;
    this.advanceAfter(this.index.refill(), () => {
      this.refilling = false;
    });
  }

  private advanceAfter(event: Promise<void>, ended: () => void): void {
    const goOn = (): void => {
      ended();
      this.store.context.tasks.soon(() => this.advance());
    };
    this.store.readInBackground(event.then(goOn), goOn);
  }
}
