import { preconditionFailed } from '../../model/errors.ts';
import { GENERATED_TAG_PREFIX } from '../../model/names.ts';
import { resolveSettings } from '../../model/settings.ts';
import type { PlaceKind } from '../../model/stream-places.ts';
import type { StreamLog } from '../../store/stream/log.ts';
import { search } from '../../store/stream/search.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Consumer, Disposition, QueueServices } from '../queue.ts';
import { Filter, type ReaderSettings, STREAM_CONSUMER_SETTINGS, type Start } from './consumer-arguments.ts';
import { Cursor, type CursorDeliveries, type Overtakings, UNKNOWN_OFFSET } from './cursor.ts';
import { Dispatcher } from './dispatcher.ts';
import { MAX_PLACES, type Place, Places } from './places.ts';

/** The consumers of one stream: which cursor each reads from, where that starts, and what its acks move. */
export class Readers {
  /** Oldest first. */
  readonly consumers = new Set<Consumer>();
  readonly overtakings: Overtakings = { count: 0, messages: 0 };
  readonly places: Places;
  readonly dispatcher: Dispatcher;
  private readonly cursorOf = new Map<Consumer, Cursor>();
  private readonly streamName: string;
  private readonly log: StreamLog;
  private readonly store: VhostStore;

  constructor(streamName: string, log: StreamLog, { store, router }: QueueServices) {
    this.streamName = streamName;
    this.log = log;
    this.store = store;
    this.places = new Places(log.id, store);
    this.dispatcher = new Dispatcher(log, this.places, store, router);
  }

  /** Throws a 406 before it changes anything. */
  add(consumer: Consumer): void {
    const settings = resolveSettings(STREAM_CONSUMER_SETTINGS, consumer);
    const filter = Filter.of(settings);
    const place = this.placeOf(consumer, settings);
    const [shared] = place?.kind === 'group' ? place.cursors : [];
    if (shared && shared.members.all.size > 0 && shared.filter?.signature !== filter?.signature) {
      throw this.refusal(`the other members of the group '${settings.group}' have a different filter`);
    }
    const cursor = shared ?? this.open(place, settings.start ?? 'next');
    cursor.filter = filter;
    cursor.members.add(consumer);
    this.consumers.add(consumer);
    this.cursorOf.set(consumer, cursor);
    this.dispatcher.cursors.add(cursor);
    this.dispatcher.schedule(cursor);
  }

  remove(consumer: Consumer): void {
    const cursor = this.cursorOf.get(consumer);
    if (!cursor) return;
    this.consumers.delete(consumer);
    this.cursorOf.delete(consumer);
    cursor.members.remove(consumer);
    if (cursor.members.all.size === 0) this.dispatcher.cursors.delete(cursor);
    cursor.place?.releaseIfFinished(cursor);
    // Its next run takes a cursor without members off the dispatcher's lists.
    this.dispatcher.schedule(cursor);
  }

  unblock(consumer: Consumer): void {
    const cursor = this.cursorOf.get(consumer);
    if (!cursor) return;
    cursor.members.unblock(consumer);
    this.dispatcher.schedule(cursor);
  }

  /** Without a stored place, settling only frees prefetch, as in RabbitMQ. */
  settle(deliveries: CursorDeliveries, first: number, mask: number, how: Disposition): void {
    const { cursor } = deliveries;
    const { place } = cursor;
    if (!place || deliveries !== cursor.deliveries) return;
    for (let bits = mask; bits !== 0; bits &= bits - 1) cursor.settle(first + 31 - Math.clz32(bits & -bits), how);
    place.releaseIfFinished(cursor);
    this.places.save(place);
    if (deliveries.returned.size > 0) this.dispatcher.schedule(cursor);
  }

  /** Creates the place if it is new. Its consumers go on from there at once. */
  movePlace(kind: PlaceKind, name: string, offset: number): Place {
    const place = this.findOrCreate(kind, name);
    place.moveTo(offset);
    this.places.save(place);
    for (const cursor of place.cursors) this.dispatcher.schedule(cursor);
    this.dispatcher.run();
    return place;
  }

  /** The offset at which a reader starts. Finding a time may read the disk. A dropped offset gives the oldest message. */
  locate(start: Start): number | Promise<number> {
    const { first } = this.log;
    const endOffset = this.log.end.offset;
    if (start === 'first') return first.offset;
    if (start === 'next') return endOffset;
    if (start === 'last') return Math.max(first.offset, endOffset - 1);
    if ('offset' in start) return Math.max(first.offset, start.offset);
    const { clock } = this.store;
    const sinceMs = 'atMs' in start ? start.atMs - clock.wallOffsetMs : Math.floor(clock.now()) - start.agoMs;
    if (sinceMs > this.log.end.atMs) return endOffset;
    return search(this.log, ({ offset, atMs }) => atMs >= sinceMs || offset >= endOffset).then(({ offset }) => offset);
  }

  private placeOf({ tag }: Consumer, { group, isTracked }: ReaderSettings): Place | undefined {
    if (group !== undefined) return this.findOrCreate('group', group);
    if (!isTracked) return undefined;
    if (tag.startsWith(GENERATED_TAG_PREFIX))
      throw this.refusal('offset tracking needs a consumer tag that the client has chosen');
    return this.findOrCreate('consumer', tag);
  }

  private findOrCreate(kind: PlaceKind, name: string): Place {
    const place = this.places.find(kind, name);
    if (place || this.places.size < MAX_PLACES) return place ?? this.places.create(kind, name);
    throw this.refusal(`it has ${MAX_PLACES} stored places, which is the limit; delete those that are not needed`);
  }

  /** A stored place wins over the start that the consumer asks for. */
  private open(place: Place | undefined, start: Start): Cursor {
    const cursor = new Cursor(this.log, this.overtakings, place);
    cursor.nextOffset = place?.offset ?? UNKNOWN_OFFSET;
    place?.cursors.add(cursor);
    this.seek(cursor, start);
    return cursor;
  }

  private seek(cursor: Cursor, start: Start): void {
    if (cursor.nextOffset !== UNKNOWN_OFFSET) return;
    const found = this.locate(start);
    if (typeof found === 'number') {
      this.startAt(cursor, found);
      return;
    }
    const begin = (offset: number): void => {
      // An operator may have moved its place meanwhile.
      if (cursor.nextOffset === UNKNOWN_OFFSET) this.startAt(cursor, offset);
      cursor.place?.releaseIfFinished(cursor);
      this.dispatcher.run();
    };
    this.store.readInBackground(found.then(begin), () => {
      this.seek(cursor, start);
      this.dispatcher.run();
    });
  }

  private startAt(cursor: Cursor, offset: number): void {
    cursor.moveTo(offset);
    if (cursor.place) this.places.save(cursor.place);
    this.dispatcher.schedule(cursor);
  }

  private refusal(cause: string): Error {
    return preconditionFailed(`cannot read from stream '${this.streamName}': ${cause}`);
  }
}
