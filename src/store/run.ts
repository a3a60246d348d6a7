import type { Linked } from '../base/linked-list.ts';
import type { Message } from '../model/message.ts';
import type { LargeMessage } from './large-messages.ts';
import type { Page } from './page.ts';
import { LARGE, sizeOf } from './slot.ts';

/** One priority of one queue. */
export interface Shelf {
  readonly queueId: number;
  readonly priority: number;
}

/** Where a run's page is stored: nowhere yet, with the durable data, or in the range that start-up discards. */
export type Home = 'memory' | 'durable' | 'spilled';

/** What has happened to each message of a run. */
export class Marks {
  readonly slots: number[] = [];
  unsettled = 0;
  /** No slot before this one is ready. */
  firstReady = 0;
  /** No unsettled message expires before this. */
  earliestDeadlineMs = Infinity;
  retryAtMs: number[] | undefined = undefined;
  large: (LargeMessage | undefined)[] | undefined = undefined;
  page: Page | undefined = undefined;
  /** The next batch has to look at this run. */
  dirty = false;

  slotAt(index: number): number {
    return this.slots[index] as number;
  }

  bodySizeAt(index: number): number {
    const slot = this.slotAt(index);
    return slot & LARGE ? (this.large?.[index]?.bodySize ?? 0) : sizeOf(slot);
  }

  /** Undefined while its bytes are on disk. The message borrows the page. */
  messageAt(index: number): Message | undefined {
    if (!this.page) return undefined;
    return this.slotAt(index) & LARGE ? this.large?.[index]?.message : this.page.messageAt(index);
  }
}

/**
 * Consecutive messages of a shelf, up to one page of them. In the middle of a long queue, where nothing has
 * happened to them, this small object is all that they cost in memory: it has no marks, and all are ready.
 */
export class Run implements Linked<Run> {
  readonly id: number;
  readonly shelf: Shelf;
  readonly startedAtSeconds: number;
  marks: Marks | undefined = undefined;
  home: Home = 'memory';
  /** It has left its queue. Deliveries that still point to it settle without effect. */
  gone = false;

  // The queue's own bookkeeping, kept here so that a run is one object.
  ready = 0;
  /** Nothing in it expires, wakes or has to leave before this. */
  dueAtMs = Infinity;
  readyPosition = -1;
  duePosition = -1;
  previous: Run | undefined = undefined;
  next: Run | undefined = undefined;

  constructor(id: number, shelf: Shelf, startedAtSeconds: number) {
    this.id = id;
    this.shelf = shelf;
    this.startedAtSeconds = startedAtSeconds;
  }
}
