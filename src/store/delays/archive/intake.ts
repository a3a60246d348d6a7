import { NO_BYTES } from '../../../base/bytes.ts';
import type { Message } from '../../../model/message.ts';
import type { Batch } from '../../commit/batch.ts';
import type { BatchSource } from '../../commit/committer.ts';
import { KIND, keyOf, numberIn, under } from '../../keys.ts';
import { packedSize } from '../../messages/message-format.ts';
import { PAGE_BYTES, scan } from '../../records.ts';
import type { VhostStore } from '../../vhost-store.ts';
import { earlier, NEVER_DUE } from '../delay-records.ts';
import { type Archived, decodePage, ENTRY_HEAD_BYTES, encodePage, writeEntry } from './archive-page.ts';

const ENTRY_OVERHEAD_BYTES = 128;

interface IntakePage {
  readonly id: number;
  entries: Archived[];
}

/** The archive's newest messages, in the order of their arrival. All are in memory, and stored in pages. */
export class Intake implements BatchSource {
  count = 0;
  first = NEVER_DUE;
  private pages: IntakePage[] = [];
  private readonly changed = new Set<IntakePage>();
  /** The bytes of the last page, while it takes more. */
  private buffer = NO_BYTES;
  private length = 0;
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
    return this.pages.length * PAGE_BYTES + this.count * ENTRY_OVERHEAD_BYTES;
  }

  get entries(): Archived[] {
    return this.pages.flatMap(({ entries }) => entries);
  }

  /** Writes nothing. Pages with transient messages only count as due, so that a `take` deletes them. */
  async recover(): Promise<void> {
    await scan(this.store.keyspace, under(keyOf(KIND.delayIntake, this.exchangeId)), (key, payload) => {
      const entries = decodePage(payload).filter(({ durable }) => durable);
      this.pages.push({ id: numberIn(key, 1), entries });
      this.count += entries.length;
      this.first = entries.length > 0 ? entries.reduce(earlier, this.first) : { dueAtMs: 0, id: 0 };
    });
  }

  add(message: Message, head: Pick<Archived, 'dueAtMs' | 'id' | 'durable' | 'hash'>): void {
    const entryBytes = ENTRY_HEAD_BYTES + packedSize(message);
    if (this.length + entryBytes > this.buffer.length) {
      this.buffer = Buffer.allocUnsafeSlow(PAGE_BYTES);
      this.length = 0;
      this.pages.push({ id: head.id, entries: [] });
    }
    const page = this.pages.at(-1) as IntakePage;
    page.entries.push(writeEntry(this.buffer, this.length, message, head));
    this.length += entryBytes;
    this.count++;
    this.first = earlier(this.first, head);
    this.markChanged(page);
    this.store.committer.expect(entryBytes);
  }

  /** Removes the first `most` that are chosen. */
  take(isChosen: (entry: Archived) => boolean, most = Infinity): Archived[] {
    const taken: Archived[] = [];
    this.first = NEVER_DUE;
    for (const page of this.pages) {
      const takenBefore = taken.length;
      const kept = page.entries.filter((entry) => !(taken.length < most && isChosen(entry) && taken.push(entry)));
      this.first = kept.reduce(earlier, this.first);
      page.entries = kept;
      if (taken.length > takenBefore || kept.length === 0) this.markChanged(page);
    }
    if (this.pages.at(-1)?.entries.length === 0) this.buffer = NO_BYTES;
    this.pages = this.pages.filter(({ entries }) => entries.length > 0);
    this.count -= taken.length;
    return taken;
  }

  has(hash: number): boolean {
    return this.pages.some(({ entries }) => entries.some((entry) => entry.hash === hash));
  }

  /** For a deleted exchange, whose records are swept. */
  forgetChanges(): void {
    this.changed.clear();
  }

  writeTo(batch: Batch): void {
    for (const { id, entries } of this.changed) {
      const key = keyOf(KIND.delayIntake, this.exchangeId, id);
      if (entries.length > 0) batch.put(key, encodePage(entries));
      else batch.delete(key);
    }
    this.changed.clear();
  }

  private markChanged(page: IntakePage): void {
    if (this.changed.size === 0) this.store.committer.include(this);
    this.changed.add(page);
  }
}
