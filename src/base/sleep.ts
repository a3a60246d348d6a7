import type { Clock } from './clock.ts';

/** Resolves after that time, or as soon as the signal is aborted. */
export function sleep(clock: Clock, durationMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      timer.cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = clock.at(clock.now() + durationMs, wake);
    if (signal?.aborted) wake();
    else signal?.addEventListener('abort', wake);
  });
}
