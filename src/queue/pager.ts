import { yieldTurn } from '../base/clock.ts';
import type { Message } from '../model/message.ts';
import type { LargeMessage } from '../store/large-messages.ts';
import { DamagedRecord, PAGE_BYTES } from '../store/records.ts';
import type { Marks, Run } from '../store/run.ts';
import type { RunStore } from '../store/run-store.ts';

/** Pages read in one go for a reader that goes in order. */
const READ_AHEAD_RUNS = 16;
/** A reader that is back this soon gets more. Few can be so fast at once, so they cannot crowd the cache. */
const FAST_READER_MS = 25;
const FAST_READ_AHEAD_RUNS = 64;
/** A read that overfills the cache would evict its own first page, which is the one that was asked for. */
const MOST_OF_CACHE = 1 / 4;

export interface PagerClient {
  /** Something has been loaded, or can be asked for again. */
  resume(): void;
  /** The run's page is damaged or, with `index`, one large message of it. */
  damaged(error: DamagedRecord, run: Run, index: number | undefined): void;
}

/** Brings a queue's messages back from the disk. A miss starts the read, and the queue resumes when it has ended. */
export class Pager {
  private reading: Set<Run | LargeMessage> | undefined = undefined;
  private lastMissAtMs = -Infinity;
  private readonly store: RunStore;
  private readonly client: PagerClient;

  constructor(store: RunStore, client: PagerClient) {
    this.store = store;
    this.client = client;
  }

  /** The run's marks, if its page is in memory. `follows` says which of the next runs are worth reading too. */
  open(run: Run, follows: (next: Run) => boolean = always): Marks | undefined {
    if (run.marks?.page) return run.marks;
    if (!this.reading?.has(run)) this.readPages(run, follows);
    return undefined;
  }

  /** The message borrows its page. */
  message(run: Run, index: number): Message | undefined {
    const marks = this.open(run);
    const message = marks?.messageAt(index);
    const large = message ? undefined : marks?.large?.[index];
    if (large && !this.reading?.has(large)) this.readLarge(large, run, index);
    return message;
  }

  /** Apart from `open`, since a function with a closure in it allocates on every call, a hit too. */
  private readPages(run: Run, follows: (next: Run) => boolean): void {
    run.shelf.unfold(run);
    const { networkClock, cache } = this.store.space.context;
    const nowMs = networkClock.now();
    const wantedRuns = nowMs - this.lastMissAtMs < FAST_READER_MS ? FAST_READ_AHEAD_RUNS : READ_AHEAD_RUNS;
    const mostRuns = Math.min(wantedRuns, (cache.limitBytes * MOST_OF_CACHE) / PAGE_BYTES);
    this.lastMissAtMs = nowMs;
    const runs: [Run, ...Run[]] = [run];
    for (let next = run.next; next && runs.length < mostRuns; next = next.next) {
      if (next.marks?.page || next.home !== run.home || !follows(next)) break;
      run.shelf.unfold(next);
      runs.push(next);
    }
    this.read(run, run, undefined, () => this.store.load(runs));
  }

  /** A delivery needs the page too. In a cache too small for both, they would evict each other for ever. */
  private readLarge(large: LargeMessage, run: Run, index: number): void {
    const loadPage = (): Promise<void> | undefined =>
      run.gone || run.marks?.page ? undefined : this.store.load([run]);
    this.read(large, run, index, () => large.load(loadPage));
  }

  private read(what: Run | LargeMessage, run: Run, index: number | undefined, load: () => Promise<void>): void {
    const { space } = this.store;
    const reading = this.reading ?? new Set();
    this.reading = reading.add(what);
    const done = (): void => {
      reading.delete(what);
      this.client.resume();
    };
    const read = async (): Promise<void> => {
      // LMDB answers without leaving the event loop, so without this a long drain would never let others in.
      await yieldTurn();
      if (space.closed) return;
      try {
        await load();
      } catch (error) {
        if (!(error instanceof DamagedRecord)) throw error;
        // What was settled during the read may be gone from the store, which is no damage.
        const stillWanted = index === undefined ? !run.gone : run.marks?.large?.[index] === what;
        if (stillWanted) this.client.damaged(error, run, index);
      }
      space.context.tasks.now(done);
    };
    space.readInBackground(read(), done);
  }
}

const always = (): boolean => true;
