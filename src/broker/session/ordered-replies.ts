import { Deque } from '../../base/deque.ts';
import type { Committer } from '../../store/commit/committer.ts';

/** Receipts or acknowledgements that leave in the order of their requests, each once its commit is on disk. */
export class OrderedReplies<Reply> {
  private readonly replies = new Deque<Reply>();
  private readonly batches = new Deque<number>();
  private readonly committer: Committer;
  private readonly send: (reply: Reply) => void;

  constructor(committer: Committer, send: (reply: Reply) => void) {
    this.committer = committer;
    this.send = send;
  }

  /** With `awaitsCommit`, it vouches for all that has changed in the vhost so far. */
  add(reply: Reply, awaitsCommit: boolean): void {
    const { committer } = this;
    const latest = this.batches.last() ?? 0;
    const batch = awaitsCommit ? committer.pendingBatch : latest;
    if (this.replies.size === 0 && batch <= committer.committed) {
      this.send(reply);
      return;
    }
    this.replies.push(reply);
    this.batches.push(batch);
    if (batch > latest) this.sendAfter(batch);
  }

  private sendAfter(batch: number): void {
    this.committer.whenCommitted(batch, () => {
      while ((this.batches.first() ?? Infinity) <= batch) {
        this.batches.shift();
        this.send(this.replies.shift() as Reply);
      }
    });
  }
}
