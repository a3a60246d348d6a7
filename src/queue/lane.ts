import { Heap, type HeapOrder } from '../base/heap.ts';
import { LinkedList } from '../base/linked-list.ts';
import type { Run, Shelf } from '../store/run.ts';

const OLDEST_FIRST: HeapOrder<Run> = {
  before: (a, b) => a.id < b.id,
  placed: (run, position) => {
    run.readyPosition = position;
  },
};

/** The order of the heap that a queue's lanes share. */
export const SOONEST_FIRST: HeapOrder<Run> = {
  before: (a, b) => (a.dueAtMs === b.dueAtMs ? a.id < b.id : a.dueAtMs < b.dueAtMs),
  placed: (run, position) => {
    run.duePosition = position;
  },
};

/** The runs of one priority of a queue. */
export class Lane implements Shelf {
  readonly queueId: number;
  readonly priority: number;
  readonly runs = new LinkedList<Run>();
  /** The runs that hold a ready message. A requeue puts its run back here, and so in its old place. */
  readonly ready = new Heap(OLDEST_FIRST);
  private readonly due: Heap<Run>;

  constructor(queueId: number, priority: number, due: Heap<Run>) {
    this.queueId = queueId;
    this.priority = priority;
    this.due = due;
  }

  link(run: Run, after: Run | undefined = this.runs.last): void {
    this.runs.insert(run, after);
    if (run.ready > 0) this.ready.add(run);
    this.setDue(run, run.dueAtMs);
  }

  unlink(run: Run): void {
    this.runs.remove(run);
    this.ready.removeAt(run.readyPosition);
    this.due.removeAt(run.duePosition);
  }

  setDue(run: Run, dueAtMs: number): void {
    if (run.gone) return;
    run.dueAtMs = dueAtMs;
    if (dueAtMs === Infinity) this.due.removeAt(run.duePosition);
    else if (run.duePosition < 0) this.due.add(run);
    else this.due.reorderAt(run.duePosition);
  }

  fold(run: Run): void {
    const { previous } = run;
    if (!previous?.canAbsorb(run)) return;
    this.unlink(run);
    previous.absorb(run);
    this.setDue(previous, Math.min(previous.dueAtMs, run.dueAtMs));
  }

  unfold(run: Run): void {
    const followers = run.release();
    if (followers.length > 0) this.setDue(run, run.dueAtMs);
    let previous = run;
    for (const follower of followers) {
      this.link(follower, previous);
      previous = follower;
    }
  }

  /** The runs up to `lastId`. It keeps its place while they come and go between its steps. */
  *walk(lastId: number): Generator<Run> {
    let passedId = 0;
    let standing: Run | undefined;
    for (;;) {
      let run = standing && !standing.gone ? standing : this.runs.first;
      while (run && run.id <= passedId) {
        standing = run;
        run = run.next;
      }
      if (!run || run.id > lastId) return;
      passedId = run.id;
      yield run;
    }
  }
}
