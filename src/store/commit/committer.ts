import type { Timer } from '../../base/clock.ts';
import { Wakeup } from '../../base/tasks.ts';
import type { CommitContext } from '../context.ts';
import { type Keyspace, OwnershipLost } from '../kv/engine.ts';
import { Batch } from './batch.ts';

/** Something whose writes are worked out at the last moment, so that what is undone meanwhile is never written. */
export interface BatchSource {
  writeTo(batch: Batch): void;
}

/** With more than this waiting for the disk, publishers wait too. It keeps a batch, and the time to build it, small. */
const CONGESTED_BYTES = 8 * 1024 * 1024;
/** A publisher ends its turn each time that it has added this much, so that the disk starts on it meanwhile. */
const TURN_BYTES = 256 * 1024;
/** What a write costs beside its value. */
const WRITE_OVERHEAD_BYTES = 256;
const RETRY_MS = 500;
/** How long acks wait for company. A commit for each would keep the disk busy when a confirm needs it. */
const LINGER_MS = 10;

/**
 * The group commit of one keyspace. One batch is in flight, and all that changes meanwhile forms the next.
 * A batch is built in a turn of its own, so whatever one event changes is committed all or nothing.
 */
export class Committer {
  /** Batches are numbered from 1. This is the last one on disk. */
  committed = 0;
  private started = 0;
  private inFlight: Batch | undefined = undefined;
  private next: Batch;
  /** The next batch holds a change. It is `requested` once that is to be written without delay. */
  private hasChanges = false;
  private requested = false;
  private readonly linger: Wakeup;
  private waitingBytes = 0;
  private nextTurnAtBytes = TURN_BYTES;
  private readonly sources = new Set<BatchSource>();
  private retry: Timer | undefined = undefined;
  private failure: unknown = undefined;
  private abandoned: Error | undefined = undefined;
  private readonly waiters = new Set<{ reject(error: unknown): void; readonly patient: boolean }>();
  private readonly keyspace: Pick<Keyspace, 'commit'>;
  private readonly context: CommitContext;
  private readonly onOwnershipLost: (error: OwnershipLost) => void;

  constructor(
    keyspace: Pick<Keyspace, 'commit'>,
    context: CommitContext,
    onOwnershipLost: (error: OwnershipLost) => void,
  ) {
    this.keyspace = keyspace;
    this.context = context;
    this.onOwnershipLost = onOwnershipLost;
    this.next = new Batch(context.pool);
    this.linger = new Wakeup(context.networkClock, context.tasks, () => this.hasChanges && this.expect(0));
  }

  /** The number of the batch that holds the latest change. */
  get pendingBatch(): number {
    return this.hasChanges ? this.started + 1 : this.started;
  }

  get congested(): boolean {
    return this.waitingBytes > CONGESTED_BYTES;
  }

  /**
   * Says yes once for each `TURN_BYTES` that wait. Node reads up to 2 MB from a socket in one turn. Neither the start
   * nor the end of a commit could come in between, so the disk and the broker would each wait for the other.
   */
  wantsTurn(): boolean {
    if (this.waitingBytes < this.nextTurnAtBytes) return false;
    this.nextTurnAtBytes = this.waitingBytes + TURN_BYTES;
    return true;
  }

  put(key: Buffer, payload: Buffer): void {
    this.next.put(key, payload);
    this.expect(payload.length + WRITE_OVERHEAD_BYTES);
  }

  delete(key: Buffer): void {
    this.next.delete(key);
    this.expect(WRITE_OVERHEAD_BYTES);
  }

  /** The source will be asked for its writes when the next batch is built. */
  include(source: BatchSource): void {
    this.sources.add(source);
    this.expect(0);
  }

  /** As `include`, for a change that can wait a moment unless someone asks for its commit. */
  includeLater(source: BatchSource): void {
    this.sources.add(source);
    this.hasChanges = true;
    this.linger.noLaterThan(this.context.networkClock.now() + LINGER_MS);
  }

  /** Counts towards congestion what takes as long to write as so many bytes. Before that, it ends no batch or turn. */
  weigh(bytes: number): void {
    this.waitingBytes += bytes;
    this.nextTurnAtBytes += bytes;
    if (this.congested) this.expect(0);
  }

