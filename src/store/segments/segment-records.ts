import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import { FREED_PAGES_PER_BATCH } from '../commit/garbage.ts';
import { KIND, keyOf } from '../keys.ts';
import { encodeJson } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { Page } from './page.ts';
import type { Segment, SegmentState } from './segment.ts';
import { EMPTY_SEGMENT_STATE, encodeSegmentState, outlivesRestart } from './state-format.ts';

const stateKey = (segment: Segment): Buffer =>
  keyOf(KIND.segmentState, segment.level.queueId, segment.level.priority, segment.id);

/** Writes the segments that changed into each batch: a page record for the bytes, a state record for the rest. */
export class SegmentRecords implements BatchSource {
  /** By queue id. A purge raises the count, which makes void all states written with a lower one. */
  readonly purgeCounts = new Map<number, number>();
  private changed: Segment[] = [];
  private removed: Segment[] = [];
  private hasSpilled = false;
  private readonly store: VhostStore;
  private readonly onSaved: (segment: Segment) => void;

  constructor(store: VhostStore, onSaved: (segment: Segment) => void) {
    this.store = store;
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
    if (this.changed.push(segment) === 1) this.store.committer.includeLater(this);
  }

  /** The segment is fully settled. */
  markRemoved(segment: Segment): void {
    if (segment.home !== 'memory' && this.removed.push(segment) === 1) this.store.committer.includeLater(this);
  }

  markPurged(queueId: number): void {
    const purgeCount = (this.purgeCounts.get(queueId) ?? 0) + 1;
    this.purgeCounts.set(queueId, purgeCount);
    this.store.committer.put(keyOf(KIND.purgeCount, queueId), encodeJson(purgeCount));
  }

  forgetQueue(queueId: number): void {
    if (this.purgeCounts.delete(queueId)) this.store.committer.delete(keyOf(KIND.purgeCount, queueId));
  }

  /** For segments that the stored state already shows as void. */
  freeLater(segments: Segment[]): void {
    if (segments.length === 0) return;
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
    for (const segment of changed) {
      const page = this.write(segment, batch);
      if (page) written.push({ segment, page, length: page.length });
    }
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

  /** Returns the page if it was written. */
  private write(segment: Segment, batch: Batch): Page | undefined {
    const { states } = segment;
    if (!states || segment.gone) return undefined;
    const { page } = states;
    states.dirty = false;

    const durable = states.entries.some(outlivesRestart);
    if (segment.home === 'memory') {
      // Messages that were settled before their batch was built are never written.
      if (!durable && !page?.leaving) return undefined;
      segment.home = durable ? 'durable' : 'spilled';
    }
    if (segment.home === 'durable') {
      batch.put(
        stateKey(segment),
        encodeSegmentState(segment, states, this.purgeCounts.get(segment.level.queueId) ?? 0),
      );
    } else if (!this.hasSpilled) {
      this.hasSpilled = true;
      this.store.sweepAtNextStart(keyOf(KIND.spilledPage, this.store.startId), batch);
    }
    if (!page || page.batchedLength === page.length) return undefined;
    batch.put(this.pageKey(segment), page.bytes.subarray(0, page.length));
    page.batchedLength = page.length;
    return page;
  }

  private delete(segment: Segment, batch: Batch): void {
    batch.delete(this.pageKey(segment));
    if (segment.home === 'durable') batch.delete(stateKey(segment));
  }
}
