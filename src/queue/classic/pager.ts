import { yieldTurn } from '../../base/clock.ts';
import type { Message } from '../../model/message.ts';
import type { LargeMessage } from '../../store/messages/large-messages.ts';
import { DamagedRecord } from '../../store/records.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { SegmentStore } from '../../store/segments/segment-store.ts';

/** Pages read in one go for a reader that goes in order. */
const MOST_READ_AHEAD_SEGMENTS = 64;
/** The share of the cache that may be filled while a queue uses up one read. Beyond it, pages are evicted unused. */
const MOST_CACHE_TURNOVER = 1 / 2;

export interface PagerListener {
  /** Something has been loaded, or can be asked for again. */
  wake(): void;
  /** The segment's page is damaged or, with `index`, one large message of it. */
  damaged(error: DamagedRecord, segment: Segment, index: number | undefined): void;
}

/** Brings a queue's messages back from the disk. A miss starts the read, and the queue is woken when it has ended. */
export class Pager {
  private reading: Set<Segment | LargeMessage> | undefined = undefined;
  private readAheadSegments = 1;
  private admittedAtLastRead = 0;
  private readonly segments: SegmentStore;
  private readonly listener: PagerListener;

  constructor(segments: SegmentStore, listener: PagerListener) {
    this.segments = segments;
    this.listener = listener;
  }

  /** The segment's states, if its page is in memory. `follows` says which of the next segments are worth reading too. */
  open(segment: Segment, follows: (next: Segment) => boolean = always): SegmentState | undefined {
    if (segment.states?.page) return segment.states;
    if (!this.reading?.has(segment)) this.readPages(segment, follows);
    return undefined;
  }

  /** The message borrows its page. */
  message(segment: Segment, index: number): Message | undefined {
    const states = this.open(segment);
    const message = states?.messageAt(index);
    const large = message ? undefined : states?.large?.[index];
    if (large && !this.reading?.has(large)) this.readLarge(large, segment, index);
    return message;
  }

  /** Kept out of `open`, because a function that contains a closure allocates on every call, also on a hit. */
  private readPages(segment: Segment, follows: (next: Segment) => boolean): void {
    segment.level.unfold(segment);
    const mostSegments = this.adaptReadAhead();
    const segments: [Segment, ...Segment[]] = [segment];
    for (let next = segment.next; next && segments.length < mostSegments; next = next.next) {
      if (next.states?.page || next.home !== segment.home || !follows(next)) break;
      segment.level.unfold(next);
      segments.push(next);
    }
    this.read(segment, segment, undefined, () => this.segments.load(segments));
  }

  /** One fast reader gets many pages at a time, and each of a thousand gets one. */
  private adaptReadAhead(): number {
    const { admittedBytes, limitBytes } = this.segments.store.context.cache;
    const turnover = (admittedBytes - this.admittedAtLastRead) / limitBytes;
    this.admittedAtLastRead = admittedBytes;
    if (turnover > MOST_CACHE_TURNOVER) this.readAheadSegments = Math.ceil(this.readAheadSegments / 2);
    else if (2 * turnover < MOST_CACHE_TURNOVER) this.readAheadSegments *= 2;
    this.readAheadSegments = Math.min(this.readAheadSegments, MOST_READ_AHEAD_SEGMENTS);
    return this.readAheadSegments;
  }

  /** Reads a large body together with its page. Read apart into a small cache, they would evict each other for ever. */
  private readLarge(large: LargeMessage, segment: Segment, index: number): void {
    const loadPage = (): Promise<void> | undefined =>
      segment.gone || segment.states?.page ? undefined : this.segments.load([segment]);
    this.read(large, segment, index, () => large.load(loadPage));
  }

  private read(
    what: Segment | LargeMessage,
    segment: Segment,
    index: number | undefined,
    load: () => Promise<void>,
  ): void {
    const { store } = this.segments;
    const reading = this.reading ?? new Set();
    this.reading = reading.add(what);
    const done = store.pacer.keepingTurn(() => {
      reading.delete(what);
      this.listener.wake();
    });
    const read = async (): Promise<void> => {
      // LMDB answers without leaving the event loop, so without this a long drain would never let others in.
      await yieldTurn();
      if (store.closed) return;
      try {
        await load();
      } catch (error) {
        if (!(error instanceof DamagedRecord)) throw error;
        // What was settled during the read may be gone from the store, which is no damage.
        const stillWanted = index === undefined ? !segment.gone : segment.states?.large?.[index] === what;
        if (stillWanted) this.listener.damaged(error, segment, index);
      }
      store.context.tasks.now(done);
    };
    store.readInBackground(read(), done);
  }
}

const always = (): boolean => true;
