import { preconditionFailed } from '../../model/errors.ts';
import type { Block, Queue } from '../../queue/queue.ts';

/** Who a delivery went to: a consumer, or one get. */
export interface Holder {
  readonly queue: Queue;
  /** A get has none. */
  readonly tag?: string;
  /** How long it may keep a delivery unacknowledged. */
  readonly timeoutMs: number;
  /** Some of its deliveries are settled. It may get in line for more, but must not start a dispatch. */
  releaseCredit(count: number): void;
}

/** The bits of a mask stay within the integers that V8 keeps unboxed. */
const SPAN_DELIVERIES = 30;
const COMPACT_FROM_SPANS = 64;

/** Deliveries of one event, with consecutive tags and consecutive places in a block. Bit n of a mask is the nth. */
export class Span {
  readonly holder: Holder;
  readonly block: Block;
  readonly firstTag: number;
  readonly firstIndex: number;
  readonly event: number;
  readonly deliveredAtMs: number;
  readonly deadlineMs: number;
  count = 1;
  outstanding = 1;
  /** Outstanding, but settled in an open transaction. */
  reserved = 0;

  constructor(holder: Holder, block: Block, tag: number, index: number, event: number, nowMs: number) {
    this.holder = holder;
    this.block = block;
    this.firstTag = tag;
    this.firstIndex = index;
    this.event = event;
    this.deliveredAtMs = nowMs;
    this.deadlineMs = nowMs + holder.timeoutMs;
  }
}

export interface SpanPart {
  readonly span: Span;
  readonly mask: number;
}

/** A session's unacknowledged deliveries: places in queues, not messages, and many to an object. */
export class UnackedDeliveries {
  count = 0;
  /** In the order of their tags. Settled ones stay until there are many. */
  private spans: Span[] = [];
  /** No span before this one has anything outstanding. */
  private head = 0;
  private settledSpans = 0;

  /** Returns false if the delivery needs a span of its own. */
  extend(holder: Holder, block: Block, tag: number, index: number, event: number): boolean {
    // An index of -1, even once, would leave V8 with a slow lookup here for good.
    const last = this.spans.length > 0 ? this.spans[this.spans.length - 1] : undefined;
    if (last?.block !== block || last.holder !== holder || last.event !== event || last.outstanding === 0) return false;
    const { count } = last;
    if (count === SPAN_DELIVERIES || last.firstTag + count !== tag || last.firstIndex + count !== index) return false;
    last.outstanding |= 1 << count;
    last.count++;
    this.count++;
    return true;
  }

  add(span: Span): void {
    if (this.settledSpans >= COMPACT_FROM_SPANS && 2 * this.settledSpans > this.spans.length) {
      this.spans = this.spans.filter(({ outstanding }) => outstanding !== 0);
      this.head = 0;
      this.settledSpans = 0;
    }
    this.spans.push(span);
    this.count++;
  }

  /** Visits what an ack, nack or reject names, oldest first. Throws a 406, before any visit, for an unknown tag. */
  select(tag: number, multiple: boolean, visit: (span: Span, mask: number) => void): void {
    const all = multiple && tag === 0;
    const position = all ? this.spans.length : this.positionOf(tag);
    for (let at = multiple ? this.head : position; at < position; at++) {
      const span = this.spans[at] as Span;
      if (span.outstanding !== span.reserved) visit(span, span.outstanding & ~span.reserved);
    }
    if (all) return;
    const span = this.spans[position] as Span;
    const bit = 1 << (tag - span.firstTag);
    visit(span, multiple ? span.outstanding & ~span.reserved & (bit | (bit - 1)) : bit);
  }

  /** Visits what single acks of these tags would name. Throws a 406 on reaching an unknown tag. */
  selectRun(firstTag: number, lastTag: number, visit: (span: Span, mask: number) => void): void {
    for (let tag = firstTag; tag <= lastTag; ) {
      const span = this.spans[this.positionOf(tag)] as Span;
      const offset = tag - span.firstTag;
      const open = (span.outstanding & ~span.reserved) >> offset;
      const lowestClosedBit = ~open & (open + 1);
      const count = Math.min(31 - Math.clz32(lowestClosedBit), lastTag - tag + 1);
      visit(span, ((1 << count) - 1) << offset);
      tag += count;
    }
  }

  reserve(tag: number, multiple: boolean): SpanPart[] {
    const selections: SpanPart[] = [];
    this.select(tag, multiple, (span, mask) => {
      span.reserved |= mask;
      selections.push({ span, mask });
    });
    return selections;
  }

  unreserve({ span, mask }: SpanPart): void {
    span.reserved &= ~mask;
  }

  /** Returns how many deliveries the mask names. */
  remove(span: Span, mask: number): number {
    let count = 0;
    for (let bits = mask; bits !== 0; bits &= bits - 1) count++;
    span.outstanding &= ~mask;
    span.reserved &= ~mask;
    this.count -= count;
    if (span.outstanding !== 0) return count;
    this.settledSpans++;
    while (this.head < this.spans.length && (this.spans[this.head] as Span).outstanding === 0) this.head++;
    return count;
  }

  /** The span in which this place of a queue is outstanding. */
  spanOf(block: Block, index: number): Span | undefined {
    return this.spans.find((span) => {
      const offset = index - span.firstIndex;
      return span.block === block && offset >= 0 && offset < span.count && span.outstanding & (1 << offset);
    });
  }

  outstandingSpans(): Span[] {
    return this.spans.filter(({ outstanding }) => outstanding !== 0);
  }

  private positionOf(tag: number): number {
    const { spans } = this;
    let low = this.head;
    // Most acknowledgements are for the oldest delivery.
    let high = low + 1 < spans.length && (spans[low + 1] as Span).firstTag <= tag ? spans.length - 1 : low;
    while (low < high) {
      const middle = (low + high + 1) >>> 1;
      if ((spans[middle] as Span).firstTag <= tag) low = middle;
      else high = middle - 1;
    }
    const span = spans[low];
    const offset = span ? tag - span.firstTag : -1;
    if (span && offset >= 0 && offset < span.count && span.outstanding & ~span.reserved & (1 << offset)) return low;
    throw preconditionFailed(`unknown delivery tag ${tag}`);
  }
}
