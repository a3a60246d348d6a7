import type { Message } from '../model/message.ts';
import { keyAfter } from './keys.ts';
import { LargeMessage } from './large-messages.ts';
import { packedSize } from './message-format.ts';
import { MAX_ENTRY_OVERHEAD_BYTES, Page } from './page.ts';
import { DamagedRecord, PAGE_BYTES, unseal } from './records.ts';
import { Marks, Run, type Shelf } from './run.ts';
import { RunRecords } from './run-records.ts';
import { DURABLE, LARGE, newSlot, ONE_RETURN, READY, stateOf } from './slot.ts';
import type { Space } from './space.ts';

/** The objects around a page, which count against the budget when there are many small ones. */
const PAGE_OVERHEAD_BYTES = 512;
const SLOT_OVERHEAD_BYTES = 16;

/** Such a message is stored apart, once for all of its queues. */
export const isTooLargeForPage = (packedBytes: number): boolean => MAX_ENTRY_OVERHEAD_BYTES + packedBytes > PAGE_BYTES;

export interface Entry {
  readonly message: Message;
  readonly durable: boolean;
  readonly nowMs: number;
  readonly deadlineMs: number;
}

/** Keeps the bytes of a vhost's queued messages, in memory or on disk. What they mean is the queue's business. */
export class RunStore {
  readonly space: Space;
  readonly records: RunRecords;
  /** Lets the queues of one fan-out share a large message. */
  private readonly largeByMessage = new WeakMap<Message, LargeMessage>();

  constructor(space: Space) {
    this.space = space;
    this.records = new RunRecords(space, (run) => {
      if (run.marks?.page?.leaving) this.evict(run);
    });
  }

  /** Adds a ready slot to the end of `tail` or, if that has no room, of a new run. Returns the run that took it. */
  append(shelf: Shelf, tail: Run | undefined, entry: Entry): Run {
    const { message, durable, nowMs, deadlineMs } = entry;
    const { cache, pool } = this.space.context;
    const messageBytes = packedSize(message);
    const isLarge = isTooLargeForPage(messageBytes);
    const entryBytes = MAX_ENTRY_OVERHEAD_BYTES + (isLarge ? 0 : messageBytes);

    const run = tail?.marks?.page?.hasRoomFor(entryBytes) ? tail : this.startRun(shelf, nowMs);
    const marks = run.marks as Marks;
    const page = marks.page as Page;
    if (page.length + entryBytes > page.bytes.length) {
      // A queue that has just filled a page will fill the next too.
      const filled = run === tail ? undefined : tail?.marks?.page;
      page.grow(filled?.closed === false ? filled.length + entryBytes : page.length + entryBytes, pool);
      cache.hold(page, page.bytes.length + PAGE_OVERHEAD_BYTES);
    }

    const flags = (durable ? DURABLE : 0) | (isLarge ? LARGE : 0);
    if (isLarge) this.holdLarge(marks, entry, messageBytes);
    page.append(message, flags, nowMs, deadlineMs);
    marks.slots.push(newSlot(flags, isLarge ? 0 : message.bodySize));
    marks.unsettled++;
    if (deadlineMs < marks.earliestDeadlineMs) marks.earliestDeadlineMs = deadlineMs;
    if (durable) {
      this.records.markChanged(run, marks);
      this.space.committer.expect(entryBytes);
    }
    return run;
  }

  /** Call after a slot has changed in a way that a restart must see. */
  slotChanged(run: Run, marks: Marks, index: number): void {
    if (marks.slotAt(index) & DURABLE) this.records.markChanged(run, marks);
  }

  releaseLarge(marks: Marks, index: number): void {
    if (!marks.large) return;
    marks.large[index]?.release();
    marks.large[index] = undefined;
  }

  /** The run's last message is settled. */
  remove(run: Run): void {
    this.drop(run);
    this.records.markRemoved(run);
  }

  /** Frees runs whose queue has been purged or deleted. */
  discard(runs: readonly Run[]): void {
    for (const run of runs) {
      for (const large of run.marks?.large ?? []) large?.release();
      this.drop(run);
    }
    this.records.freeLater(runs.filter((run) => run.home !== 'memory'));
  }

