import { nextTurn, systemClock, yieldTurn } from './clock.ts';

/** How long paced work may keep the sockets waiting. */
const SLICE_MS = 6;
/** The clock is read once for this much work, so a short job never reads it and is never interrupted. */
const WORK_PER_READING = 128;

/**
 * Shares the one thread between long jobs and the clients. A job asks `isDue` before each step, and stops for this
 * turn of the event loop when the answer is yes. All the jobs that ask one pacer share one slice of time.
 */
export class Pacer {
  private workSinceReading = 0;
  private sliceEndsAtMs: number | undefined = undefined;
  private isSliceUsed = false;
  private readonly nowMs: () => number;

  /** The time is real even where a test owns the broker's clocks, since those stand still while work is done. */
  constructor(nowMs: () => number = () => systemClock.now()) {
    this.nowMs = nowMs;
  }

  /** `work` is the size of the next step. 1 is about the cost of putting a small message into a queue. */
  isDue(work = 1): boolean {
    this.charge(work);
    return this.isSliceUsed;
  }

  /** For a large step that cannot be put off, so that the steps after it are. */
  charge(work: number): void {
    this.workSinceReading += work;
    if (this.workSinceReading >= WORK_PER_READING) this.readClock();
  }

  /** For asynchronous jobs, whose steps may be of any size: `if (pacer.mustRest()) await pacer.rest()`. */
  mustRest(): boolean {
    return this.isDue(WORK_PER_READING);
  }

  rest(): Promise<void> {
    return yieldTurn();
  }

  async each<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
    for (const item of items) {
      visit(item);
      if (this.mustRest()) await this.rest();
    }
  }

  /** Gives the work that follows a slice of its own. */
  endSlice(): void {
    this.sliceEndsAtMs = undefined;
    this.isSliceUsed = false;
  }

  private readClock(): void {
    this.workSinceReading = 0;
    if (this.sliceEndsAtMs !== undefined) {
      this.isSliceUsed ||= this.nowMs() >= this.sliceEndsAtMs;
      return;
    }
    this.sliceEndsAtMs = this.nowMs() + SLICE_MS;
    nextTurn(() => this.endSlice());
  }
}
