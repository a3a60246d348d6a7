import { readUint16, readUint32, readUint48, writeUint16, writeUint32, writeUint48 } from '../../../base/bytes.ts';
import { KIND, keyOf, NUMBER_BYTES } from '../../keys.ts';
import type { PieceKey } from '../../messages/pieces.ts';
import type { DuePlace } from '../delay-records.ts';
import { type Archived, NO_HASH } from './archive-page.ts';

// A run's head: the length of its id table, then for each page the due time and id of its first entry, and its counts.
const TABLE_LENGTH_BYTES = 4;
const COUNT_AT = 2 * NUMBER_BYTES;
const DURABLE_COUNT_AT = COUNT_AT + 2;
const ROW_BYTES = DURABLE_COUNT_AT + 2;

/** A slot of the id table is the hash of a message id, followed by a page's number in one byte. */
export const MOST_PAGES = 256;
const SLOT_BYTES = 4;
const FIRST_STEP_SLOTS = 32;

const rowAt = (page: number): number => TABLE_LENGTH_BYTES + page * ROW_BYTES;

export const runHeadKey = (exchangeId: number, runId: number): Buffer => keyOf(KIND.delayRun, exchangeId, runId);
export const runPageKey = (exchangeId: number, runId: number, page: number): Buffer =>
  keyOf(KIND.delayRunPage, exchangeId, runId, page);
export const idTableKey =
  (exchangeId: number, runId: number): PieceKey =>
  (index) =>
    keyOf(KIND.delayRunIds, exchangeId, runId, index);

/** What is known of a run's pages without reading them, exactly as it is stored. A page without entries is not stored. */
export class RunHead {
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  static empty(pageCount: number): RunHead {
    return new RunHead(Buffer.alloc(rowAt(pageCount)));
  }

  get pageCount(): number {
    return (this.bytes.length - TABLE_LENGTH_BYTES) / ROW_BYTES;
  }

  get tableBytes(): number {
    return readUint32(this.bytes, 0);
  }

  set tableBytes(length: number) {
    writeUint32(this.bytes, 0, length);
  }

  firstOf(page: number): DuePlace {
    return { dueAtMs: readUint48(this.bytes, rowAt(page)), id: readUint48(this.bytes, rowAt(page) + NUMBER_BYTES) };
  }

  countOf(page: number): number {
    return readUint16(this.bytes, rowAt(page) + COUNT_AT);
  }

  durableCountOf(page: number): number {
    return readUint16(this.bytes, rowAt(page) + DURABLE_COUNT_AT);
  }

  describe(page: number, entries: readonly Archived[]): void {
    writeUint48(this.bytes, rowAt(page), entries[0]?.dueAtMs ?? 0);
    writeUint48(this.bytes, rowAt(page) + NUMBER_BYTES, entries[0]?.id ?? 0);
    writeUint16(this.bytes, rowAt(page) + COUNT_AT, entries.length);
    writeUint16(this.bytes, rowAt(page) + DURABLE_COUNT_AT, entries.filter(({ durable }) => durable).length);
  }
}

export function addSlots(slots: number[], page: number, entries: readonly Archived[]): void {
  for (const { hash } of entries) if (hash !== NO_HASH) slots.push(hash * MOST_PAGES + page);
}

export function encodeIdTable(slots: readonly number[]): Buffer {
  const table = Buffer.allocUnsafeSlow(slots.length * SLOT_BYTES);
  Uint32Array.from(slots)
    .sort()
    .forEach((slot, index) => {
      writeUint32(table, index * SLOT_BYTES, slot);
    });
  return table;
}

export const slotCountOf = (table: Buffer): number => table.length / SLOT_BYTES;

const slotAt = (table: Buffer, index: number): number => readUint32(table, index * SLOT_BYTES);

/**
 * The index of the first slot that is not below `lowest`. A lookup searches each run's table, none of which is in the
 * processor's cache. Hashes are spread evenly, so it starts where the slot should be, and widens the range from there.
 */
function firstFrom(table: Buffer, lowest: number): number {
  const count = slotCountOf(table);
  let low = Math.floor((lowest / 2 ** 32) * count);
  let high = low;
  for (let step = FIRST_STEP_SLOTS; low > 0 && slotAt(table, low - 1) >= lowest; step *= 2) {
    high = low;
    low = Math.max(low - step, 0);
  }
  for (let step = FIRST_STEP_SLOTS; high < count && slotAt(table, high) < lowest; step *= 2) {
    low = high;
    high = Math.min(high + step, count);
  }
  while (low < high) {
    const middle = (low + high) >> 1;
    if (slotAt(table, middle) < lowest) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The pages that have held a message id with this hash, in rising order. */
export function pagesWith(table: Buffer, hash: number): number[] {
  const lowest = hash * MOST_PAGES;
  const pages: number[] = [];
  for (let index = firstFrom(table, lowest); index < slotCountOf(table); index++) {
    const page = slotAt(table, index) - lowest;
    if (page >= MOST_PAGES) break;
    if (pages.at(-1) !== page) pages.push(page);
  }
  return pages;
}

export function withoutEmptyPages(table: Buffer, head: RunHead): Buffer {
  const slots = Array.from({ length: slotCountOf(table) }, (_, index) => slotAt(table, index));
  return encodeIdTable(slots.filter((slot) => head.countOf(slot % MOST_PAGES) > 0));
}
