import { type Steps, Wakeup } from '../../base/tasks.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import type { Block, Disposition, Queue, Receiver } from '../../queue/queue.ts';
import type { VhostClock } from '../../store/vhost-clock.ts';
import type { Observers } from '../router/observers.ts';
import type { Blocked } from './client.ts';
import type { Session } from './session.ts';
import { type Holder, Span, type SpanPart, UnackedDeliveries } from './unacked-deliveries.ts';

/** With fewer deliveries out, settling them all takes about a millisecond. */
const MANY_DELIVERIES = 8192;
/** For the pacer: what settling a delivery costs as part of a span, and by its own tag. */
const SPANNED_WORK = 2;
const SINGLE_TAG_WORK = 4;

/** Numbers a session's deliveries, limits how many are out, and settles them. */
export class Deliveries {
  readonly unacked = new UnackedDeliveries();
  /** For the consumers that start from now on. 0 is no limit. */
  prefetchCount = 0;
  globalPrefetchCount = 0;
  /** Without those of gets, which prefetch ignores. */
  consumerUnackedCount = 0;
  readonly observers: Observers;
  readonly awaitingPrefetch = new Set<Blocked>();
  private lastTag = 0;
  private disposition: Disposition = 'ack';
  /** The latest settlement of very many deliveries. It may still be under way. */
  private bulk: Steps | undefined = undefined;
  private timeout: Wakeup | undefined = undefined;
  /** The queues that `wakeQueues` has to wake. One alone, the usual case, needs no set. */
  private changed: Queue | undefined = undefined;
  private readonly alsoChanged = new Set<Queue>();
  private readonly session: Session;
  private readonly clock: VhostClock;
  private readonly settleSelected = (span: Span, mask: number): void => this.settleSpan(span, mask, this.disposition);

  constructor(session: Session) {
    this.session = session;
    this.clock = session.vhost.clock;
    this.observers = session.vhost.observers;
  }

  get isAtGlobalLimit(): boolean {
    return this.globalPrefetchCount > 0 && this.consumerUnackedCount >= this.globalPrefetchCount;
  }

  nextTag(): number {
    return ++this.lastTag;
  }

  /** Notes a delivery that has to be acknowledged. */
  track(holder: Holder, tag: number, block: Block, index: number): void {
    const nowMs = this.clock.eventNow();
    const { event } = this.clock;
    if (this.unacked.extend(holder, block, tag, index, event)) return;
    this.addSpan(new Span(holder, block, tag, index, event, nowMs));
  }

  count(queue: Queue, byGet: boolean, noAck: boolean, redelivered: boolean): void {
    const { session } = this;
    session.traffic.countDelivery(byGet, noAck, redelivered);
    queue.traffic.countDelivery(byGet, noAck, redelivered);
    session.vhost.traffic.countDelivery(byGet, noAck, redelivered);
  }

  /** Tells the observers of the latest delivery. Call it only while there are any. */
  announce(
    to: Holder & Receiver,
    message: Message,
    redelivered: boolean,
    block: Block | undefined,
    index: number,
  ): void {
    const { queue, noAck, tag: consumerTag } = to;
    const enqueuedAtMs = block && queue.enqueuedAtMs?.(block, index);
    const queuedMs = enqueuedAtMs === undefined ? 0 : this.clock.now() - enqueuedAtMs;
    this.observers.delivered(message, {
      queue,
      origin: this.session,
      tag: this.lastTag,
      consumerTag,
      noAck,
      redelivered,
      queuedMs,
    });
  }

  /** A delivery of the event at hand does not count, since the client cannot have seen it yet. */
  holds(block: Block, index: number): boolean {
    const span = this.unacked.spanOf(block, index);
    return span !== undefined && span.event !== this.clock.event;
  }

  settle(tag: number, multiple: boolean, how: Disposition): void {
    if (multiple && this.unacked.count > MANY_DELIVERIES)
      this.settleInTurns(this.settlingParts(this.unacked.reserve(tag, true), how));
    else this.settleAtOnce(tag, multiple, how);
  }

  settleAtOnce(tag: number, multiple: boolean, how: Disposition): void {
    this.disposition = how;
    this.unacked.select(tag, multiple, this.settleSelected);
    this.wakeQueues();
  }

  ackRun(firstTag: number, lastTag: number): void {
    this.disposition = 'ack';
    this.unacked.selectRun(firstTag, lastTag, this.settleSelected);
    this.wakeQueues();
  }

