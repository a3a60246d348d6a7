import { FREED_PAGES_PER_BATCH } from '../commit/garbage.ts';
import { deleteSlice, type VhostStore } from '../vhost-store.ts';
import type { StreamLog } from './log.ts';
import { pagesBetween, pieceKeys } from './records.ts';

/** Deletes the records before a stream's first message, a slice in each commit. */
export class Sweeper {
  private isRunning = false;
  private readonly log: StreamLog;
  private readonly store: VhostStore;

  constructor(log: StreamLog, store: VhostStore) {
    this.log = log;
    this.store = store;
  }

  run(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    this.slice();
  }

  private slice(): void {
    const { log, store } = this;
    if (log.isClosed || store.closed) return;
    const { offset } = log.first;
    const again = (): void => this.slice();
    const slice = this.deleteBefore(offset).then((more) => {
      this.isRunning = more || log.first.offset > offset;
      if (this.isRunning) store.committer.whenCommitted(store.committer.pendingBatch, again);
    });
    store.readInBackground(slice, again);
  }

  /** Returns whether more may follow. */
  private async deleteBefore(offset: number): Promise<boolean> {
    const { id, count } = this.log;
    const { keyspace, committer } = this.store;
    if (await deleteSlice(keyspace, committer, { from: pieceKeys(id, 0)(0), to: pieceKeys(id, offset)(0) }))
      return true;
    if (count === 0) return deleteSlice(keyspace, committer, pagesBetween(id, 0, offset));
    // The last page that starts at or before the first message holds that message.
    const keys = await keyspace.keys({ ...pagesBetween(id, 0, offset + 1), limit: FREED_PAGES_PER_BATCH });
    for (const key of keys.slice(0, -1)) committer.delete(key);
    return keys.length === FREED_PAGES_PER_BATCH;
  }
}
