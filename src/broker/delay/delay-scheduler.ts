import { type Timer, yieldTurn } from '../../base/clock.ts';
import { Wakeup } from '../../base/tasks.ts';
import { ReadFailed } from '../../model/errors.ts';
import type { Message, Recurrence } from '../../model/message.ts';
import type { MessageTest } from '../../model/message-filter.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { DelayIndex, IdLookup } from '../../store/delays/delay-index.ts';
import { compareDue, type Delayed, type DuePlace } from '../../store/delays/delay-records.ts';
import { PendingDelays } from '../../store/delays/pending-delays.ts';
import { unpack } from '../../store/messages/message-format.ts';
import type { DamageListener } from '../../store/records.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { type Outcome, REFUSED } from '../router/outcome.ts';
import { firingOf, nextTimeMs } from './recurrence.ts';

export interface DelayListener {
  /** `earlyMs` is how long before its time an operator has released it. */
  due(message: Message, earlyMs: number): Outcome;
  readonly damaged: DamageListener;
}

export interface PendingMessage {
  readonly messageId: string | undefined;
  readonly routingKey: string;
  /** By the wall clock. */
  readonly dueAtMs: number;
  readonly recurrence: Recurrence | undefined;
}

export interface Search {
  readonly test: MessageTest;
  /** With these two it is one step of a search, which also ends when the page is full. */
  readonly after?: DuePlace | undefined;
  readonly mostScanned?: number | undefined;
  isAbandoned(): boolean;
}

export interface PendingPage {
  readonly items: PendingMessage[];
  readonly total: number;
  readonly scanned: number;
  /** Where it stopped, unless it came to the end. */
  readonly last?: DuePlace | undefined;
}

/** Chooses pending messages by their routing keys. */
export type KeyFilter = (routingKey: string) => boolean;

const MOST_READ_BY_ID = { messages: 100, bytes: 64 * 1024 * 1024 };
/** For the pacer: sending one on costs about as much as this many plain messages. */
const DUE_WORK = 16;
/** Working out the next time of a schedule can take a millisecond. */
const RECURRING_WORK = 128;

/** Sends a delayed exchange's messages on when they are due. Leaving the index and arriving are one commit. */
export class DelayScheduler {
  /** Since the start. */
  readonly totals = { scheduled: 0, released: 0, cancelled: 0, recurred: 0 };
  private isStopped = false;
  /** The next one due is being read, or has been put off by the pacer. */
  private isWaiting = false;
  private isRefilling = false;
  private isPromoting = false;
  private readonly pending: PendingDelays;
  private readonly index: DelayIndex;
  private readonly wakeup: Wakeup;
  private readonly wallSteps: Timer;
  private readonly durable: boolean;
  private readonly store: VhostStore;
  private readonly listener: DelayListener;

  constructor(store: VhostStore, exchange: { id: number; durable: boolean }, listener: DelayListener) {
    this.store = store;
    this.listener = listener;
    this.durable = exchange.durable;
    this.pending = new PendingDelays(store, exchange.id, listener.damaged);
    this.index = this.pending.index;
    this.wakeup = new Wakeup(store.clock, store.context.tasks, () => this.advance());
    this.wallSteps = store.clock.onWallStep((stepMs) => stepMs > 0 && this.followWallClock());
  }

  get count(): number {
    return this.pending.count;
  }

  /** What the wall clock shows, as the stored times reckon it. */
  get wallNowMs(): number {
    return this.store.clock.now() + this.store.clock.wallOffsetMs;
  }

  /** Returns whether the message outlives a restart. It works after `stop` too, for the dead letters of closing clients. */
  add(message: Message, delayMs: number): boolean {
    this.totals.scheduled++;
    const recurrence = message.annotations?.recurrence;
    if (recurrence) return this.recurAt(message, recurrence);
    return this.keep(message, Math.ceil(this.store.clock.now() + Math.min(delayMs, MAX_DURATION_MS)), delayMs);
  }

  lookUp(messageId: string): Promise<IdLookup> {
    return this.pending.lookUp(messageId);
  }

  /** Returns how many were still pending. */
  cancelFound(lookup: IdLookup, isChosen: KeyFilter): number {
    const count = lookup.pending().filter((entry) => isChosen(entry.routingKey) && this.index.remove(entry)).length;
    this.totals.cancelled += count;
    this.refill();
    return count;
  }

  /**
   * Removes the pending messages, unless `publish` is refused the one that takes their place. It is told the time of a
   * schedule among them that is due and has not fired yet, so that this firing is not skipped.
   */
  replaceFound(lookup: IdLookup, isChosen: KeyFilter, publish: (overdueAtMs: number | undefined) => Outcome): Outcome {
    const { clock } = this.store;
    const replaced = lookup.pending().filter((entry) => isChosen(entry.routingKey));
    const overdue = replaced.find(({ recurs, dueAtMs }) => recurs && dueAtMs <= clock.now());
    const outcome = publish(overdue && overdue.dueAtMs + clock.wallOffsetMs);
    if (!(outcome & REFUSED)) this.cancelFound({ ...lookup, pending: () => replaced }, isChosen);
    return outcome;
  }

