import { Heap, type HeapOrder } from '../../base/heap.ts';
import type { Linked } from '../../base/linked-list.ts';
import type { Pacer } from '../../base/pacer.ts';
import type { StreamLog } from '../../store/stream/log.ts';
import { DAMAGED } from '../../store/stream/page-cache.ts';
import { Consumers } from '../consumers.ts';
import type { Disposition } from '../queue.ts';
import type { Filter } from './consumer-arguments.ts';
import type { Place } from './places.ts';

/** Why a cursor has stopped delivering. */
export type Stop = 'blocked' | 'at-end' | 'paced' | 'needs-load';

/** The offset of a cursor that is still looking for the time at which it starts. */
export const UNKNOWN_OFFSET = -1;

const LOWEST_FIRST: HeapOrder<number> = { before: (a, b) => a < b, placed: () => undefined };

/**
 * The deliveries of a cursor since it was last moved. This object is their `Block`, and their offsets are their indexes,
 * so a settlement from before a move can be told by its block. Only a cursor with a stored place tracks them.
 */
export class CursorDeliveries {
  readonly cursor: Cursor;
  /** Delivered, and neither acked nor rejected. They were added in order, so the first is the lowest. */
  readonly unsettled = new Set<number>();
  /** Those of them that were given back, and are to be delivered again. */
  readonly returned = new Heap(LOWEST_FIRST);

  constructor(cursor: Cursor) {
    this.cursor = cursor;
  }
}

/** How often retention has overtaken a reader, and how many messages it missed by that. */
export interface Overtakings {
  count: number;
  messages: number;
}

/** Reads a stream in order, for one consumer or for the members of a group. */
export class Cursor implements Linked<Cursor> {
  /** The first message that it has not looked at. */
  nextOffset = UNKNOWN_OFFSET;
  deliveries = new CursorDeliveries(this);
  filter: Filter | undefined = undefined;
  /** A `waiting` one is run again by whatever it waits for: a read, or its turn. */
  state: 'blocked' | 'runnable' | 'at-end' | 'waiting' = 'blocked';
  /** How many pages its last read asked for. */
  readAheadPages = 0;
  previous: Cursor | undefined = undefined;
  next: Cursor | undefined = undefined;
  readonly members = new Consumers(false, false);
  readonly place: Place | undefined;
  private readonly log: StreamLog;
  private readonly overtakings: Overtakings;

  constructor(log: StreamLog, overtakings: Overtakings, place: Place | undefined) {
    this.log = log;
    this.overtakings = overtakings;
    this.place = place;
  }

  /** The message that it delivers next. */
  get wantedOffset(): number {
    return this.deliveries.returned.first() ?? this.nextOffset;
  }

  /** Every message before this offset is settled or filtered out. */
  get settledOffset(): number {
    const [lowest = this.nextOffset] = this.deliveries.unsettled;
    return lowest;
  }

  /** Nobody reads from it, and no ack can still move it. */
  get isFinished(): boolean {
    const { unsettled, returned } = this.deliveries;
    return this.members.all.size === 0 && unsettled.size === returned.size && this.nextOffset !== UNKNOWN_OFFSET;
  }

  /** Later settlements of the deliveries so far have no effect. */
  moveTo(offset: number): void {
    this.nextOffset = offset;
    this.deliveries = new CursorDeliveries(this);
  }

  /** Delivers until something stops it. The pacer cannot stop the first `unpacedSteps`. */
  run(pacer: Pacer, unpacedSteps: number): Stop {
    const { log, members, deliveries, place, filter } = this;
    for (let steps = 0; ; steps++) {
      const consumer = members.next();
      if (!consumer) return 'blocked';
      if (this.wantedOffset < log.first.offset) this.skipDropped();
      const offset = this.wantedOffset;
      if (offset >= log.savedEndOffset) return 'at-end';
      if (steps >= unpacedSteps && pacer.isDue()) return 'paced';
      const message = log.pages.messageAt(offset);
      if (!message) return 'needs-load';

      if (offset === this.nextOffset) this.nextOffset++;
      else deliveries.returned.removeAt(0);
      if (message === DAMAGED || (filter && !filter.matches(message))) {
        deliveries.unsettled.delete(offset);
        continue;
      }
      if (place) deliveries.unsettled.add(offset);
      consumer.deliver(message, place?.noteDelivery(offset) ?? false, deliveries, offset);
      members.served(consumer);
    }
  }

  settle(offset: number, how: Disposition): void {
    if (how === 'ack' || how === 'reject') this.deliveries.unsettled.delete(offset);
    else this.deliveries.returned.add(offset);
  }

  private skipDropped(): void {
    const { unsettled, returned } = this.deliveries;
    const { offset } = this.log.first;
    let missed = Math.max(0, offset - this.nextOffset);
    this.nextOffset += missed;
    for (; this.wantedOffset < offset; missed++) {
      unsettled.delete(this.wantedOffset);
      returned.removeAt(0);
    }
    this.overtakings.count++;
    this.overtakings.messages += missed;
  }
}
