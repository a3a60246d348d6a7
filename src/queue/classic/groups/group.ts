import type { HeapOrder } from '../../../base/heap.ts';
import { READY, stateOf } from '../../../store/segments/entry-state.ts';
import { MAX_ENTRIES } from '../../../store/segments/page.ts';
import type { Segment } from '../../../store/segments/segment.ts';
import type { Receiver } from '../../queue.ts';

/** Whether the first place comes before the second in the order of service. */
export function isBefore(a: Segment, aIndex: number, b: Segment, bIndex: number): boolean {
  if (a === b) return aIndex < bIndex;
  return a.level === b.level ? a.id < b.id : a.level.priority > b.level.priority;
}

export const OLDEST_GROUP_FIRST: HeapOrder<Group> = {
  before: (a, b) => isBefore(a.segment, a.index, b.segment, b.index),
  placed: (group, position) => {
    group.heapPosition = position;
  },
};

const rangeOf = (first: number, last: number): number => first * MAX_ENTRIES + last;
const firstOf = (range: number): number => Math.floor(range / MAX_ENTRIES);
const lastOf = (range: number): number => range % MAX_ENTRIES;

const COMPACT_FROM_RUNS = 16;
/** Shared by the groups without a run, and never written to. */
const NO_RUNS: never[] = [];

/**
 * One group, and the places of its ready messages that the scan has passed, in order. They are kept as runs of
 * neighbours in one segment, so a million messages in a row take a few thousand entries.
 */
export class Group {
  /** Undefined for a message without a group, which gets one to itself. */
  readonly key: string | undefined;
  /** How many of its messages are unacked or wait for a retry. More than one only if grouping began after them. */
  holdCount = 0;
  /** Who got its latest delivery. */
  receiver: Receiver | undefined = undefined;
  heapPosition = -1;
  private segments: Segment[] = NO_RUNS;
  private ranges: number[] = NO_RUNS;
  private head = 0;

  constructor(key: string | undefined) {
    this.key = key;
  }

  get runCount(): number {
    return this.segments.length - this.head;
  }

  /** Of its first message. It must have a run. */
  get segment(): Segment {
    return this.segments[this.head] as Segment;
  }

  get index(): number {
    return firstOf(this.ranges[this.head] as number);
  }

  /** False once the first message has expired, or been dropped or removed. The group is not told of that. */
  get isFirstReady(): boolean {
    const { gone, states } = this.segment;
    return !gone && (!states || stateOf(states.entryAt(this.index)) === READY);
  }

  add(segment: Segment, index: number): void {
    if (this.runCount === 0) {
      this.segments = [segment];
      this.ranges = [rangeOf(index, index)];
      return;
    }
    const { segments, ranges } = this;
    const at = this.placeFor(segment, index);
    if (at > this.head && segments[at - 1] === segment && lastOf(ranges[at - 1] as number) === index - 1) {
      (ranges[at - 1] as number)++;
    } else if (at === segments.length) {
      segments.push(segment);
      ranges.push(rangeOf(index, index));
    } else if (at === this.head && at > 0) {
      segments[--this.head] = segment;
      ranges[this.head] = rangeOf(index, index);
    } else {
      segments.splice(at, 0, segment);
      ranges.splice(at, 0, rangeOf(index, index));
    }
  }

  /** Forgets its first message. */
  shift(): void {
    const range = this.ranges[this.head] as number;
    if (firstOf(range) < lastOf(range) && !this.segment.gone) {
      this.ranges[this.head] = range + MAX_ENTRIES;
      return;
    }
    this.head++;
    const { runCount } = this;
    if (runCount > 0 && (this.head < COMPACT_FROM_RUNS || this.head < runCount)) return;
    this.segments = runCount > 0 ? this.segments.slice(this.head) : NO_RUNS;
    this.ranges = runCount > 0 ? this.ranges.slice(this.head) : NO_RUNS;
    this.head = 0;
  }

  /** A message that comes back belongs in front, and one that the scan finds at the end. Both cost one comparison. */
  private placeFor(segment: Segment, index: number): number {
    if (isBefore(segment, index, this.segment, this.index)) return this.head;
    const { segments, ranges } = this;
    let at = segments.length;
    while (isBefore(segment, index, segments[at - 1] as Segment, firstOf(ranges[at - 1] as number))) at--;
    return at;
  }
}
