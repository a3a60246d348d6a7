import { NO_BYTES } from '../../../base/bytes.ts';
import type { Message } from '../../../model/message.ts';
import type { Batch } from '../../commit/batch.ts';
import type { BatchSource } from '../../commit/committer.ts';
import { KIND, keyOf, numberIn, under } from '../../keys.ts';
import { packedSize } from '../../messages/message-format.ts';
import { PAGE_BYTES, scan } from '../../records.ts';
import type { VhostStore } from '../../vhost-store.ts';
import { earlier, NEVER_DUE, START } from '../delay-records.ts';
import { type Archived, decodePage, ENTRY_HEAD_BYTES, type EntryHead } from './archive-page.ts';
import { IntakePage } from './intake-page.ts';

/** A page's objects, and the hashes of as many small messages as it can hold. */
const PAGE_OVERHEAD_BYTES = 4096;

/** The archive's newest messages, in the order of their arrival. All are in memory, and stored in pages. */
export class Intake implements BatchSource {
  count = 0;
  first = NEVER_DUE;
  private pages: IntakePage[] = [];
  private readonly changed = new Set<IntakePage>();
  /** The pool's buffers that pages have left. Taken entries borrow them, so use those at once. */
  private readonly vacated: Buffer[] = [];
  private readonly store: VhostStore;
  private readonly exchangeId: number;

  constructor(store: VhostStore, exchangeId: number) {
    this.store = store;
    this.exchangeId = exchangeId;
  }

  get pageCount(): number {
    return this.pages.length;
  }

  get memoryBytes(): number {
    return this.pages.length * (PAGE_BYTES + PAGE_OVERHEAD_BYTES);
  }

  /** With bytes of their own. */
  get entries(): Archived[] {
    return this.pages.flatMap(({ payload }) => decodePage(Buffer.from(payload)));
  }

  /** Writes nothing. Pages with transient messages only count as due, so that `takeDue` deletes them. */
  async recover(): Promise<void> {
    await scan(this.store.keyspace, under(keyOf(KIND.delayIntake, this.exchangeId)), (key, payload) => {
      const page = new IntakePage(numberIn(key, 1), NO_BYTES);
      page.replaceWith(
        decodePage(payload).filter(({ durable }) => durable),
        this.newBuffer(),
      );
      if (page.isEmpty) page.first = START;
      this.pages.push(page);
      this.count += page.hashes.length;
      this.first = earlier(this.first, page.first);
    });
  }

  add(message: Message, head: EntryHead): void {
    const entryBytes = ENTRY_HEAD_BYTES + packedSize(message);
    if (!this.pages.at(-1)?.hasRoomFor(entryBytes)) this.pages.push(new IntakePage(head.id, this.newBuffer()));
    const page = this.pages.at(-1) as IntakePage;
    page.add(message, head);
    this.count++;
    this.first = earlier(this.first, head);
    this.markChanged(page);
    this.store.committer.expect(entryBytes);
  }

  /** Removes the first `most` that are due by then. */
  takeDue(untilMs: number, most: number): Archived[] {
    const pages = this.pages.filter(({ first }) => first.dueAtMs <= untilMs);
    return this.take(pages, ({ dueAtMs }) => dueAtMs <= untilMs, most);
  }

  /** Removes the first `most` whose message id has this hash. */
  takeWith(hash: number, most: number): Archived[] {
    const pages = this.pages.filter(({ hashes }) => hashes.includes(hash));
    return this.take(pages, (entry) => entry.hash === hash, most);
  }

  /** For a deleted exchange, whose records are swept. */
  forgetChanges(): void {
    this.changed.clear();
  }

  writeTo(batch: Batch): void {
    for (const page of this.changed) {
      const key = keyOf(KIND.delayIntake, this.exchangeId, page.id);
      if (page.isEmpty) batch.delete(key);
      else batch.put(key, page.payload);
    }
    this.changed.clear();
    this.freeVacated();
  }

  private freeVacated(): void {
    for (const bytes of this.vacated.splice(0)) this.store.context.pool.give(bytes);
  }

  /** A fresh one would live long enough to set off full collections. */
  private newBuffer(): Buffer {
    return this.store.context.pool.take(PAGE_BYTES);
  }

  private take(from: readonly IntakePage[], isChosen: (entry: Archived) => boolean, most: number): Archived[] {
    const taken: Archived[] = [];
    if (from.length === 0) return taken;
    this.freeVacated();
    for (const page of from) {
      if (taken.length === most) break;
      const kept = decodePage(page.payload).filter(
        (entry) => !(taken.length < most && isChosen(entry) && taken.push(entry)),
      );
      this.vacated.push(page.bytes);
      page.replaceWith(kept, kept.length > 0 ? this.newBuffer() : NO_BYTES);
      this.markChanged(page);
    }
    // Not by `isEmpty`: a page that was recovered empty stays until its record is deleted.
    this.pages = this.pages.filter(({ first }) => first.dueAtMs !== Infinity);
    this.first = this.pages.reduce((first, page) => earlier(first, page.first), NEVER_DUE);
    this.count -= taken.length;
    return taken;
  }

  private markChanged(page: IntakePage): void {
    if (this.changed.size === 0) this.store.committer.include(this);
    this.changed.add(page);
  }
}
