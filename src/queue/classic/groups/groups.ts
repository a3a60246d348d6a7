import { Heap } from '../../../base/heap.ts';
import type { Pacer } from '../../../base/pacer.ts';
import type { Message } from '../../../model/message.ts';
import {
  GOING_TO_BACK,
  READY,
  SETTLED,
  type State,
  stateOf,
  UNACKED,
  WAITING,
} from '../../../store/segments/entry-state.ts';
import { MAX_ENTRIES } from '../../../store/segments/page.ts';
import type { Segment } from '../../../store/segments/segment.ts';
import type { Receiver } from '../../queue.ts';
import type { Backlog, BacklogWatcher } from '../backlog.ts';
import type { Pager } from '../pager.ts';
import { Cursor } from './cursor.ts';
import { Group, OLDEST_GROUP_FIRST } from './group.ts';
import { type GroupKeyReader, groupKeyReader } from './group-key.ts';

/** With so many messages unacked or waiting for a retry, no more go out. Each takes about 200 bytes. */
const MOST_HOLDS = 250_000;
/** The scan stops when it has passed so many runs of blocked messages. Each takes 16 bytes. */
const MOST_RUNS = 2_000_000;
/** Runs whose messages have left may pile up to this many, so that starting anew is rare. */
const SPARE_RUNS = 4096;
/** A search gets this many steps however busy the turn has been, so that it always makes progress. */
const UNPACED_STEPS = 64;

/** What the search for the next message has come to. After `loading` and `paced` the queue is sure to be woken. */
type Search = 'found' | 'none' | 'full' | 'loading' | 'paced';

const holdsGroup = (state: State): boolean => state === UNACKED || state === WAITING;
const placeOf = (segment: Segment, index: number): number => segment.id * MAX_ENTRIES + index;

/**
 * Chooses the next message of a queue with groups: the oldest of a group that has none unacked or waiting for a retry.
 *
 * A cursor scans the backlog once, and moves only while no known group is free. It notes the place of each ready message
 * with its group. So the only groups in memory are those that are held, or were when the cursor passed one of their
 * messages. Nothing is stored: the states of the messages say it all, and a new start reads them.
 */
export class Groups implements BacklogWatcher {
  readonly groupBy: string;
  readonly keyOf: GroupKeyReader;
  private search: Search = 'none';
  private readonly byKey = new Map<string, Group>();
  /** By the place of the message that holds the group. */
  private readonly holds = new Map<number, Group>();
  /** Those that are not held, and have a message behind the cursor. */
  private readonly free = new Heap(OLDEST_GROUP_FIRST);
  private runCount = 0;
  private cursor: Cursor;
  /** The segments still to be searched for holds from before the start, and the one at hand. */
  private holdSearch: { readonly rest: Generator<Segment>; segment: Segment | undefined } | undefined;
  private readonly backlog: Backlog;
  private readonly pager: Pager;
  private readonly pacer: Pacer;
  private readonly wakeLater: () => void;

  constructor(groupBy: string, backlog: Backlog, pager: Pager, pacer: Pacer, wakeLater: () => void) {
    this.groupBy = groupBy;
    this.keyOf = groupKeyReader(groupBy);
    this.backlog = backlog;
    this.pager = pager;
    this.pacer = pacer;
    this.wakeLater = wakeLater;
    this.cursor = new Cursor(backlog);
    this.holdSearch = { rest: backlog.walk(), segment: undefined };
  }

  /** The last search has found nothing, and only a change to the queue can alter that. */
  get isExhausted(): boolean {
    return this.search === 'none' || this.search === 'full';
  }

  /** The last search has stopped at a bound on memory. */
  get isFull(): boolean {
    return this.search === 'full';
  }

  /** How many messages hold their group. */
  get holdCount(): number {
    return this.holds.size;
  }

  withKey(key: string): Group | undefined {
    return this.byKey.get(key);
  }

  /** The group whose first message goes next. */
  next(): Group | undefined {
    if (this.runCount > 2 * this.backlog.ready + this.holds.size + SPARE_RUNS) this.rebuild();
    this.search = this.findHolds() ?? (this.holds.size < MOST_HOLDS ? this.findFree() : 'full');
    if (this.search === 'paced') this.wakeLater();
    return this.search === 'found' ? this.free.first() : undefined;
  }

  /** Goes on with the search for holds, if there is one. */
  prepare(): void {
    if (this.findHolds() === 'paced') this.wakeLater();
  }

  /** Whether a message that is being published would be the next to go. */
  isNext(message: Message): boolean {
    if (this.next() || this.search !== 'none') return false;
    const key = this.keyOf(message);
    return key === undefined || !this.byKey.has(key);
  }

