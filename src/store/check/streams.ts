import { NO_BYTES } from '../../base/bytes.ts';
import { KIND, keyOf, numberIn } from '../keys.ts';
import { pieceCount } from '../messages/pieces.ts';
import { decodeJson, encodeJson } from '../records.ts';
import { type Position, StreamPage } from '../stream/page.ts';
import { offsetIn, pageKey, pieceKeys, type StreamState, stateKey } from '../stream/records.ts';
import { counted, type DamageReport } from './report.ts';

export const STREAM_KINDS: readonly number[] = [KIND.streamState, KIND.streamPage, KIND.streamPiece, KIND.streamPlace];

/** One stream's records so far. A salvage marks what is lost with an empty page or piece, which is no new damage. */
class FoundStream {
  state: StreamState | undefined = undefined;
  /** The range of its sound pages. */
  range: StreamState | undefined = undefined;
  readableCount = 0;
  readonly gaps: { readonly offset: number; readonly count: number }[] = [];
  /** How many pieces each large message still lacks, by its offset. */
  readonly incomplete = new Map<number, number>();
  private reachedOffset: number | undefined = undefined;
  private isAfterMark = false;

  addPage(page: StreamPage): void {
    this.reach(page.firstOffset);
    this.isAfterMark = page.isDamaged;
    if (page.isDamaged) return;
    const first: Position = this.range?.first ?? page.search(() => true);
    this.range = { first, end: page.search(() => false) };
    for (let offset = Math.max(page.firstOffset, this.state?.first.offset ?? 0); offset < page.endOffset; offset++) {
      const largeSize = page.largeSizeAt(offset);
      if (largeSize) this.incomplete.set(offset, pieceCount(largeSize));
      this.readableCount++;
    }
    this.reachedOffset = page.endOffset;
  }

  addPiece(offset: number, payload: Buffer): void {
    const lacking = this.incomplete.get(offset);
    if (lacking === undefined) return;
    if (payload.length === 0) this.readableCount--;
    if (lacking === 1 || payload.length === 0) this.incomplete.delete(offset);
    else this.incomplete.set(offset, lacking - 1);
  }

  /** Notes the gap, if any, between the last page and this offset. */
  reach(offset: number): void {
    const from = Math.max(this.reachedOffset ?? 0, this.state?.first.offset ?? this.reachedOffset ?? offset);
    if (offset > from && !this.isAfterMark) this.gaps.push({ offset: from, count: offset - from });
    this.reachedOffset = offset;
  }
}

/** Checks that each stream has every message from its first offset to its end. Give it the sound records in key order. */
export class StreamCheck {
  /** The messages that a broker will find, once `finish` has run. */
  messageCount = 0;
  private readonly streams = new Map<number, FoundStream>();
  private readonly report: DamageReport;

  constructor(report: DamageReport) {
    this.report = report;
  }

  add(key: Buffer, payload: Buffer): void {
    const stream = this.streams.get(numberIn(key, 0)) ?? new FoundStream();
    this.streams.set(numberIn(key, 0), stream);
    if (key[0] === KIND.streamState) stream.state = decodeJson<StreamState>(payload);
    if (key[0] === KIND.streamPage) stream.addPage(new StreamPage(offsetIn(key)).adopt(payload));
    if (key[0] === KIND.streamPiece) stream.addPiece(offsetIn(key), payload);
  }

  /** `swept` has, in hex, the key prefixes that are on their way out. */
  finish(labelOf: (queueId: number) => string, swept: ReadonlySet<string>): void {
    for (const [id, stream] of this.streams) {
      const isDeleted = STREAM_KINDS.some((kind) => swept.has(keyOf(kind, id).toString('hex')));
      if (!isDeleted) this.finishStream(id, labelOf(id), stream);
    }
  }

  private finishStream(id: number, label: string, stream: FoundStream): void {
    const { report } = this;
    const { state, range, gaps, incomplete } = stream;
    if (state) stream.reach(state.end.offset);
    if (!state && range) {
      report.note(`${label}: its state is lost, so it is rebuilt from the pages`);
      report.put(stateKey(id), encodeJson(range));
    }
    for (const { offset } of gaps) report.put(pageKey(id, offset), NO_BYTES);
    for (const offset of incomplete.keys()) report.put(pieceKeys(id, offset)(0), NO_BYTES);
    const lostCount = gaps.reduce((sum, { count }) => sum + count, incomplete.size);
    if (lostCount > 0) report.note(`${label}: ${counted(lostCount, 'message')} cannot be read`);
    this.messageCount += stream.readableCount - incomplete.size;
  }
}
