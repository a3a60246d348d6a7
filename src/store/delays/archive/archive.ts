import { Heap } from '../../../base/heap.ts';
import type { Message } from '../../../model/message.ts';
import { KIND, keyOf, numberIn, under } from '../../keys.ts';
import type { Cached } from '../../messages/message-cache.ts';
import { DamagedRecord, type DamageListener, scan } from '../../records.ts';
import type { VhostStore } from '../../vhost-store.ts';
import type { DelayIndex } from '../delay-index.ts';
import { compareDue, type DuePlace, earlier, NEVER_DUE } from '../delay-records.ts';
import type { DueSource } from '../due-order.ts';
import { type Archived, hashOf, toDelayed } from './archive-page.ts';
import { Intake } from './intake.ts';
import { RunHead } from './run-format.ts';
import { SortedRun } from './sorted-run.ts';

/** Sorting leaves up to a quarter of each page unused, so these pages, with messages of this size, fit in a run. */
const MOST_INTAKE_PAGES = 180;
export const MOST_ARCHIVED_BYTES = 4096;
/** Bounds the time that sorting holds the thread. */
const MOST_INTAKE_MESSAGES = 16_384;
/** This many can move to the index in one step. Fewer are not worth a run either. */
const STEP_MESSAGES = 256;
/** A promotion takes fewer, since messages that fall due meanwhile wait for it. */
const PROMOTED_MESSAGES = 64;
/** Messages leave the intake for this far ahead, so that its pages are not rewritten for each. */
const INTAKE_AHEAD_MS = 20_000;

/**
 * Holds a delayed exchange's messages that are far from due. In the index, each would change another page of the
 * store's tree. Here they are written in sequence twice: as they arrive, and then sorted, as a run. They move to the
 * index a page at a time when they are nearly due, or alone when they are looked up. A move is one commit.
 */
export class DelayArchive implements Cached {
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  private inRunsCount = 0;
  private closed = false;
  private readonly runs = new Heap<SortedRun>({
    before: (a, b) => compareDue(a.first, b.first) < 0,
    placed: (run, position) => {
      run.heapPosition = position;
    },
  });
  /** The same runs, for a lookup to go through quickly. */
  private readonly allRuns = new Set<SortedRun>();
  private readonly intake: Intake;
  private readonly store: VhostStore;
  private readonly exchangeId: number;
  private readonly index: DelayIndex;
  private readonly onDamage: DamageListener;

  constructor(store: VhostStore, exchangeId: number, index: DelayIndex, onDamage: DamageListener) {
    this.intake = new Intake(store, exchangeId);
    this.store = store;
    this.exchangeId = exchangeId;
    this.index = index;
    this.onDamage = onDamage;
  }

  get count(): number {
    return this.intake.count + this.inRunsCount;
  }

  /** Nothing here comes before this. */
  get first(): DuePlace {
    return earlier(this.intake.first, this.runs.first()?.first ?? NEVER_DUE);
  }

  async recover(): Promise<void> {
    const { store, exchangeId } = this;
    const heads = new Map<number, RunHead>();
    await scan(store.keyspace, under(keyOf(KIND.delayRun, exchangeId)), (key, payload) => {
      heads.set(numberIn(key, 1), new RunHead(Buffer.from(payload)));
    });
    for (const [id, head] of heads) {
      this.addRun(await SortedRun.recover(store, exchangeId, id, head));
      if (store.context.tasks.pacer.mustRest()) await store.context.tasks.pacer.rest();
    }
    await this.intake.recover();
  }

  add(message: Message, messageId: string | undefined, dueAtMs: number, durable: boolean): void {
    const { intake } = this;
    if (intake.pageCount >= MOST_INTAKE_PAGES || intake.count >= MOST_INTAKE_MESSAGES) this.evict();
    const { memoryBytes } = intake;
    intake.add(message, { dueAtMs, id: this.store.nextId(), durable, hash: hashOf(messageId) });
    if (intake.memoryBytes !== memoryBytes) this.weigh();
  }

