import { Heap } from '../base/heap.ts';
import type { Marks, Run } from '../store/run.ts';
import type { RunOwner } from '../store/run-recovery.ts';
import type { Entry, RunStore } from '../store/run-store.ts';
import { READY, SETTLED, type State, stateOf, TAKEN, WAITING } from '../store/slot.ts';
import { Lane, SOONEST_FIRST } from './lane.ts';

const laneOf = (run: Run): Lane => run.shelf as Lane;

/** The order and the counts of a queue's messages. A message never moves: only the state of its slot changes. */
export class Backlog implements RunOwner {
  /** Messages and their body bytes, by state. */
  readonly counts = [0, 0, 0, 0, 0, 0, 0, 0];
  readonly bytes = [0, 0, 0, 0, 0, 0, 0, 0];
  /** Highest priority first. Only the priorities that have been used. */
  private readonly lanes: Lane[] = [];
  private readonly due = new Heap(SOONEST_FIRST);
  private readonly queueId: number;
  private readonly store: RunStore;

  constructor(queueId: number, store: RunStore) {
    this.queueId = queueId;
    this.store = store;
  }

  get ready(): number {
    return this.counts[READY] as number;
  }

  countOf(state: State): number {
    return this.counts[state] as number;
  }

  bytesOf(state: State): number {
    return this.bytes[state] as number;
  }

  shelfFor(priority: number): Lane {
    for (const lane of this.lanes) if (lane.priority === priority) return lane;
    const lane = new Lane(this.queueId, priority, this.due);
    this.lanes.push(lane);
    this.lanes.sort((a, b) => b.priority - a.priority);
    return lane;
  }

  /** The message is the last slot of the run that is returned. */
  append(priority: number, entry: Entry): Run {
    const lane = this.shelfFor(priority);
    const run = this.store.append(lane, lane.runs.last, entry);
    if (run !== lane.runs.last) lane.runs.push(run);
    if (run.ready++ === 0) lane.ready.add(run);
    this.tally(READY, 1, entry.message.bodySize);
    this.dueBy(run, entry.deadlineMs);
    return run;
  }

  restore(run: Run, bodyBytes: number): void {
    const { marks } = run;
    if (!marks) this.tally(READY, run.ready, bodyBytes);
    marks?.slots.forEach((slot, index) => {
      this.tally(stateOf(slot), 1, marks.bodySizeAt(index));
      if (stateOf(slot) === READY) run.ready++;
    });
    laneOf(run).link(run);
    laneOf(run).fold(run);
  }

  /** The run with the next ready message: of the highest priority, or else of the lowest. */
  head(lowest = false): Run | undefined {
    let found: Run | undefined;
    for (const lane of this.lanes) {
      found = lane.ready.first() ?? found;
      if (found && !lowest) break;
    }
    return found;
  }

  /** The run must hold a ready message. */
  firstReady(marks: Marks): number {
    while (stateOf(marks.slotAt(marks.firstReady)) !== READY) marks.firstReady++;
    return marks.firstReady;
  }

  /** In the order of service, without those that are begun after the call. */
  *runs(): Generator<Run> {
    const { lastId } = this.store.space;
    for (const lane of [...this.lanes]) yield* lane.walk(lastId);
  }

  /** The oldest run of each priority that holds a ready message. */
  heads(): Run[] {
    return this.lanes.flatMap((lane) => lane.ready.first() ?? []);
  }

  firstDue(): Run | undefined {
    return this.due.first();
  }

  dueBy(run: Run, dueAtMs: number): void {
    if (dueAtMs < run.dueAtMs) this.setDue(run, dueAtMs);
  }

  setDue(run: Run, dueAtMs: number): void {
    laneOf(run).setDue(run, dueAtMs);
  }

  /** Settling the last message of a run frees its page, and with it any message that borrows from it. */
  move(run: Run, marks: Marks, index: number, to: State): void {
    const slot = marks.slotAt(index);
    const from = stateOf(slot);
    const bodySize = marks.bodySizeAt(index);
    marks.slots[index] = slot - from + to;
    this.tally(from, -1, -bodySize);
    if (from === READY && --run.ready === 0) laneOf(run).ready.removeAt(run.readyPosition);

    if (to === SETTLED) {
      this.store.releaseLarge(marks, index);
      if (--marks.unsettled === 0) {
        laneOf(run).unlink(run);
        this.store.remove(run);
        return;
      }
    } else {
      this.tally(to, 1, bodySize);
    }
    if (to === READY) {
      marks.firstReady = Math.min(marks.firstReady, index);
      if (run.ready++ === 0) laneOf(run).ready.add(run);
    }
    // Deliveries are not written: to a restart, taken is the same as ready.
    if (to !== TAKEN) this.store.slotChanged(run, marks, index);
  }

  /** Settles every message that is not in one of the `spared` states, without reading a page. */
  purge(spared: readonly State[]): void {
    const isSpared = (slot: number): boolean => spared.includes(stateOf(slot));
    const discarded: Run[] = [];
    const kept: Run[] = [];
    for (const run of this.unlinkAll()) (run.marks?.slots.some(isSpared) ? kept : discarded).push(run);
    this.store.discard(discarded);

    for (const run of kept) {
      const marks = run.marks as Marks;
      laneOf(run).link(run);
      marks.slots.forEach((slot, index) => {
        if (stateOf(slot) !== SETTLED && !isSpared(slot)) this.move(run, marks, index, SETTLED);
      });
      // The purge voids all stored marks, so these are written anew.
      if (run.home === 'durable') this.store.records.markChanged(run, marks);
    }
    for (let state = READY; state <= SETTLED; state++) {
      if (spared.includes(state as State)) continue;
      this.counts[state] = 0;
      this.bytes[state] = 0;
    }
  }

  /** Takes a run whose page cannot be read out of service. Its records stay. Returns how many messages it held. */
  setAside(run: Run): number {
    const { marks } = run;
    // Without marks the sizes were in the page, so the average stands in for them.
    if (!marks) this.tally(READY, -run.ready, -Math.round((this.bytesOf(READY) * run.ready) / this.ready));
    marks?.slots.forEach((slot, index) => {
      this.tally(stateOf(slot), -1, -marks.bodySizeAt(index));
    });
    laneOf(run).unlink(run);
    this.store.drop(run);
    return marks?.unsettled ?? run.ready;
  }

  /** Empties the backlog and returns its runs. */
  unlinkAll(): Run[] {
    const runs: Run[] = [];
    this.due.clear();
    for (const lane of this.lanes) {
      lane.ready.clear();
      for (let run = lane.runs.first; run; run = lane.runs.first) {
        lane.runs.remove(run);
        runs.push(run);
      }
    }
    return runs;
  }

  /** How many of a run's messages are ready or waiting. */
  queuedIn({ marks, ready }: Run): number {
    return ready + (marks?.retryAtMs ? marks.slots.filter((slot) => stateOf(slot) === WAITING).length : 0);
  }

  private tally(state: State, count: number, bytes: number): void {
    (this.counts[state] as number) += count;
    (this.bytes[state] as number) += bytes;
  }
}
