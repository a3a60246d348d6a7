import type { Message } from '../../model/message.ts';
import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import { pack, packedSize } from '../messages/message-format.ts';
import { putPieces } from '../messages/pieces.ts';
import { type DamageListener, encodeJson, PAGE_BYTES } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { Loader } from './loader.ts';
import { BYTE_COUNT_WRAP, bytesBetween, isLarge, type Position, StreamPage, storedSize } from './page.ts';
import { PageCache } from './page-cache.ts';
import { pageKey, pieceKeys, type StreamState, stateKey } from './records.ts';
import { Sweeper } from './sweeper.ts';

export interface LogListener {
  /** More messages are on disk. */
  saved(): void;
  readonly damaged: DamageListener;
}

/** A stream's first page starts small, since it may never fill. */
const FIRST_PAGE_BYTES = 512;

/**
 * The messages of one stream, numbered from 0 without gaps. They are added at the end and dropped from the start.
 * Memory holds the two positions and some pages, and nothing that grows with the length.
 */
export class StreamLog implements BatchSource {
  readonly id: number;
  readonly pages: PageCache;
  readonly loader: Loader;
  /** The oldest message that is kept, or the end if there is none. */
  first: Position = { offset: 0, atMs: 0, bytes: 0, bodyBytes: 0 };
  /** Every message before this is on disk. No reader may go further. */
  savedEnd: Position = this.first;
  isClosed = false;
  private readonly last = { ...this.first };
  /** The page that takes the next message. */
  private tail: StreamPage | undefined = undefined;
  /** The pages that have changed since the last batch was built. */
  private changed: StreamPage[] = [];
  private readonly sweeper: Sweeper;
  private readonly store: VhostStore;
  private readonly listener: LogListener;
  /** A page that has grown since it was saved stays. It enters the cache again at its next commit. */
  private readonly evict = (page: StreamPage): void => {
    if (page.endOffset > this.savedEndOffset) return;
    if (page === this.tail) this.tail = undefined;
    this.pages.drop(page);
  };

  constructor(id: number, store: VhostStore, listener: LogListener) {
    this.id = id;
    this.store = store;
    this.listener = listener;
    this.pages = new PageCache(store.context);
    this.loader = new Loader(this, store, listener.damaged);
    this.sweeper = new Sweeper(this, store);
  }

  /** Where the next message goes, with the time of the newest. The object changes with each message. */
  get end(): Position {
    return this.last;
  }

  get savedEndOffset(): number {
    return this.savedEnd.offset;
  }

  get count(): number {
    return this.last.offset - this.first.offset;
  }

  /** What the kept messages count towards `x-max-length-bytes`. */
  get storedBytes(): number {
    return bytesBetween(this.first.bytes, this.last.bytes);
  }

  get bodyBytes(): number {
    return bytesBetween(this.first.bodyBytes, this.last.bodyBytes);
  }

  restore({ first, end }: StreamState): void {
    this.first = first;
    Object.assign(this.last, end);
    this.savedEnd = end;
  }

  /** Frees what a crash has left before the first message. */
  start(): void {
    if (this.first.offset > 0) this.sweeper.run();
  }

  append(message: Message, nowMs: number): void {
    const { last } = this;
    const { committer, context } = this.store;
    const packedBytes = packedSize(message);
    // The wall clock may have been set back while the broker was down.
    last.atMs = Math.max(last.atMs, Math.floor(nowMs));
    if (this.count === 0) this.first = { ...last };
    const page = this.tail?.hasRoomFor(packedBytes) ? this.tail : this.beginPage();
    page.append(message, packedBytes, last.atMs, context.pool);
    if (this.changed.length === 0) committer.include(this);
    if (this.changed.at(-1) !== page) this.changed.push(page);
    if (isLarge(packedBytes)) putPieces(committer, pieceKeys(this.id, last.offset), pack(message));
    else committer.expect(packedBytes);
    last.offset++;
    last.bytes += storedSize(packedBytes);
    last.bodyBytes += message.bodySize;
  }

  /** Drops the messages before a position that is at most `savedEndOffset`. Returns how many they were. */
  dropBefore(position: Position): number {
    const count = position.offset - this.first.offset;
    if (count <= 0 || this.isClosed) return 0;
    this.first = position;
    // The newest page is deleted with its last message, so it must take no more.
    if (this.count === 0) this.tail = undefined;
    this.store.committer.includeLater(this);
    this.sweeper.run();
    return count;
  }

  writeTo(batch: Batch): void {
    if (this.isClosed) return;
    const { id, first, changed } = this;
    const end = { ...this.last };
    this.changed = [];
    for (const page of changed) batch.put(pageKey(id, page.firstOffset), page.payload);
    batch.put(stateKey(id), encodeJson({ first, end } satisfies StreamState));
    if (changed.length > 0) batch.whenCommitted(() => this.saved(changed, end));
  }

  /** Frees its memory, and writes nothing more. */
  close(): void {
    this.isClosed = true;
    this.tail = undefined;
    this.changed = [];
    this.pages.clear();
  }

  private beginPage(): StreamPage {
    this.last.bytes %= BYTE_COUNT_WRAP;
    this.last.bodyBytes %= BYTE_COUNT_WRAP;
    const { offset, bytes, bodyBytes } = this.last;
    const expectedBytes = this.tail ? PAGE_BYTES : FIRST_PAGE_BYTES;
    this.tail = new StreamPage(offset, this.evict).begin(bytes, bodyBytes, expectedBytes, this.store.context.pool);
    this.pages.addUnsaved(this.tail);
    return this.tail;
  }

  private saved(pages: readonly StreamPage[], end: Position): void {
    if (this.isClosed) return;
    this.savedEnd = end;
    for (const page of pages) this.pages.saved(page);
    this.listener.saved();
  }
}
