import { Wakeup } from '../../base/tasks.ts';
import { DEFAULT_RATE_INTERVAL_MS, type QueueSettings } from '../../model/queue-settings.ts';
import { RateWindow } from '../../store/rate-window.ts';
import { UNACKED } from '../../store/segments/entry-state.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Queue, QueueState } from '../queue.ts';
import type { Backlog } from './backlog.ts';

export const hasDeliveryLimits = ({ rateLimit, maxUnacked }: QueueSettings): boolean =>
  rateLimit !== undefined || maxUnacked !== undefined;

export type Limited = Pick<Queue, 'id' | 'isStored' | 'settings' | 'wake'>;

/** What may keep a whole queue from delivering: a pause, `x-max-unacked` and `x-rate-limit`. Other queues have none. */
export class DeliveryLimits {
  isPaused = false;
  window: RateWindow | undefined = undefined;
  private readonly wakeup: Wakeup;
  private readonly queue: Limited;
  private readonly backlog: Backlog;
  private readonly store: VhostStore;

  constructor(queue: Limited, backlog: Backlog, store: VhostStore) {
    this.queue = queue;
    this.backlog = backlog;
    this.store = store;
    this.wakeup = new Wakeup(store.clock, store.context.tasks, () => queue.wake());
  }

  /** What forbids a delivery now, if anything does. If that is the rate, the queue is woken when it allows one. */
  obstacle(): QueueState | undefined {
    if (this.isPaused) return 'paused';
    const { maxUnacked = Infinity, rateLimit, rateIntervalMs = DEFAULT_RATE_INTERVAL_MS } = this.queue.settings;
    if (this.backlog.countOf(UNACKED) >= maxUnacked) return 'unacked-limited';
    if (rateLimit === undefined || !this.window) return undefined;
    const nowMs = this.store.clock.now();
    const opensAtMs = this.window.opensAtMs(rateLimit, rateIntervalMs, nowMs);
    if (opensAtMs <= nowMs) return undefined;
    if (!this.backlog.isStopped) this.wakeup.noLaterThan(opensAtMs);
    return 'rate-limited';
  }

  countDelivery(): void {
    const { id, isStored, settings } = this.queue;
    if (settings.rateLimit === undefined) return;
    this.window ??= new RateWindow(this.store, id, isStored);
    this.window.add(settings.rateLimit, settings.rateIntervalMs ?? DEFAULT_RATE_INTERVAL_MS, this.store.clock.now());
  }

  cancelTimer(): void {
    this.wakeup.cancel();
  }
}
