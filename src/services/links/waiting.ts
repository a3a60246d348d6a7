import type { Clock } from '../../base/clock.ts';

/** Resolves after the delay, or as soon as the signal is given. */
export function pause(clock: Clock, delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      timer.cancel();
      signal.removeEventListener('abort', done);
      resolve();
    };
    const timer = clock.at(clock.now() + delayMs, done);
    signal.addEventListener('abort', done);
    if (signal.aborted) done();
  });
}

export const whenAborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())));
