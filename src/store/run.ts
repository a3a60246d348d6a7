import type { Linked } from '../base/linked-list.ts';
import type { Message } from '../model/message.ts';
import type { LargeMessage } from './large-messages.ts';
import type { Page } from './page.ts';
import { LARGE, sizeOf } from './slot.ts';

/** One priority of one queue. */
export interface Shelf {
  readonly queueId: number;
  readonly priority: number;
  /** The run has lost its marks, so the one before it may absorb it. */
  fold(run: Run): void;
  /** Makes the run stand for itself alone, for good. Call it before looking at its messages. */
  unfold(run: Run): void;
}

/** Where a run's page is stored: nowhere yet, with the durable data, or in the range that start-up discards. */
export type Home = 'memory' | 'durable' | 'spilled';

/** What has happened to each message of a run. */
export class Marks {
  slots: number[] = [];
  unsettled = 0;
  /** No slot before this one is ready. */
  firstReady = 0;
  /** No unsettled message expires before this. */
  earliestDeadlineMs = Infinity;
  retryAtMs: number[] | undefined = undefined;
  large: (LargeMessage | undefined)[] | undefined = undefined;
  page: Page | undefined = undefined;
  /** The next batch has to look at this run. */
  dirty = false;

  slotAt(index: number): number {
    return this.slots[index] as number;
  }

  bodySizeAt(index: number): number {
    const slot = this.slotAt(index);
    return slot & LARGE ? (this.large?.[index]?.bodySize ?? 0) : sizeOf(slot);
  }

  /** Undefined while its bytes are on disk. The message borrows the page. */
  messageAt(index: number): Message | undefined {
    if (!this.page) return undefined;
    return this.slotAt(index) & LARGE ? this.large?.[index]?.message : this.page.messageAt(index);
  }
}

type Fields = [id: number, startedAtSeconds: number, ready: number, dueAtMs: number];
const FOLDED_FIELDS = 4;
const MOST_FOLDED_RUNS = 256;

/**
 * Consecutive messages of a shelf, up to one page of them. Where nothing has happened to them it has no marks, and
 * all are ready. The middle of a long queue is folded: one such run stands for those after it, at 32 bytes each.
 */
export class Run implements Linked<Run> {
  readonly id: number;
  readonly shelf: Shelf;
  readonly startedAtSeconds: number;
  marks: Marks | undefined = undefined;
  home: Home = 'memory';
  /** It has left its queue. Deliveries that still point to it settle without effect. */
  gone = false;
  private foldable = true;
  /** Its own fields and its followers'. Meanwhile `ready` and `dueAtMs` are those of them all. */
  private folded: number[] | undefined = undefined;

  // The queue's own bookkeeping, kept here so that a run is one object.
  ready = 0;
  /** Nothing in it expires, wakes or has to leave before this. */
  dueAtMs = Infinity;
  readyPosition = -1;
  duePosition = -1;
  previous: Run | undefined = undefined;
  next: Run | undefined = undefined;

  constructor(id: number, shelf: Shelf, startedAtSeconds: number) {
    this.id = id;
    this.shelf = shelf;
    this.startedAtSeconds = startedAtSeconds;
  }

  canAbsorb(next: Run): boolean {
    const hasRoom = (this.folded?.length ?? 0) < MOST_FOLDED_RUNS * FOLDED_FIELDS;
    return hasRoom && this.foldable && next.foldable && !this.marks && !next.marks && this.home === next.home;
  }

  absorb(next: Run): void {
    this.folded ??= this.fields();
    this.folded.push(...next.fields());
    this.ready += next.ready;
    next.gone = true;
  }

  /** Returns the runs that it has absorbed, in order. */
  release(): Run[] {
    const folded = this.folded ?? [];
    const runs: Run[] = [];
    this.folded = undefined;
    this.foldable = false;
    for (let at = 0; at < folded.length; at += FOLDED_FIELDS) {
      const [id, startedAtSeconds, ready, dueAtMs] = folded.slice(at, at + FOLDED_FIELDS) as Fields;
      const run = at === 0 ? this : new Run(id, this.shelf, startedAtSeconds);
      run.home = this.home;
      run.foldable = false;
      run.ready = ready;
      run.dueAtMs = dueAtMs;
      runs.push(run);
    }
    return runs.slice(1);
  }

  private fields(): Fields {
    return [this.id, this.startedAtSeconds, this.ready, this.dueAtMs];
  }
}
