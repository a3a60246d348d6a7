import { PooledValues } from '../../base/buffer-pool.ts';
import type { Message } from '../../model/message.ts';
import { keyAfter } from '../keys.ts';
import { LargeMessage } from '../messages/large-messages.ts';
import { packedSize } from '../messages/message-format.ts';
import { DamagedRecord, PAGE_BYTES, verifyChecksum } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { DURABLE, LARGE, newEntryState, READY, stateOf, wasDelivered } from './entry-state.ts';
import { MAX_ENTRY_OVERHEAD_BYTES, Page } from './page.ts';
import { Segment, type SegmentList, SegmentState } from './segment.ts';
import { SegmentRecords } from './segment-records.ts';

/** The objects around a page, which count against the budget when there are many small ones. */
const PAGE_OVERHEAD_BYTES = 1280;
/** A tiny page counts for more than it takes, since the heap grows by a multiple of its objects. */
const LEAST_PAGE_BYTES = 4096;
const ENTRY_STATE_BYTES = 16;
const FULL_PAGES_PER_MOVE = 4;

/** Such a message is stored apart, once for all of its queues. */
export const isTooLargeForPage = (packedBytes: number): boolean => MAX_ENTRY_OVERHEAD_BYTES + packedBytes > PAGE_BYTES;

/** The states of a page's first `count` messages, to which nothing has happened. */
export function freshStates(page: Page, count: number, earliestDeadlineMs: number): SegmentState {
  const states = new SegmentState();
  for (let index = 0; index < count; index++) states.entries.push(page.freshEntryAt(index));
  states.unsettled = count;
  states.earliestDeadlineMs = earliestDeadlineMs;
  return states;
}

export interface NewEntry {
  readonly message: Message;
  readonly durable: boolean;
  readonly nowMs: number;
  readonly deadlineMs: number;
}

/** Keeps the bytes of a vhost's queued messages, in memory or on disk. What they mean is the queue's business. */
export class SegmentStore {
  readonly store: VhostStore;
  readonly records: SegmentRecords;
  /** Lets the queues of one fan-out share a large message. */
  private readonly largeByMessage = new WeakMap<Message, LargeMessage>();

  constructor(store: VhostStore) {
    this.store = store;
    this.records = new SegmentRecords(store, (segment) => {
      if (segment.states?.page?.leaving) this.evict(segment);
    });
  }

  /** Adds a ready entry to the end of `tail` or, if that has no room, of a new segment. Returns the segment that took it. */
  append(level: SegmentList, tail: Segment | undefined, entry: NewEntry): Segment {
    const { message, durable, nowMs, deadlineMs } = entry;
    const { cache, pool } = this.store.context;
    const messageBytes = packedSize(message);
    const isLarge = isTooLargeForPage(messageBytes);
    const entryBytes = MAX_ENTRY_OVERHEAD_BYTES + (isLarge ? 0 : messageBytes);

    const segment = tail?.states?.page?.hasRoomFor(entryBytes) ? tail : this.startSegment(level, nowMs);
    const states = segment.states as SegmentState;
    const page = states.page as Page;
    if (page.length + entryBytes > page.bytes.length) {
      // A queue that has just filled a page will fill the next too.
      const filled = segment === tail ? undefined : tail?.states?.page;
      page.grow(filled?.closed === false ? filled.length + entryBytes : page.length + entryBytes, pool);
      cache.hold(page, Math.max(page.bytes.length + PAGE_OVERHEAD_BYTES, LEAST_PAGE_BYTES));
    }
    if (tail && segment !== tail) this.closeFull(tail);

    const flags = (durable ? DURABLE : 0) | (isLarge ? LARGE : 0);
    if (isLarge) this.holdLarge(states, entry, messageBytes);
    page.append(message, flags, nowMs, deadlineMs);
    states.entries.push(newEntryState(flags, isLarge ? 0 : message.bodySize));
    states.unsettled++;
    if (deadlineMs < states.earliestDeadlineMs) states.earliestDeadlineMs = deadlineMs;
    if (durable) {
      this.records.markChanged(segment, states);
      this.store.committer.expect(entryBytes);
    }
    return segment;
  }

  /** Call after an entry's state has changed in a way that a restart must see. */
  entryChanged(segment: Segment, states: SegmentState, index: number): void {
    if (states.entryAt(index) & DURABLE) this.records.markChanged(segment, states);
  }

  releaseLarge(states: SegmentState, index: number): void {
    if (!states.large) return;
    states.large[index]?.release();
    states.large[index] = undefined;
  }

  /** The segment's last message is settled. */
  remove(segment: Segment): void {
    this.drop(segment);
    this.records.markRemoved(segment);
  }

  /** Frees segments whose queue has been purged or deleted. */
  discard(segments: readonly Segment[]): void {
    for (const segment of segments) {
      for (const large of segment.states?.large ?? []) large?.release();
      this.drop(segment);
    }
    this.records.freeLater(segments.filter((segment) => segment.home !== 'memory'));
  }

