import { NO_BYTES } from '../../base/bytes.ts';
import { Deque } from '../../base/deque.ts';
import type { Batch } from '../commit/batch.ts';
import { FREED_PAGES_PER_BATCH } from '../commit/garbage.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { DamagedRecord, PAGE_BYTES, scan } from '../records.ts';
import type { Page } from '../segments/page.ts';
import type { Segment } from '../segments/segment.ts';
import type { VhostStore } from '../vhost-store.ts';
import { isWhole, type JournaledSegment, replayRecord, updateSize, writeUpdate } from './journal-format.ts';

/** The journal may take this much, and more for each segment in it, before its oldest segments have to leave. */
const BASE_BYTES = 4 * 1024 * 1024;
const BYTES_PER_SEGMENT = 4 * PAGE_BYTES;
/** What a record costs in memory, so that many small ones count too. */
const RECORD_OVERHEAD_BYTES = 512;

interface JournalRecord {
  readonly id: number;
  bytes: number;
  /** The segments whose first update is in this record. They need it, and all that follow. */
  readonly dependents: Set<Segment>;
}

export interface RecoveredSegment extends JournaledSegment {
  /** To `enter` it in. */
  readonly dependents: Set<Segment>;
}

/**
 * Takes the changes of many segments in a few sequential records, where each segment would rewrite two of its own.
 * A segment stays in memory while it is in the journal. It leaves with the commit that writes or deletes its own
 * records, and an update in that commit says so. Records are freed from the oldest on, so that update outlasts the rest.
 */
export class Journal {
  private readonly records = new Deque<JournalRecord>();
  private bytes = 0;
  private segmentCount = 0;
  private left: Segment[] = [];
  /** The record that is being filled, while a batch is built. */
  private open: JournalRecord | undefined = undefined;
  private buffer = NO_BYTES;
  private addedRecords = 0;
  private lastRecordId = 0;
  private readonly store: VhostStore;

  constructor(store: VhostStore) {
    this.store = store;
  }

  /** Throws if a segment is not whole. */
  async recover(): Promise<RecoveredSegment[]> {
    const segments = new Map<number, JournaledSegment>();
    const dependentsByRecord = new Map<number, Set<Segment>>();
    await scan(this.store.keyspace, under(keyOf(KIND.journal)), (key, payload) => {
      const record = { id: numberIn(key, 0), bytes: payload.length, dependents: new Set<Segment>() };
      replayRecord(record.id, payload, segments);
      dependentsByRecord.set(record.id, record.dependents);
      this.lastRecordId = record.id;
      this.keep(record);
    });
    return Array.from(segments.values(), (segment) => {
      if (!isWhole(segment)) throw new DamagedRecord(keyOf(KIND.journal, segment.recordId), 'has lost a neighbour');
      return { ...segment, dependents: dependentsByRecord.get(segment.recordId) as Set<Segment> };
    });
  }

  enter(segment: Segment, dependents: Set<Segment>): void {
    segment.journaledWith = dependents.add(segment);
    this.segmentCount++;
  }

  /** Call if the segment's own records are written or void by the end of the next batch. That must `finish` the journal. */
  leave(segment: Segment): void {
    if (!segment.journaledWith) return;
    segment.journaledWith.delete(segment);
    segment.journaledWith = undefined;
    this.segmentCount--;
    this.left.push(segment);
  }

  /** Adds the state, and the new entries of `page`. Returns false if they are too long for a record. */
  update(batch: Batch, segment: Segment, state: Buffer, page: Page | undefined): boolean {
    if (updateSize(state, page) > PAGE_BYTES) return false;
    const record = this.write(batch, segment, state, page);
    if (page) page.journaledCount = page.count;
    if (!segment.journaledWith) this.enter(segment, record.dependents);
    return true;
  }

  /**
   * The oldest segments, up to about `most`, that must leave for the journal to be within its size. The cache's size
   * is a bound too, on what a start has to read.
   */
  overdue(most: number): Segment[] {
    const segments: Segment[] = [];
    const limitBytes = Math.min(
      BASE_BYTES + this.segmentCount * BYTES_PER_SEGMENT,
      this.store.context.cache.limitBytes,
    );
    let surplusBytes = this.bytes - limitBytes;
    for (let index = 0; surplusBytes > 0 && segments.length < most; index++) {
      const record = this.records.at(index) as JournalRecord;
      segments.push(...record.dependents);
      surplusBytes -= record.bytes + RECORD_OVERHEAD_BYTES;
    }
    return segments;
  }

  /** Ends the batch's part of the journal, and frees what no segment needs. Returns whether more is to be freed. */
  finish(batch: Batch): boolean {
    const canFree = (): boolean => this.records.first()?.dependents.size === 0;
    for (let budget = FREED_PAGES_PER_BATCH + this.addedRecords; budget > 0 && canFree(); budget--) {
      const record = this.records.shift() as JournalRecord;
      this.bytes -= record.bytes + RECORD_OVERHEAD_BYTES;
      batch.delete(keyOf(KIND.journal, record.id));
    }
    if (this.records.size > 0) for (const segment of this.left) this.write(batch, segment, NO_BYTES, undefined);
    this.left = [];
    this.closeRecord(batch);
    this.addedRecords = 0;
    return canFree();
  }

  private write(batch: Batch, segment: Segment, state: Buffer, page: Page | undefined): JournalRecord {
    if (this.open && this.open.bytes + updateSize(state, page) > PAGE_BYTES) this.closeRecord(batch);
    if (!this.open) {
      this.open = { id: ++this.lastRecordId, bytes: 0, dependents: new Set() };
      this.buffer = this.store.context.pool.take(PAGE_BYTES);
    }
    this.open.bytes = writeUpdate(this.buffer, this.open.bytes, segment, state, page);
    return this.open;
  }

  private closeRecord(batch: Batch): void {
    if (!this.open) return;
    batch.put(keyOf(KIND.journal, this.open.id), this.buffer.subarray(0, this.open.bytes));
    this.store.context.pool.give(this.buffer);
    this.keep(this.open);
    this.open = undefined;
    this.buffer = NO_BYTES;
    this.addedRecords++;
  }

  private keep(record: JournalRecord): void {
    this.records.push(record);
    this.bytes += record.bytes + RECORD_OVERHEAD_BYTES;
  }
}
