import { Deque } from '../../base/deque.ts';
import type { Message } from '../../model/message.ts';
import type { StoreContext } from '../context.ts';
import type { Cached } from '../messages/message-cache.ts';
import { MAX_PAGE_ENTRIES, type StreamPage } from './page.ts';

/** What stands in for a message that cannot be read. */
export const DAMAGED = Symbol('damaged');

/** A reader that is further behind the end than this reads from the disk. */
const MOST_RECENT_PAGES = 256;
/** The objects of a page or a large message, beside its bytes. */
const OVERHEAD_BYTES = 400;

interface LargeEntry extends Cached {
  readonly message: Message | typeof DAMAGED;
  readonly atMs: number;
}

/**
 * The part of one stream that is in memory. Pages that have just been written count towards the message cache, and
 * stay while a reader near the end needs them. What is read back from the disk counts towards the replay cache, so a
 * reader far behind evicts neither those nor the pages of other queues.
 */
export class PageCache {
  /** By their first offsets. */
  private readonly pages = new Map<number, StreamPage>();
  /** Those of them that came from the disk. */
  private readonly loaded = new Set<StreamPage>();
  private readonly large = new Map<number, LargeEntry>();
  /** Written since the start and on disk, oldest first. Some may have been evicted. */
  private readonly recent = new Deque<StreamPage>();
  private lastUsed: StreamPage | undefined = undefined;
  private readonly context: StoreContext;

  constructor(context: StoreContext) {
    this.context = context;
  }

  /** A reader at or after this offset needs no disk. */
  get recentFromOffset(): number {
    return this.recent.first()?.firstOffset ?? Infinity;
  }

  pageAt(offset: number): StreamPage | undefined {
    const { lastUsed } = this;
    if (lastUsed && offset >= lastUsed.firstOffset && offset < lastUsed.endOffset) return lastUsed;
    for (let first = offset; first > offset - MAX_PAGE_ENTRIES && first >= 0; first--) {
      const page = this.pages.get(first);
      if (!page) continue;
      this.lastUsed = page;
      return offset < page.endOffset ? page : undefined;
    }
    return undefined;
  }

  /** Undefined if it has to be loaded first. The message borrows its page. */
  messageAt(offset: number): Message | typeof DAMAGED | undefined {
    const page = this.pageAt(offset);
    return page?.isDamaged ? DAMAGED : (page?.messageAt(offset) ?? this.large.get(offset)?.message);
  }

  /** Only for a message that `messageAt` has just given. */
  storedAtMs(offset: number): number {
    return this.large.get(offset)?.atMs ?? (this.pageAt(offset) as StreamPage).storedAtMs(offset);
  }

  /** The page is in no budget until it is `saved`. The group commit bounds how many such there are. */
  addUnsaved(page: StreamPage): void {
    this.pages.set(page.firstOffset, page);
  }

  saved(page: StreamPage): void {
    this.context.cache.hold(page, page.memoryBytes + OVERHEAD_BYTES);
    if (this.recent.last() !== page) this.recent.push(page);
  }

  addLoaded(page: StreamPage): void {
    const known = this.pages.get(page.firstOffset);
    // The newest page may have grown since either of the two was read.
    if (known && known.endOffset >= page.endOffset) {
      page.free(this.context.pool);
      return;
    }
    if (known) this.drop(known);
    this.pages.set(page.firstOffset, page);
    this.context.replayCache.hold(page, page.memoryBytes + OVERHEAD_BYTES);
    this.loaded.add(page);
  }

  addLarge(offset: number, message: Message | typeof DAMAGED, atMs: number): void {
    const evict = (): void => void this.large.delete(offset);
    const entry: LargeEntry = { message, atMs, evict, cachedBytes: 0, previous: undefined, next: undefined };
    this.large.set(offset, entry);
    this.context.replayCache.hold(entry, (message === DAMAGED ? 0 : message.size) + OVERHEAD_BYTES);
  }

  /** Lets go of the recent pages that end at or before the offset, but for the newest, which may still grow. */
  releaseRecent(offset: number): void {
    const { recent } = this;
    while (recent.size > MOST_RECENT_PAGES || (recent.size > 1 && (recent.first() as StreamPage).endOffset <= offset)) {
      this.drop(recent.shift() as StreamPage);
    }
  }

  has(page: StreamPage): boolean {
    return this.pages.get(page.firstOffset) === page;
  }

  drop(page: StreamPage): void {
    if (!this.has(page)) return;
    const { cache, replayCache, pool } = this.context;
    (this.loaded.delete(page) ? replayCache : cache).release(page);
    this.pages.delete(page.firstOffset);
    this.lastUsed = undefined;
    page.free(pool);
  }

  clear(): void {
    for (const page of this.pages.values()) this.drop(page);
    for (const entry of this.large.values()) this.context.replayCache.release(entry);
    this.large.clear();
  }
}
