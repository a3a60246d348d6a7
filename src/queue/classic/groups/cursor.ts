import type { Segment } from '../../../store/segments/segment.ts';
import type { Backlog } from '../backlog.ts';
import type { PriorityLevel } from '../priority-level.ts';
import { isBefore } from './group.ts';

const lengthOf = ({ states, ready }: Segment): number => states?.entries.length ?? ready;

/** A place in a backlog that only moves forward. New messages have the lowest priority, so none arrives behind it. */
export class Cursor {
  /** Of the next entry in its segment. */
  index = 0;
  /** Undefined at the start of a level. */
  private segment: Segment | undefined = undefined;
  private level: PriorityLevel | undefined = undefined;
  private readonly backlog: Backlog;

  constructor(backlog: Backlog) {
    this.backlog = backlog;
  }

  /** Moves on to an entry of a segment that has ready messages, and returns that segment. Undefined at the end. */
  seek(): Segment | undefined {
    for (;;) {
      const { segment, level } = this;
      if (segment && segment.ready === 0) this.index = lengthOf(segment);
      if (segment && this.index < lengthOf(segment)) return segment;
      const next = segment ? segment.next : level?.first;
      const nextLevel = next ? level : this.backlog.levelBelow(level?.priority ?? Infinity);
      if (!nextLevel) return undefined;
      // For good, so that those who point to the segment can rely on it.
      if (next) nextLevel.unfold(next);
      this.level = nextLevel;
      this.segment = next;
      this.index = 0;
    }
  }

  hasPassed(segment: Segment, index: number): boolean {
    if (this.segment) return isBefore(segment, index, this.segment, this.index);
    return segment.level.priority > (this.level?.priority ?? Infinity);
  }

  /** Call before a segment leaves its list. */
  avoid(leaving: Segment): void {
    if (leaving !== this.segment) return;
    this.segment = leaving.previous;
    this.index = this.segment ? lengthOf(this.segment) : 0;
  }
}
