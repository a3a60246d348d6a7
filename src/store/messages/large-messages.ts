import type { Message } from '../../model/message.ts';
import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { Cached } from './message-cache.ts';
import { pack, unpack } from './message-format.ts';
import { type PieceKey, pieceCount, putPieces, readPieces } from './pieces.ts';

export interface Sizes {
  readonly packedSize: number;
  readonly bodySize: number;
}

/** A message that does not fit in a page. It is stored once, in pieces, however many queues hold it. */
export class LargeMessage implements Cached, BatchSource {
  readonly id: number;
  readonly bodySize: number;
  /** Undefined while it is on disk only. */
  message: Message | undefined = undefined;
  holders = 0;
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  private stage: 'unsaved' | 'wanted' | 'batched' | 'saved';
  private leaving = false;
  private readonly packedSize: number;
  private readonly store: VhostStore;
  private readonly pieceKey: PieceKey = (index) => keyOf(KIND.largePiece, this.id, index);

  constructor(store: VhostStore, id: number, sizes: Sizes, message?: Message) {
    this.store = store;
    this.id = id;
    this.packedSize = sizes.packedSize;
    this.bodySize = sizes.bodySize;
    this.stage = message ? 'unsaved' : 'saved';
    if (message) this.keep(message);
  }

  static async recover(store: VhostStore): Promise<Map<number, LargeMessage>> {
    const found = new Map<number, LargeMessage>();
    await scan(store.keyspace, under(keyOf(KIND.largeHead)), (key, payload) => {
      const id = numberIn(key, 0);
      found.set(id, new LargeMessage(store, id, decodeJson<Sizes>(payload)));
    });
    return found;
  }

  save(): void {
    if (this.stage !== 'unsaved') return;
    this.stage = 'wanted';
    this.store.committer.include(this);
    this.store.committer.expect(this.packedSize);
  }

  writeTo(batch: Batch): void {
    if (!this.message) return;
    this.stage = 'batched';
    batch.put(keyOf(KIND.largeHead, this.id), encodeJson({ packedSize: this.packedSize, bodySize: this.bodySize }));
    putPieces(batch, this.pieceKey, pack(this.message));
    batch.whenCommitted(() => {
      this.stage = 'saved';
      if (this.leaving) this.evict();
    });
  }

  evict(): void {
    this.leaving = this.stage !== 'saved';
    if (this.leaving) this.save();
    else this.message = undefined;
  }

  /** Reads the body, runs `loadPage`, and only then caches the body: loading the page could otherwise evict it. */
  async load(loadPage?: () => Promise<void> | undefined): Promise<void> {
    const bytes = await readPieces(this.store.keyspace, this.pieceKey, this.packedSize);
    await loadPage?.();
    if (this.holders > 0 && !this.message) this.keep(unpack(bytes));
  }

  release(): void {
    if (--this.holders === 0) this.free();
  }

  /** Lets go of the memory and leaves the disk as it is. */
  forget(): void {
    this.store.context.cache.release(this);
    this.message = undefined;
  }

  free(): void {
    this.forget();
    if (this.stage === 'unsaved' || this.stage === 'wanted') return;
    let left = pieceCount(this.packedSize);
    this.store.garbage.add((batch, budget) => {
      const pages = Math.min(left, budget);
      for (let freed = 0; freed < pages; freed++) batch.delete(this.pieceKey(--left));
      // The head goes last, since recovery finds the pieces through it.
      if (pages === 0) batch.delete(keyOf(KIND.largeHead, this.id));
      return pages;
    });
  }

  private keep(message: Message): void {
    this.message = message;
    this.store.context.cache.hold(this, this.packedSize);
  }
}