  /** Call before the entry's state changes, for the message of `next` or of `isNext`. */
  delivered(message: Message, segment: Segment, index: number, receiver: Receiver): void {
    const chosen = this.free.first();
    const group = chosen ?? this.groupOf(message);
    if (chosen) this.shift(chosen);
    if (!receiver.noAck) this.hold(group, segment, index);
    group.receiver = receiver;
    this.update(group);
  }

  moving(segment: Segment, index: number, from: State, to: State): void {
    if (to === SETTLED && segment.states?.unsettled === 1) this.cursor.avoid(segment);
    const group = holdsGroup(from) && !holdsGroup(to) ? this.holds.get(placeOf(segment, index)) : undefined;
    if (!group) return;
    this.holds.delete(placeOf(segment, index));
    group.holdCount--;
    if (to === READY && this.cursor.hasPassed(segment, index)) this.add(group, segment, index);
    this.update(group);
    // Whoever settles a delivery wakes the queue. Whoever drops or removes a waiting message does not.
    if (from === WAITING && to !== READY) this.wakeLater();
  }

  rebuild(): void {
    this.byKey.clear();
    this.holds.clear();
    this.free.clear();
    this.runCount = 0;
    this.cursor = new Cursor(this.backlog);
    this.holdSearch = { rest: this.backlog.walk(), segment: undefined };
  }

  /** Finds the groups of the messages that are unacked or waiting already. Undefined once it has. */
  private findHolds(): Search | undefined {
    const { holdSearch, backlog } = this;
    if (!holdSearch) return undefined;
    // Requeues from before the queue had groups could land behind the cursor. The sweep that moves them wakes the queue.
    if (backlog.countOf(GOING_TO_BACK) > 0) return 'loading';
    for (let steps = 0; this.holds.size < backlog.countOf(UNACKED) + backlog.countOf(WAITING); steps++) {
      holdSearch.segment ??= holdSearch.rest.next().value;
      if (!holdSearch.segment) break;
      if (!this.findHoldsIn(holdSearch.segment)) return 'loading';
      holdSearch.segment = undefined;
      if (steps > 0 && this.pacer.isDue(UNPACED_STEPS)) return 'paced';
    }
    this.holdSearch = undefined;
    return undefined;
  }

  /** Returns false while a message is being read. */
  private findHoldsIn(segment: Segment): boolean {
    for (const [index, entry] of segment.states?.entries.entries() ?? []) {
      if (!holdsGroup(stateOf(entry)) || this.holds.has(placeOf(segment, index))) continue;
      const message = this.pager.message(segment, index);
      if (!message) return false;
      this.hold(this.groupOf(message), segment, index);
    }
    return true;
  }

  private findFree(): Search {
    for (let steps = 0; ; steps++) {
      const group = this.free.first();
      if (group?.isFirstReady) return 'found';
      if (steps >= UNPACED_STEPS && this.pacer.isDue()) return 'paced';
      const stop = group ? this.skipDeparted(group) : this.scanOne();
      if (stop) return stop;
    }
  }

  private skipDeparted(group: Group): undefined {
    this.shift(group);
    this.update(group);
  }

  /** Moves the cursor past one entry, or says why it cannot. */
  private scanOne(): Search | undefined {
    const { cursor } = this;
    const segment = cursor.seek();
    if (!segment) return 'none';
    if (!segment.states || stateOf(segment.states.entryAt(cursor.index)) === READY) {
      if (this.runCount >= MOST_RUNS) return 'full';
      const message = this.pager.message(segment, cursor.index);
      if (!message) return 'loading';
      const group = this.groupOf(message);
      this.add(group, segment, cursor.index);
      this.update(group);
    }
    cursor.index++;
    return undefined;
  }

  private groupOf(message: Message): Group {
    const key = this.keyOf(message);
    const known = key === undefined ? undefined : this.byKey.get(key);
    const group = known ?? new Group(key);
    if (!known && key !== undefined) this.byKey.set(key, group);
    return group;
  }

  private hold(group: Group, segment: Segment, index: number): void {
    group.holdCount++;
    this.holds.set(placeOf(segment, index), group);
  }

  private add(group: Group, segment: Segment, index: number): void {
    this.runCount -= group.runCount;
    group.add(segment, index);
    this.runCount += group.runCount;
  }

  private shift(group: Group): void {
    this.runCount -= group.runCount;
    group.shift();
    this.runCount += group.runCount;
  }

  /** Puts a group that has changed where it now belongs: among the free ones, out of them, or nowhere. */
  private update(group: Group): void {
    const { free } = this;
    if (group.holdCount > 0 || group.runCount === 0) free.removeAt(group.heapPosition);
    else if (group.heapPosition < 0) free.add(group);
    else free.reorderAt(group.heapPosition);
    if (group.holdCount === 0 && group.runCount === 0 && group.key !== undefined) this.byKey.delete(group.key);
  }
}
