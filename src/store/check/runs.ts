import { KIND, keyOf, numberIn } from '../keys.ts';
import type { LargeMessage, Sizes } from '../large-messages.ts';
import { decodeMarks, encodeMarks, outlivesRestart, type StoredMarks } from '../marks-format.ts';
import { Page } from '../page.ts';
import { pieceCount } from '../pieces.ts';
import { decodeJson, encodeJson } from '../records.ts';
import { Marks } from '../run.ts';
import { LARGE, SETTLED } from '../slot.ts';
import { counted, type Ledger } from './ledger.ts';

interface FoundRun {
  /** Of its marks. */
  readonly key: Buffer;
  readonly marks: StoredMarks;
  hasPage: boolean;
  /** The marks are lost, so these were made from the page. */
  readonly isRebuilt: boolean;
}

type Slots = NonNullable<StoredMarks['slots']>;

const withKind = (kind: number, key: Buffer): Buffer => Buffer.concat([Buffer.of(kind), key.subarray(1)]);
const liveCount = ({ slots, count }: StoredMarks): number =>
  slots?.filter(({ slot }) => outlivesRestart(slot)).length ?? count;

/** Matches a vhost's marks, pages and large messages with each other. Give it the sound records in key order. */
export class RunCheck {
  /** Those that a broker will find, once `finish` has run. */
  messageCount = 0;
  /** By queue id, then by the key of the marks. */
  private readonly runs = new Map<number, Map<string, FoundRun>>();
  private readonly purgeCounts = new Map<number, number>();
  private readonly largeSizes = new Map<number, Sizes>();
  private readonly largePieces = new Map<number, number[]>();
  private readonly ledger: Ledger;

  constructor(ledger: Ledger) {
    this.ledger = ledger;
  }

  add(key: Buffer, payload: Buffer): void {
    const id = numberIn(key, 0);
    if (key[0] === KIND.purgeCount) this.purgeCounts.set(id, decodeJson<number>(payload));
    if (key[0] === KIND.marks) this.addRun(Buffer.from(key), decodeMarks(payload), false);
    if (key[0] === KIND.page) this.addPage(withKind(KIND.marks, key), payload);
    if (key[0] === KIND.largeHead) this.largeSizes.set(id, decodeJson<Sizes>(payload));
    if (key[0] !== KIND.largePiece) return;
    const pieces = this.largePieces.get(id) ?? [];
    this.largePieces.set(id, pieces);
    pieces.push(numberIn(key, 1));
  }

  /** `labelOf` gives undefined for a deleted queue, whose runs are only waiting to be freed. */
  finish(labelOf: (queueId: number) => string | undefined): void {
    for (const [queueId, runs] of this.runs) {
      const label = labelOf(queueId);
      if (label !== undefined) this.finishQueue(queueId, label, [...runs.values()]);
    }
    for (const [id, pieces] of this.largePieces) {
      if (!this.largeSizes.has(id)) for (const index of pieces) this.ledger.delete(keyOf(KIND.largePiece, id, index));
    }
  }

  private addRun(key: Buffer, marks: StoredMarks, isRebuilt: boolean): void {
    const runs = this.runs.get(numberIn(key, 0)) ?? new Map<string, FoundRun>();
    this.runs.set(numberIn(key, 0), runs.set(key.toString('hex'), { key, marks, hasPage: isRebuilt, isRebuilt }));
  }

  private addPage(marksKey: Buffer, payload: Buffer): void {
    const run = this.runs.get(numberIn(marksKey, 0))?.get(marksKey.toString('hex'));
    if (run) {
      run.hasPage = true;
      return;
    }
    const page = new Page(() => undefined);
    page.adopt(payload);
    const slots = Array.from({ length: page.count }, (_, index) => ({
      slot: page.freshSlotAt(index),
      retryAtMs: 0,
      largeId: 0,
    }));
    const startedAtSeconds = Math.floor(page.enqueuedAtMs(0) / 1000);
    // Due at once, so that the queue reads the deadlines from the page.
    this.addRun(
      marksKey,
      { purgeCount: 0, startedAtSeconds, dueAtMs: 0, count: page.count, bodyBytes: 0, slots },
      true,
    );
  }

  private finishQueue(queueId: number, label: string, runs: readonly FoundRun[]): void {
    const storedPurgeCount = this.purgeCounts.get(queueId) ?? 0;
    const purgeCount = runs.reduce((highest, { marks }) => Math.max(highest, marks.purgeCount), storedPurgeCount);
    if (purgeCount > storedPurgeCount) {
      this.ledger.note(`${label}: the record of its purges is lost`);
      this.ledger.put(keyOf(KIND.purgeCount, queueId), encodeJson(purgeCount));
    }
    let lostCount = 0;
    let unsureCount = 0;
    for (const run of runs) {
      if (!run.isRebuilt && run.marks.purgeCount !== purgeCount) continue;
      const keptCount = this.repair(run, purgeCount);
      lostCount += liveCount(run.marks) - keptCount;
      if (run.isRebuilt) unsureCount += keptCount;
      this.messageCount += keptCount;
    }
    if (lostCount > 0) this.ledger.note(`${label}: ${counted(lostCount, 'message')} cannot be read`);
    if (unsureCount > 0) this.ledger.note(`${label}: ${counted(unsureCount, 'message')} may have been consumed before`);
  }

  /** Returns how many of its messages can be delivered. */
  private repair({ key, marks, hasPage, isRebuilt }: FoundRun, purgeCount: number): number {
    if (!hasPage) {
      this.ledger.delete(key);
      return 0;
    }
    if (!marks.slots) return marks.count;
    const slots = marks.slots.map((each) =>
      each.slot & LARGE && !this.isWhole(each.largeId) ? { ...each, slot: SETTLED } : each,
    );
    const keptCount = liveCount({ ...marks, slots });
    if (isRebuilt || keptCount < liveCount(marks)) this.ledger.put(key, reencode(marks, slots, purgeCount));
    return keptCount;
  }

  private isWhole(largeId: number): boolean {
    const sizes = this.largeSizes.get(largeId);
    return sizes !== undefined && this.largePieces.get(largeId)?.length === pieceCount(sizes.packedSize);
  }
}

function reencode({ startedAtSeconds, dueAtMs }: StoredMarks, slots: Slots, purgeCount: number): Buffer {
  const marks = new Marks();
  marks.slots.push(...slots.map(({ slot }) => slot));
  marks.earliestDeadlineMs = dueAtMs;
  marks.retryAtMs = slots.map(({ retryAtMs }) => retryAtMs);
  // The record holds only the id of a large message.
  marks.large = slots.map(({ largeId }) => ({ id: largeId }) as LargeMessage);
  return encodeMarks({ startedAtSeconds, dueAtMs }, marks, purgeCount);
}