  cancel(messageId: string, isChosen: KeyFilter): Promise<number> {
    return this.change(messageId, async (lookup) => this.cancelFound(lookup, isChosen));
  }

  release(messageId: string, isChosen: KeyFilter): Promise<Outcome[]> {
    return this.change(messageId, async (lookup) => {
      const outcomes: Outcome[] = [];
      for (const entry of lookup.pending()) {
        if (this.store.pacer.mustWait(DUE_WORK)) await this.store.pacer.rest();
        if (isChosen(entry.routingKey))
          await this.index.take(entry, (message) => outcomes.push(this.sendEarly(message, entry.dueAtMs)));
      }
      this.refill();
      return outcomes;
    });
  }

  /** In due order. With a filter, all are read in order to count them. */
  async page(offset: number, limit: number, isChosen?: KeyFilter, search?: Search): Promise<PendingPage> {
    const readsAll = isChosen !== undefined || search !== undefined;
    if (offset >= this.count && !readsAll) return { items: [], total: this.count, scanned: 0 };
    const entries: Delayed[] = [];
    let [chosen, scanned] = [0, 0];
    let last: DuePlace | undefined;
    const note = (entry: Delayed, matches: boolean): boolean => {
      if (matches && isChosen?.(entry.routingKey) !== false && chosen++ >= offset && entries.length < limit)
        entries.push(entry);
      const isPageEnd = entries.length === limit && (!readsAll || search?.mostScanned !== undefined);
      if (++scanned === search?.mostScanned || isPageEnd || search?.isAbandoned()) last = entry;
      return last === undefined;
    };
    await this.pending.browse((entry) => {
      if (!search) return note(entry, true);
      if (entry.packed) return note(entry, search.test(unpack(entry.packed)));
      return this.index.read(entry).then((message) => note(entry, message !== undefined && search.test(message)));
    }, search?.after);
    const items: PendingMessage[] = [];
    for (const entry of entries)
      items.push(this.describe(entry, entry.recurs ? await this.index.read(entry) : undefined));
    return { items, total: readsAll ? chosen : this.count, scanned, last };
  }

  /** Reads the pending messages with this id. */
  async read(messageId: string, isChosen: KeyFilter): Promise<(PendingMessage & { message: Message })[]> {
    const lookup = await this.lookUpOrRefuse(messageId);
    const found = [];
    let bytes = 0;
    try {
      for (const entry of lookup
        .pending()
        .filter(({ routingKey }) => isChosen(routingKey))
        .slice(0, MOST_READ_BY_ID.messages)) {
        if (bytes >= MOST_READ_BY_ID.bytes) break;
        bytes += entry.packedSize;
        const message = await this.index.read(entry);
        if (message) found.push({ ...this.describe(entry, message), message });
      }
    } finally {
      lookup.close();
    }
    return found;
  }

  /** Sends on what is due, and sets the timer for the rest. */
  advance(): void {
    const { index, store } = this;
    const nowMs = store.clock.now();
    while (!this.isStopped && !this.isWaiting) {
      const entry = index.first();
      if (!entry || entry.dueAtMs > nowMs) {
        if (index.nextDueAtMs > nowMs) this.wakeup.noLaterThan(index.nextDueAtMs);
        break;
      }
      // An earlier one is still in the archive, and its promotion leads here again.
      if (compareDue(this.pending.archive.first, entry) < 0) break;
      if (store.pacer.mustWait(entry.recurs ? RECURRING_WORK : DUE_WORK)) this.waitForPacer();
      else if (!entry.packed) this.waitForRead(() => index.take(entry, (message) => this.sendDue(message)));
      else if (index.remove(entry)) this.sendDue(unpack(entry.packed));
    }
    this.refill();
    this.promote(nowMs);
  }

  recover(): Promise<void> {
    return this.pending.recover();
  }

  deleteAtNextStart(): void {
    this.index.deleteAtNextStart();
  }

  /** Nothing falls due any more. */
  stop(): void {
    this.isStopped = true;
    this.wakeup.cancel();
    this.wallSteps.cancel();
  }

  close(): void {
    this.stop();
    this.pending.close();
  }

  delete(): void {
    this.pending.delete();
  }

  /** An operator is told of a failed read, while a publisher's command waits until the read succeeds. */
  private lookUpOrRefuse(messageId: string): Promise<IdLookup> {
    return this.lookUp(messageId).catch((error) => {
      const { log, location } = this.store.context;
      log.error({ store: location, err: error }, 'Reading the store failed');
      throw new ReadFailed();
    });
  }

  /** Resolves once the change is on disk. */
  private async change<Result>(messageId: string, make: (lookup: IdLookup) => Promise<Result>): Promise<Result> {
    const lookup = await this.lookUpOrRefuse(messageId);
    const result = await make(lookup).finally(lookup.close);
    await this.store.committer.whenDurable();
    return result;
  }

