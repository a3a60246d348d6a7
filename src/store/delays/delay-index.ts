import { Heap } from '../../base/heap.ts';
import type { Message } from '../../model/message.ts';
import type { Batch } from '../commit/batch.ts';
import type { BatchSource } from '../commit/committer.ts';
import type { StoredRecord } from '../kv/engine.ts';
import type { Cached } from '../messages/message-cache.ts';
import { pack, unpack } from '../messages/message-format.ts';
import { DamagedRecord, type DamageListener, slicesOf } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import { DelayOverlay } from './delay-overlay.ts';
import { compareDue, type Delayed, DelayRecords, INLINE_BYTES, NEVER_DUE, placeOf, START } from './delay-records.ts';

const REFILL_RECORDS = 256;
const REFILL_BELOW_BYTES = 512 * 1024;
const NEAR_LIMIT_BYTES = 8 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 1024;
const weightOf = (entry: Delayed): number => ENTRY_OVERHEAD_BYTES + Math.min(entry.packedSize, INLINE_BYTES);

/** The entries with one message id. Until `close`, `pending` gives those of the moment, in due order. */
export interface IdLookup {
  pending(): Delayed[];
  close(): void;
}

interface Near {
  readonly entry: Delayed;
  position: number;
}

/**
 * The pending messages of one delayed exchange, in due order. All are stored. Exactly those before `boundary`
 * are in memory too, and the boundary moves so that this is a few thousand at most, and none once the message cache
 * needs the room.
 */
export class DelayIndex implements BatchSource, Cached {
  count = 0;
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  private durableCount = 0;
  private boundary = NEVER_DUE;
  private nearBytes = 0;
  private readonly nearById = new Map<number, Near>();
  private readonly near = new Heap<Near>({
    before: (a, b) => compareDue(a.entry, b.entry) < 0,
    placed: (item, position) => {
      item.position = position;
    },
  });
  private closed = false;
  private deleted = false;
  private readonly store: VhostStore;
  private readonly records: DelayRecords;
  private readonly overlay: DelayOverlay;
  private readonly onDamage: DamageListener;

  constructor(store: VhostStore, exchangeId: number, onDamage: DamageListener) {
    this.store = store;
    this.records = new DelayRecords(store, exchangeId);
    this.overlay = new DelayOverlay(store.committer);
    this.onDamage = onDamage;
  }

  async recover(): Promise<void> {
    this.durableCount = await this.records.readCount();
    this.count = this.durableCount;
    this.boundary = START;
  }

  /** The next one due, unless a refill has to come first. */
  first(): Delayed | undefined {
    return this.near.first()?.entry;
  }

  /** Nothing is due before this. */
  get nextDueAtMs(): number {
    return (this.first() ?? this.boundary).dueAtMs;
  }

  /** Whether those in memory are running out. After an eviction, the next read waits until something is due. */
  wantsRefill(nowMs: number): boolean {
    const isNeeded = this.near.size > 0 || this.boundary.dueAtMs <= nowMs;
    return isNeeded && this.boundary !== NEVER_DUE && this.nearBytes < REFILL_BELOW_BYTES;
  }

  add(message: Message, messageId: string | undefined, dueAtMs: number, durable: boolean): void {
    const packed = pack(message);
    const { routingKey } = message;
    this.insert({
      dueAtMs,
      id: this.store.nextId(),
      durable,
      recurs: message.annotations?.recurrence !== undefined,
      messageId,
      routingKey,
      packedSize: packed.length,
      packed,
    });
  }

  insert(entry: Delayed & { packed: Buffer }): void {
    this.records.put(entry, entry.packed);
    this.overlay.add(entry);
    this.counted(entry, 1);
    if (compareDue(entry, this.boundary) < 0) this.keepNear(entry);
    if (this.nearBytes > NEAR_LIMIT_BYTES) this.keepOnly(this.near.size >> 1);
  }

  /** Returns false if it has gone already. */
  remove(entry: Delayed): boolean {
    if (!this.isPending(entry)) return false;
    this.records.delete(entry);
    this.overlay.remove(entry);
    this.counted(entry, -1);
    const near = this.nearById.get(entry.id);
    if (near) {
      this.near.removeAt(near.position);
      this.nearById.delete(entry.id);
      this.weigh(-weightOf(entry));
    }
    return true;
  }

  async lookUp(messageId: string): Promise<IdLookup> {
    const close = this.overlay.pin();
    const stored = await this.records.withMessageId(messageId).catch((error: unknown) => {
      close();
      throw error;
    });
    const pending = (): Delayed[] => {
      const byId = new Map([...stored, ...this.overlay.addedWith(messageId)].map((entry) => [entry.id, entry]));
      return [...byId.values()].filter((entry) => this.isPending(entry)).sort(compareDue);
    };
    return { pending, close };
  }

  /** Undefined if it has gone meanwhile, or is damaged. */
  async read(entry: Delayed): Promise<Message | undefined> {
    try {
      return entry.packed ? unpack(entry.packed) : await this.records.readMessage(entry);
    } catch (error) {
      if (error instanceof DamagedRecord) return undefined;
      throw error;
    }
  }

