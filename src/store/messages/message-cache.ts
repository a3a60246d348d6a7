import { type Linked, LinkedList } from '../../base/linked-list.ts';
import type { Tasks } from '../../base/tasks.ts';

export interface Cached extends Linked<Cached> {
  cachedBytes: number;
  /** Lets go of the bytes, now or as soon as they are on disk. */
  evict(): void;
}

/** An index that has no copy on disk to fall back on, and so shrinks only when memory is low. */
export interface Sheddable {
  readonly bytes: number;
  shed(): void;
}

/** The size of the streams' replay cache, as a share of the message cache's. */
export const REPLAY_CACHE_SHARE = 1 / 3;

/** The one memory budget for the messages of all queues and delayed exchanges. What has been in memory longest leaves first. */
export class MessageCache {
  usedBytes = 0;
  /** All that has ever been added. */
  admittedBytes = 0;
  limitBytes: number;
  readonly sheddable = new Set<Sheddable>();
  private readonly items = new LinkedList<Cached>();
  private trimming = false;
  private readonly tasks: Tasks;

  constructor(limitBytes: number, tasks: Tasks) {
    this.limitBytes = limitBytes;
    this.tasks = tasks;
  }

  /** Adds an item, or notes its new size. */
  hold(item: Cached, bytes: number): void {
    this.admittedBytes += Math.max(0, bytes - (this.items.has(item) ? item.cachedBytes : 0));
    this.release(item);
    this.items.push(item);
    item.cachedBytes = bytes;
    this.usedBytes += bytes;
    if (this.usedBytes <= this.limitBytes || this.trimming) return;
    // In a turn of its own, so that what was just loaded gets used, and no borrowed message loses its bytes.
    this.trimming = true;
    this.tasks.soon(() => {
      this.trimming = false;
      this.evictDownTo(this.limitBytes * 0.95);
    });
  }

  release(item: Cached): void {
    if (!this.items.has(item)) return;
    this.items.remove(item);
    this.usedBytes -= item.cachedBytes;
  }

  /** For a memory alarm: evicts everything, and shrinks the indexes if they take more than `mostIndexBytes`. */
  freeMemory(mostIndexBytes: number): void {
    const indexes = [...this.sheddable];
    this.evictDownTo(0);
    if (indexes.reduce((sum, { bytes }) => sum + bytes, 0) > mostIndexBytes) for (const index of indexes) index.shed();
  }

  /** Call only in a turn of its own, since a message that is being handled borrows its page. */
  private evictDownTo(bytes: number): void {
    for (let item = this.items.first; item && this.usedBytes > bytes; item = this.items.first) {
      this.release(item);
      item.evict();
    }
  }
}
