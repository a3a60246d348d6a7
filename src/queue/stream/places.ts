import type { PlaceKind } from '../../model/stream-places.ts';
import type { Batch } from '../../store/commit/batch.ts';
import type { BatchSource } from '../../store/commit/committer.ts';
import { encodeJson } from '../../store/records.ts';
import { placeKey, type StoredPlace } from '../../store/stream/records.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { type Cursor, UNKNOWN_OFFSET } from './cursor.ts';

/** The most places of one stream. A place stays until it is deleted, so clients that make up a tag at each start need a limit. */
export const MAX_PLACES = 10_000;

/** The stored place of a consumer tag or a group. */
export class Place {
  readonly id: number;
  readonly kind: PlaceKind;
  readonly name: string;
  /** A group has one. A tag has several while a client is back before its old connection is found to be dead. */
  readonly cursors = new Set<Cursor>();
  /** The batch that first stores the place. Deliveries wait for it, or after a crash they would not count as redeliveries. */
  firstBatch = 0;
  private reachedOffset: number;
  private deliveredEndOffset: number;

  constructor(id: number, stored: StoredPlace) {
    this.id = id;
    this.kind = stored.kind;
    this.name = stored.name;
    this.reachedOffset = stored.offset;
    this.deliveredEndOffset = stored.deliveredEndOffset;
  }

  /** Where a reader resumes: as far as any of its cursors has settled everything. */
  get offset(): number {
    let offset = this.reachedOffset;
    for (const cursor of this.cursors) offset = Math.max(offset, cursor.settledOffset);
    return offset;
  }

  get consumerCount(): number {
    return [...this.cursors].reduce((count, { members }) => count + members.all.size, 0);
  }

  get stored(): StoredPlace {
    return { kind: this.kind, name: this.name, offset: this.offset, deliveredEndOffset: this.deliveredEndOffset };
  }

  /** Returns whether the message may have been delivered from this place before. */
  noteDelivery(offset: number): boolean {
    if (offset < this.deliveredEndOffset) return true;
    this.deliveredEndOffset = offset + 1;
    return false;
  }

  /** A group keeps its cursor, so that members who come later get only what the last ones left unacked. */
  releaseIfFinished(cursor: Cursor): void {
    if (this.kind === 'group' || !cursor.isFinished) return;
    this.reachedOffset = this.offset;
    this.cursors.delete(cursor);
  }

  moveTo(offset: number): void {
    this.reachedOffset = offset;
    this.deliveredEndOffset = offset;
    for (const cursor of this.cursors) {
      cursor.moveTo(offset);
      this.releaseIfFinished(cursor);
    }
  }
}

const keyOfName = (kind: PlaceKind, name: string): string => `${kind}:${name}`;

/** A stream's places. One that has moved is written with the next commit, which comes within milliseconds. */
export class Places implements BatchSource {
  private readonly byName = new Map<string, Place>();
  private readonly changed = new Set<Place>();
  private readonly streamId: number;
  private readonly store: VhostStore;

  constructor(streamId: number, store: VhostStore) {
    this.streamId = streamId;
    this.store = store;
  }

  get size(): number {
    return this.byName.size;
  }

  /** Leaves out a new place whose reader is still looking for its start. */
  list(): Place[] {
    return [...this.byName.values()].filter(({ offset }) => offset !== UNKNOWN_OFFSET);
  }

  find(kind: PlaceKind, name: string): Place | undefined {
    return this.byName.get(keyOfName(kind, name));
  }

  restore(id: number, stored: StoredPlace): Place {
    const place = new Place(id, stored);
    this.byName.set(keyOfName(place.kind, place.name), place);
    return place;
  }

  create(kind: PlaceKind, name: string): Place {
    const place = this.restore(this.store.nextId(), { kind, name, offset: UNKNOWN_OFFSET, deliveredEndOffset: 0 });
    place.firstBatch = Infinity;
    return place;
  }

  save(place: Place): void {
    if (this.changed.has(place) || this.find(place.kind, place.name) !== place) return;
    this.changed.add(place);
    this.store.committer.includeLater(this);
    place.firstBatch = Math.min(place.firstBatch, this.store.committer.pendingBatch);
  }

  delete(place: Place): void {
    this.byName.delete(keyOfName(place.kind, place.name));
    this.changed.delete(place);
    // A cursor that is still looking for its start would otherwise wait for a batch that never comes.
    place.firstBatch = 0;
    this.store.committer.delete(placeKey(this.streamId, place.id));
  }

  writeTo(batch: Batch): void {
    for (const { id, stored } of this.changed) {
      if (stored.offset !== UNKNOWN_OFFSET) batch.put(placeKey(this.streamId, id), encodeJson(stored));
    }
    this.changed.clear();
  }

  /** Frees their memory, and writes nothing more. */
  close(): void {
    this.byName.clear();
    this.changed.clear();
  }
}
