import { Multimap } from '../../base/multimap.ts';
import { propertyOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { packedSize } from '../messages/message-format.ts';
import type { DamageListener } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { DelayArchive, MOST_ARCHIVED_BYTES } from './archive/archive.ts';
import { DelayIndex, type IdLookup } from './delay-index.ts';
import { compareDue, type Delayed, type DuePlace, START } from './delay-records.ts';
import { mergeByDue } from './due-order.ts';

/** The index of fewer messages has so few pages that a commit can change them all. */
export const ARCHIVE_FROM_COUNT = 4096;
/** A message with a shorter delay would leave the archive too soon to gain from it. */
export const ARCHIVE_FROM_DELAY_MS = 30_000;
/** Messages move to the index this long before their turn, so that none waits for the disk. */
const PROMOTION_LEAD_MS = 1000;

/** All the pending messages of one delayed exchange. They fall due from the index, and many wait in the archive first. */
export class PendingDelays {
  readonly index: DelayIndex;
  readonly archive: DelayArchive;
  private mayArchive = false;
  /** The open lookups by message id. Such a message goes to the index, where they see it. */
  private readonly lookups = new Multimap<string | undefined, object>();
  private readonly store: VhostStore;

  constructor(store: VhostStore, exchangeId: number, onDamage: DamageListener) {
    this.store = store;
    this.index = new DelayIndex(store, exchangeId, onDamage);
    this.archive = new DelayArchive(store, exchangeId, this.index, onDamage);
  }

  get count(): number {
    return this.index.count + this.archive.count;
  }

  /** When to call `archive.promote`. While the index is behind with earlier messages, the archive waits for it. */
  get promotionAtMs(): number {
    const atMs = this.archive.first.dueAtMs - PROMOTION_LEAD_MS;
    return atMs <= this.index.nextDueAtMs ? atMs : Infinity;
  }

  async recover(): Promise<void> {
    await this.index.recover();
    await this.archive.recover();
  }

  /** `dueAtMs` is a whole number. */
  add(message: Message, dueAtMs: number, delayMs: number, durable: boolean): void {
    const messageId = propertyOf(message, 'messageId');
    const isFar = delayMs >= ARCHIVE_FROM_DELAY_MS && this.count >= ARCHIVE_FROM_COUNT;
    if (isFar) this.mayArchive ||= this.store.context.features.isAvailable('delay-archive');
    if (
      isFar &&
      this.mayArchive &&
      packedSize(message) <= MOST_ARCHIVED_BYTES &&
      (this.lookups.size === 0 || this.lookups.get(messageId).size === 0)
    ) {
      this.archive.add(message, messageId, dueAtMs, durable);
    } else {
      this.index.add(message, messageId, dueAtMs, durable);
    }
  }

  async lookUp(messageId: string): Promise<IdLookup> {
    const lookup = {};
    this.lookups.add(messageId, lookup);
    try {
      await this.archive.promoteWithId(messageId);
      const { pending, close } = await this.index.lookUp(messageId);
      return {
        pending,
        close: (): void => {
          this.lookups.delete(messageId, lookup);
          close();
        },
      };
    } catch (error) {
      this.lookups.delete(messageId, lookup);
      throw error;
    }
  }

  /** Visits the messages that come after a place, in due order, until `visit` returns false. */
  browse(visit: (entry: Delayed) => boolean | Promise<boolean>, after: DuePlace = START): Promise<void> {
    const sources = [{ firstDueAtMs: 0, slices: this.index.slices(after) }, ...this.archive.sources(after)];
    return mergeByDue(
      sources,
      this.store.context.tasks.pacer,
      (entry) => compareDue(entry, after) <= 0 || visit(entry),
    );
  }

  close(): void {
    this.archive.close();
    this.index.close();
  }

  delete(): void {
    this.archive.delete();
    this.index.delete();
  }
}
