import type { Linked } from '../../base/linked-list.ts';
import type { Message } from '../../model/message.ts';
import type { LargeMessage } from '../messages/large-messages.ts';
import { LARGE, sizeOf } from './entry-state.ts';
import type { Page } from './page.ts';

/** One priority of one queue. */
export interface SegmentList {
  readonly queueId: number;
  readonly priority: number;
  /** The segment has no states in memory any more, so the one before it may absorb it. */
  fold(segment: Segment): void;
  /** Splits a folded segment into those that it stands for, for good. Call it before looking at its messages. */
  unfold(segment: Segment): void;
}

/** Where a segment's page is stored: nowhere yet, with the durable data, or in the range that start-up discards. */
export type Home = 'memory' | 'durable' | 'spilled';

/** What has happened to each message of a segment. */
export class SegmentState {
  entries: number[] = [];
  unsettled = 0;
  /** No entry before this one is ready. */
  firstReady = 0;
  /** No unsettled message expires before this. */
  earliestDeadlineMs = Infinity;
  retryAtMs: number[] | undefined = undefined;
  large: (LargeMessage | undefined)[] | undefined = undefined;
  page: Page | undefined = undefined;
  /** The next batch has to look at this segment. */
  dirty = false;

  entryAt(index: number): number {
    return this.entries[index] as number;
  }

  bodySizeAt(index: number): number {
    const entry = this.entryAt(index);
    return entry & LARGE ? (this.large?.[index]?.bodySize ?? 0) : sizeOf(entry);
  }

  /** Undefined while its bytes are on disk. The message borrows the page. */
  messageAt(index: number): Message | undefined {
    if (!this.page) return undefined;
    return this.entryAt(index) & LARGE ? this.large?.[index]?.message : this.page.messageAt(index);
  }
}

type Fields = [id: number, startedAtSeconds: number, ready: number, dueAtMs: number];
const FOLDED_FIELDS = 4;
const MOST_FOLDED_SEGMENTS = 256;

/**
 * Consecutive messages of one priority, up to a page of them. While nothing has happened to them it has no `states`, and
 * all are ready. The middle of a long queue is folded: one such segment stands for those after it, at 32 bytes each.
 */
export class Segment implements Linked<Segment> {
  readonly id: number;
  readonly level: SegmentList;
  readonly startedAtSeconds: number;
  states: SegmentState | undefined = undefined;
  home: Home = 'memory';
  /** While its latest changes are in the journal: the segments that came there with it. */
  journaledWith: Set<Segment> | undefined = undefined;
  /** It has no records of its own yet. */
  isOnlyInJournal = false;
  /** It has left its queue. Deliveries that still point to it settle without effect. */
  gone = false;
  private foldable = true;
  /** The fields of this segment and of those that it has absorbed. While set, `ready` and `dueAtMs` cover them all. */
  private folded: number[] | undefined = undefined;

  // The queue's own bookkeeping, kept here so that a segment is one object.
  ready = 0;
  /** Nothing in it expires, wakes or has to leave before this. */
  dueAtMs = Infinity;
  readyPosition = -1;
  duePosition = -1;
  previous: Segment | undefined = undefined;
  next: Segment | undefined = undefined;

  constructor(id: number, level: SegmentList, startedAtSeconds: number) {
    this.id = id;
    this.level = level;
    this.startedAtSeconds = startedAtSeconds;
  }

  /** Whether this is the segment with that id, or has absorbed it. */
  standsFor(id: number): boolean {
    return id === this.id || (this.folded?.some((field, at) => at % FOLDED_FIELDS === 0 && field === id) ?? false);
  }

  canAbsorb(next: Segment): boolean {
    const hasRoom = (this.folded?.length ?? 0) < MOST_FOLDED_SEGMENTS * FOLDED_FIELDS;
    return hasRoom && this.foldable && next.foldable && !this.states && !next.states && this.home === next.home;
  }

  absorb(next: Segment): void {
    this.folded ??= this.fields();
    this.folded.push(...next.fields());
    this.ready += next.ready;
    next.gone = true;
  }

  /** Returns the segments that it has absorbed, in order. */
  release(): Segment[] {
    const folded = this.folded ?? [];
    const segments: Segment[] = [];
    this.folded = undefined;
    this.foldable = false;
    for (let at = 0; at < folded.length; at += FOLDED_FIELDS) {
      const [id, startedAtSeconds, ready, dueAtMs] = folded.slice(at, at + FOLDED_FIELDS) as Fields;
      const segment = at === 0 ? this : new Segment(id, this.level, startedAtSeconds);
      segment.home = this.home;
      segment.foldable = false;
      segment.ready = ready;
      segment.dueAtMs = dueAtMs;
      segments.push(segment);
    }
    return segments.slice(1);
  }

  private fields(): Fields {
    return [this.id, this.startedAtSeconds, this.ready, this.dueAtMs];
  }
}