  settleEach(tags: Iterable<number>, how: Disposition): void {
    if (this.unacked.count > MANY_DELIVERIES) {
      this.settleInTurns(this.settlingEach(tags, how));
      return;
    }
    this.disposition = how;
    for (const tag of tags) this.unacked.select(tag, false, this.settleSelected);
    this.wakeQueues();
  }

  /** Call `wakeQueues` after the last of several, so that all are back in place before any is delivered again. */
  settleSpan(span: Span, mask: number, how: Disposition): void {
    const { holder } = span;
    const { observers } = this;
    if (observers.isActive) this.announceSettling(span, mask, how);
    holder.queue.settle(span.block, span.firstIndex, mask, how);
    const count = this.unacked.remove(span, mask);
    holder.releaseCredit(count);
    if (how === 'ack') {
      this.session.traffic.acked += count;
      this.session.vhost.traffic.acked += count;
    }
    if (observers.isActive) observers.settled(holder.queue);
    this.markChanged(holder.queue);
  }

  /** Returns everything, whatever a transaction has said of it. Call `wakeQueues` afterwards. */
  *returnAll(): Steps {
    if (this.bulk) yield* this.bulk;
    const nowMs = this.clock.now();
    for (const span of this.unacked.outstandingSpans()) {
      span.holder.queue.receiverLost?.(nowMs - span.deliveredAtMs);
      yield this.settleStep(span, span.outstanding, 'lost');
    }
  }

  cancelTimer(): void {
    this.timeout?.cancel();
  }

  markChanged(queue: Queue): void {
    this.changed ??= queue;
    if (this.changed !== queue) this.alsoChanged.add(queue);
  }

  /** Lets the queues use the room, and the messages, that settling has given them. */
  wakeQueues(): void {
    const { changed } = this;
    this.changed = undefined;
    changed?.wake();
    if (this.alsoChanged.size > 0) {
      for (const queue of this.alsoChanged) queue.wake();
      this.alsoChanged.clear();
    }
    if (this.awaitingPrefetch.size === 0) return;
    for (const blocked of this.awaitingPrefetch) {
      if (this.isAtGlobalLimit) return;
      this.awaitingPrefetch.delete(blocked);
      blocked.wake();
    }
  }

  private settleInTurns(steps: Steps): void {
    this.bulk = this.settling(this.bulk, steps);
    this.session.client.inTurns(this.bulk);
  }

  private *settling(earlier: Steps | undefined, steps: Steps): Steps {
    if (earlier) yield* earlier;
    yield* steps;
    this.wakeQueues();
  }

  private *settlingParts(parts: readonly SpanPart[], how: Disposition): Steps {
    for (const { span, mask } of parts) yield this.settleStep(span, mask, how);
  }

  private *settlingEach(tags: Iterable<number>, how: Disposition): Steps {
    const settle = (span: Span, mask: number): void => void this.settleStep(span, mask, how);
    for (const tag of tags) {
      this.unacked.select(tag, false, settle);
      yield SINGLE_TAG_WORK;
    }
  }

  /** A commit may follow any step, so the step's dead letters have to arrive within it. Returns its size. */
  private settleStep(span: Span, mask: number, how: Disposition): number {
    this.settleSpan(span, mask, how);
    this.session.vhost.router.flush();
    return SPANNED_WORK * span.count;
  }

  private announceSettling(
    { holder: { queue }, block, firstIndex, firstTag, count }: Span,
    mask: number,
    how: Disposition,
  ): void {
    for (let offset = 0; offset < count; offset++) {
      if ((mask & (1 << offset)) === 0) continue;
      const isRemoved = queue.isUnacked?.(block, firstIndex + offset) === false;
      this.observers.settling(queue, this.session, firstTag + offset, isRemoved ? 'removed' : how);
    }
  }

  /** Apart from `track`, since a function with a closure in it allocates on every call. */
  private addSpan(span: Span): void {
    this.unacked.add(span);
    this.timeout ??= new Wakeup(this.clock, this.session.vhost.tasks, () => this.checkTimeouts());
    this.timeout.noLaterThan(span.deadlineMs);
  }

  private checkTimeouts(): void {
    const spans = this.unacked.outstandingSpans();
    if (spans.length === 0) return;
    const { deadlineMs, holder } = spans.reduce((a, b) => (b.deadlineMs < a.deadlineMs ? b : a));
    if (deadlineMs > this.clock.now()) {
      this.timeout?.noLaterThan(deadlineMs);
      return;
    }
    const cause = `delivery acknowledgement on channel ${this.session.number} timed out`;
    const advice = `Timeout value used: ${holder.timeoutMs} ms. This timeout value can be configured`;
    this.session.listener.timedOut(preconditionFailed(`${cause}. ${advice}, see x-consumer-timeout`));
  }
}
