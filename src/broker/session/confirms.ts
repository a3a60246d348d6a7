import { endOfTick } from '../../base/clock.ts';
import { Deque } from '../../base/deque.ts';
import type { Committer } from '../../store/commit/committer.ts';
import { AWAITS_COMMIT, type Outcome, REFUSED, STILL_COPYING } from '../router/outcome.ts';
import { isReturned } from './publisher.ts';
import type { Session } from './session.ts';

export interface ConfirmListener {
  /** The `count` publishes up to number `last` are safe with the broker, or have all been refused. */
  confirmed(last: number, count: number, refused: boolean): void;
}

/** Consecutive publishes that are confirmed together, once their batch is on disk. */
interface Group {
  readonly batch: number;
  readonly refused: boolean;
  last: number;
  /** A confirmed message must be in its queues, and the group's first has yet to reach some. */
  awaitsCopies: boolean;
}

/** A session's publisher confirms. They leave in order, and never before the commit that holds their message. */
export class Confirms {
  private published = 0;
  private confirmed = 0;
  private readonly groups = new Deque<Group>();
  private readonly session: Session;
  private readonly committer: Committer;

  constructor(session: Session) {
    this.session = session;
    this.committer = session.vhost.store.committer;
  }

  get unconfirmedCount(): number {
    return this.published - this.confirmed;
  }

  add(outcome: Outcome, flags: number): void {
    const { committer } = this;
    const batch = outcome & AWAITS_COMMIT ? committer.pendingBatch : 0;
    const refused = (outcome & REFUSED) !== 0;
    const awaitsCopies = (outcome & STILL_COPYING) !== 0;
    const latest = this.groups.last();
    this.published++;
    // aio-pika forgets a returned message's tag, and would ignore a confirm for several that ends on it.
    if (latest && latest.batch >= batch && latest.refused === refused && !awaitsCopies && !isReturned(outcome, flags)) {
      latest.last = this.published;
      return;
    }
    const group = { batch, refused, last: this.published, awaitsCopies };
    this.groups.push(group);
    if (awaitsCopies) this.awaitCopies(group);
    if (batch > committer.committed) committer.whenCommitted(batch, this.sendDue);
    else if (!latest) endOfTick(this.sendDue);
  }

  readonly sendDue = (): void => {
    const { session, groups } = this;
    for (let group = groups.first(); group && group.batch <= this.committer.committed; group = groups.first()) {
      if (!session.isOpen || group.awaitsCopies) return;
      groups.shift();
      const count = group.last - this.confirmed;
      this.confirmed = group.last;
      session.traffic.confirmed += count;
      session.vhost.traffic.confirmed += count;
      session.listener.confirmed(group.last, count, group.refused);
    }
  };

  private awaitCopies(group: Group): void {
    this.session.vhost.router.fanOuts.afterCopies(() => {
      group.awaitsCopies = false;
      this.sendDue();
    });
  }
}
