import { NO_BYTES } from '../base/bytes.ts';
import type { Timer } from '../base/clock.ts';
import type { ResourceKind } from '../model/errors.ts';
import type { Batch } from './commit/batch.ts';
import { Committer } from './commit/committer.ts';
import { FREED_PAGES_PER_BATCH, Garbage } from './commit/garbage.ts';
import { WritePacer } from './commit/write-pacer.ts';
import type { StoreContext } from './context.ts';
import { KIND, keyOf, prefixesOwnedBy, under, unusedKeys } from './keys.ts';
import { type Bounds, type Keyspace, OwnershipLost, type Write } from './kv/engine.ts';
import { kindOf } from './record-kinds.ts';
import { DamagedRecord, decodeJson, encodeJson, scan, verifyChecksum } from './records.ts';
import { VhostClock } from './vhost-clock.ts';

export interface StoredState {
  /** No id at or above this has been used. */
  readonly idLimit: number;
  readonly cleanStop: boolean;
  /** Segments below this id have lived through a crash, so their messages may have been delivered. */
  readonly suspectBelowId: number;
  /** What to add to the vhost's stored times to get the wall clock's. Absent for 0. */
  readonly wallOffsetMs?: number;
}

const STATE_KEY = keyOf(KIND.state);
const IDS_PER_RESERVATION = 65_536;
const READ_RETRY_MS = 1000;
/** An older release ignores `wallOffsetMs`, and misreads stored times by that much. Up to this size, it may still open the store. */
const HARMLESS_OFFSET_MS = 60_000;

/** One vhost's keyspace, with what all its kinds of records need: commits, ids, and freeing in slices. */
export class VhostStore {
  readonly keyspace: Keyspace;
  readonly context: StoreContext;
  readonly committer: Committer;
  readonly garbage: Garbage;
  readonly pacer: WritePacer;
  readonly clock: VhostClock;
  /** Every id below this one is from before this start. */
  readonly startId: number;
  readonly suspectBelowId: number;
  /** The vhost was last served by a broker that did not stop cleanly. */
  readonly wasRecovered: boolean;
  closed = false;
  lastId: number;
  private idLimit: number;
  private storedSuspectBelowId: number;
  private readonly wallSteps: Timer;
  private readonly onOwnershipLost: (error: OwnershipLost) => void;

  private constructor(
    keyspace: Keyspace,
    context: StoreContext,
    state: StoredState,
    onOwnershipLost: (error: OwnershipLost) => void,
  ) {
    this.keyspace = keyspace;
    this.context = context;
    this.onOwnershipLost = onOwnershipLost;
    this.committer = new Committer({ commit: (writes) => this.commit(writes) }, context, onOwnershipLost);
    this.garbage = new Garbage(this.committer);
    this.pacer = new WritePacer(context.tasks, this.committer);
    this.clock = new VhostClock(context.clock, state.wallOffsetMs ?? 0);
    this.wallSteps = context.clock.onWallStep((stepMs) => this.wallStepped(stepMs));
    this.wasRecovered = !state.cleanStop;
    this.startId = state.idLimit;
    this.lastId = state.idLimit;
    this.idLimit = state.idLimit;
    this.suspectBelowId = state.cleanStop ? state.suspectBelowId : state.idLimit;
    this.storedSuspectBelowId = this.suspectBelowId;
  }

  /** Reads only. Nothing is written before `begin`, so a store that fails to load stays as it is. */
  static async open(
    keyspace: Keyspace,
    context: StoreContext,
    onOwnershipLost: (error: OwnershipLost) => void,
  ): Promise<VhostStore> {
    // No other read would come upon such a record, so what it held would be lost without a word.
    for (const bounds of unusedKeys()) {
      const [stray] = await keyspace.keys({ ...bounds, limit: 1 });
      if (stray) throw new DamagedRecord(stray, 'is of no known kind');
    }
    const value = await keyspace.get(STATE_KEY);
    const isNew = !value && (await keyspace.keys({ from: STATE_KEY, to: keyOf(0xff), limit: 1 })).length === 0;
    const state = isNew
      ? { idLimit: 1, cleanStop: true, suspectBelowId: 0 }
      : decodeJson<StoredState>(verifyChecksum(STATE_KEY, value));
    return new VhostStore(keyspace, context, state, onOwnershipLost);
  }

  /** Stores that the vhost is running, so that a crash can be told from a stop, and resumes unfinished sweeps. */
  async begin(): Promise<void> {
    const unswept: Buffer[] = [];
    await scan(this.keyspace, under(keyOf(KIND.sweep)), (key) => unswept.push(key.subarray(1)));
    this.reserveIds();
    for (const prefix of unswept) this.sweepSlice(prefix);
    // With a full disk the broker starts all the same, so that consumers can empty it. The alarm tells why.
    if (this.startId > 1) await this.committer.flush().catch(() => undefined);
  }

