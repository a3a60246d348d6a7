import { NO_BYTES } from '../../base/bytes.ts';
import { isWhole, type JournaledSegment, type PagePart, replayRecord } from '../journal/journal-format.ts';
import { KIND, keyOf, numberIn } from '../keys.ts';
import { Page } from '../segments/page.ts';
import { decodeSegmentState, entryCountOf, outlivesRestart } from '../segments/state-format.ts';
import { counted, type DamageReport } from './report.ts';
import { reencode, type SegmentCheck } from './segments.ts';

/**
 * Stands before a `SegmentCheck`, and shows it each journaled segment as a restart would find it. A salvaged copy gets
 * those segments in their own records, and no journal. Give it the sound records in key order.
 */
export class JournalCheck {
  private readonly journaled = new Map<number, JournaledSegment>();
  /** The journaled segments' own pages, by segment id. */
  private readonly pages = new Map<number, Buffer>();
  private readonly segments: SegmentCheck;
  private readonly report: DamageReport;

  constructor(segments: SegmentCheck, report: DamageReport) {
    this.segments = segments;
    this.report = report;
  }

  add(key: Buffer, payload: Buffer): void {
    if (key[0] === KIND.journal) {
      replayRecord(numberIn(key, 0), Buffer.from(payload), this.journaled);
      this.report.delete(Buffer.from(key));
      return;
    }
    const isOfSegment = key[0] === KIND.segmentState || key[0] === KIND.page;
    const segment = isOfSegment ? this.journaled.get(numberIn(key, -1)) : undefined;
    if (!segment) this.segments.add(key, payload);
    else if (key[0] === KIND.page) this.pages.set(segment.id, Buffer.from(payload));
    // The segment's own state is ahead only if the update that ended its time in the journal is lost.
    else if (entryCountOf(payload) > entryCountOf(segment.state)) segment.state = Buffer.from(payload);
  }

  finish(): void {
    for (const segment of this.journaled.values()) {
      const { parts, state } = segment;
      const ownPage = this.pages.get(segment.id);
      if (parts.length === 0) this.show(segment, state, ownPage);
      else if (isWhole(segment)) this.show(segment, state, Buffer.concat(parts.map(({ bytes }) => bytes)));
      else this.mend(segment, ownPage ?? NO_BYTES);
    }
  }

  private show({ queueId, priority, id }: JournaledSegment, state: Buffer, page: Buffer | undefined): void {
    const add = (kind: number, payload: Buffer): void => {
      this.report.put(keyOf(kind, queueId, priority, id), payload);
      this.segments.add(keyOf(kind, queueId, priority, id), payload);
    };
    add(KIND.segmentState, state);
    if (page) add(KIND.page, page);
  }

  /** Makes a shorter segment of the entries whose bytes are still somewhere. */
  private mend(segment: JournaledSegment, ownPage: Buffer): void {
    const stored = decodeSegmentState(segment.state);
    const found: ({ bytes: Buffer; entry: number } | undefined)[] = Array.from({ length: stored.count });
    const parts: Pick<PagePart, 'firstIndex' | 'bytes'>[] = [{ firstIndex: 0, bytes: ownPage }, ...segment.parts];
    for (const { firstIndex, bytes } of parts) {
      const page = new Page(() => undefined);
      page.adopt(bytes);
      for (let index = 0; index < page.count && firstIndex + index < stored.count; index++) {
        const entryBytes = bytes.subarray(page.offsetOf(index), page.offsetOf(index + 1));
        found[firstIndex + index] = { bytes: entryBytes, entry: page.freshEntryAt(index) };
      }
    }
    const entries = found.flatMap((each, index) =>
      each ? [stored.entries?.[index] ?? { entry: each.entry, retryAtMs: 0, largeId: 0 }] : [],
    );
    const wasLive = (index: number): boolean => !stored.entries || outlivesRestart(stored.entries[index]?.entry ?? 0);
    const lostCount = found.filter((each, index) => !each && wasLive(index)).length;
    this.report.note(`the journal has a gap in segment ${segment.id}, which held ${counted(lostCount, 'message')}`);
    const page = Buffer.concat(found.flatMap((each) => each?.bytes ?? []));
    this.show(segment, reencode(stored, entries, stored.purgeCount), page);
  }
}
