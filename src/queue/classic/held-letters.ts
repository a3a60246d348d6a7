import type { Segment } from '../../store/segments/segment.ts';
import { SegmentSet } from './segment-set.ts';

/** How often dead letters that no queue has taken are offered again. */
export const HOLD_RETRY_MS = 1000;
/** As many as RabbitMQ's dead-letter worker holds at once. */
const FAILURES_PER_ROUND = 32;

/**
 * Bounds the cost of at-least-once dead letters that cannot arrive. After a few failed offers in one round, the rest
 * wait behind those, in segments that are not looked at until a round has failures to spare.
 */
export class HeldLetters {
  private failures = 0;
  private roundEndsAtMs = 0;
  /** The segment of the latest failure keeps its own timer, which starts the next round. */
  private lastFailed: Segment | undefined = undefined;
  private readonly deferred = new SegmentSet();

  mayOffer(nowMs: number): boolean {
    if (nowMs >= this.roundEndsAtMs) this.failures = 0;
    return this.failures < FAILURES_PER_ROUND;
  }

  failed(segment: Segment, nowMs: number): void {
    if (this.failures++ === 0) this.roundEndsAtMs = nowMs + HOLD_RETRY_MS;
    this.lastFailed = segment;
  }

  /** Takes over a swept segment that still holds dead letters, or returns false if it needs a timer of its own. */
  defers(segment: Segment, nowMs: number): boolean {
    if (this.mayOffer(nowMs) || segment === this.lastFailed) return false;
    this.deferred.add(segment);
    return true;
  }

  /** Takes the oldest deferred segment, if its dead letters may be offered now. */
  next(nowMs: number): Segment | undefined {
    const { deferred } = this;
    for (let segment = deferred.first(); segment && this.mayOffer(nowMs); segment = deferred.first()) {
      deferred.remove(segment, Infinity);
      if (!segment.gone) return segment;
    }
    return undefined;
  }
}
