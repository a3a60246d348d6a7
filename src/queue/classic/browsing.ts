import type { Message } from '../../model/message.ts';
import type { WritePacer } from '../../store/commit/write-pacer.ts';
import { isAtRest, PARKED, SETTLED, stateOf, WAITING, wasDelivered } from '../../store/segments/entry-state.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { QueuedMessage } from '../queue.ts';
import type { Backlog } from './backlog.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Pager } from './pager.ts';

/** For the pacer. A visit may turn its message into JSON, or move it. */
const VISIT_WORK = 16;

/** Reads a queue's messages without delivering them. The queue goes on meanwhile, so each step looks again. */
export class Browser {
  private readonly backlog: Backlog;
  private readonly pager: Pager;
  private readonly dispatcher: Dispatcher;
  private readonly pacer: WritePacer;

  constructor(backlog: Backlog, pager: Pager, dispatcher: Dispatcher, pacer: WritePacer) {
    this.backlog = backlog;
    this.pager = pager;
    this.dispatcher = dispatcher;
    this.pacer = pacer;
  }

  /** Segments before the offset are counted and not read. */
  async browse(offset: number, visit: (queued: QueuedMessage) => boolean): Promise<void> {
    const { backlog, pacer } = this;
    const tailLengths = backlog.tailLengths();
    let toSkip = offset;
    for (const segment of backlog.walk()) {
      if (backlog.atRestIn(segment) > toSkip) segment.level.unfold(segment);
      const count = backlog.atRestIn(segment);
      if (count <= toSkip) {
        toSkip -= count;
        continue;
      }
      while (!segment.gone && !this.pager.open(segment)) await this.dispatcher.nextRun();
      const entryCount = tailLengths.get(segment) ?? segment.states?.entries.length ?? 0;
      for (let index = 0; index < entryCount; index++) {
        if (!isThere(segment, index) || toSkip-- > 0) continue;
        toSkip = 0;
        if (pacer.mustWait(VISIT_WORK)) await pacer.rest();
        while (this.isBeingRead(segment, index)) await this.dispatcher.nextRun();
        if (isThere(segment, index) && !visit(this.describe(segment, index))) return;
      }
    }
  }

  async find(id: string, visit: (queued: QueuedMessage) => void): Promise<void> {
    const [, segmentId, index] = (/^(\d+)\.(\d+)$/.exec(id) ?? []).map(Number);
    if (segmentId === undefined || index === undefined) return;
    const standIn = this.backlog.segmentWithId(segmentId);
    standIn?.level.unfold(standIn);
    const segment = this.backlog.segmentWithId(segmentId);
    if (!segment) return;
    while (this.isBeingRead(segment, index)) await this.dispatcher.nextRun();
    if (isThere(segment, index)) visit(this.describe(segment, index));
  }

  private isBeingRead(segment: Segment, index: number): boolean {
    return isThere(segment, index) && !this.pager.message(segment, index);
  }

  private describe(segment: Segment, index: number): QueuedMessage {
    const states = segment.states as SegmentState;
    const entry = states.entryAt(index);
    return {
      id: `${segment.id}.${index}`,
      state: stateOf(entry) === PARKED ? 'parked' : stateOf(entry) === WAITING ? 'waiting' : 'ready',
      message: states.messageAt(index) as Message,
      redelivered: wasDelivered(entry) || this.backlog.maybeDelivered(segment),
      remove: () => this.backlog.move(segment, states, index, SETTLED),
    };
  }
}

function isThere({ gone, states }: Segment, index: number): boolean {
  return !gone && (!states || isAtRest(stateOf(states.entries[index] ?? SETTLED)));
}
