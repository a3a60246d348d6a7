import { KIND, keyOf, numberIn } from '../keys.ts';
import type { LargeMessage, Sizes } from '../messages/large-messages.ts';
import { pieceCount } from '../messages/pieces.ts';
import { decodeJson, encodeJson } from '../records.ts';
import { LARGE, SETTLED } from '../segments/entry-state.ts';
import { Page } from '../segments/page.ts';
import { SegmentState } from '../segments/segment.ts';
import {
  decodeSegmentState,
  encodeSegmentState,
  outlivesRestart,
  type StoredSegmentState,
} from '../segments/state-format.ts';
import { counted, type DamageReport } from './report.ts';

interface FoundSegment {
  /** The key of its state record. */
  readonly key: Buffer;
  readonly states: StoredSegmentState;
  hasPage: boolean;
  /** Its state record is lost, so the states were made from the page. */
  readonly isRebuilt: boolean;
}

type Entries = NonNullable<StoredSegmentState['entries']>;

const withKind = (kind: number, key: Buffer): Buffer => Buffer.concat([Buffer.of(kind), key.subarray(1)]);
const liveCount = ({ entries, count }: StoredSegmentState): number =>
  entries?.filter(({ entry }) => outlivesRestart(entry)).length ?? count;

/** Matches a vhost's segment states, pages and large messages with each other. Give it the sound records in key order. */
export class SegmentCheck {
  /** The messages that a broker will find, once `finish` has run. */
  messageCount = 0;
  /** By queue id, then by the key of the segment's state. */
  private readonly segments = new Map<number, Map<string, FoundSegment>>();
  private readonly purgeCounts = new Map<number, number>();
  private readonly largeSizes = new Map<number, Sizes>();
  private readonly largePieces = new Map<number, number[]>();
  private readonly report: DamageReport;

  constructor(report: DamageReport) {
    this.report = report;
  }

  add(key: Buffer, payload: Buffer): void {
    const id = numberIn(key, 0);
    if (key[0] === KIND.purgeCount) this.purgeCounts.set(id, decodeJson<number>(payload));
    if (key[0] === KIND.segmentState) this.addSegment(Buffer.from(key), decodeSegmentState(payload), false);
    if (key[0] === KIND.page) this.addPage(withKind(KIND.segmentState, key), payload);
    if (key[0] === KIND.largeHead) this.largeSizes.set(id, decodeJson<Sizes>(payload));
    if (key[0] !== KIND.largePiece) return;
    const pieces = this.largePieces.get(id) ?? [];
    this.largePieces.set(id, pieces);
    pieces.push(numberIn(key, 1));
  }

  /** `labelOf` gives undefined for a deleted queue, whose segments are only waiting to be freed. */
  finish(labelOf: (queueId: number) => string | undefined): void {
    for (const [queueId, segments] of this.segments) {
      const label = labelOf(queueId);
      if (label !== undefined) this.finishQueue(queueId, label, [...segments.values()]);
    }
    for (const [id, pieces] of this.largePieces) {
      if (!this.largeSizes.has(id)) for (const index of pieces) this.report.delete(keyOf(KIND.largePiece, id, index));
    }
  }

  private addSegment(key: Buffer, states: StoredSegmentState, isRebuilt: boolean): void {
    const segments = this.segments.get(numberIn(key, 0)) ?? new Map<string, FoundSegment>();
    this.segments.set(
      numberIn(key, 0),
      segments.set(key.toString('hex'), { key, states, hasPage: isRebuilt, isRebuilt }),
    );
  }

  private addPage(stateKey: Buffer, payload: Buffer): void {
    const segment = this.segments.get(numberIn(stateKey, 0))?.get(stateKey.toString('hex'));
    if (segment) {
      segment.hasPage = true;
      return;
    }
    const page = new Page(() => undefined);
    page.adopt(payload);
    const entries = Array.from({ length: page.count }, (_, index) => ({
      entry: page.freshEntryAt(index),
      retryAtMs: 0,
      largeId: 0,
    }));
    const startedAtSeconds = Math.floor(page.enqueuedAtMs(0) / 1000);
    // Due at once, so that the queue reads the deadlines from the page.
    this.addSegment(
      stateKey,
      { purgeCount: 0, startedAtSeconds, dueAtMs: 0, count: page.count, bodyBytes: 0, entries },
      true,
    );
  }

  private finishQueue(queueId: number, label: string, segments: readonly FoundSegment[]): void {
    const storedPurgeCount = this.purgeCounts.get(queueId) ?? 0;
    const purgeCount = segments.reduce((highest, { states }) => Math.max(highest, states.purgeCount), storedPurgeCount);
    if (purgeCount > storedPurgeCount) {
      this.report.note(`${label}: the record of its purges is lost`);
      this.report.put(keyOf(KIND.purgeCount, queueId), encodeJson(purgeCount));
    }
    let lostCount = 0;
    let unsureCount = 0;
    for (const segment of segments) {
      if (!segment.isRebuilt && segment.states.purgeCount !== purgeCount) continue;
      const keptCount = this.repair(segment, purgeCount);
      lostCount += liveCount(segment.states) - keptCount;
      if (segment.isRebuilt) unsureCount += keptCount;
      this.messageCount += keptCount;
    }
    if (lostCount > 0) this.report.note(`${label}: ${counted(lostCount, 'message')} cannot be read`);
    if (unsureCount > 0) this.report.note(`${label}: ${counted(unsureCount, 'message')} may have been consumed before`);
  }

  /** Returns how many of its messages can be delivered. */
  private repair({ key, states, hasPage, isRebuilt }: FoundSegment, purgeCount: number): number {
    if (!hasPage) {
      this.report.delete(key);
      return 0;
    }
    if (!states.entries) return states.count;
    const entries = states.entries.map((each) =>
      each.entry & LARGE && !this.isWhole(each.largeId) ? { ...each, entry: SETTLED } : each,
    );
    const keptCount = liveCount({ ...states, entries });
    if (isRebuilt || keptCount < liveCount(states)) this.report.put(key, reencode(states, entries, purgeCount));
    return keptCount;
  }

  private isWhole(largeId: number): boolean {
    const sizes = this.largeSizes.get(largeId);
    return sizes !== undefined && this.largePieces.get(largeId)?.length === pieceCount(sizes.packedSize);
  }
}

export function reencode(
  { startedAtSeconds, dueAtMs }: StoredSegmentState,
  entries: Entries,
  purgeCount: number,
): Buffer {
  const states = new SegmentState();
  states.entries.push(...entries.map(({ entry }) => entry));
  states.earliestDeadlineMs = dueAtMs;
  states.retryAtMs = entries.map(({ retryAtMs }) => retryAtMs);
  // The record holds only the id of a large message.
  states.large = entries.map(({ largeId }) => ({ id: largeId }) as LargeMessage);
  return encodeSegmentState({ startedAtSeconds, dueAtMs }, states, purgeCount);
}
