import { copyBytes, NO_BYTES, readUint16, readUint48, writeUint16, writeUint48 } from '../../base/bytes.ts';
import { WireReader } from '../../codec/wire.ts';
import { NUMBER_BYTES } from '../keys.ts';
import type { Page } from '../segments/page.ts';
import type { Segment } from '../segments/segment.ts';
import { entryCountOf } from '../segments/state-format.ts';

// An update: queue, segment, priority, the index of its first page entry, and the lengths of the two parts that follow.
// Those are the segment's whole state and its new page entries. An update without a state ends the segment's updates.
const SEGMENT_AT = NUMBER_BYTES;
const PRIORITY_AT = 2 * NUMBER_BYTES;
const FIRST_INDEX_AT = PRIORITY_AT + 1;
const STATE_LENGTH_AT = FIRST_INDEX_AT + 2;
const PAGE_LENGTH_AT = STATE_LENGTH_AT + 2;
const HEAD_BYTES = PAGE_LENGTH_AT + 2;

/** The page entries with `firstIndex <= index < endIndex`. */
export interface PagePart {
  readonly firstIndex: number;
  readonly endIndex: number;
  readonly bytes: Buffer;
}

/** What the journal holds of a segment. It overrides the segment's own records. */
export interface JournaledSegment {
  readonly queueId: number;
  readonly priority: number;
  readonly id: number;
  /** The journal record with its first update. */
  readonly recordId: number;
  state: Buffer;
  /** None if only the state has changed. */
  readonly parts: PagePart[];
}

/** `page` is given if it has entries that its own record lacks. */
export const updateSize = (state: Buffer, page: Page | undefined): number =>
  HEAD_BYTES + state.length + (page ? page.length - page.journaledLength : 0);

/** Returns the offset after it. */
export function writeUpdate(
  target: Buffer,
  at: number,
  segment: Segment,
  state: Buffer,
  page: Page | undefined,
): number {
  writeUint48(target, at, segment.level.queueId);
  writeUint48(target, at + SEGMENT_AT, segment.id);
  target[at + PRIORITY_AT] = segment.level.priority;
  writeUint16(target, at + FIRST_INDEX_AT, page?.journaledCount ?? 0);
  writeUint16(target, at + STATE_LENGTH_AT, state.length);
  writeUint16(target, at + PAGE_LENGTH_AT, page ? page.length - page.journaledLength : 0);
  const stateEnd = copyBytes(state, 0, state.length, target, at + HEAD_BYTES);
  return page ? copyBytes(page.bytes, page.journaledLength, page.length, target, stateEnd) : stateEnd;
}

/** Applies a journal record to `segments`, which are by id. They borrow the payload. */
export function replayRecord(recordId: number, payload: Buffer, segments: Map<number, JournaledSegment>): void {
  const reader = new WireReader(payload);
  const take = (length: number): Buffer => payload.subarray(reader.skip(length), reader.offset);
  while (!reader.atEnd) {
    const at = reader.skip(HEAD_BYTES);
    const id = readUint48(payload, at + SEGMENT_AT);
    const state = take(readUint16(payload, at + STATE_LENGTH_AT));
    const bytes = take(readUint16(payload, at + PAGE_LENGTH_AT));
    if (state.length === 0) {
      segments.delete(id);
      continue;
    }
    const segment = segments.get(id) ?? {
      queueId: readUint48(payload, at),
      priority: payload.readUInt8(at + PRIORITY_AT),
      id,
      recordId,
      state: NO_BYTES,
      parts: [],
    };
    segments.set(id, segment);
    segment.state = state;
    if (bytes.length === 0) continue;
    segment.parts.push({ firstIndex: readUint16(payload, at + FIRST_INDEX_AT), endIndex: entryCountOf(state), bytes });
  }
}

/** Whether the parts make up the page, with nothing missing. So they do if there are none. */
export const isWhole = ({ parts, state }: JournaledSegment): boolean =>
  parts.every(
    ({ firstIndex, endIndex }, index) =>
      firstIndex === (parts[index - 1]?.endIndex ?? 0) &&
      (index < parts.length - 1 || endIndex === entryCountOf(state)),
  );
