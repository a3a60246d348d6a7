import { Wakeup } from '../../base/tasks.ts';
import { deliveryCountOf, ONE_DELIVERY, RELEASED, stateOf, UNACKED } from '../../store/segments/entry-state.ts';
import type { Segment } from '../../store/segments/segment.ts';
import type { VhostStore } from '../../store/vhost-store.ts';

const LEAST_PATIENCE_MS = 3000;
const MOST_PATIENCE_MS = 60_000;
const BATCH_GROWTH = 8;

/**
 * Whether a message is on its last permitted delivery, and its previous one ended with a lost channel. After a restart
 * that cause is unknown, so any counts.
 */
export const isSuspect = (entry: number, deliveryLimit: number): boolean =>
  entry >= ONE_DELIVERY && deliveryCountOf(entry) >= deliveryLimit && (entry & RELEASED) === 0;

const isUnacked = ([{ states }, index]: [Segment, number]): boolean =>
  states !== undefined && stateOf(states.entryAt(index)) === UNACKED;

/**
 * Lets suspects out one at a time, so that the one that kills its consumer takes no other past the delivery limit.
 * A consumer that acks in batches would wait for ever for the second. So when none has been settled for a while,
 * more may be out together.
 */
export class Isolation {
  private out: [Segment, number][] = [];
  private batchSize = 1;
  private patienceMs = LEAST_PATIENCE_MS;
  private latestAtMs = 0;
  private readonly wakeup: Wakeup;
  private readonly store: VhostStore;

  constructor(store: VhostStore, wake: () => void) {
    this.store = store;
    this.wakeup = new Wakeup(store.clock, store.context.tasks, wake);
  }

  /** A consumer has been lost this long after a delivery. The next one gets twice that time to show its fate. */
  consumerLost(heldMs: number): void {
    this.batchSize = 1;
    this.patienceMs = Math.min(Math.max(2 * heldMs, LEAST_PATIENCE_MS), MOST_PATIENCE_MS);
  }

  /** Whether another suspect may go. If not, the queue is woken when patience has run out. */
  hasRoom(): boolean {
    if (this.out.length >= this.batchSize) this.out = this.out.filter(isUnacked);
    if (this.out.length < this.batchSize) return true;
    const giveUpAtMs = this.latestAtMs + this.patienceMs;
    if (giveUpAtMs > this.store.clock.now()) {
      this.wakeup.noLaterThan(giveUpAtMs);
      return false;
    }
    this.batchSize = this.out.length * BATCH_GROWTH;
    return true;
  }

  add(segment: Segment, index: number): void {
    this.out.push([segment, index]);
    this.latestAtMs = this.store.clock.now();
  }

  cancelTimer(): void {
    this.wakeup.cancel();
  }
}
