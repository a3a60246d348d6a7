import { Heap, type HeapOrder } from '../../base/heap.ts';
import { LinkedList } from '../../base/linked-list.ts';
import type { Segment, SegmentList } from '../../store/segments/segment.ts';
import { SegmentSet } from './segment-set.ts';

const OLDEST_FIRST: HeapOrder<Segment> = {
  before: (a, b) => a.id < b.id,
  placed: (segment, position) => {
    segment.readyPosition = position;
  },
};

/** The order of the heap that a queue's priority levels share. */
export const SOONEST_FIRST: HeapOrder<Segment> = {
  before: (a, b) => (a.dueAtMs === b.dueAtMs ? a.id < b.id : a.dueAtMs < b.dueAtMs),
  placed: (segment, position) => {
    segment.duePosition = position;
  },
};

/** What the priority levels of one queue share. */
export interface SharedByLevels {
  readonly queueId: number;
  /** Only to be read, and removed from. */
  readonly due: Heap<Segment>;
  addDue(segment: Segment): void;
}

/** The segments of one priority of a queue, oldest first. */
export class PriorityLevel extends LinkedList<Segment> implements SegmentList {
  readonly priority: number;
  /** The next lower priority that the queue has used. */
  lower: PriorityLevel | undefined = undefined;
  /** The segments that hold a ready message. A requeue puts its segment back here, and so in its old place. */
  readonly ready = new Heap(OLDEST_FIRST);
  /** Once for each message that waits for a retry, so that a full queue finds its head without a walk. */
  waiting: SegmentSet | undefined = undefined;
  /** Where the last search by id ended. The next one usually ends close behind. */
  private lastFound: Segment | undefined = undefined;
  private readonly shared: SharedByLevels;

  constructor(priority: number, shared: SharedByLevels) {
    super();
    this.priority = priority;
    this.shared = shared;
  }

  get queueId(): number {
    return this.shared.queueId;
  }

  link(segment: Segment, after: Segment | undefined = this.last): void {
    this.insert(segment, after);
    if (segment.ready > 0) this.ready.add(segment);
    this.setDue(segment, segment.dueAtMs);
  }

  unlink(segment: Segment): void {
    this.remove(segment);
    this.ready.removeAt(segment.readyPosition);
    this.shared.due.removeAt(segment.duePosition);
    this.waiting?.remove(segment, Infinity);
  }

  addWaiting(segment: Segment): void {
    this.waiting ??= new SegmentSet();
    this.waiting.add(segment);
  }

  setDue(segment: Segment, dueAtMs: number): void {
    if (segment.gone) return;
    segment.dueAtMs = dueAtMs;
    if (dueAtMs === Infinity) this.shared.due.removeAt(segment.duePosition);
    else if (segment.duePosition < 0) this.shared.addDue(segment);
    else this.shared.due.reorderAt(segment.duePosition);
  }

  fold(segment: Segment): void {
    const { previous } = segment;
    if (!previous?.canAbsorb(segment)) return;
    this.unlink(segment);
    previous.absorb(segment);
    this.setDue(previous, Math.min(previous.dueAtMs, segment.dueAtMs));
  }

  unfold(segment: Segment): void {
    const followers = segment.release();
    if (followers.length > 0) this.setDue(segment, segment.dueAtMs);
    let previous = segment;
    for (const follower of followers) {
      this.link(follower, previous);
      previous = follower;
    }
  }

  segmentWithId(id: number): Segment | undefined {
    const { first, last } = this;
    if (!first || !last || id < first.id) return undefined;
    const shortcut = id >= last.id ? last : this.lastFound;
    let segment = shortcut && !shortcut.gone && shortcut.id <= id ? shortcut : first;
    while (segment.next && segment.next.id <= id) segment = segment.next;
    this.lastFound = segment;
    return segment.standsFor(id) ? segment : undefined;
  }

  /** The segments up to `lastId`. It keeps its place while they come and go between its steps. */
  *walk(lastId: number): Generator<Segment> {
    let passedId = 0;
    let standing: Segment | undefined;
    for (;;) {
      let segment = standing && !standing.gone ? standing : this.first;
      while (segment && segment.id <= passedId) {
        standing = segment;
        segment = segment.next;
      }
      if (!segment || segment.id > lastId) return;
      passedId = segment.id;
      yield segment;
    }
  }
}
