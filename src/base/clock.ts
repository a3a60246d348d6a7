import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Milliseconds since the epoch, with a fraction. It never jumps, whatever the wall clock does. */
  now(): number;
  /** Calls back once `now()` has reached `dueAtMs`, never within this call. Does not keep the process alive. */
  at(dueAtMs: number, callback: () => void): Timer;
}

// Taken at import, so that a host program's fake timers do not stop an embedded broker.
const real = { setTimeout, clearTimeout, setImmediate, nextTick: process.nextTick };
const monotonicMs = performance.now.bind(performance);
const originMs = performance.timeOrigin;

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: (): number => originMs + monotonicMs(),

  at(dueAtMs: number, callback: () => void): Timer {
    const arm = (): NodeJS.Timeout =>
      real.setTimeout(check, Math.min(Math.ceil(dueAtMs - systemClock.now()), LONGEST_TIMEOUT_MS)).unref();
    const check = (): void => {
      if (systemClock.now() >= dueAtMs) callback();
      else timeout = arm();
    };
    let timeout = arm();
    return { cancel: (): void => real.clearTimeout(timeout) };
  },
};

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
