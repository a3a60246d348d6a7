import { Heap } from '../../base/heap.ts';
import {
  isAtRest,
  PARKED,
  READY,
  SETTLED,
  STATE_COUNT,
  type State,
  stateOf,
  UNACKED,
  WAITING,
} from '../../store/segments/entry-state.ts';
import type { SegmentOwner } from '../../store/segments/recovery.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { NewEntry, SegmentStore } from '../../store/segments/segment-store.ts';
import { PriorityLevel, type SharedByLevels, SOONEST_FIRST } from './priority-level.ts';

// The next two are shared by the queues that have not needed their own, and never change.
const NO_TOTALS = Array.from({ length: 2 * STATE_COUNT }, () => 0);
const NOTHING_DUE = new Heap(SOONEST_FIRST);

const levelOf = (segment: Segment): PriorityLevel => segment.level as PriorityLevel;

/** Keeps an index of a backlog's messages. */
export interface BacklogWatcher {
  /** Called before the change. */
  moving(segment: Segment, index: number, from: State, to: State): void;
  /** Whole segments have gone. */
  rebuild(): void;
}

/** The order and the counts of a queue's messages. A message never moves: only the state of its entry changes. */
export class Backlog implements SegmentOwner, SharedByLevels {
  /** The queue is being deleted or unloaded, and delivers no more. */
  isStopped = false;
  watcher: BacklogWatcher | undefined = undefined;
  ready = 0;
  private readyBytes = 0;
  /** For each other state, its messages and then their body bytes. */
  private totals: number[] = NO_TOTALS;
  due = NOTHING_DUE;
  readonly queueId: number;
  /** Of the priorities that have been used. */
  private highest: PriorityLevel | undefined = undefined;
  private readonly segments: SegmentStore;

  constructor(queueId: number, segments: SegmentStore) {
    this.queueId = queueId;
    this.segments = segments;
  }

  /** In any state. */
  get length(): number {
    return this.totals.reduce((sum, total, at) => (at % 2 === 1 || at === 2 * SETTLED ? sum : sum + total), this.ready);
  }

  /** Of the oldest segment, or Infinity. */
  get oldestId(): number {
    return Math.min(...this.levels.map(({ first }) => first?.id ?? Infinity));
  }

  countOf(state: State): number {
    return state === READY ? this.ready : (this.totals[2 * state] as number);
  }

  bytesOf(state: State): number {
    return state === READY ? this.readyBytes : (this.totals[2 * state + 1] as number);
  }

  levelFor(priority: number): PriorityLevel {
    let higher: PriorityLevel | undefined;
    for (let level = this.highest; level && level.priority >= priority; level = level.lower) higher = level;
    if (higher?.priority === priority) return higher;
    const level = new PriorityLevel(priority, this);
    level.lower = higher ? higher.lower : this.highest;
    if (higher) higher.lower = level;
    else this.highest = level;
    return level;
  }

  levelBelow(priority: number): PriorityLevel | undefined {
    for (let level = this.highest; level; level = level.lower) if (level.priority < priority) return level;
    return undefined;
  }

  /** The message is the last entry of the segment that is returned. */
  append(priority: number, entry: NewEntry): Segment {
    const level = this.levelFor(priority);
    const segment = this.segments.append(level, level.last, entry);
    if (segment !== level.last) level.push(segment);
    if (segment.ready++ === 0) level.ready.add(segment);
    this.tally(READY, 1, entry.message.bodySize);
    this.dueBy(segment, entry.deadlineMs);
    return segment;
  }

  restore(segment: Segment, bodyBytes: number): void {
    const { states } = segment;
    if (!states) this.tally(READY, segment.ready, bodyBytes);
    states?.entries.forEach((entry, index) => {
      this.tally(stateOf(entry), 1, states.bodySizeAt(index));
      if (stateOf(entry) === READY) segment.ready++;
      if (stateOf(entry) === WAITING) levelOf(segment).addWaiting(segment);
    });
    levelOf(segment).link(segment);
    levelOf(segment).fold(segment);
  }

