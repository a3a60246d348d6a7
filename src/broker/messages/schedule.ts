import type { Clock } from '../../base/clock.ts';
import { Wakeup } from '../../base/tasks.ts';
import type { Message } from '../../model/message.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Delayed } from '../../store/delay-records.ts';
import { unpack } from '../../store/message-format.ts';
import type { Space } from '../../store/space.ts';
import { type DamageListener, Timeline } from '../../store/timeline.ts';
import { delayMsOf, withDelayServed } from './delay-headers.ts';

export interface ScheduleHost {
  due(message: Message): void;
  readonly damaged: DamageListener;
}

const DUE_PER_TURN = 256;

/** Sends a delayed exchange's messages on when they are due. Leaving the timeline and arriving are one commit. */
export class Schedule {
  readonly timeline: Timeline;
  /** Since the start. */
  readonly totals = { scheduled: 0, released: 0, cancelled: 0 };
  private stopped = false;
  /** The next one due is being read, or the disk is behind. */
  private waiting = false;
  private refilling = false;
  private readonly wakeup: Wakeup;
  private readonly durable: boolean;
  private readonly space: Space;
  private readonly clock: Clock;
  private readonly host: ScheduleHost;

  constructor(space: Space, clock: Clock, exchange: { id: number; durable: boolean }, host: ScheduleHost) {
    this.space = space;
    this.clock = clock;
    this.host = host;
    this.durable = exchange.durable;
    this.timeline = new Timeline(space, exchange.id, host.damaged);
    this.wakeup = new Wakeup(clock, space.context.tasks, () => this.advance());
  }

  /** Returns whether the message outlives a restart. */
  add(message: Message, nowMs: number): boolean {
    if (this.stopped) return false;
    const durable = this.durable && message.persistent;
    const dueAtMs = Math.ceil(nowMs + Math.min(delayMsOf(message), MAX_DURATION_MS));
    this.timeline.add(withDelayServed(message), dueAtMs, durable);
    this.totals.scheduled++;
    this.wakeup.noLaterThan(dueAtMs);
    return durable;
  }

  /** For entries from `timeline.withMessageId`. Returns how many were still pending. */
  remove(entries: readonly Delayed[]): number {
    const count = entries.filter((entry) => this.timeline.remove(entry)).length;
    this.totals.cancelled += count;
    this.refill();
    return count;
  }

  /** Resolves with how many were pending, once their cancellation is on disk. */
  async cancel(messageId: string): Promise<number> {
    const count = await this.timeline.withMessageId(messageId, (pending) => this.remove(pending()));
    await this.space.committer.until();
    return count;
  }

  /** Sends them on now. Resolves with how many were pending, once that is on disk. */
  async release(messageId: string): Promise<number> {
    let count = 0;
    await this.timeline.withMessageId(messageId, async (pending) => {
      for (const entry of pending()) {
        await this.timeline.take(entry, (message) => {
          count++;
          this.send(message);
        });
      }
    });
    this.refill();
    await this.space.committer.until();
    return count;
  }

  /** Sends on what is due, and sets the timer for the rest. */
  advance(): void {
    const { timeline, space } = this;
    const nowMs = this.clock.now();
    for (let sent = 0; !this.stopped && !this.waiting; sent++) {
      const entry = timeline.first();
      if (!entry) break;
      if (entry.dueAtMs > nowMs || sent === DUE_PER_TURN) {
        this.wakeup.noLaterThan(entry.dueAtMs);
        break;
      }
      if (space.committer.congested) this.waitFor(new Promise((resolve) => space.committer.whenRelieved(resolve)));
      else if (!entry.packed) this.waitFor(timeline.take(entry, (message) => this.send(message)));
      else if (timeline.remove(entry)) this.send(unpack(entry.packed));
    }
    this.refill();
  }

  stop(): void {
    this.stopped = true;
    this.wakeup.cancel();
    this.timeline.close();
  }

  delete(): void {
    this.stop();
    this.timeline.delete();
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
    if (this.refilling || this.stopped || !this.timeline.wantsRefill) return;
    this.refilling = true;
    this.advanceAfter(this.timeline.refill(), () => {
      this.refilling = false;
    });
  }

  private advanceAfter(event: Promise<void>, ended: () => void): void {
    const goOn = (): void => {
      ended();
      this.space.context.tasks.soon(() => this.advance());
    };
    this.space.readInBackground(event.then(goOn), goOn);
  }
}
