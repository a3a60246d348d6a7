import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';

/** What all backends of a node share. */
export interface BackendContext {
  readonly clock: Clock;
  readonly log: Logger;
  /** Aborted when the node closes, which ends all that waits for a provider. */
  readonly closed: AbortSignal;
  count(backend: string, outcome: 'answered' | 'failed'): void;
}

/** The settings cannot work as they are. The message names the key. */
export class BadBackendConfig extends Error {}

/** Falls back on the code, which is all that Node gives when a connection has failed at several addresses. */
export const errorText = (error: unknown): string =>
  error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