  /** Reads the message and, if it is still pending then, removes it and calls `use` in the same commit. */
  take(entry: Delayed, use: (message: Message) => void): Promise<void> {
    return this.overlay.during(async () => {
      try {
        const message = entry.packed ? unpack(entry.packed) : await this.records.readMessage(entry);
        if (this.remove(entry)) use(message);
      } catch (error) {
        if (!(error instanceof DamagedRecord)) throw error;
        if (this.remove(entry)) this.onDamage(error, 1);
      }
    });
  }

  refill(): Promise<void> {
    return this.overlay.during(async () => {
      const from = this.boundary;
      const records = await this.store.keyspace.range({ ...this.records.bounds(from), limit: REFILL_RECORDS + 1 });
      if (this.boundary !== from || this.closed) return;
      const [following] = records.splice(REFILL_RECORDS);
      this.boundary = following ? placeOf(following.key) : NEVER_DUE;

      for (const record of records) {
        const entry = this.decode(record);
        if (entry instanceof DamagedRecord) this.dropDamaged(record, entry);
        else if (this.isLeftOver(entry)) this.records.delete(entry);
        else if (this.isPending(entry)) this.keepNear(entry);
      }
      for (const entry of this.overlay.added.values()) {
        if (compareDue(entry, this.boundary) < 0 && this.isPending(entry)) this.keepNear(entry);
      }
      if (this.boundary === NEVER_DUE) this.recount();
    });
  }

  /** The pending entries in due order. */
  async *slices(from = START): AsyncGenerator<Delayed[], void> {
    await this.store.committer.whenDurable();
    for await (const records of slicesOf(this.store.keyspace, this.records.bounds(from), REFILL_RECORDS)) {
      const entries = records.map((record) => this.decode(record));
      yield entries.filter((entry): entry is Delayed => !(entry instanceof DamagedRecord) && this.isPending(entry));
    }
  }

  /** For an exchange that is not durable. */
  deleteAtNextStart(): void {
    for (const prefix of this.records.prefixes) this.store.sweepAtNextStart(prefix);
  }

  /** Reads that are under way change nothing any more. */
  close(): void {
    this.closed = true;
    this.evict();
  }

  evict(): void {
    this.keepOnly(0);
  }

  delete(): void {
    this.close();
    this.deleted = true;
    for (const prefix of this.records.prefixes) this.store.sweep(prefix);
  }

  writeTo(batch: Batch): void {
    if (!this.deleted) batch.put(...this.records.countRecord(this.durableCount));
  }

  /** A transient message from before this start. It is not counted, and is deleted when the boundary reaches it. */
  private isLeftOver(entry: Delayed): boolean {
    return !entry.durable && entry.id < this.store.startId;
  }

  private isPending(entry: Delayed): boolean {
    return !this.closed && !this.overlay.removed.has(entry.id) && !this.isLeftOver(entry);
  }

  private counted(entry: Pick<Delayed, 'durable'>, change: number): void {
    this.count += change;
    if (!entry.durable) return;
    this.durableCount += change;
    this.store.committer.include(this);
  }

  /** With everything in memory the counts are known exactly, whatever damaged records did to them. */
  private recount(): void {
    const missingCount = this.count - this.near.size;
    if (missingCount === 0) return;
    if (missingCount > 0) this.onDamage(this.records.shortfall(missingCount), missingCount);
    this.count = this.near.size;
    this.durableCount = [...this.nearById.values()].filter(({ entry }) => entry.durable).length;
    this.store.committer.include(this);
  }

  private dropDamaged({ key }: StoredRecord, error: DamagedRecord): void {
    this.store.committer.delete(key);
    if (this.durableCount > 0) this.counted({ durable: true }, -1);
    this.onDamage(error, 1);
  }

  private decode(record: StoredRecord): Delayed | DamagedRecord {
    try {
      return this.records.decode(record);
    } catch (error) {
      if (error instanceof DamagedRecord) return error;
      throw error;
    }
  }

  private keepNear(entry: Delayed): void {
    if (this.nearById.has(entry.id)) return;
    const near = { entry, position: -1 };
    this.nearById.set(entry.id, near);
    this.near.add(near);
    this.weigh(weightOf(entry));
  }

  private weigh(changeBytes: number): void {
    const { cache } = this.store.context;
    this.nearBytes += changeBytes;
    if (this.nearBytes > 0) cache.hold(this, this.nearBytes);
    else cache.release(this);
  }

  /** Moves the boundary back, so that all but the first `count` are on disk only. */
  private keepOnly(count: number): void {
    const entries = this.near.clear().map(({ entry }) => entry);
    const [firstShed] = entries.sort(compareDue).splice(count);
    this.boundary = firstShed ? { dueAtMs: firstShed.dueAtMs, id: firstShed.id } : this.boundary;
    this.nearById.clear();
    this.weigh(-this.nearBytes);
    for (const entry of entries) this.keepNear(entry);
  }
}
