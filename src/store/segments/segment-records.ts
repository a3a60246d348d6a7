import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import { FREED_PAGES_PER_BATCH } from '../commit/garbage.ts';
import { Journal } from '../journal/journal.ts';
import { KIND, keyOf } from '../keys.ts';
import { encodeJson } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { Page } from './page.ts';
import type { Segment, SegmentState } from './segment.ts';
import { EMPTY_SEGMENT_STATE, encodeSegmentState, isPlainState, outlivesRestart } from './state-format.ts';

/** A commit that changes fewer segments than this writes their own records, which costs little more than the journal. */
const LEAST_FOR_JOURNAL = 16;
/** A batch is built in one turn, so it must not hold more than about 2,500 segments, however little each has changed. */
const CHANGE_WEIGHT_BYTES = 3072;

const stateKey = (segment: Segment): Buffer =>
  keyOf(KIND.segmentState, segment.level.queueId, segment.level.priority, segment.id);

/** Whether the segment has changed by less than a whole page, and can stay in memory. */
function mayBeJournaled({ states }: Segment): boolean {
  const page = states?.page;
  if (!page || page.batchedLength === page.length) return states !== undefined;
  return !page.finished && (!page.closed || page.journaledCount > 0);
}

/**
 * Writes the segments that changed into each batch: a page record for the bytes and a state record for the rest or,
 * when many have changed a little, an update in the journal.
 */
export class SegmentRecords implements BatchSource {
  /** By queue id. A purge raises the count, which makes void all states written with a lower one. */
  readonly purgeCounts = new Map<number, number>();
  readonly journal: Journal;
  private changed: Segment[] = [];
  private removed: Segment[] = [];
  private hasSpilled = false;
  private readonly store: VhostStore;
  private readonly onSaved: (segment: Segment) => void;

  constructor(store: VhostStore, onSaved: (segment: Segment) => void) {
    this.store = store;
    this.journal = new Journal(store);
    this.onSaved = onSaved;
  }

  pageKey(segment: Segment): Buffer {
    const { queueId, priority } = segment.level;
    return segment.home === 'spilled'
      ? keyOf(KIND.spilledPage, this.store.startId, queueId, priority, segment.id)
      : keyOf(KIND.page, queueId, priority, segment.id);
  }

  markChanged(segment: Segment, states: SegmentState): void {
    if (states.dirty) return;
    states.dirty = true;
    this.store.committer.weigh(CHANGE_WEIGHT_BYTES);
    if (this.changed.push(segment) === 1) this.store.committer.includeLater(this);
  }

  /** The segment's closed page is to go to its own record. */
  markFinished(segment: Segment, states: SegmentState): void {
    (states.page as Page).finished = true;
    this.markChanged(segment, states);
  }

  /** The segment is fully settled. */
  markRemoved(segment: Segment): void {
    this.leaveJournal(segment);
    const hasRecords = segment.home !== 'memory' && !segment.isOnlyInJournal;
    if (hasRecords && this.removed.push(segment) === 1) this.store.committer.includeLater(this);
  }

  /** The segment is about to go out of service, and a restart is to find it as it is now. */
  markSetAside(segment: Segment): void {
    if (!segment.journaledWith || !segment.states) return;
    this.store.committer.put(stateKey(segment), this.stateOf(segment, segment.states));
    this.leaveJournal(segment);
  }

  markPurged(queueId: number): void {
    const purgeCount = (this.purgeCounts.get(queueId) ?? 0) + 1;
    this.purgeCounts.set(queueId, purgeCount);
    this.store.committer.put(keyOf(KIND.purgeCount, queueId), encodeJson(purgeCount));
  }

  forgetQueue(queueId: number): void {
    if (this.purgeCounts.delete(queueId)) this.store.committer.delete(keyOf(KIND.purgeCount, queueId));
  }

