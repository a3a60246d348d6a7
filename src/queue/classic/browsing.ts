import type { Message } from '../../model/message.ts';
import {
  deliveryCountOf,
  isAtRest,
  PARKED,
  READY,
  SETTLED,
  stateOf,
  UNACKED,
  WAITING,
  wasDelivered,
} from '../../store/segments/entry-state.ts';
import type { Page } from '../../store/segments/page.ts';
import type { Segment, SegmentState } from '../../store/segments/segment.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { BrowseOptions, MessageState, Queue, QueuedMessage } from '../queue.ts';
import type { Backlog } from './backlog.ts';
import type { Dispatcher } from './dispatcher.ts';

/** For the pacer. A visit may turn its message into JSON, or move it. */
const VISIT_WORK = 16;

/** The parts of the queue that is browsed. */
export interface Browsed {
  readonly queue: Pick<Queue, 'state' | 'wake'>;
  readonly backlog: Backlog;
  readonly dispatcher: Dispatcher;
  readonly store: VhostStore;
}

/** Reads a queue's messages without delivering them. The queue goes on meanwhile, so each step looks again. */
export class Browser {
  private readonly parts: Browsed;
  private readonly options: BrowseOptions;

  constructor(parts: Browsed, options: BrowseOptions) {
    this.parts = parts;
    this.options = options;
  }

  /** Segments before the offset are counted and not read. */
  async browse(offset: number, visit: (queued: QueuedMessage) => boolean): Promise<void> {
    const { backlog, dispatcher, store } = this.parts;
    const [afterPriority = Infinity, afterId = 0, afterIndex = -1] = this.options.after?.split('.').map(Number) ?? [];
    const tailLengths = backlog.tailLengths();
    let toSkip = offset;
    let hasMissed = false;
    for (const segment of backlog.walk()) {
      const { level, next } = segment;
      const isSameLevel = level.priority === afterPriority;
      if (level.priority > afterPriority || (isSameLevel && next && next.id <= afterId)) continue;
      if (this.countIn(segment) > toSkip) level.unfold(segment);
      if (isSameLevel && segment.id < afterId) continue;
      const count = this.countIn(segment);
      if (count <= toSkip) {
        toSkip -= count;
        continue;
      }
      hasMissed ||= !segment.states?.page;
      while (!segment.gone && !dispatcher.pager.open(segment)) await dispatcher.nextRun();
      const entryCount = tailLengths.get(segment) ?? segment.states?.entries.length ?? 0;
      for (let index = isSameLevel && segment.id === afterId ? afterIndex + 1 : 0; index < entryCount; index++) {
        if (!this.isThere(segment, index) || toSkip-- > 0) continue;
        toSkip = 0;
        if (store.pacer.mustWait(VISIT_WORK)) await store.pacer.rest();
        while (this.isBeingRead(segment, index)) await dispatcher.nextRun();
        if (this.isThere(segment, index) && !visit(new Entry(this.parts, segment, index))) return;
      }
      if (hasMissed && this.options.isScan) this.putBack(segment);
    }
  }

  async find(id: string, visit: (queued: QueuedMessage) => void): Promise<void> {
    const { backlog, dispatcher } = this.parts;
    const [, segmentId, index] = (/^(\d+)\.(\d+)$/.exec(id) ?? []).map(Number);
    if (segmentId === undefined || index === undefined) return;
    const standIn = backlog.segmentWithId(segmentId);
    standIn?.level.unfold(standIn);
    const segment = backlog.segmentWithId(segmentId);
    if (!segment) return;
    while (this.isBeingRead(segment, index)) await dispatcher.nextRun();
    if (this.isThere(segment, index)) visit(new Entry(this.parts, segment, index));
  }

  /** A page that a scan has read from the disk leaves at once, so that it pushes no other out of the cache. */
  private putBack(segment: Segment): void {
    const page = segment.states?.page;
    if (!page?.closed || segment === this.parts.backlog.head()) return;
    this.parts.store.context.cache.release(page);
    page.evict();
  }

  private countIn(segment: Segment): number {
    const unacked = this.options.unacked ? segment.states?.entries.filter((entry) => stateOf(entry) === UNACKED) : [];
    return this.parts.backlog.atRestIn(segment) + (unacked?.length ?? 0);
  }

  private isBeingRead(segment: Segment, index: number): boolean {
    return this.isThere(segment, index) && !this.parts.dispatcher.pager.message(segment, index);
  }

  private isThere({ gone, states }: Segment, index: number): boolean {
    const state = states ? stateOf(states.entries[index] ?? SETTLED) : READY;
    return !gone && (isAtRest(state) || (state === UNACKED && this.options.unacked === true));
  }
}

/** A search asks little of most messages, so all but the message is worked out on request. */
class Entry implements QueuedMessage {
  readonly message: Message;
  readonly block: Segment;
  readonly index: number;
  private readonly states: SegmentState;
  private readonly parts: Browsed;

  constructor(parts: Browsed, segment: Segment, index: number) {
    this.parts = parts;
    this.block = segment;
    this.index = index;
    this.states = segment.states as SegmentState;
    this.message = this.states.messageAt(index) as Message;
  }

  get id(): string {
    return `${this.block.id}.${this.index}`;
  }

  get cursor(): string {
    return `${this.block.level.priority}.${this.id}`;
  }

  get state(): MessageState {
    const state = stateOf(this.states.entryAt(this.index));
    if (state !== READY) return state === PARKED ? 'parked' : state === WAITING ? 'waiting' : 'unacked';
    const { groups } = this.parts.dispatcher;
    const key = groups?.keyOf(this.message);
    const waitsForGroup = key !== undefined && Boolean(groups?.withKey(key)?.holdCount);
    return waitsForGroup || this.parts.queue.state === 'paused' ? 'held' : 'ready';
  }

  get redelivered(): boolean {
    return wasDelivered(this.states.entryAt(this.index)) || this.parts.backlog.maybeDelivered(this.block);
  }

  get deliveryCount(): number {
    return deliveryCountOf(this.states.entryAt(this.index)) + Number(this.state === 'unacked');
  }

  get enqueuedAtMs(): number {
    return (this.states.page as Page).enqueuedAtMs(this.index);
  }

  get retryAtMs(): number | undefined {
    return this.state === 'waiting' ? this.states.retryAtMs?.[this.index] : undefined;
  }

  remove(): void {
    this.parts.backlog.move(this.block, this.states, this.index, SETTLED);
  }

  reject(): void {
    this.parts.dispatcher.departures.takeBack(this.block, this.states, this.index, 'reject');
    this.parts.queue.wake();
  }

  endWait(): void {
    this.parts.backlog.move(this.block, this.states, this.index, READY);
  }
}