  private keep(message: Message, dueAtMs: number, delayMs: number): boolean {
    const durable = this.durable && message.persistent;
    this.pending.add(message, dueAtMs, delayMs, durable);
    if (!this.isStopped) this.wakeup.noLaterThan(Math.min(dueAtMs, this.pending.promotionAtMs));
    return durable;
  }

  /** Keeps a recurring message until its next time. It is given no delay, which keeps it out of the archive. */
  private recurAt(message: Message, recurrence: Recurrence): boolean {
    message.annotations = { ...message.annotations, recurrence };
    return this.keep(message, recurrence.atMs - this.store.clock.wallOffsetMs, 0);
  }

  /** A recurring message fires and takes its next place in one commit, so each time fires once. */
  private sendDue(message: Message): void {
    const recurrence = message.annotations?.recurrence;
    if (!recurrence) this.send(message);
    // The wall clock has been set back.
    else if (recurrence.atMs > this.wallNowMs) this.recurAt(message, recurrence);
    else this.fire(message, recurrence);
  }

  /** The wall clock has been set forward, so each schedule is due sooner than the index says. */
  private followWallClock(): void {
    const { index, store } = this;
    const moveSchedules = async (): Promise<void> => {
      const messageIds = new Set<string>();
      for await (const entries of index.slices()) {
        for (const { recurs, messageId } of entries) if (recurs) messageIds.add(messageId as string);
      }
      for (const messageId of messageIds) {
        if (store.pacer.mustWait(RECURRING_WORK)) await store.pacer.rest();
        if (this.isStopped) return;
        const lookup = await this.lookUp(messageId);
        const schedules = lookup.pending().filter(({ recurs }) => recurs);
        const moves = schedules.map((entry) => index.take(entry, (message) => this.sendDue(message)));
        await Promise.all(moves).finally(lookup.close);
      }
      this.refill();
    };
    store.readInBackground(yieldTurn().then(moveSchedules), () => this.followWallClock());
  }

  /** A recurring message fires once more, and keeps its next time. */
  private sendEarly(message: Message, dueAtMs: number): Outcome {
    const recurrence = message.annotations?.recurrence;
    if (!recurrence) return this.send(message, dueAtMs - this.store.clock.now());
    if (recurrence.atMs <= this.wallNowMs) return this.fire(message, recurrence);
    this.recurAt(message, recurrence);
    this.totals.recurred++;
    return this.send(firingOf(message, this.wallNowMs));
  }

  /** The next time is sought from now, so those that have been missed give this one firing. */
  private fire(message: Message, recurrence: Recurrence): Outcome {
    try {
      const atMs = nextTimeMs(recurrence, this.wallNowMs);
      if (atMs !== undefined) this.recurAt(message, { ...recurrence, atMs });
    } catch (error) {
      // Another release of Node.js may lack a time zone. That must not keep the vhost from starting.
      this.store.context.log.error({ ...recurrence, err: error }, 'A recurring message has no next time, and ends');
    }
    this.totals.recurred++;
    return this.send(firingOf(message, recurrence.atMs));
  }

  private send(message: Message, earlyMs = 0): Outcome {
    this.totals.released++;
    return this.listener.due(message, earlyMs);
  }

  private describe({ messageId, routingKey, dueAtMs }: Delayed, message: Message | undefined): PendingMessage {
    const recurrence = message?.annotations?.recurrence;
    return { messageId, routingKey, dueAtMs: dueAtMs + this.store.clock.wallOffsetMs, recurrence };
  }

  private waitForPacer(): void {
    this.isWaiting = true;
    this.store.pacer.later(() => {
      this.isWaiting = false;
      this.advance();
    });
  }

  private waitForRead(read: () => Promise<void>): void {
    this.isWaiting = true;
    this.advanceAfter(read, () => {
      this.isWaiting = false;
    });
  }

  private refill(): void {
    if (this.isRefilling || this.isStopped || !this.index.wantsRefill(this.store.clock.now())) return;
    this.isRefilling = true;
    this.advanceAfter(
      () => this.index.refill(),
      () => {
        this.isRefilling = false;
      },
    );
  }

  private promote(nowMs: number): void {
    if (this.isPromoting || this.isStopped) return;
    const { pacer } = this.store;
    const { promotionAtMs, archive } = this.pending;
    if (promotionAtMs > nowMs) {
      this.wakeup.noLaterThan(promotionAtMs);
      return;
    }
    this.isPromoting = true;
    pacer.later(() =>
      this.advanceAfter(
        () => archive.promote(),
        () => {
          this.isPromoting = false;
        },
      ),
    );
  }

  /**
   * LMDB answers without leaving the event loop, so the other clients get a turn before the read. They get none after
   * it, since a full cache would evict what has just been read.
   */
  private advanceAfter(read: () => Promise<void>, ended: () => void): void {
    const goOn = this.store.pacer.keepingTurn(() => {
      ended();
      this.store.context.tasks.now(() => this.advance());
    });
    const reading = yieldTurn().then(() => (this.isStopped ? undefined : read()));
    this.store.readInBackground(reading.then(goOn), goOn);
  }
}
