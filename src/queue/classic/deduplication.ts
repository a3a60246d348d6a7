import { crc32 } from 'node:zlib';
import { Wakeup } from '../../base/tasks.ts';
import { fingerprint, tableField } from '../../codec/field-values.ts';
import { headerBytesOf, headerOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import { DEDUPLICATION_HEADER } from '../../model/names.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import { type DedupCache, NOWHERE, UNKNOWN_POSITION } from '../../store/deduplication/dedup-cache.ts';
import type { DedupKey } from '../../store/deduplication/key-table.ts';
import type { Sheddable } from '../../store/messages/message-cache.ts';
import {
  GOING_TO_BACK,
  isAtRest,
  READY,
  SETTLED,
  type State,
  stateOf,
  UNACKED,
} from '../../store/segments/entry-state.ts';
import { MAX_ENTRIES } from '../../store/segments/page.ts';
import type { Segment } from '../../store/segments/segment.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Producer, Queue } from '../queue.ts';
import type { Backlog } from './backlog.ts';

interface Window {
  readonly ttlMs: number;
  readonly size: number;
}

const DEFAULT_WINDOW: Window = { ttlMs: 60 * 60_000, size: 100_000 };
/** Keys that have run out are forgotten in rounds, at most this often. */
const PRUNE_GAP_MS = 1000;
/** Keys of messages that have left may pile up to this many beyond the queue's length, so that pruning is rare. */
const SPARE_KEYS = 64;

export function deduplicationKeyOf(message: Message): string | undefined {
  const header = headerOf(message, DEDUPLICATION_HEADER);
  return header && fingerprint(header);
}

const checksumOfHeaders = (message: Message): number => crc32(headerBytesOf(message));

/** Undefined where a key lasts as long as its message is in the queue. */
function windowOf({ deduplication, deduplicationTtlMs, deduplicationSize }: QueueSettings): Window | undefined {
  if (deduplication && deduplicationTtlMs === undefined && deduplicationSize === undefined) return undefined;
  return { ttlMs: deduplicationTtlMs ?? DEFAULT_WINDOW.ttlMs, size: deduplicationSize ?? DEFAULT_WINDOW.size };
}

/**
 * Tells a queue's duplicates from new messages. Each key holds the position of its message, and the backlog is asked
 * what has become of that. So acks, expiry and purges need not know of keys, and a crash cannot leave one behind.
 */
export class Deduplication implements Sheddable {
  private keysToShed = 0;
  private awaitsPacer = false;
  private readonly wakeup: Wakeup;
  private readonly queue: Pick<Queue, 'name' | 'settings' | 'isClosed'>;
  private readonly cache: DedupCache;
  private readonly backlog: Backlog;
  private readonly store: VhostStore;

  constructor(queue: Deduplication['queue'], cache: DedupCache, backlog: Backlog, store: VhostStore) {
    this.queue = queue;
    this.cache = cache;
    this.backlog = backlog;
    this.store = store;
    this.wakeup = new Wakeup(store.clock, store.context.tasks, () => this.prune());
    store.context.cache.sheddable.add(this);
  }

  get bytes(): number {
    return this.cache.bytes;
  }

  isDuplicate(key: string, message: Message, producer: Producer | undefined, nowMs: number): boolean {
    // A dead letter that comes back, or a replayed message, is the original and not a resend.
    if (message.annotations?.diedIn || message.annotations?.skipsDeduplication) return false;
    const seen = this.cache.find(key);
    return seen !== undefined && this.isInForce(seen, nowMs) && !this.isCopyOf(seen, message, producer);
  }

  isRetry(key: string, message: Message, producer: Producer): boolean {
    const seen = this.cache.find(key);
    return seen !== undefined && this.isCopyOf(seen, message, producer);
  }

  /** The message is the last of the segment, or went straight to a consumer. */
  remember(key: string, message: Message, segment: Segment | undefined, durable: boolean): void {
    if (!segment && !windowOf(this.queue.settings)) return;
    const position = segment?.states ? segment.id * MAX_ENTRIES + segment.states.entries.length - 1 : NOWHERE;
    this.cache.add(key, this.store.clock.eventNow(), position, durable, checksumOfHeaders(message));
    this.prune();
  }

  /** Forgets the keys that no longer count. */
  prune(): void {
    if (this.queue.isClosed) return;
    const { cache, store } = this;
    const window = windowOf(this.queue.settings);
    const nowMs = store.clock.now();
    const mostKeys = window?.size ?? 2 * this.backlog.length + SPARE_KEYS;
    let steps = 0;
    for (let oldest = cache.oldest(); oldest; oldest = cache.oldest()) {
      const isKept = this.keysToShed <= 0 && this.isInForce(oldest, nowMs);
      if (isKept && cache.size <= mostKeys) {
        if (window) this.wakeup.noLaterThan(Math.max(oldest.seenAtMs + window.ttlMs, nowMs + PRUNE_GAP_MS));
        return;
      }
      // The first step is never put off, so that keys go at least as fast as they come.
      if (steps++ > 0 && store.context.tasks.pacer.isDue(2)) {
        this.pruneLater();
        return;
      }
      if (isKept && !window && oldest.position !== UNKNOWN_POSITION) cache.skipOldest();
      else if (isKept && !window) return;
      else this.forgetOldest();
    }
  }

  /** A duplicate that slips through does less harm than a memory alarm that never clears. */
  shed(): void {
    if (this.keysToShed > 0 || this.cache.size <= SPARE_KEYS) return;
    this.keysToShed = this.cache.size >> 2;
    const fields = { queue: this.queue.name, keys: this.keysToShed };
    this.store.context.log.warn(fields, 'Memory is low: the oldest deduplication keys are forgotten');
    this.pruneLater();
  }

  delete(): void {
    this.cache.delete();
    this.close();
  }

  close(): void {
    this.wakeup.cancel();
    this.store.context.cache.sheddable.delete(this);
  }

  private forgetOldest(): void {
    this.cache.forgetOldest();
    this.keysToShed = this.cache.size > 0 ? this.keysToShed - 1 : 0;
  }

  private pruneLater(): void {
    if (this.awaitsPacer) return;
    this.awaitsPacer = true;
    this.store.pacer.later(() => {
      this.awaitsPacer = false;
      this.prune();
    });
  }

  private isInForce(seen: DedupKey, nowMs: number): boolean {
    const window = windowOf(this.queue.settings);
    if (window) return seen.seenAtMs + window.ttlMs > nowMs;
    if (seen.position === UNKNOWN_POSITION) {
      // Its message was enqueued right after the key's record got its id, and may be any of those from before.
      return seen.seenAtMs + DEFAULT_WINDOW.ttlMs > nowMs && this.backlog.oldestId <= seen.recordId + 1;
    }
    const state = this.stateAt(seen.position, this.segmentAt(seen.position));
    return isAtRest(state) || state === UNACKED || state === GOING_TO_BACK;
  }

  /**
   * Whether this is a consumer's retry, published while the original is unacked. It then comes from the client that
   * holds the original, or has other headers. A publisher's resend has neither mark.
   */
  private isCopyOf({ position, headersChecksum }: DedupKey, message: Message, producer: Producer | undefined): boolean {
    const segment = this.segmentAt(position);
    if (!segment || this.stateAt(position, segment) !== UNACKED) return false;
    const index = position % MAX_ENTRIES;
    if (producer?.holds(segment, index)) return true;
    const original = segment.states?.messageAt(index);
    const headersOf = ({ headers }: Message): string => fingerprint(tableField(headers));
    // Of an original that is on disk only, the checksum is all that is at hand.
    return original ? headersOf(original) !== headersOf(message) : checksumOfHeaders(message) !== headersChecksum;
  }

  private segmentAt(position: number): Segment | undefined {
    return position > NOWHERE ? this.backlog.segmentWithId(Math.floor(position / MAX_ENTRIES)) : undefined;
  }

  private stateAt(position: number, segment: Segment | undefined): State {
    if (!segment) return SETTLED;
    return segment.states ? stateOf(segment.states.entries[position % MAX_ENTRIES] ?? SETTLED) : READY;
  }
}
