import type { Clock } from '../../base/clock.ts';
import type { Field, FieldTable } from '../../codec/field-table.ts';
import { integerOf, longField, textField, textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { intervalMs } from '../../model/settings.ts';
import { STREAM_CONSUMER_SETTINGS } from '../../queue/stream/consumer-arguments.ts';
import { OFFSET_HEADER } from '../../queue/stream/offset-header.ts';
import type { StoredPlace } from './progress.ts';

/** The source counts an interval back from when the request reaches it, which a bad network can delay by this long. */
const MARGIN_MS = 30_000;

/** For a start that moves on with the stream, how far it lies in the past. Undefined for a fixed start. */
function lookBackMsOf(given: FieldTable): number | undefined {
  const { isTracked, group } = STREAM_CONSUMER_SETTINGS;
  // The stream keeps the place of these consumers.
  if (given.has(isTracked.argument) || given.has(group.argument)) return undefined;
  const start = given.has(OFFSET_HEADER) ? textOf(given.get(OFFSET_HEADER)) : 'next';
  return start === 'next' || start === 'last' ? 0 : intervalMs(start ?? '');
}

/**
 * Where a shovel goes on if its source is a stream. AMQP tells neither that a queue is a stream nor where it ends, so
 * until the first delivery brings an offset, the place is the time at which the shovel first attached.
 */
export class StreamPlace {
  awaitsFirstDelivery = false;
  private nextOffset: number | undefined;
  private attachedAtMs: number | undefined;
  private hasJustAttached = false;
  private hasSeenQueue = false;
  private hasRefusedOffset = false;
  private readonly given: FieldTable;
  private readonly lookBackMs: number | undefined;
  private readonly clock: Clock;

  constructor(consumerArguments: FieldTable, stored: StoredPlace, clock: Clock) {
    this.given = consumerArguments;
    this.lookBackMs = lookBackMsOf(consumerArguments);
    this.nextOffset = stored.nextOffset;
    this.attachedAtMs = stored.attachedAtMs;
    this.clock = clock;
  }

  /** Undefined while there is nothing to store. */
  get stored(): StoredPlace | undefined {
    const { nextOffset, attachedAtMs } = this;
    if (nextOffset !== undefined) return { nextOffset };
    return attachedAtMs === undefined ? undefined : { attachedAtMs };
  }

  /** Call with each connection to the source. Where the queue's type is known, a stream has an `endOffset`. */
  attach(isTypeKnown: boolean, endOffset: number | undefined): void {
    const isQueue = isTypeKnown ? endOffset === undefined : this.hasRefusedOffset;
    // The stream may have been replaced since the offset was stored, by a queue or by a shorter stream.
    if (isQueue) this.forget();
    else if ((this.nextOffset ?? 0) > (endOffset ?? Infinity)) this.nextOffset = 0;
    const startsAtEnd = (textOf(this.given.get(OFFSET_HEADER)) ?? 'next') === 'next';
    const hasMovingStart = !isQueue && this.lookBackMs !== undefined;
    if (hasMovingStart && startsAtEnd && !this.stored) this.nextOffset = endOffset;
    this.awaitsFirstDelivery = hasMovingStart && this.nextOffset === undefined;
    this.hasJustAttached = hasMovingStart && !this.stored && !this.hasSeenQueue;
    if (this.hasJustAttached) this.attachedAtMs = Math.floor(this.clock.wallNow());
  }

  /** The `x-stream-offset` in place of the given one. `hasWaited` says that reading did not follow `attach` at once. */
  start(hasWaited: boolean): Field | undefined {
    const { nextOffset, attachedAtMs, lookBackMs = 0 } = this;
    if (nextOffset !== undefined) return longField(nextOffset);
    if (attachedAtMs === undefined || (this.hasJustAttached && !hasWaited)) return undefined;
    // Not a timestamp, which would need the clocks of both brokers to agree.
    const agoMs = Math.max(0, this.clock.wallNow() - attachedAtMs) + lookBackMs + MARGIN_MS;
    return textField(`${Math.ceil(agoMs / 1000)}s`);
  }

  noteFirstDelivery(first: Message): void {
    this.awaitsFirstDelivery = false;
    this.attachedAtMs = undefined;
    this.nextOffset = integerOf(headerOf(first, OFFSET_HEADER));
    this.hasSeenQueue = this.nextOffset === undefined;
  }

  noteMoved(last: Message): void {
    // The header alone proves nothing, since a message keeps it when it is moved from a stream to a queue.
    const readsStream = this.nextOffset !== undefined || this.given.has(OFFSET_HEADER);
    const offset = readsStream ? integerOf(headerOf(last, OFFSET_HEADER)) : undefined;
    if (offset !== undefined) this.nextOffset = offset + 1;
  }

  /** The source has refused an offset, so it is a queue. Returns whether the next attempt can do without one. */
  noteRefusal(): boolean {
    if (this.given.has(OFFSET_HEADER) || !this.stored) return false;
    this.hasRefusedOffset = true;
    this.forget();
    return true;
  }

  private forget(): void {
    this.nextOffset = undefined;
    this.attachedAtMs = undefined;
  }
}
