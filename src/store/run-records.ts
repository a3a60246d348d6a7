import type { Batch } from './batch.ts';
import type { BatchSource } from './committer.ts';
import { FREED_PAGES_PER_BATCH } from './garbage.ts';
import { KIND, keyOf } from './keys.ts';
import { EMPTY_MARKS, encodeMarks, outlivesRestart } from './marks-format.ts';
import type { Page } from './page.ts';
import { encodeJson } from './records.ts';
import type { Marks, Run } from './run.ts';
import type { Space } from './space.ts';

const marksKey = (run: Run): Buffer => keyOf(KIND.marks, run.shelf.queueId, run.shelf.priority, run.id);

/** Writes the runs that changed into each batch: a page record for the bytes, a marks record for the rest. */
export class RunRecords implements BatchSource {
  /** By queue id. A purge raises the count, which makes void all marks written with a lower one. */
  readonly purgeCounts = new Map<number, number>();
  private changed: Run[] = [];
  private removed: Run[] = [];
  private hasSpilled = false;
  private readonly space: Space;
  private readonly onSaved: (run: Run) => void;

  constructor(space: Space, onSaved: (run: Run) => void) {
    this.space = space;
    this.onSaved = onSaved;
  }

  pageKey(run: Run): Buffer {
    const { queueId, priority } = run.shelf;
    return run.home === 'spilled'
      ? keyOf(KIND.spilledPage, this.space.startId, queueId, priority, run.id)
      : keyOf(KIND.page, queueId, priority, run.id);
  }

  markChanged(run: Run, marks: Marks): void {
    if (marks.dirty) return;
    marks.dirty = true;
    if (this.changed.push(run) === 1) this.space.committer.includeLater(this);
  }

  /** The run is fully settled. */
  markRemoved(run: Run): void {
    if (run.home !== 'memory' && this.removed.push(run) === 1) this.space.committer.includeLater(this);
  }

  markPurged(queueId: number): void {
    const purgeCount = (this.purgeCounts.get(queueId) ?? 0) + 1;
    this.purgeCounts.set(queueId, purgeCount);
    this.space.committer.put(keyOf(KIND.purgeCount, queueId), encodeJson(purgeCount));
  }

  forgetQueue(queueId: number): void {
    if (this.purgeCounts.delete(queueId)) this.space.committer.delete(keyOf(KIND.purgeCount, queueId));
  }

  /** For runs that the stored state already shows as void. */
  freeLater(runs: Run[]): void {
    if (runs.length === 0) return;
    this.space.garbage.add((batch, budget) => {
      const slice: Run[] = [];
      for (let run = runs.pop(); run; run = slice.length < budget ? runs.pop() : undefined) {
        slice.push(run, ...run.release());
      }
      for (const run of slice) this.delete(run, batch);
      return slice.length;
    });
  }

  writeTo(batch: Batch): void {
    const { changed, removed } = this;
    this.changed = [];
    this.removed = [];

    const written: { run: Run; page: Page; length: number }[] = [];
    for (const run of changed) {
      const page = this.write(run, batch);
      if (page) written.push({ run, page, length: page.length });
    }
    batch.whenCommitted(() => {
      for (const { run, page, length } of written) {
        page.savedLength = length;
        this.onSaved(run);
      }
    });

    const later = removed.splice(FREED_PAGES_PER_BATCH);
    for (const run of removed) this.delete(run, batch);
    for (const run of later) if (run.home === 'durable') batch.put(marksKey(run), EMPTY_MARKS);
    this.freeLater(later);
  }

  /** Returns the page if it was written. */
  private write(run: Run, batch: Batch): Page | undefined {
    const { marks } = run;
    if (!marks || run.gone) return undefined;
    const { page } = marks;
    marks.dirty = false;

    const durable = marks.slots.some(outlivesRestart);
    if (run.home === 'memory') {
      // Messages that were settled before their batch was built are never written.
      if (!durable && !page?.leaving) return undefined;
      run.home = durable ? 'durable' : 'spilled';
    }
    if (run.home === 'durable') {
      batch.put(marksKey(run), encodeMarks(run, marks, this.purgeCounts.get(run.shelf.queueId) ?? 0));
    } else if (!this.hasSpilled) {
      this.hasSpilled = true;
      this.space.sweepAtNextStart(keyOf(KIND.spilledPage, this.space.startId), batch);
    }
    if (!page || page.batchedLength === page.length) return undefined;
    batch.put(this.pageKey(run), page.bytes.subarray(0, page.length));
    page.batchedLength = page.length;
    return page;
  }

  private delete(run: Run, batch: Batch): void {
    batch.delete(this.pageKey(run));
    if (run.home === 'durable') batch.delete(marksKey(run));
  }
}
