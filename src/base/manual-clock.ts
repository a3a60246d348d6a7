import type { Clock, Timer } from './clock.ts';
import { Heap } from './heap.ts';

interface ManualTimer {
  readonly dueAtMs: number;
  readonly order: number;
  readonly callback: () => void;
  position: number;
}

/** A clock that stands still until it is moved. */
export class ManualClock implements Clock {
  private nowMs: number;
  private wallOffsetMs = 0;
  private readonly stepListeners = new Set<(stepMs: number) => void>();
  private timersSet = 0;
  private readonly timers = new Heap<ManualTimer>({
    before: (a, b) => (a.dueAtMs === b.dueAtMs ? a.order < b.order : a.dueAtMs < b.dueAtMs),
    placed: (timer, position) => {
      timer.position = position;
    },
  });

  constructor(startMs: number = Date.now()) {
    this.nowMs = startMs;
  }

  now(): number {
    return this.nowMs;
  }

  wallNow(): number {
    return this.nowMs + this.wallOffsetMs;
  }

  onWallStep(callback: (stepMs: number) => void): Timer {
    this.stepListeners.add(callback);
    return { cancel: () => this.stepListeners.delete(callback) };
  }

  /** Sets the wall clock, as an operator or a time server would. No time passes. */
  stepWall(stepMs: number): void {
    this.wallOffsetMs += stepMs;
    for (const listener of this.stepListeners) listener(stepMs);
  }

  /** When the next timer fires, or Infinity. */
  get nextDueAtMs(): number {
    return this.timers.first()?.dueAtMs ?? Infinity;
  }

  at(dueAtMs: number, callback: () => void): Timer {
    const timer: ManualTimer = { dueAtMs, order: this.timersSet++, callback, position: -1 };
    this.timers.add(timer);
    return { cancel: (): void => this.timers.removeAt(timer.position) };
  }

  /** Fires the timers on the way in order, each at its own time. */
  advance(durationMs: number): void {
    const endMs = this.nowMs + durationMs;
    for (let timer = this.timers.first(); timer && timer.dueAtMs <= endMs; timer = this.timers.first()) {
      this.timers.removeAt(0);
      this.nowMs = Math.max(this.nowMs, timer.dueAtMs);
      timer.callback();
    }
    this.nowMs = endMs;
  }
}
