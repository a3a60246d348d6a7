import { uptime } from 'node:os';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Milliseconds with a fraction. They count real time, sleep included, and ignore changes of the wall clock. */
  now(): number;
  /** What the wall clock shows, for people and other systems. It equals `now()` until someone sets that clock. */
  wallNow(): number;
  /** Calls back once `now()` has reached `dueAtMs`, never within this call. Does not keep the process alive. */
  at(dueAtMs: number, callback: () => void): Timer;
  /** Calls back each time that the wall clock is found to have been set, with the size of the step. */
  onWallStep(callback: (stepMs: number) => void): Timer;
}

export interface TimeSources {
  /** Stands still while the machine sleeps. */
  monotonicMs(): number;
  wallMs(): number;
  /** Goes on while the machine sleeps, which tells a sleep from a step of the wall clock. */
  uptimeMs(): number;
}

// Taken at import, so that a host program's fake timers do not stop an embedded broker.
const real = { setTimeout, clearTimeout, setImmediate, nextTick: process.nextTick };
const sinceOriginMs = performance.now.bind(performance);
const originMs = measureOriginMs(Date.now, sinceOriginMs);

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
/** A smaller difference between the wall clock and the monotonic one is noise. */
const LEAST_STEP_MS = 250;
/** Some systems give their uptime in whole seconds. */
const UPTIME_PRECISION_MS = 1500;

/**
 * What the wall clock showed when the monotonic one began. A process that is held up between the two readings gets a
 * time that is too early, so the latest of several counts. Node's `timeOrigin` is read once, and can be off either way.
 */
export function measureOriginMs(wallMs: () => number, monotonicMs: () => number): number {
  return Math.max(...Array.from({ length: 3 }, () => wallMs() - monotonicMs()));
}

export class SystemClock implements Clock {
  private sleptMs = 0;
  private wallOffsetMs = 0;
  private nextComparisonAtMs = 0;
  private readonly bootedAtMs: number;
  private readonly timers = new Set<() => void>();
  private readonly stepListeners = new Set<(stepMs: number) => void>();
  private readonly sources: TimeSources;

  constructor(sources: TimeSources) {
    this.sources = sources;
    this.bootedAtMs = sources.monotonicMs() - sources.uptimeMs();
  }

  now(): number {
    const monotonicMs = this.sources.monotonicMs();
    if (monotonicMs >= this.nextComparisonAtMs) this.compareWithWall(monotonicMs);
    return monotonicMs + this.sleptMs;
  }

  wallNow(): number {
    return this.now() + this.wallOffsetMs;
  }

  at(dueAtMs: number, callback: () => void): Timer {
    let timeout: NodeJS.Timeout | undefined;
    const arm = (): void => {
      const waitMs = Math.min(Math.ceil(dueAtMs - this.now()), LONGEST_TIMEOUT_MS);
      real.clearTimeout(timeout);
      timeout = real.setTimeout(check, Math.max(waitMs, 0)).unref();
    };
    const cancel = (): void => {
      this.timers.delete(arm);
      real.clearTimeout(timeout);
    };
    const check = (): void => {
      if (this.now() < dueAtMs) {
        arm();
        return;
      }
      cancel();
      callback();
    };
    arm();
    this.timers.add(arm);
    return { cancel };
  }

  onWallStep(callback: (stepMs: number) => void): Timer {
    this.stepListeners.add(callback);
    return { cancel: () => this.stepListeners.delete(callback) };
  }

  private compareWithWall(monotonicMs: number): void {
    const { sources } = this;
    const gapAt = (atMs: number): number => sources.wallMs() - (atMs + this.sleptMs + this.wallOffsetMs);
    this.nextComparisonAtMs = monotonicMs + 1;
    if (Math.abs(gapAt(monotonicMs)) < LEAST_STEP_MS) return;
    // Measured again, in case the process was only held up between the two readings.
    const gapMs = gapAt(sources.monotonicMs());
    const asleepMs = this.bootedAtMs + sources.uptimeMs() - sources.monotonicMs() - this.sleptMs;
    const sleptMs = asleepMs < UPTIME_PRECISION_MS ? 0 : asleepMs;
    const stepMs = Math.abs(gapMs - sleptMs) < LEAST_STEP_MS ? 0 : gapMs - sleptMs;
    this.sleptMs += sleptMs;
    this.wallOffsetMs += stepMs;
    // Node's timers have stood still during the sleep.
    if (sleptMs > 0) for (const arm of this.timers) arm();
    if (stepMs !== 0) for (const listener of this.stepListeners) listener(stepMs);
  }
}

export const systemClock: Clock = new SystemClock({
  monotonicMs: () => originMs + sinceOriginMs(),
  wallMs: Date.now,
  uptimeMs: () => uptime() * 1000,
});

/** Runs after the sockets have had their turn. */
export function nextTurn(callback: () => void): void {
  real.setImmediate(callback);
}

export function yieldTurn(): Promise<void> {
  return new Promise((resolve) => nextTurn(resolve));
}

/** Runs when the current event has been handled, before any other. */
export function endOfTick(callback: () => void): void {
  real.nextTick(callback);
}