  /** Frees the records of segments that a restart would ignore already: those of a purged or deleted queue. */
  freeLater(segments: Segment[]): void {
    if (segments.length === 0) return;
    for (const segment of segments) this.leaveJournal(segment);
    this.store.garbage.add((batch, budget) => {
      const slice: Segment[] = [];
      for (let segment = segments.pop(); segment; segment = slice.length < budget ? segments.pop() : undefined) {
        slice.push(segment, ...segment.release());
      }
      for (const segment of slice) this.delete(segment, batch);
      return slice.length;
    });
  }

  writeTo(batch: Batch): void {
    const { changed, removed } = this;
    this.changed = [];
    this.removed = [];

    const written: { segment: Segment; page: Page; length: number }[] = [];
    const write = (segment: Segment, mayJournal: boolean): void => {
      const page = this.write(segment, batch, mayJournal);
      if (page) written.push({ segment, page, length: page.length });
    };
    const isCrowded =
      changed.length >= LEAST_FOR_JOURNAL &&
      changed.filter(mayBeJournaled).length >= LEAST_FOR_JOURNAL &&
      this.store.context.features.isAvailable('journal');
    for (const segment of this.journal.overdue(Math.max(changed.length, FREED_PAGES_PER_BATCH))) write(segment, false);
    for (const segment of changed) {
      if (!segment.states?.dirty) continue;
      write(segment, (isCrowded || segment.journaledWith !== undefined) && mayBeJournaled(segment));
    }
    if (this.journal.finish(batch)) this.store.committer.includeLater(this);
    batch.whenCommitted(() => {
      for (const { segment, page, length } of written) {
        page.savedLength = length;
        this.onSaved(segment);
      }
    });

    const later = removed.splice(FREED_PAGES_PER_BATCH);
    for (const segment of removed) this.delete(segment, batch);
    for (const segment of later) if (segment.home === 'durable') batch.put(stateKey(segment), EMPTY_SEGMENT_STATE);
    this.freeLater(later);
  }

  /** Returns the page if its own record was written. */
  private write(segment: Segment, batch: Batch, mayJournal: boolean): Page | undefined {
    const { states } = segment;
    if (!states || segment.gone) return undefined;
    const { page } = states;
    states.dirty = false;

    const unsaved = page && page.batchedLength < page.length ? page : undefined;
    if (segment.home === 'memory') {
      const durable = states.entries.some(outlivesRestart);
      // Messages that were settled before their batch was built are never written.
      if (!durable && !page?.leaving) return undefined;
      segment.home = durable ? 'durable' : 'spilled';
      segment.isOnlyInJournal = durable;
    }
    if (segment.home === 'durable') {
      const state = this.stateOf(segment, states);
      // A restart could not keep a segment in the journal with neither its page nor its states in memory.
      if (mayJournal && (unsaved || !isPlainState(state)) && this.journal.update(batch, segment, state, unsaved)) {
        return undefined;
      }
      batch.put(stateKey(segment), state);
      segment.isOnlyInJournal = false;
      this.journal.leave(segment);
    } else if (!this.hasSpilled) {
      this.hasSpilled = true;
      this.store.sweepAtNextStart(keyOf(KIND.spilledPage, this.store.startId), batch);
    }
    if (!unsaved) return undefined;
    batch.put(this.pageKey(segment), unsaved.bytes.subarray(0, unsaved.length));
    unsaved.batchedLength = unsaved.length;
    unsaved.journaledCount = 0;
    return unsaved;
  }

  private stateOf(segment: Segment, states: SegmentState): Buffer {
    return encodeSegmentState(segment, states, this.purgeCounts.get(segment.level.queueId) ?? 0);
  }

  private leaveJournal(segment: Segment): void {
    if (!segment.journaledWith) return;
    this.journal.leave(segment);
    this.store.committer.includeLater(this);
  }

  private delete(segment: Segment, batch: Batch): void {
    batch.delete(this.pageKey(segment));
    if (segment.home === 'durable') batch.delete(stateKey(segment));
  }
}
