import { type Clock, endOfTick, type Timer } from '../base/clock.ts';

/**
 * The clock of one vhost's stored times: deadlines, due times and the age of deduplication keys. When the wall clock
 * is set, those stay as they are, and only the offset between the two clocks is stored anew. The next start reads the
 * wall clock through that offset, so a correction neither expires a message nor prolongs its life.
 */
export class VhostClock implements Clock {
  /** What to add to a time of this clock to get the wall clock's. */
  wallOffsetMs: number;
  /** Tells one event, such as a read from a socket, from another. Valid after a call of `eventNow`. */
  event = 0;
  private eventAtMs = 0;
  private isInEvent = false;
  private readonly shiftMs: number;
  private readonly base: Clock;
  private readonly endEvent = (): void => {
    this.isInEvent = false;
  };

  constructor(base: Clock, storedWallOffsetMs: number) {
    this.base = base;
    this.wallOffsetMs = storedWallOffsetMs;
    this.shiftMs = Math.round(base.wallNow() - base.now()) - storedWallOffsetMs;
  }

  now(): number {
    return this.base.now() + this.shiftMs;
  }

  /** The time at which the current event began. Reading the clock for each message would cost a tenth of a publish. */
  eventNow(): number {
    if (!this.isInEvent) this.beginEvent();
    return this.eventAtMs;
  }

  wallNow(): number {
    return this.base.wallNow();
  }

  at(dueAtMs: number, callback: () => void): Timer {
    return this.base.at(dueAtMs - this.shiftMs, () => {
      this.endEvent();
      callback();
    });
  }

  onWallStep(callback: (stepMs: number) => void): Timer {
    return this.base.onWallStep(callback);
  }

  private beginEvent(): void {
    this.isInEvent = true;
    this.event++;
    this.eventAtMs = this.now();
    endOfTick(this.endEvent);
  }
}