  /** Moves some of the earliest messages to the index. */
  async promote(): Promise<void> {
    if (this.closed) return;
    const run = this.runs.first();
    if (run && run.first === this.first) return this.moveFromRun(run, run.firstPage, () => true);
    const untilMs = this.intake.first.dueAtMs + INTAKE_AHEAD_MS;
    this.moveFromIntake(this.intake.takeDue(untilMs, PROMOTED_MESSAGES));
  }

  /** Moves the messages with this id to the index. None may be added meanwhile. */
  async promoteWithId(messageId: string): Promise<void> {
    const { pacer } = this.store;
    const hash = hashOf(messageId);
    const isChosen = (entry: Archived): boolean => entry.hash === hash;
    while (!this.closed && this.moveFromIntake(this.intake.takeWith(hash, STEP_MESSAGES)) === STEP_MESSAGES) {
      await pacer.rest();
    }
    for (const run of this.allRuns) {
      for (const page of run.pagesWith(hash)) {
        await this.moveFromRun(run, page, isChosen);
        if (pacer.mustWait(STEP_MESSAGES)) await pacer.rest();
      }
    }
  }

  /** For a listing. Each source is in due order. A damaged page is left out. */
  sources(from: DuePlace): DueSource[] {
    const { entries } = this.intake;
    const ofIntake = async function* (): DueSource['slices'] {
      entries.sort(compareDue);
      while (entries.length > 0) yield entries.splice(0, STEP_MESSAGES).map(toDelayed);
    };
    const ofRun = async function* (run: SortedRun): DueSource['slices'] {
      for (let page = run.pageOf(from); page < run.head.pageCount; page++) {
        yield await run.read(page, (each) => each.map(toDelayed)).catch(emptyIfDamaged);
      }
    };
    return [
      { firstDueAtMs: this.intake.first.dueAtMs, slices: ofIntake() },
      ...Array.from(this.allRuns, (run) => ({ firstDueAtMs: run.first.dueAtMs, slices: ofRun(run) })),
    ];
  }

  /** Empties the intake. */
  evict(): void {
    const entries = this.intake.takeDue(Infinity, Infinity);
    if (entries.length > STEP_MESSAGES) this.addRun(SortedRun.write(this.store, this.exchangeId, entries));
    else for (const entry of entries) this.index.insert(toDelayed(entry));
  }

  /** Reads that are under way change nothing any more. */
  close(): void {
    this.closed = true;
    this.store.context.cache.release(this);
  }

  /** The index sweeps all of the exchange's records. */
  delete(): void {
    this.close();
    this.intake.forgetChanges();
  }

  private addRun(run: SortedRun): void {
    this.runs.add(run);
    this.allRuns.add(run);
    this.inRunsCount += run.count;
  }

  private moveFromIntake(entries: readonly Archived[]): number {
    for (const entry of entries) this.index.insert(toDelayed(entry));
    this.weigh();
    return entries.length;
  }

  private async moveFromRun(run: SortedRun, page: number, isChosen: (entry: Archived) => boolean): Promise<void> {
    const isGone = (): boolean => this.closed || run.head.countOf(page) === 0;
    try {
      await run.read(page, (entries) => {
        const kept = entries.filter((entry) => !isChosen(entry));
        if (isGone() || kept.length === run.head.countOf(page)) return;
        for (const entry of entries) if (isChosen(entry)) this.index.insert(toDelayed(entry));
        this.keepOnly(run, page, kept);
      });
    } catch (error) {
      if (!(error instanceof DamagedRecord)) throw error;
      if (isGone()) return;
      const lostCount = run.pendingIn(page);
      this.keepOnly(run, page, []);
      this.onDamage(error, lostCount);
    }
  }

  private keepOnly(run: SortedRun, page: number, entries: readonly Archived[]): void {
    this.runs.removeAt(run.heapPosition);
    this.inRunsCount -= run.count;
    run.keepOnly(page, entries);
    if (run.isEmpty) this.allRuns.delete(run);
    else this.addRun(run);
  }

  private weigh(): void {
    const { cache } = this.store.context;
    if (this.intake.count > 0) cache.hold(this, this.intake.memoryBytes);
    else cache.release(this);
  }
}

function emptyIfDamaged(error: unknown): never[] {
  if (error instanceof DamagedRecord) return [];
  throw error;
}
