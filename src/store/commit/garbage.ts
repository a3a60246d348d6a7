import { Deque } from '../../base/deque.ts';
import type { Batch } from './batch.ts';
import type { BatchSource, Committer } from './committer.ts';

/** Freeing more pages than this in one commit makes LMDB slow. */
export const FREED_PAGES_PER_BATCH = 1000;

/** Deletes some records, at most `budget` pages of them, and returns how many pages that was. 0 means all are gone. */
export type Disposal = (batch: Batch, budget: number) => number;

/**
 * Frees, a slice in each commit, records that nothing refers to any more. Nothing here is stored:
 * after a crash, recovery finds the same records unreferenced and adds them again.
 */
export class Garbage implements BatchSource {
  private readonly disposals = new Deque<Disposal>();
  private readonly committer: Committer;

  constructor(committer: Committer) {
    this.committer = committer;
  }

  add(disposal: Disposal): void {
    this.disposals.push(disposal);
    this.committer.include(this);
  }

  writeTo(batch: Batch): void {
    let budget = FREED_PAGES_PER_BATCH;
    for (let disposal = this.disposals.first(); disposal && budget > 0; disposal = this.disposals.first()) {
      const pages = disposal(batch, budget);
      if (pages === 0) this.disposals.shift();
      budget -= pages;
    }
    if (this.disposals.size > 0) this.committer.include(this);
  }
}
