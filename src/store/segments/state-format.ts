import { writeUint48 } from '../../base/bytes.ts';
import { NUMBER_BYTES } from '../keys.ts';
import {
  DURABLE,
  fromStoredEntry,
  isLeaving,
  LARGE,
  ONE_DELIVERY,
  SETTLED,
  sizeOf,
  stateOf,
  toStoredEntry,
  UNACKED,
  WAITING,
} from './entry-state.ts';
import type { Segment, SegmentState } from './segment.ts';

// The record holds a segment as a restart must find it: deliveries are ready again, and transient messages settled.
// Head: purge count, start time, due time, number of entries, and the body bytes. Entries follow unless all are plain.
const HEAD_BYTES = 22;
const TIME_BYTES = 8;

/** A segment's state as read back. Without `entries`, all `count` messages are ready and were never returned. */
export interface StoredSegmentState {
  readonly purgeCount: number;
  readonly startedAtSeconds: number;
  readonly dueAtMs: number;
  readonly count: number;
  readonly bodyBytes: number;
  readonly entries?: { readonly entry: number; readonly retryAtMs: number; readonly largeId: number }[];
}

const isPlain = (entry: number): boolean =>
  entry < ONE_DELIVERY && (entry & (DURABLE | LARGE)) === DURABLE && stateOf(entry) <= UNACKED;

const hasMoreFields = (entry: number): boolean => (entry & LARGE) !== 0 || stateOf(entry) === WAITING;

export const outlivesRestart = (entry: number): boolean => (entry & DURABLE) !== 0 && stateOf(entry) !== SETTLED;

/** The state of a segment with nothing left in it, whose page is still to be freed. */
export const EMPTY_SEGMENT_STATE: Buffer = Buffer.alloc(HEAD_BYTES);

export const entryCountOf = (state: Buffer): number => state.readUInt16BE(16);

/** Whether all its messages are ready and were never returned, so that a restart keeps no states for it. */
export const isPlainState = (state: Buffer): boolean => state.length === HEAD_BYTES;

export function encodeSegmentState(
  segment: Pick<Segment, 'startedAtSeconds' | 'dueAtMs'>,
  states: SegmentState,
  purgeCount: number,
): Buffer {
  const { entries } = states;
  const plain = entries.every(isPlain);
  // A full segment fits in Node's pool of small buffers only without the room for large messages and retries.
  const entryBytes = !plain && entries.some(hasMoreFields) ? 2 * NUMBER_BYTES + TIME_BYTES : NUMBER_BYTES;
  const bytes = Buffer.allocUnsafe(HEAD_BYTES + (plain ? 0 : entries.length * entryBytes));
  let dueAtMs = Math.min(segment.dueAtMs, states.earliestDeadlineMs);
  let bodyBytes = 0;
  let at = HEAD_BYTES;
  for (let index = 0; index < entries.length; index++) {
    const entry = states.entryAt(index);
    if (plain) {
      bodyBytes += sizeOf(entry);
    } else if (outlivesRestart(entry)) {
      const state = stateOf(entry);
      writeUint48(bytes, at, toStoredEntry(entry));
      at += NUMBER_BYTES;
      if (state === WAITING) at = bytes.writeDoubleBE(states.retryAtMs?.[index] ?? 0, at);
      if (entry & LARGE) at = bytes.writeUIntBE(states.large?.[index]?.id ?? 0, at, NUMBER_BYTES);
      if (isLeaving(state)) dueAtMs = 0;
    } else {
      writeUint48(bytes, at, SETTLED);
      at += NUMBER_BYTES;
    }
  }
  bytes.writeUInt32BE(purgeCount, 0);
  bytes.writeUInt32BE(segment.startedAtSeconds, 4);
  bytes.writeDoubleBE(dueAtMs, 8);
  bytes.writeUInt16BE(entries.length, 16);
  bytes.writeUInt32BE(bodyBytes, 18);
  return plain ? bytes : bytes.subarray(0, at);
}

export function decodeSegmentState(bytes: Buffer): StoredSegmentState {
  const head = {
    purgeCount: bytes.readUInt32BE(0),
    startedAtSeconds: bytes.readUInt32BE(4),
    dueAtMs: bytes.readDoubleBE(8),
    count: entryCountOf(bytes),
    bodyBytes: bytes.readUInt32BE(18),
  };
  if (isPlainState(bytes)) return head;

  let at = HEAD_BYTES;
  const take = (length: number): number => {
    at += length;
    return at - length;
  };
  const entries = Array.from({ length: head.count }, () => {
    const entry = fromStoredEntry(bytes.readUIntBE(take(NUMBER_BYTES), NUMBER_BYTES));
    const retryAtMs = stateOf(entry) === WAITING ? bytes.readDoubleBE(take(TIME_BYTES)) : 0;
    const largeId = entry & LARGE ? bytes.readUIntBE(take(NUMBER_BYTES), NUMBER_BYTES) : 0;
    return { entry, retryAtMs, largeId };
  });
  return { ...head, entries };
}
