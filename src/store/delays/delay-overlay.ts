import { Deque } from '../../base/deque.ts';
import { Multimap } from '../../base/multimap.ts';
import type { Committer } from '../commit/committer.ts';
import { type Delayed, INLINE_BYTES } from './delay-records.ts';

/**
 * The changes to a delay index that a read of the engine may not show: those not yet committed when it began.
 * Whoever reads adds `added` to the result and leaves out `removed`.
 */
export class DelayOverlay {
  readonly added = new Map<number, Delayed>();
  readonly removed = new Set<number>();
  private readonly addedByMessageId = new Multimap<string, Delayed>();
  private readonly changes = new Deque<{ batch: number; entry: Delayed; removal: boolean }>();
  /** For each read under way, the last batch that it is sure to see. */
  private readonly reads = new Set<{ batch: number }>();
  private readonly committer: Committer;

  constructor(committer: Committer) {
    this.committer = committer;
  }

  add(entry: Delayed): void {
    this.added.set(entry.id, entry);
    if (entry.messageId !== undefined) this.addedByMessageId.add(entry.messageId, entry);
    this.note(entry, false);
  }

  remove(entry: Delayed): void {
    this.removed.add(entry.id);
    this.note(entry, true);
  }

  addedWith(messageId: string): Iterable<Delayed> {
    return this.addedByMessageId.get(messageId);
  }

  /** Keeps the overlay complete for a read that begins now, until the returned function is called. */
  pin(): () => void {
    const view = { batch: this.committer.committed };
    this.reads.add(view);
    return () => {
      this.reads.delete(view);
      this.prune();
    };
  }

  during<Result>(read: () => Promise<Result>): Promise<Result> {
    const unpin = this.pin();
    return read().finally(unpin);
  }

  private note(entry: Delayed, removal: boolean): void {
    const batch = this.committer.pendingBatch;
    const isFirst = this.changes.last()?.batch !== batch;
    this.changes.push({ batch, entry, removal });
    if (isFirst) this.committer.whenCommitted(batch, () => this.prune());
  }

  private prune(): void {
    const [oldestRead] = this.reads;
    const seenByAll = oldestRead?.batch ?? this.committer.committed;
    for (let change = this.changes.first(); change && change.batch <= seenByAll; change = this.changes.first()) {
      this.changes.shift();
      if (change.removal) this.removed.delete(change.entry.id);
      else this.forgetAdded(change.entry);
    }
  }

  private forgetAdded(entry: Delayed): void {
    this.added.delete(entry.id);
    if (entry.packedSize > INLINE_BYTES) entry.packed = undefined;
    if (entry.messageId !== undefined) this.addedByMessageId.delete(entry.messageId, entry);
  }
}