  /** Lets go of a run's memory and leaves the disk as it is. */
  drop(run: Run): void {
    this.dropPage(run);
    run.gone = true;
    run.marks = undefined;
  }

  /** Whether the run's messages may have been delivered before a crash. */
  isSuspect(run: Run): boolean {
    return run.id < this.space.suspectBelowId;
  }

  /**
   * Reads the pages of runs that follow each other on one shelf and have one home. The first is sure to be in
   * memory afterwards, unless it has gone; the others come along if they can. Throws if the first is damaged.
   */
  async load(runs: readonly [Run, ...Run[]]): Promise<void> {
    const keys = runs.map((run) => this.records.pageKey(run));
    // Fresh buffers, and collecting them, would take 5% of a drain. Those that no page takes over are garbage.
    const pooledByValue = new Map<Buffer | undefined, Buffer>();
    const allocate = (length: number): Buffer => {
      const pooled = this.space.context.pool.take(length);
      const value = pooled.subarray(0, length);
      pooledByValue.set(value, pooled);
      return value;
    };
    const range = { from: keys[0] as Buffer, to: keyAfter(keys.at(-1) as Buffer), limit: runs.length, allocate };
    const records = await this.space.keyspace.range(range);
    runs.forEach((run, index) => {
      if (run.gone || run.marks?.page) return;
      const key = keys[index] as Buffer;
      const record = records[index]?.key.equals(key) ? records[index] : records.find((other) => other.key.equals(key));
      try {
        this.install(run, unseal(key, record?.value), pooledByValue.get(record?.value));
      } catch (error) {
        if (index === 0 || !(error instanceof DamagedRecord)) throw error;
      }
    });
  }

  private startRun(shelf: Shelf, nowMs: number): Run {
    const run = new Run(this.space.nextId(), shelf, Math.floor(nowMs / 1000));
    run.marks = new Marks();
    run.marks.page = new Page(() => this.evict(run));
    return run;
  }

  private holdLarge(marks: Marks, { message, durable }: Entry, messageBytes: number): void {
    let large = this.largeByMessage.get(message);
    if (!large || large.holders === 0) {
      const sizes = { packedSize: messageBytes, bodySize: message.bodySize };
      large = new LargeMessage(this.space, this.space.nextId(), sizes, message.detach());
      this.largeByMessage.set(message, large);
    }
    large.holders++;
    if (durable) large.save();
    marks.large ??= [];
    marks.large[marks.slots.length] = large;
  }

  private install(run: Run, payload: Buffer, pooled: Buffer | undefined): void {
    const page = new Page(() => this.evict(run));
    page.adopt(payload, pooled);
    if (!run.marks) {
      run.marks = new Marks();
      for (let index = 0; index < run.ready; index++) run.marks.slots.push(page.freshSlotAt(index));
      run.marks.unsettled = run.ready;
      run.marks.earliestDeadlineMs = run.dueAtMs;
    }
    run.marks.page = page;
    const heldBytes = (pooled ?? payload).length;
    this.space.context.cache.hold(page, heldBytes + PAGE_OVERHEAD_BYTES + page.count * SLOT_OVERHEAD_BYTES);
  }

  private evict(run: Run): void {
    const { marks } = run;
    const page = marks?.page;
    if (!marks || !page) return;
    page.closed = true;
    page.leaving = true;
    if (page.batchedLength < page.length) {
      this.records.markChanged(run, marks);
      this.space.committer.expect(page.length);
    }
    if (page.savedLength < page.length) return;

    this.dropPage(run);
    const untouched = (slot: number): boolean => stateOf(slot) === READY && slot < ONE_RETURN;
    if (!marks.dirty && !marks.large && marks.slots.every(untouched)) {
      run.marks = undefined;
      run.shelf.fold(run);
    } else {
      // An array that has grown has a third to spare, and this is all that an unacked delivery keeps in memory.
      marks.slots = marks.slots.slice();
    }
  }

  private dropPage({ marks }: Run): void {
    if (!marks?.page) return;
    this.space.context.cache.release(marks.page);
    marks.page.free(this.space.context.pool);
    marks.page = undefined;
  }
}
