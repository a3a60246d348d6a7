import { Deque } from '../../base/deque.ts';
import type { Message } from '../../model/message.ts';
import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { pack, unpack } from './message-format.ts';

interface Entry {
  readonly message: Message;
  readonly id: number;
  /** Under load, most entries are pushed out before a commit writes them. */
  isWritten: boolean;
}

/** The messages that an `x-recent-history` exchange keeps, oldest first. All are in memory, and on disk if it is durable. */
export class RecentMessages implements BatchSource {
  bytes = 0;
  private readonly entries = new Deque<Entry>();
  private readonly store: VhostStore;
  private readonly exchangeId: number;
  private readonly isStored: boolean;

  constructor(store: VhostStore, exchangeId: number, isStored: boolean) {
    this.store = store;
    this.exchangeId = exchangeId;
    this.isStored = isStored;
  }

  get count(): number {
    return this.entries.size;
  }

  all(): Message[] {
    return [...this.entries].map(({ message }) => message);
  }

  load(): Promise<void> {
    return scan(this.store.keyspace, under(keyOf(KIND.recentMessage, this.exchangeId)), (key, payload) =>
      this.keep(unpack(Buffer.from(payload)), numberIn(key, 1), true),
    );
  }

  /** The message is borrowed. */
  add(message: Message): void {
    this.keep(message.detach(), this.store.nextId(), false);
    if (this.isStored) this.store.committer.include(this);
  }

  forgetOldest(): void {
    const oldest = this.entries.shift();
    this.bytes -= oldest?.message.size ?? 0;
    if (oldest?.isWritten) this.store.committer.delete(this.keyOf(oldest.id));
  }

  clear(): void {
    while (this.count > 0) this.forgetOldest();
  }

  writeTo(batch: Batch): void {
    for (let index = this.count - 1; index >= 0; index--) {
      const entry = this.entries.at(index) as Entry;
      if (entry.isWritten) return;
      entry.isWritten = true;
      batch.put(this.keyOf(entry.id), pack(entry.message));
    }
  }

  private keep(message: Message, id: number, isWritten: boolean): void {
    this.entries.push({ message, id, isWritten });
    this.bytes += message.size;
  }

  private keyOf(id: number): Buffer {
    return keyOf(KIND.recentMessage, this.exchangeId, id);
  }
}
