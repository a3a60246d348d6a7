import { Heap, type HeapOrder } from '../../base/heap.ts';
import type { Segment } from '../../store/segments/segment.ts';

interface Tally {
  readonly segment: Segment;
  count: number;
  position: number;
}

const OLDEST_FIRST: HeapOrder<Tally> = {
  before: (a, b) => a.segment.id < b.segment.id,
  placed: (tally, position) => {
    tally.position = position;
  },
};

/** Segments, oldest first. One that has been added several times stays until it has been removed as often. */
export class SegmentSet {
  private readonly tallies = new Map<Segment, Tally>();
  private readonly heap = new Heap(OLDEST_FIRST);

  first(): Segment | undefined {
    return this.heap.first()?.segment;
  }

  add(segment: Segment): void {
    const tally = this.tallies.get(segment) ?? { segment, count: 0, position: -1 };
    if (tally.count++ > 0) return;
    this.tallies.set(segment, tally);
    this.heap.add(tally);
  }

  remove(segment: Segment, count: number): void {
    const tally = this.tallies.get(segment);
    if (!tally) return;
    tally.count -= count;
    if (tally.count > 0) return;
    this.tallies.delete(segment);
    this.heap.removeAt(tally.position);
  }
}