  /** The segment with the next ready message: of the highest priority, or else of the lowest. */
  head(lowest = false): Segment | undefined {
    let found: Segment | undefined;
    for (let level = this.highest; level; level = level.lower) {
      found = level.ready.first() ?? found;
      if (found && !lowest) break;
    }
    return found;
  }

  /** The segment must hold a ready message. */
  firstReady(states: SegmentState): number {
    while (stateOf(states.entryAt(states.firstReady)) !== READY) states.firstReady++;
    return states.firstReady;
  }

  /** In the order of service, without those that are begun after the call. */
  *walk(): Generator<Segment> {
    const { lastId } = this.segments.store;
    for (const level of this.levels) yield* level.walk(lastId);
  }

  /** How many messages the last segment of each priority holds now. Only those segments can grow. */
  tailLengths(): Map<Segment | undefined, number | undefined> {
    return new Map(this.levels.map(({ last }) => [last, last?.states?.entries.length]));
  }

  /** That segment, or the folded one that stands for it. */
  segmentWithId(id: number): Segment | undefined {
    for (let level = this.highest; level; level = level.lower) {
      const segment = level.segmentWithId(id);
      if (segment) return segment;
    }
    return undefined;
  }

  /** The first segment, in the order of service, with a message that is ready or waiting. */
  firstQueued(): Segment | undefined {
    for (let level = this.highest; level; level = level.lower) {
      const [ready, waiting] = [level.ready.first(), level.waiting?.first()];
      const first = ready && waiting && waiting.id < ready.id ? waiting : (ready ?? waiting);
      if (first) return first;
    }
    return undefined;
  }

  /** How many of a segment's messages are ready, waiting or parked. */
  atRestIn({ states, ready }: Segment): number {
    const allAreReady = !states || this.countOf(WAITING) + this.countOf(PARKED) === 0;
    return allAreReady ? ready : states.entries.filter((entry) => isAtRest(stateOf(entry))).length;
  }

  /** When the oldest ready message was enqueued. If its page is on disk, the second in which that page was begun. */
  oldestReadyAtMs(): number {
    const enqueuedAtMs = ({ states, startedAtSeconds }: Segment): number =>
      states?.page?.enqueuedAtMs(this.firstReady(states)) ?? startedAtSeconds * 1000;
    return Math.min(...this.levels.flatMap((level) => level.ready.first() ?? []).map(enqueuedAtMs));
  }

  /** Whether the segment's messages may have been delivered before a crash. */
  maybeDelivered(segment: Segment): boolean {
    return this.segments.maybeDelivered(segment);
  }

  /** Whether this many ready messages may have expired without having been marked. For a page on disk, all count. */
  mayHaveExpired(count: number, nowMs: number): boolean {
    let found = 0;
    for (const { states, ready } of this.due.earliest(({ dueAtMs }) => dueAtMs <= nowMs)) {
      if (states && states.earliestDeadlineMs > nowMs) continue;
      const page = states?.page;
      const hasExpired = (entry: number, index: number): boolean =>
        stateOf(entry) === READY && (page?.deadlineMs(index) ?? 0) <= nowMs;
      found += states?.entries.filter(hasExpired).length ?? ready;
      if (found >= count) return true;
    }
    return false;
  }

  addDue(segment: Segment): void {
    if (this.due === NOTHING_DUE) this.due = new Heap(SOONEST_FIRST);
    this.due.add(segment);
  }

  firstDue(): Segment | undefined {
    return this.due.first();
  }

  dueBy(segment: Segment, dueAtMs: number): void {
    if (dueAtMs < segment.dueAtMs) this.setDue(segment, dueAtMs);
  }

  setDue(segment: Segment, dueAtMs: number): void {
    levelOf(segment).setDue(segment, dueAtMs);
  }

