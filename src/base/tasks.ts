import { type Clock, nextTurn, type Timer } from './clock.ts';

/** Work that no request waits for. One place knows when all of it has ended, and hears when some of it fails. */
export class Tasks {
  private running = 0;
  private whenIdle: (() => void)[] = [];
  private readonly onFault: (error: unknown) => void;

  constructor(onFault: (error: unknown) => void) {
    this.onFault = onFault;
  }

  /** Runs after the sockets have had their turn. */
  soon(work: () => void): void {
    this.running++;
    nextTurn(() => {
      this.now(work);
      this.ended();
    });
  }

  now(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.onFault(error);
    }
  }

  track(work: Promise<unknown>): void {
    this.running++;
    work.catch(this.onFault).finally(() => this.ended());
  }

  idle(): Promise<void> {
    return this.running === 0 ? Promise.resolve() : new Promise((resolve) => this.whenIdle.push(resolve));
  }

  private ended(): void {
    if (--this.running > 0) return;
    for (const resolve of this.whenIdle.splice(0)) resolve();
  }
}

/** One timer for many deadlines. It fires at the earliest one asked for; the callback then asks for the next. */
export class Wakeup {
  private dueAtMs = Infinity;
  private timer: Timer | undefined = undefined;
  private readonly clock: Clock;
  private readonly tasks: Tasks;
  private readonly callback: () => void;

  constructor(clock: Clock, tasks: Tasks, callback: () => void) {
    this.clock = clock;
    this.tasks = tasks;
    this.callback = callback;
  }

  noLaterThan(dueAtMs: number): void {
    if (dueAtMs >= this.dueAtMs) return;
    this.timer?.cancel();
    if (dueAtMs > this.clock.now()) {
      this.dueAtMs = dueAtMs;
      this.timer = this.clock.at(dueAtMs, () => this.tasks.now(() => this.fire()));
      return;
    }
    // Overdue work must not wait for the clock, which may be standing still in a test.
    this.dueAtMs = -Infinity;
    this.tasks.soon(() => {
      if (this.dueAtMs === -Infinity) this.fire();
    });
  }

  cancel(): void {
    this.timer?.cancel();
    this.timer = undefined;
    this.dueAtMs = Infinity;
  }

  private fire(): void {
    this.cancel();
    this.callback();
  }
}
