import type { Clock } from '../base/clock.ts';

/** Allows a burst of `capacity`, and after it one more for each `refillMs`. */
export class TokenBucket {
  private fullAtMs = 0;
  private readonly clock: Clock;
  private readonly capacity: number;
  private readonly refillMs: number;

  constructor(clock: Clock, capacity: number, refillMs: number) {
    this.clock = clock;
    this.capacity = capacity;
    this.refillMs = refillMs;
  }

  /** Negative if more was taken than there was. */
  get tokens(): number {
    return this.capacity - Math.max(0, this.fullAtMs - this.clock.now()) / this.refillMs;
  }

  take(): void {
    this.fullAtMs = Math.max(this.fullAtMs, this.clock.now()) + this.refillMs;
  }
}
