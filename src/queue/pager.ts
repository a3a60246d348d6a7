import { yieldTurn } from '../base/clock.ts';
import type { Message } from '../model/message.ts';
import type { LargeMessage } from '../store/large-messages.ts';
import { DamagedRecord } from '../store/records.ts';
import type { Marks, Run } from '../store/run.ts';
import type { RunStore } from '../store/run-store.ts';

/** Pages read in one go for a reader that goes in order. */
const READ_AHEAD_RUNS = 16;

export interface PagerClient {
  /** Something has been loaded, or can be asked for again. */
  resume(): void;
  /** The run's page is damaged or, with `index`, one large message of it. */
  damaged(error: DamagedRecord, run: Run, index: number | undefined): void;
}

/** Brings a queue's messages back from the disk. A miss starts the read, and the queue resumes when it has ended. */
export class Pager {
  private reading: Set<Run | LargeMessage> | undefined = undefined;
  private readonly store: RunStore;
  private readonly client: PagerClient;

  constructor(store: RunStore, client: PagerClient) {
    this.store = store;
    this.client = client;
  }

  /** The run's marks, if its page is in memory. `follows` says which of the next runs are worth reading too. */
  open(run: Run, follows: (next: Run) => boolean = always): Marks | undefined {
    if (run.marks?.page) return run.marks;
    if (this.reading?.has(run)) return undefined;
    run.shelf.unfold(run);
    const runs: [Run, ...Run[]] = [run];
    for (let next = run.next; next && runs.length < READ_AHEAD_RUNS; next = next.next) {
      if (next.marks?.page || next.home !== run.home || !follows(next)) break;
      run.shelf.unfold(next);
      runs.push(next);
    }
    this.read(run, run, undefined, () => this.store.load(runs));
    return undefined;
  }

  /** The message borrows its page. */
  message(run: Run, index: number): Message | undefined {
    const marks = this.open(run);
    const message = marks?.messageAt(index);
    const large = message ? undefined : marks?.large?.[index];
    if (large && !this.reading?.has(large)) this.read(large, run, index, () => this.loadLarge(large, run));
    return message;
  }

  /** A delivery needs the page too. In a cache too small for both, they would evict each other for ever. */
  private loadLarge(large: LargeMessage, run: Run): Promise<void> {
    return large.load(() => (run.gone || run.marks?.page ? undefined : this.store.load([run])));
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
