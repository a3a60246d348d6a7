import { pieceCount, putPieces, readPieces } from '../../messages/pieces.ts';
import { PAGE_BYTES, verifyChecksum } from '../../records.ts';
import type { VhostStore } from '../../vhost-store.ts';
import { compareDue, type DuePlace, NEVER_DUE } from '../delay-records.ts';
import { inDueOrder } from '../due-order.ts';
import { type Archived, decodePage, encodePage } from './archive-page.ts';
import {
  addSlots,
  encodeIdTable,
  idTableKey,
  pagesWith,
  RunHead,
  runHeadKey,
  runPageKey,
  slotCountOf,
  withoutEmptyPages,
} from './run-format.ts';

function toPages(entries: Archived[]): Archived[][] {
  const pages: Archived[][] = [];
  let room = 0;
  for (const entry of inDueOrder(entries)) {
    if (entry.end - entry.start > room) {
      pages.push([]);
      room = PAGE_BYTES;
    }
    pages.at(-1)?.push(entry);
    room -= entry.end - entry.start;
  }
  return pages;
}

/** Pages of delayed messages in due order, written once. Messages only ever leave, and the run goes with the last. */
export class SortedRun {
  /** Of the pending messages. */
  count = 0;
  /** The first page that has entries, or `head.pageCount`. */
  firstPage = 0;
  first = NEVER_DUE;
  heapPosition = -1;
  readonly head: RunHead;
  private idTable: Buffer;
  /** The pages that a read of the engine may not show yet. */
  private readonly unsaved = new Map<number, Buffer>();
  private readonly store: VhostStore;
  private readonly exchangeId: number;
  private readonly id: number;

  private constructor(store: VhostStore, exchangeId: number, id: number, head: RunHead, idTable: Buffer) {
    this.store = store;
    this.exchangeId = exchangeId;
    this.id = id;
    this.head = head;
    this.idTable = idTable;
    for (let page = 0; page < head.pageCount; page++) this.count += this.pendingIn(page);
    this.findFirst();
    this.trimIdTable();
  }

  /** The entries come in the order of their ids, and have to fit in `MOST_PAGES`. */
  static write(store: VhostStore, exchangeId: number, entries: Archived[]): SortedRun {
    const pages = toPages(entries);
    const head = RunHead.empty(pages.length);
    const slots: number[] = [];
    for (const [page, each] of pages.entries()) {
      head.describe(page, each);
      addSlots(slots, page, each);
    }
    const run = new SortedRun(store, exchangeId, store.nextId(), head, encodeIdTable(slots));
    head.tableBytes = run.idTable.length;
    store.committer.put(runHeadKey(exchangeId, run.id), head.bytes);
    for (const [page, each] of pages.entries()) run.putPage(page, each);
    putPieces(store.committer, idTableKey(exchangeId, run.id), run.idTable);
    return run;
  }

  static async recover(store: VhostStore, exchangeId: number, id: number, head: RunHead): Promise<SortedRun> {
    const idTable = await readPieces(store.keyspace, idTableKey(exchangeId, id), head.tableBytes);
    return new SortedRun(store, exchangeId, id, head, idTable);
  }

  get isEmpty(): boolean {
    return this.firstPage === this.head.pageCount;
  }

  /** Transient messages from before this start are not pending. */
  pendingIn(page: number): number {
    return this.id < this.store.startId ? this.head.durableCountOf(page) : this.head.countOf(page);
  }

  /** The first page that can hold an entry at this place or after it. */
  pageOf(place: DuePlace): number {
    let found = this.firstPage;
    for (let page = found; page < this.head.pageCount; page++) {
      if (this.head.countOf(page) === 0) continue;
      if (compareDue(this.head.firstOf(page), place) > 0) break;
      found = page;
    }
    return found;
  }

  pagesWith(hash: number): number[] {
    return pagesWith(this.idTable, hash);
  }

  /** Calls `use` with the page's pending entries as they are at that moment. Throws if the page is damaged. */
  async read<Result>(page: number, use: (entries: Archived[]) => Result): Promise<Result> {
    const key = runPageKey(this.exchangeId, this.id, page);
    for (let count = this.head.countOf(page); count > 0; count = this.head.countOf(page)) {
      const unsaved = this.unsaved.get(page);
      const value = unsaved ?? (await this.store.keyspace.get(key));
      // Every change lowers the count.
      if (count !== this.head.countOf(page)) continue;
      const entries = decodePage(unsaved ?? verifyChecksum(key, value));
      return use(this.id < this.store.startId ? entries.filter(({ durable }) => durable) : entries);
    }
    return use([]);
  }

  /** `entries` are fewer than the page has. */
  keepOnly(page: number, entries: readonly Archived[]): void {
    const { head, exchangeId, id } = this;
    const { committer } = this.store;
    this.count -= this.pendingIn(page) - entries.length;
    head.describe(page, entries);
    this.findFirst();
    if (entries.length > 0) {
      this.putPage(page, entries);
    } else {
      committer.delete(runPageKey(exchangeId, id, page));
      this.trimIdTable();
    }
    if (!this.isEmpty) {
      committer.put(runHeadKey(exchangeId, id), head.bytes);
      return;
    }
    committer.delete(runHeadKey(exchangeId, id));
    for (let index = 0; index < pieceCount(head.tableBytes); index++)
      committer.delete(idTableKey(exchangeId, id)(index));
  }

  private putPage(page: number, entries: readonly Archived[]): void {
    const { committer, context } = this.store;
    const bytes = context.pool.take(entries.reduce((sum, { start, end }) => sum + end - start, 0));
    const payload = bytes.subarray(0, encodePage(entries, bytes));
    this.unsaved.set(page, payload);
    committer.put(runPageKey(this.exchangeId, this.id, page), payload);
    committer.whenCommitted(committer.pendingBatch, () => {
      if (this.unsaved.get(page) === payload) this.unsaved.delete(page);
      context.pool.give(bytes);
    });
  }

  private findFirst(): void {
    while (!this.isEmpty && this.head.countOf(this.firstPage) === 0) this.firstPage++;
    if (!this.isEmpty) this.first = this.head.firstOf(this.firstPage);
  }

  private trimIdTable(): void {
    if (2 * this.count < slotCountOf(this.idTable)) this.idTable = withoutEmptyPages(this.idTable, this.head);
  }
}
