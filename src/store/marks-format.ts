import { NUMBER_BYTES } from './keys.ts';
import type { Marks, Run } from './run.ts';
import { DURABLE, isLeaving, LARGE, ONE_RETURN, SETTLED, sizeOf, stateOf, TAKEN, WAITING } from './slot.ts';

// The record holds a run as a restart must find it: deliveries are ready again, and transient messages settled.
// Head: purge count, start time, due time, number of slots, and the body bytes. Slots follow unless all are plain.
const HEAD_BYTES = 22;
const TIME_BYTES = 8;

/** A run's marks as read back. Without `slots`, all `count` messages are ready and were never returned. */
export interface StoredMarks {
  readonly purgeCount: number;
  readonly startedAtSeconds: number;
  readonly dueAtMs: number;
  readonly count: number;
  readonly bodyBytes: number;
  readonly slots?: { readonly slot: number; readonly retryAtMs: number; readonly largeId: number }[];
}

const isPlain = (slot: number): boolean => slot < ONE_RETURN && (slot & 0b11110) === DURABLE;

export const outlivesRestart = (slot: number): boolean => (slot & DURABLE) !== 0 && stateOf(slot) !== SETTLED;

/** The marks of a run with nothing left in it, whose page is still to be freed. */
export const EMPTY_MARKS: Buffer = Buffer.alloc(HEAD_BYTES);

export function encodeMarks(run: Pick<Run, 'startedAtSeconds' | 'dueAtMs'>, marks: Marks, purgeCount: number): Buffer {
  const { slots } = marks;
  const plain = slots.every(isPlain);
  const bytes = Buffer.allocUnsafe(HEAD_BYTES + (plain ? 0 : slots.length * (2 * NUMBER_BYTES + TIME_BYTES)));
  let dueAtMs = Math.min(run.dueAtMs, marks.earliestDeadlineMs);
  let bodyBytes = 0;
  let at = HEAD_BYTES;
  for (let index = 0; index < slots.length; index++) {
    const slot = marks.slotAt(index);
    if (plain) {
      bodyBytes += sizeOf(slot);
    } else if (outlivesRestart(slot)) {
      const state = stateOf(slot);
      at = bytes.writeUIntBE(state === TAKEN ? slot - TAKEN : slot, at, NUMBER_BYTES);
      if (state === WAITING) at = bytes.writeDoubleBE(marks.retryAtMs?.[index] ?? 0, at);
      if (slot & LARGE) at = bytes.writeUIntBE(marks.large?.[index]?.id ?? 0, at, NUMBER_BYTES);
      if (isLeaving(state)) dueAtMs = 0;
    } else {
      at = bytes.writeUIntBE(SETTLED, at, NUMBER_BYTES);
    }
  }
  bytes.writeUInt32BE(purgeCount, 0);
  bytes.writeUInt32BE(run.startedAtSeconds, 4);
  bytes.writeDoubleBE(dueAtMs, 8);
  bytes.writeUInt16BE(slots.length, 16);
  bytes.writeUInt32BE(bodyBytes, 18);
  return bytes.subarray(0, at);
}

export function decodeMarks(bytes: Buffer): StoredMarks {
  const head = {
    purgeCount: bytes.readUInt32BE(0),
    startedAtSeconds: bytes.readUInt32BE(4),
    dueAtMs: bytes.readDoubleBE(8),
    count: bytes.readUInt16BE(16),
    bodyBytes: bytes.readUInt32BE(18),
  };
  if (bytes.length === HEAD_BYTES) return head;

  let at = HEAD_BYTES;
  const take = (length: number): number => {
    at += length;
    return at - length;
  };
  const slots = Array.from({ length: head.count }, () => {
    const slot = bytes.readUIntBE(take(NUMBER_BYTES), NUMBER_BYTES);
    const retryAtMs = stateOf(slot) === WAITING ? bytes.readDoubleBE(take(TIME_BYTES)) : 0;
    const largeId = slot & LARGE ? bytes.readUIntBE(take(NUMBER_BYTES), NUMBER_BYTES) : 0;
    return { slot, retryAtMs, largeId };
  });
  return { ...head, slots };
}