  /** Settling the last message of a segment frees its page, and with it any message that borrows from it. */
  move(segment: Segment, states: SegmentState, index: number, to: State): void {
    const entry = states.entryAt(index);
    const from = stateOf(entry);
    const bodySize = states.bodySizeAt(index);
    this.watcher?.moving(segment, index, from, to);
    states.entries[index] = entry - from + to;
    this.tally(from, -1, -bodySize);
    if (from === READY && --segment.ready === 0) levelOf(segment).ready.removeAt(segment.readyPosition);
    if (from === WAITING) levelOf(segment).waiting?.remove(segment, 1);
    if (to === WAITING) levelOf(segment).addWaiting(segment);

    if (to === SETTLED) {
      this.segments.releaseLarge(states, index);
      if (--states.unsettled === 0) {
        levelOf(segment).unlink(segment);
        this.segments.remove(segment);
        return;
      }
    } else {
      this.tally(to, 1, bodySize);
    }
    if (to === READY) {
      states.firstReady = Math.min(states.firstReady, index);
      if (segment.ready++ === 0) levelOf(segment).ready.add(segment);
    }
    // Deliveries are not written: to a restart, unacked is the same as ready.
    if (to !== UNACKED) this.segments.entryChanged(segment, states, index);
  }

  /** Settles every message that is not in one of the `spared` states, without reading a page. */
  purge(spared: readonly State[]): void {
    const isSpared = (entry: number): boolean => spared.includes(stateOf(entry));
    const discarded: Segment[] = [];
    const kept: Segment[] = [];
    const sparesAny = spared.some((state) => this.countOf(state) > 0);
    for (const segment of this.unlinkAll())
      (sparesAny && segment.states?.entries.some(isSpared) ? kept : discarded).push(segment);
    this.segments.discard(discarded);

    for (const segment of kept) {
      const states = segment.states as SegmentState;
      levelOf(segment).link(segment);
      states.entries.forEach((entry, index) => {
        if (stateOf(entry) !== SETTLED && !isSpared(entry)) this.move(segment, states, index, SETTLED);
      });
      // The purge voids all stored states, so these are written anew.
      if (segment.home === 'durable') this.segments.records.markChanged(segment, states);
    }
    this.clearTotals(spared);
  }

  /** Takes a segment whose page cannot be read out of service. Its records stay. Returns how many messages it held. */
  setAside(segment: Segment): number {
    const { states } = segment;
    // Without states the sizes were in the page, so the average stands in for them.
    if (!states) this.tally(READY, -segment.ready, -Math.round((this.bytesOf(READY) * segment.ready) / this.ready));
    states?.entries.forEach((entry, index) => {
      this.tally(stateOf(entry), -1, -states.bodySizeAt(index));
    });
    levelOf(segment).unlink(segment);
    this.segments.setAside(segment);
    this.watcher?.rebuild();
    return states?.unsettled ?? segment.ready;
  }

  /** Frees the memory of all messages, and leaves the disk as it is. */
  unload(): void {
    for (const segment of this.unlinkAll()) {
      for (const large of segment.states?.large ?? []) large?.forget();
      this.segments.drop(segment);
    }
    this.clearTotals([]);
  }

  /** Highest priority first. */
  private get levels(): PriorityLevel[] {
    const levels: PriorityLevel[] = [];
    for (let level = this.highest; level; level = level.lower) levels.push(level);
    return levels;
  }

  private unlinkAll(): Segment[] {
    const segments: Segment[] = [];
    this.watcher?.rebuild();
    this.due.clear();
    for (let level = this.highest; level; level = level.lower) {
      level.ready.clear();
      level.waiting = undefined;
      for (let segment = level.first; segment; segment = level.first) {
        level.remove(segment);
        segments.push(segment);
      }
    }
    return segments;
  }

  private tally(state: State, count: number, bytes: number): void {
    if (state === READY) {
      this.ready += count;
      this.readyBytes += bytes;
      return;
    }
    if (this.totals === NO_TOTALS) this.totals = NO_TOTALS.slice();
    (this.totals[2 * state] as number) += count;
    (this.totals[2 * state + 1] as number) += bytes;
  }

  private clearTotals(spared: readonly State[]): void {
    for (let state = READY as State; state < STATE_COUNT; state++) {
      const [count, bytes] = [this.countOf(state), this.bytesOf(state)];
      if ((count !== 0 || bytes !== 0) && !spared.includes(state)) this.tally(state, -count, -bytes);
    }
  }
}