  /** Announces bytes that a source will write. */
  expect(bytes: number): void {
    this.waitingBytes += bytes;
    if (this.requested) return;
    this.hasChanges = true;
    this.requested = true;
    if (!this.inFlight) this.context.tasks.soon(() => this.start());
  }

  /** Calls back at once if that batch is on disk already, and never if the keyspace is lost first. */
  whenCommitted(batch: number, callback: () => void): void {
    if (batch <= this.committed) {
      callback();
    } else if (batch === this.started && this.inFlight) {
      this.inFlight.whenCommitted(callback);
    } else {
      this.next.whenCommitted(callback);
      this.expect(0);
    }
  }

  /** Calls back once a congested batch has left for the disk. */
  onDrain(callback: () => void): void {
    if (!this.congested) callback();
    else this.whenCommitted(this.started, () => this.context.tasks.soon(callback));
  }

  /** Waits through failed attempts. Rejects only if the keyspace is lost. */
  whenDurable(batch: number = this.pendingBatch): Promise<void> {
    return this.wait(batch, true);
  }

  /** Rejects as soon as an attempt fails, for those who cannot wait for the disk to come back. */
  flush(): Promise<void> {
    if (this.retry) this.attempt();
    return this.wait(this.pendingBatch, false);
  }

  /** Nothing more is written. */
  abandon(reason: Error): void {
    this.abandoned ??= reason;
    this.linger.cancel();
    this.retry?.cancel();
    this.retry = undefined;
    this.recovered();
    for (const waiter of this.waiters) waiter.reject(reason);
    this.waiters.clear();
  }

  private wait(batch: number, patient: boolean): Promise<void> {
    if (batch <= this.committed) return Promise.resolve();
    if (this.abandoned) return Promise.reject(this.abandoned);
    return new Promise((resolve, reject) => {
      const waiter = { reject, patient };
      this.waiters.add(waiter);
      this.whenCommitted(batch, () => {
        this.waiters.delete(waiter);
        resolve();
      });
    });
  }

  private start(): void {
    if (this.abandoned || this.inFlight || !this.requested) return;
    const batch = this.next;
    const sources = [...this.sources];
    this.inFlight = batch;
    this.next = new Batch(this.context.pool);
    this.sources.clear();
    this.hasChanges = false;
    this.requested = false;
    this.waitingBytes = 0;
    this.nextTurnAtBytes = TURN_BYTES;
    this.started++;
    for (const source of sources) source.writeTo(batch);
    if (batch.writes.length === 0) this.finish(batch);
    else this.attempt();
  }

  private attempt(): void {
    const batch = this.inFlight as Batch;
    const { networkClock, commits, tasks } = this.context;
    const startedAtMs = networkClock.now();
    this.retry?.cancel();
    this.retry = undefined;
    const onDisk = (): void => {
      commits.committed(networkClock.now() - startedAtMs);
      this.recovered();
      this.finish(batch);
    };
    tasks.track(this.keyspace.commit(batch.writes).then(onDisk, (error) => this.failed(error)));
  }

  private finish(batch: Batch): void {
    if (this.abandoned) return;
    this.committed = this.started;
    this.inFlight = undefined;
    if (this.requested) this.context.tasks.soon(() => this.start());
    batch.finish();
  }

  /** Memory already holds the batch's effects, so it is kept and repeated before anything later is written. */
  private failed(error: unknown): void {
    if (this.abandoned) return;
    if (error instanceof OwnershipLost) {
      this.abandon(error);
      this.onOwnershipLost(error);
      return;
    }
    const { networkClock, commits } = this.context;
    this.failure = error;
    commits.commitFailed(this, error);
    this.retry = networkClock.at(networkClock.now() + RETRY_MS, () => this.attempt());
    for (const waiter of this.waiters) if (!waiter.patient) waiter.reject(error);
  }

  private recovered(): void {
    if (this.failure === undefined) return;
    this.failure = undefined;
    this.context.commits.commitRecovered(this);
  }
}
