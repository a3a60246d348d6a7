import type { BufferPool } from '../base/buffer-pool.ts';
import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import type { Tasks } from '../base/tasks.ts';
import type { MessageCache } from './messages/message-cache.ts';
import type { FormatFeatures } from './metadata/format.ts';

export interface CommitObserver {
  committed(durationMs: number): void;
  /** Called for each failed attempt. `source` tells one keyspace's failure from another's. */
  commitFailed(source: object, error: unknown): void;
  commitRecovered(source: object): void;
}

/** What a group commit needs. */
export interface CommitContext {
  readonly networkClock: Clock;
  readonly tasks: Tasks;
  readonly pool: BufferPool;
  readonly commits: CommitObserver;
}

/** What all the vhosts' keyspaces of one broker share. */
export interface StoreContext extends CommitContext {
  /** Where the data lives, for messages to people. */
  readonly location: string;
  readonly log: Logger;
  /** The clock of TTLs, delays and retries. A vhost reads it through its own `VhostClock`. */
  readonly clock: Clock;
  readonly cache: MessageCache;
  /** A budget of its own for what streams read back from the disk. */
  readonly replayCache: MessageCache;
  readonly features: FormatFeatures;
}
