import { PooledValues } from '../../base/buffer-pool.ts';
import { yieldTurn } from '../../base/clock.ts';
import type { StoredRecord } from '../kv/engine.ts';
import { unpack } from '../messages/message-format.ts';
import { readPieces } from '../messages/pieces.ts';
import { DamagedRecord, type DamageListener, verifyChecksum } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { StreamLog } from './log.ts';
import { MAX_PAGE_ENTRIES, StreamPage } from './page.ts';
import { DAMAGED } from './page-cache.ts';
import { offsetIn, pageKey, pagesBetween, pieceKeys } from './records.ts';

/**
 * Brings a stream's messages from the disk into its page cache. It makes one read at a time, each in a turn of its own,
 * so any number of readers that are behind take no more memory, and no more of a turn, than one.
 */
export class Loader {
  private lastRead: Promise<unknown> = Promise.resolve();
  private readonly log: StreamLog;
  private readonly store: VhostStore;
  private readonly onDamage: DamageListener;
  private readonly evict = (page: StreamPage): void => this.log.pages.drop(page);

  constructor(log: StreamLog, store: VhostStore, onDamage: DamageListener) {
    this.log = log;
    this.store = store;
    this.onDamage = onDamage;
  }

  /** Loads a saved message, with up to `pageCount` pages from there on. The cache may evict them in a later turn. */
  loadMessage(offset: number, pageCount: number): Promise<void> {
    return this.inTurn(offset, async () => {
      const { pages } = this.log;
      if (pages.messageAt(offset)) return;
      await this.readPages(offset, pageCount);
      const page = pages.pageAt(offset);
      if (page && !pages.messageAt(offset)) await this.readLarge(page, offset);
    });
  }

  /** As `loadMessage`, for one page and without the body of a large message. */
  loadPage(offset: number): Promise<void> {
    return this.inTurn(offset, () => this.readPages(offset, 1));
  }

  /** The first stored page that starts in this range, unless it is damaged. It does not enter the cache. */
  async peek(from: number, to: number): Promise<StreamPage | undefined> {
    const [record] = await this.store.keyspace.range({ ...pagesBetween(this.log.id, from, to), limit: 1 });
    const page = record && this.parse(record, undefined);
    return page?.isDamaged ? undefined : page;
  }

  private inTurn(offset: number, read: () => Promise<void>): Promise<void> {
    const result = this.lastRead.then(() => (this.isKept(offset) ? read() : undefined));
    this.lastRead = result.catch(() => undefined);
    return result;
  }

  /** What retention or a deletion has taken during a read is missing from the store, which is no damage. */
  private isKept(offset: number): boolean {
    return !this.log.isClosed && offset >= this.log.first.offset;
  }

  private async readPages(offset: number, pageCount: number): Promise<void> {
    const { id, pages } = this.log;
    if (pages.pageAt(offset)) return;
    // LMDB answers without leaving the event loop, so without this a long replay would never let others in.
    await yieldTurn();
    if (!this.isKept(offset)) return;
    const following = await this.readRange(offset, this.log.savedEndOffset, pageCount);
    const nextOffset = following[0] ? offsetIn(following[0]) : this.log.savedEndOffset;
    if (nextOffset > offset) {
      const before = pagesBetween(id, offset - MAX_PAGE_ENTRIES + 1, offset);
      const key = (await this.store.keyspace.keys({ ...before, limit: MAX_PAGE_ENTRIES })).at(-1);
      if (key) await this.readRange(offsetIn(key), offset, 1);
    }
    if (!this.isKept(offset) || pages.pageAt(offset)) return;
    const lostUntil = nextOffset > offset ? nextOffset : await this.pageAfter(offset);
    if (!this.isKept(offset)) return;
    const gap = new StreamPage(offset, this.evict);
    gap.endOffset = Math.min(lostUntil, offset + MAX_PAGE_ENTRIES);
    pages.addLoaded(gap);
    this.onDamage(new DamagedRecord(pageKey(id, offset), 'is missing or damaged'), gap.endOffset - offset);
  }

  /** Caches the sound pages of a range, and returns the keys of all. */
  private async readRange(from: number, to: number, limit: number): Promise<Buffer[]> {
    const { allocate, pooledByValue } = new PooledValues(this.store.context.pool);
    const records = await this.store.keyspace.range({ ...pagesBetween(this.log.id, from, to), limit, allocate });
    for (const record of this.log.isClosed ? [] : records) {
      const page = this.parse(record, pooledByValue.get(record.value));
      if (page && !page.isDamaged) this.log.pages.addLoaded(page);
    }
    return records.map(({ key }) => key);
  }

  private async pageAfter(offset: number): Promise<number> {
    const { id, savedEndOffset } = this.log;
    const [key] = await this.store.keyspace.keys({ ...pagesBetween(id, offset + 1, savedEndOffset), limit: 1 });
    return key ? offsetIn(key) : savedEndOffset;
  }

  private parse({ key, value }: StoredRecord, pooled: Buffer | undefined): StreamPage | undefined {
    try {
      return new StreamPage(offsetIn(key), this.evict).adopt(verifyChecksum(key, value), pooled);
    } catch (error) {
      if (error instanceof DamagedRecord) return undefined;
      throw error;
    }
  }

  private async readLarge(page: StreamPage, offset: number): Promise<void> {
    const { id, pages } = this.log;
    const [packedBytes, atMs] = [page.largeSizeAt(offset) as number, page.storedAtMs(offset)];
    await yieldTurn();
    if (!this.isKept(offset)) return;
    try {
      const packed = await readPieces(this.store.keyspace, pieceKeys(id, offset), packedBytes);
      if (this.isKept(offset)) pages.addLarge(offset, unpack(packed), atMs);
    } catch (error) {
      if (!(error instanceof DamagedRecord)) throw error;
      if (!this.isKept(offset)) return;
      pages.addLarge(offset, DAMAGED, atMs);
      this.onDamage(error, 1);
    }
  }
}
