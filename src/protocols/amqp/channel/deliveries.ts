import { Wakeup } from '../../../base/tasks.ts';
import { preconditionFailed } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import type { Queue } from '../../../queue/classic/classic-queue.ts';
import type { RequeueCause } from '../../../queue/classic/rules.ts';
import type { Segment } from '../../../store/segments/segment.ts';
import type { BlockedConsumer, ChannelCore } from './core.ts';
import { type Holder, Ledger, Span } from './ledger.ts';

/** What a client says of a delivery. The two causes of a requeue are verdicts too. */
export type Verdict = 'ack' | 'reject' | RequeueCause;

/** Numbers a channel's deliveries, limits how many are out, and settles them. */
export class Deliveries {
  readonly ledger = new Ledger();
  /** For the consumers that start from now on. 0 is no limit. */
  prefetchCount = 0;
  globalPrefetchCount = 0;
  /** Without those of `basic.get`, which prefetch ignores. */
  consumerUnackedCount = 0;
  readonly awaitingPrefetch = new Set<BlockedConsumer>();
  private lastTag = 0;
  private verdict: Verdict = 'ack';
  private timeout: Wakeup | undefined = undefined;
  /** The queues that `refill` has to look at. One alone, the usual case, needs no set. */
  private touched: Queue | undefined = undefined;
  private readonly alsoTouched = new Set<Queue>();
  private anyReturned = false;
  private readonly channel: ChannelCore;
  private readonly carryOutVerdict = (span: Span, mask: number): void => this.carryOut(span, mask, this.verdict);

  constructor(channel: ChannelCore) {
    this.channel = channel;
  }

  get isAtGlobalLimit(): boolean {
    return this.globalPrefetchCount > 0 && this.consumerUnackedCount >= this.globalPrefetchCount;
  }

  nextTag(): number {
    return ++this.lastTag;
  }

  /** Notes a delivery that has to be acknowledged. */
  track(holder: Holder, tag: number, segment: Segment, index: number): void {
    const { turn } = this.channel.outbox.flusher;
    if (this.ledger.extend(holder, segment, tag, index, turn)) return;
    this.addSpan(new Span(holder, segment, tag, index, turn, this.channel.vhost.clock.now() + holder.timeoutMs));
  }

  count(queue: Queue, message: Message, byGet: boolean, noAck: boolean, redelivered: boolean): void {
    const { traffic, vhost, origin } = this.channel;
    traffic.countDelivery(byGet, noAck, redelivered);
    queue.traffic.countDelivery(byGet, noAck, redelivered);
    vhost.traffic.countDelivery(byGet, noAck, redelivered);
    if (vhost.spec.tracing) vhost.firehose.delivered(message, queue.name, redelivered, origin);
  }

  settle(tag: number, multiple: boolean, verdict: Verdict): void {
    this.verdict = verdict;
    this.ledger.select(tag, multiple, this.carryOutVerdict);
    this.refill();
  }

  /** Call `refill` after the last of several, so that all are back in place before any is delivered again. */
  carryOut(span: Span, mask: number, verdict: Verdict): void {
    const { holder, segment, firstIndex } = span;
    const { queue } = holder;
    let count = 0;
    for (let bits = mask; bits !== 0; bits &= bits - 1, count++) {
      const index = firstIndex + 31 - Math.clz32(bits & -bits);
      if (verdict === 'ack') queue.ack(segment, index);
      else if (verdict === 'reject') queue.reject(segment, index);
      else queue.requeue(segment, index, verdict);
    }
    this.ledger.strike(span, mask, count);
    holder.relieve(count);
    if (verdict === 'ack') {
      this.channel.traffic.acked += count;
      this.channel.vhost.traffic.acked += count;
    } else {
      this.anyReturned = true;
    }
    this.touched ??= queue;
    if (this.touched !== queue) this.alsoTouched.add(queue);
  }

  /** Lets the queues use the room, and the messages, that settling has given them. */
  refill(): void {
    const { touched, anyReturned } = this;
    this.touched = undefined;
    this.anyReturned = false;
    if (touched) goOn(touched, anyReturned);
    if (this.alsoTouched.size > 0) {
      for (const queue of this.alsoTouched) goOn(queue, anyReturned);
      this.alsoTouched.clear();
    }
    if (this.awaitingPrefetch.size === 0) return;
    for (const sleeper of this.awaitingPrefetch) {
      if (this.isAtGlobalLimit) return;
      this.awaitingPrefetch.delete(sleeper);
      sleeper.wake();
    }
  }

  /** Returns everything, whatever a transaction has said of it. */
  stop(): void {
    this.timeout?.cancel();
    for (const span of this.ledger.outstandingSpans()) this.carryOut(span, span.outstanding, 'failed');
    this.refill();
  }

  /** Apart from `track`, since a function with a closure in it allocates on every call. */
  private addSpan(span: Span): void {
    const { clock, tasks } = this.channel.vhost;
    this.ledger.add(span);
    this.timeout ??= new Wakeup(clock, tasks, () => this.checkTimeouts());
    this.timeout.noLaterThan(span.deadlineMs);
  }

  private checkTimeouts(): void {
    const { channel } = this;
    const spans = this.ledger.outstandingSpans();
    if (spans.length === 0) return;
    const { deadlineMs, holder } = spans.reduce((a, b) => (b.deadlineMs < a.deadlineMs ? b : a));
    if (deadlineMs > channel.vhost.clock.now()) {
      this.timeout?.noLaterThan(deadlineMs);
      return;
    }
    const cause = `delivery acknowledgement on channel ${channel.number} timed out`;
    const advice = `Timeout value used: ${holder.timeoutMs} ms. This timeout value can be configured`;
    channel.connection.interrupt(channel, preconditionFailed(`${cause}. ${advice}, see x-consumer-timeout`));
  }
}

function goOn(queue: Queue, anyReturned: boolean): void {
  if (anyReturned) queue.resume();
  else if (queue.backlog.ready > 0 && !queue.deleted) queue.dispatcher.dispatch();
}