  /** No id is given twice, across restarts too. */
  nextId(): number {
    if (++this.lastId >= this.idLimit) this.reserveIds();
    return this.lastId;
  }

  /** From the next start on, all that exists by now counts as having lived through a crash. */
  suspectAtNextStart(): void {
    this.storedSuspectBelowId = this.lastId + 1;
  }

  /** Deletes the records of every kind that goes with this queue or exchange. */
  deleteRecordsOf(owner: ResourceKind, id: number): void {
    for (const prefix of prefixesOwnedBy(owner, id)) this.sweep(prefix);
  }

  /** Deletes every key with this prefix, in slices that resume after a crash. */
  sweep(prefix: Buffer): void {
    this.sweepAtNextStart(prefix);
    this.committer.whenCommitted(this.committer.pendingBatch, () => this.sweepSlice(prefix));
  }

  sweepAtNextStart(prefix: Buffer, batch: Pick<Batch, 'put'> = this.committer): void {
    batch.put(sweepKey(prefix), NO_BYTES);
  }

  /**
   * Runs a read that no client waits for. If the engine fails it, `again` is called a little later.
   * The read must handle a `DamagedRecord` itself.
   */
  readInBackground(read: Promise<void>, again: () => void): void {
    const { tasks, log, networkClock, location } = this.context;
    const failed = (error: unknown): void => {
      if (this.closed) return;
      if (error instanceof OwnershipLost) {
        this.onOwnershipLost(error);
      } else if (error instanceof TypeError || error instanceof DamagedRecord) {
        throw error;
      } else {
        log.error({ store: location, err: error }, 'Reading the store failed and will be repeated');
        networkClock.at(networkClock.now() + READ_RETRY_MS, () => this.closed || tasks.now(again));
      }
    };
    tasks.track(read.catch(failed));
  }

  /** Rejects if the last changes could not be written. */
  async close(): Promise<void> {
    // Reading the clock notices a step that has just been made.
    this.clock.now();
    this.writeState(true);
    this.closed = true;
    try {
      await this.committer.flush();
    } finally {
      this.abandon(new Error('the vhost is closed'));
    }
  }

  abandon(reason: Error): void {
    this.closed = true;
    this.wallSteps.cancel();
    this.committer.abandon(reason);
  }

  private commit(writes: readonly Write[]): Promise<void> {
    const { features } = this.context;
    for (const { key, value } of writes) {
      const feature = kindOf(key)?.feature;
      if (feature && value) features.markUsed(feature);
    }
    return features.whenStored()?.then(() => this.keyspace.commit(writes)) ?? this.keyspace.commit(writes);
  }

  private reserveIds(): void {
    this.idLimit = this.lastId + IDS_PER_RESERVATION;
    this.writeState(false);
  }

  private wallStepped(stepMs: number): void {
    this.clock.wallOffsetMs += Math.round(stepMs);
    const hasBegun = this.idLimit > this.startId;
    if (hasBegun && !this.closed) this.writeState(false);
  }

  private writeState(cleanStop: boolean): void {
    const { idLimit, storedSuspectBelowId: suspectBelowId } = this;
    const { wallOffsetMs } = this.clock;
    const state: StoredState = { idLimit, cleanStop, suspectBelowId, ...(wallOffsetMs !== 0 && { wallOffsetMs }) };
    if (Math.abs(wallOffsetMs) > HARMLESS_OFFSET_MS) this.context.features.markUsed('clock-offset');
    this.committer.put(STATE_KEY, encodeJson(state));
  }

  private sweepSlice(prefix: Buffer): void {
    if (this.closed) return;
    const again = (): void => this.sweepSlice(prefix);
    const slice = deleteSlice(this.keyspace, this.committer, under(prefix)).then((more) => {
      if (more) this.committer.whenCommitted(this.committer.pendingBatch, again);
      else this.committer.delete(sweepKey(prefix));
    });
    this.readInBackground(slice, again);
  }
}

export const sweepKey = (prefix: Buffer): Buffer => Buffer.concat([keyOf(KIND.sweep), prefix]);

/** Adds the deletion of a range's first keys to the next commit. Returns whether more may follow. */
export async function deleteSlice(keyspace: Keyspace, committer: Committer, bounds: Bounds): Promise<boolean> {
  const keys = await keyspace.keys({ ...bounds, limit: FREED_PAGES_PER_BATCH });
  for (const key of keys) committer.delete(key);
  return keys.length === FREED_PAGES_PER_BATCH;
}
