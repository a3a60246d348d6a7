import { decodePage } from '../delays/archive/archive-page.ts';
import { addSlots, encodeIdTable, idTableKey, MOST_PAGES, RunHead, runHeadKey } from '../delays/archive/run-format.ts';
import { KIND, numberIn } from '../keys.ts';
import { pieceCount, putPieces } from '../messages/pieces.ts';
import { counted, type DamageReport, quoted } from './report.ts';

interface FoundRun {
  stored: RunHead | undefined;
  /** These two are made from the pages. */
  readonly head: RunHead;
  readonly slots: number[];
  readonly tablePieces: number[];
}

const totalOf = (head: RunHead): number =>
  Array.from({ length: head.pageCount }, (_, page) => head.countOf(page)).reduce((sum, count) => sum + count, 0);

/** Checks that the runs of one exchange's archive have their pages, and mends their heads and id tables from those. */
export class ArchiveCheck {
  /** Of the messages that can be read. */
  count = 0;
  private readonly runs = new Map<number, FoundRun>();

  add(key: Buffer, payload: Buffer): void {
    if (key[0] === KIND.delayIntake) {
      this.count += decodePage(payload).length;
      return;
    }
    const id = numberIn(key, 1);
    const run = this.runs.get(id) ?? { stored: undefined, head: RunHead.empty(MOST_PAGES), slots: [], tablePieces: [] };
    this.runs.set(id, run);
    if (key[0] === KIND.delayRun) run.stored = new RunHead(Buffer.from(payload));
    if (key[0] === KIND.delayRunIds) run.tablePieces.push(numberIn(key, 2));
    if (key[0] !== KIND.delayRunPage) return;
    const entries = decodePage(payload);
    run.head.describe(numberIn(key, 2), entries);
    addSlots(run.slots, numberIn(key, 2), entries);
    this.count += entries.length;
  }

  finish(exchangeId: number, name: string, report: DamageReport): void {
    for (const [id, { stored, head, slots, tablePieces }] of this.runs) {
      const count = totalOf(head);
      if (stored && totalOf(stored) === count && tablePieces.length === pieceCount(stored.tableBytes)) continue;
      const lostCount = stored ? totalOf(stored) - count : 0;
      const finding =
        lostCount > 0 ? `${counted(lostCount, 'delayed message')} cannot be read` : `run ${id} is not whole`;
      report.note(`exchange ${quoted(name)}: ${finding}`);
      for (const index of tablePieces) report.delete(idTableKey(exchangeId, id)(index));
      if (count === 0) {
        report.delete(runHeadKey(exchangeId, id));
        continue;
      }
      const table = encodeIdTable(slots);
      head.tableBytes = table.length;
      report.put(runHeadKey(exchangeId, id), head.bytes);
      putPieces(report, idTableKey(exchangeId, id), table);
    }
  }
}
