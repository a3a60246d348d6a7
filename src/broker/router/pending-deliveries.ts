import type { Origin } from '../session/connection-info.ts';

const MOST_PENDING = 50_000;

/** What an observer keeps of deliveries until they are settled, since a settlement carries no message. */
export class PendingDeliveries<Kept> {
  private count = 0;
  private readonly byOrigin = new WeakMap<Origin, Map<number, Kept>>();

  /** The observer should follow no further delivery for now. */
  get isFull(): boolean {
    return this.count >= MOST_PENDING;
  }

  add(origin: Origin, tag: number, kept: Kept): void {
    this.byOrigin.set(origin, (this.byOrigin.get(origin) ?? new Map<number, Kept>()).set(tag, kept));
    this.count++;
  }

  take(origin: Origin, tag: number): Kept | undefined {
    const byTag = this.byOrigin.get(origin);
    const kept = byTag?.get(tag);
    if (byTag?.delete(tag)) this.count--;
    return kept;
  }
}
