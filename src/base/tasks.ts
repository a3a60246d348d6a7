import { type Clock, nextTurn, type Timer } from './clock.ts';
import { Deque } from './deque.ts';
import { Pacer } from './pacer.ts';

/** A job that can stop after each step. It yields the size of that step, as for `Pacer.isDue`. */
export type Steps = Generator<number, void, undefined>;

/** A job up to this size ends in the turn in which it starts, however busy that has been. */
const UNPACED_WORK = 16_384;

/** Work that no request waits for. It tells when all such work has ended, and reports each failure to `onFault`. */
export class Tasks {
  readonly pacer: Pacer;
  private readonly pacedJobs = new Deque<() => void>();
  private isPacing = false;
  private running = 0;
  private whenIdle: (() => void)[] = [];
  private readonly onFault: (error: unknown) => void;

  constructor(onFault: (error: unknown) => void, pacer = new Pacer()) {
    this.onFault = onFault;
    this.pacer = pacer;
  }

  /** Runs after the sockets have had their turn. */
  soon(work: () => void): void {
    this.running++;
    nextTurn(() => {
      this.now(work);
      this.ended();
    });
  }

  /** Continues a job that the pacer has stopped. Such jobs take turns, as many in one turn as its slice allows. */
  later(job: () => void): void {
    this.pacedJobs.push(job);
    if (this.isPacing) return;
    this.isPacing = true;
    this.soon(() => this.runPacedJobs());
  }

  /** Starts the job at once, and goes on in later turns if it is long. Returns whether it has ended already. */
  inTurns(steps: Steps, unpacedWork = UNPACED_WORK): boolean {
    let work = 0;
    for (let step = steps.next(); !step.done; step = steps.next()) {
      work += step.value;
      if (!this.pacer.isDue(step.value) || work < unpacedWork) continue;
      this.later(() => this.inTurns(steps, 0));
      return false;
    }
    return true;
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

  private runPacedJobs(): void {
    const { pacer, pacedJobs } = this;
    pacer.endSlice();
    for (let left = pacedJobs.size; left > 0 && !pacer.mustRest(); left--) this.now(pacedJobs.shift() as () => void);
    pacer.endSlice();
    this.isPacing = pacedJobs.size > 0;
    if (this.isPacing) this.soon(() => this.runPacedJobs());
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
    this.tasks.later(() => {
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