  /** Takes a segment whose page cannot be read out of service. Its records stay. */
  setAside(segment: Segment): void {
    this.records.markSetAside(segment);
    this.drop(segment);
  }

  /** Lets go of a segment's memory and leaves the disk as it is. */
  drop(segment: Segment): void {
    this.dropPage(segment);
    segment.gone = true;
    segment.states = undefined;
  }

  /** Whether the segment's messages may have been delivered before a crash. */
  maybeDelivered(segment: Segment): boolean {
    return segment.id < this.store.suspectBelowId;
  }

  /**
   * Reads the pages of segments that follow each other in one priority level and are stored alike. The first is sure to be in
   * memory afterwards, unless it has gone; the others come along if they can. Throws if the first is damaged.
   */
  async load(segments: readonly [Segment, ...Segment[]]): Promise<void> {
    const keys = segments.map((segment) => this.records.pageKey(segment));
    // Fresh buffers, and collecting them, would take 5% of a drain. Those that no page takes over are garbage.
    const { allocate, pooledByValue } = new PooledValues(this.store.context.pool);
    const range = { from: keys[0] as Buffer, to: keyAfter(keys.at(-1) as Buffer), limit: segments.length, allocate };
    const records = await this.store.keyspace.range(range);
    segments.forEach((segment, index) => {
      if (segment.gone || segment.states?.page) return;
      const key = keys[index] as Buffer;
      const record = records[index]?.key.equals(key) ? records[index] : records.find((other) => other.key.equals(key));
      try {
        this.install(segment, verifyChecksum(key, record?.value), pooledByValue.get(record?.value));
      } catch (error) {
        if (index === 0 || !(error instanceof DamagedRecord)) throw error;
      }
    });
  }

  /** Gives a recovered segment the page that the journal has held for it. Call `cachePage` once writing is allowed. */
  journaledPage(segment: Segment, payload: Buffer): Page {
    const page = new Page(() => this.evict(segment));
    page.adopt(payload);
    page.batchedLength = 0;
    page.savedLength = 0;
    page.journaledCount = page.count;
    return page;
  }

  cachePage(page: Page, heldBytes = page.length): void {
    this.store.context.cache.hold(page, heldBytes + PAGE_OVERHEAD_BYTES + page.count * ENTRY_STATE_BYTES);
  }

  /** Full pages leave the journal several at a time, since neighbours change the same leaves of the engine's tree. */
  private closeFull(segment: Segment): void {
    const page = segment.states?.page;
    if (!page) return;
    page.closed = true;
    const journaled: Segment[] = [];
    for (let each: Segment | undefined = segment; each?.states?.page?.journaledCount; each = each.previous) {
      journaled.push(each);
    }
    if (journaled.length < FULL_PAGES_PER_MOVE) return;
    for (const each of journaled) this.records.markFinished(each, each.states as SegmentState);
  }

  private startSegment(level: SegmentList, nowMs: number): Segment {
    const segment = new Segment(this.store.nextId(), level, Math.floor(nowMs / 1000));
    segment.states = new SegmentState();
    segment.states.page = new Page(() => this.evict(segment));
    return segment;
  }

  private holdLarge(states: SegmentState, { message, durable }: NewEntry, messageBytes: number): void {
    let large = this.largeByMessage.get(message);
    if (!large || large.holders === 0) {
      const sizes = { packedSize: messageBytes, bodySize: message.bodySize };
      large = new LargeMessage(this.store, this.store.nextId(), sizes, message.detach());
      this.largeByMessage.set(message, large);
    }
    large.holders++;
    if (durable) large.save();
    states.large ??= [];
    states.large[states.entries.length] = large;
  }

  private install(segment: Segment, payload: Buffer, pooled: Buffer | undefined): void {
    const page = new Page(() => this.evict(segment));
    page.adopt(payload, pooled);
    segment.states ??= freshStates(page, segment.ready, segment.dueAtMs);
    segment.states.page = page;
    this.cachePage(page, (pooled ?? payload).length);
  }

  private evict(segment: Segment): void {
    const { states } = segment;
    const page = states?.page;
    if (!states || !page) return;
    page.closed = true;
    page.leaving = true;
    if (page.batchedLength < page.length) {
      this.records.markFinished(segment, states);
      this.store.committer.expect(page.length);
    }
    if (page.savedLength < page.length) return;

    this.dropPage(segment);
    const untouched = (entry: number): boolean => stateOf(entry) === READY && !wasDelivered(entry);
    if (!states.dirty && !segment.journaledWith && !states.large && states.entries.every(untouched)) {
      segment.states = undefined;
      segment.level.fold(segment);
    } else {
      // An array that has grown has a third to spare, and this is all that an unacked delivery keeps in memory.
      states.entries = states.entries.slice();
    }
  }

  private dropPage({ states }: Segment): void {
    if (!states?.page) return;
    this.store.context.cache.release(states.page);
    states.page.free(this.store.context.pool);
    states.page = undefined;
  }
}
