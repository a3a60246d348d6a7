import { endOfTick } from '../../../base/clock.ts';
import { Deque } from '../../../base/deque.ts';
import { AWAITS_COMMIT, type Outcome, REFUSED } from '../../../broker/router/outcome.ts';
import type { Committer } from '../../../store/commit/committer.ts';
import type { ChannelCore } from './core.ts';

/** Consecutive publishes that one frame settles, once their batch is on disk. */
interface Group {
  readonly batch: number;
  readonly refused: boolean;
  lastTag: number;
}

/** A channel's publisher confirms. They leave in order, and never before the commit that holds their message. */
export class Confirms {
  private lastTag = 0;
  private settledTag = 0;
  private readonly groups = new Deque<Group>();
  private readonly channel: ChannelCore;
  private readonly committer: Committer;
  private readonly sendDue = (): void => this.send();

  constructor(channel: ChannelCore) {
    this.channel = channel;
    this.committer = channel.vhost.store.committer;
  }

  get unconfirmedCount(): number {
    return this.lastTag - this.settledTag;
  }

  add(outcome: Outcome, wasReturned: boolean): void {
    const { committer } = this;
    const batch = outcome & AWAITS_COMMIT ? committer.pendingBatch : 0;
    const refused = (outcome & REFUSED) !== 0;
    const last = this.groups.last();
    this.lastTag++;
    // aio-pika forgets a returned message's tag, and would ignore a confirm for several that ends on it.
    if (last && last.batch >= batch && last.refused === refused && !wasReturned) {
      last.lastTag = this.lastTag;
      return;
    }
    this.groups.push({ batch, refused, lastTag: this.lastTag });
    if (batch > committer.committed) committer.whenCommitted(batch, this.sendDue);
    else if (!last) endOfTick(this.sendDue);
  }

  /** Sends those that need not wait any longer. */
  send(): void {
    const { channel, groups } = this;
    for (let group = groups.first(); group && group.batch <= this.committer.committed; group = groups.first()) {
      if (!channel.isOpen) return;
      groups.shift();
      const count = group.lastTag - this.settledTag;
      const fields = { deliveryTag: group.lastTag, multiple: count > 1, requeue: false };
      channel.send(group.refused ? 'basic.nack' : 'basic.ack', fields);
      this.settledTag = group.lastTag;
      channel.traffic.confirmed += count;
      channel.vhost.traffic.confirmed += count;
    }
  }
}
