import { Deque } from '../../base/deque.ts';
import type { Message } from '../../model/message.ts';
import type { Queue } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import { FanOutRecord, type FanOutState, progressBytesFor } from '../../store/fan-out-record.ts';
import type { VhostStore } from '../../store/vhost-store.ts';

/** A message for more queues than this may take several turns to reach them all. */
export const MOST_QUEUES_IN_TURN = 1024;
/** Senders wait for their fan-outs, so only a crowd of them or a transaction can have more. The oldest then ends at once. */
const MOST_FAN_OUTS = 256;
const COPIES_PER_STEP = 128;

/** What such a queue does with a message depends on the moment, and the sender has to know. Its copy is never put off. */
export const mayTurnAway = ({ settings }: Queue): boolean =>
  (settings.overflow ?? 'drop-head') !== 'drop-head' || settings.deduplication === true;

const keeps = (queue: Queue, message: Message): boolean =>
  queue.isStored && (message.persistent || QUEUE_TYPES[queue.type].isAlwaysDurable);

/** By list of queues, which all messages of a cached route share. */
const POSITIONS = new WeakMap<readonly unknown[], Map<Queue | undefined, number>>();

class FanOut {
  readonly message: Message;
  /** After a restart, a queue that is gone leaves a gap. */
  readonly queues: readonly (Queue | undefined)[];
  readonly record: FanOutRecord | undefined;
  /** Every queue before this one has its copy. */
  next = 0;
  /** A consumer may have had a copy that was made just before a crash, and that no commit has told of. */
  maybeDelivered = false;
  /** Called when every queue has its copy. */
  readonly waiters: (() => void)[] = [];
  private readonly progress: Buffer;

  constructor({ message, progress }: FanOutState, queues: FanOut['queues'], record: FanOutRecord | undefined) {
    this.message = message;
    this.progress = progress;
    this.queues = queues;
    this.record = record;
  }

  positionOf(queue: Queue): number | undefined {
    const positions = POSITIONS.get(this.queues) ?? new Map(this.queues.map((each, position) => [each, position]));
    POSITIONS.set(this.queues, positions);
    return positions.get(queue);
  }

  /** Returns false if that queue has its copy already. */
  claim(position: number): boolean {
    const [bits, bit] = [this.progress[position >> 3] as number, 1 << (position & 7)];
    this.progress[position >> 3] = bits | bit;
    return (bits & bit) === 0;
  }
}

/** What the fan-outs need of their router. */
export interface FanOutRouter {
  offer(queue: Queue, message: Message, maybeDelivered: boolean): void;
  /** Runs the work, and then sends the messages that it has caused. */
  sending(work: () => void): void;
}

/**
 * The messages that are on their way to very many queues, oldest first. Their copies are made as the write pacer allows,
 * in turns with the vhost's other derived work. No message overtakes them, since `catchUp` comes before it.
 */
export class FanOuts {
  /** None has been left for a later turn. */
  isEmpty = true;
  private isScheduled = false;
  private readonly all = new Deque<FanOut>();
  private readonly store: VhostStore;
  private readonly router: FanOutRouter;

  constructor(store: VhostStore, router: FanOutRouter) {
    this.store = store;
    this.router = router;
  }

  /** False while a node of the cluster could not finish a stored fan-out. */
  get isAvailable(): boolean {
    return this.store.context.features.isAvailable('fan-outs');
  }

  /** Takes over the copies for all but the queues that `mayTurnAway`. Returns whether any of them will be stored. */
  add(borrowed: Message, queues: readonly Queue[]): boolean {
    const state = { message: borrowed.detach(), queues, progress: Buffer.alloc(progressBytesFor(queues.length)) };
    const isStored = queues.some((queue) => keeps(queue, borrowed));
    const fanOut = new FanOut(state, queues, isStored ? new FanOutRecord(this.store, state) : undefined);
    queues.forEach((queue, position) => {
      if (mayTurnAway(queue)) fanOut.claim(position);
    });
    const { all, store } = this;
    fanOut.record?.changed();
    all.push(fanOut);
    while (all.size > MOST_FAN_OUTS || (all.size > 0 && !store.pacer.mustWait(COPIES_PER_STEP))) this.step();
    this.goOnLater();
    return isStored;
  }

  /** Calls back, in a later turn, when the fan-outs that have begun so far have ended. */
  afterCopies(callback: () => void): void {
    const latest = this.all.last();
    if (latest) latest.waiters.push(callback);
    else this.store.context.tasks.later(callback);
  }

  /** As `afterCopies`, but it rejects if the vhost is lost while its disk is behind. */
  async whenCopied(): Promise<void> {
    let isCopied = false;
    this.afterCopies(() => {
      isCopied = true;
    });
    while (!isCopied) await this.store.pacer.rest();
  }

  /** Gives the queue all the copies that it is owed. */
  catchUp(queue: Queue): void {
    for (const fanOut of this.all) {
      const position = fanOut.positionOf(queue);
      if (position === undefined || !fanOut.claim(position)) continue;
      this.copy(fanOut, queue);
      fanOut.record?.changed();
    }
  }

  /** Reads only. Returns the function that goes on with the stored fan-outs, and tells how many were not whole. */
  async recover(queues: Iterable<Queue>): Promise<() => number> {
    const records = await FanOutRecord.recover(this.store);
    const byId = new Map(records.length === 0 ? [] : Array.from(queues, (queue) => [queue.id, queue]));
    return () => {
      for (const record of records) this.resume(record, byId);
      return records.filter(({ state }) => !state).length;
    };
  }

  private resume(record: FanOutRecord, byId: ReadonlyMap<number, Queue>): void {
    const { state } = record;
    if (!state) {
      record.finish();
      return;
    }
    const queues = state.queues.map(({ id }) => byId.get(id));
    const keeping = queues.map((queue) => (queue && keeps(queue, state.message) ? queue : undefined));
    const fanOut = new FanOut(state, keeping, record);
    fanOut.maybeDelivered = record.id < this.store.suspectBelowId;
    this.all.push(fanOut);
    this.goOnLater();
  }

  private goOnLater(): void {
    this.isEmpty = this.all.size === 0;
    if (this.isEmpty || this.isScheduled) return;
    this.isScheduled = true;
    const { pacer, committer, context } = this.store;
    const advance = (): void => this.advance();
    // A few copies can fill a commit, so the others who have waited for the disk go first.
    pacer.whenWritable(committer.congested ? (): void => context.tasks.later(advance) : advance);
  }

  private advance(): void {
    const { all, store } = this;
    while (all.size > 0 && !store.closed) {
      this.router.sending(() => this.step());
      if (store.pacer.mustRest()) break;
    }
    this.isScheduled = false;
    if (store.closed) while (all.size > 0) this.endOldest();
    this.goOnLater();
  }

  private step(): void {
    const fanOut = this.all.first() as FanOut;
    const { queues, record } = fanOut;
    for (const end = Math.min(fanOut.next + COPIES_PER_STEP, queues.length); fanOut.next < end; fanOut.next++) {
      const queue = queues[fanOut.next];
      if (queue && !queue.isClosed && fanOut.claim(fanOut.next)) this.copy(fanOut, queue);
    }
    record?.changed();
    if (fanOut.next < queues.length) return;
    record?.finish();
    this.endOldest();
  }

  private copy({ message, maybeDelivered }: FanOut, queue: Queue): void {
    this.router.offer(queue, message, maybeDelivered);
    // The copy's own mark is not stored.
    if (maybeDelivered) this.store.suspectAtNextStart();
  }

  private endOldest(): void {
    for (const waiter of (this.all.shift() as FanOut).waiters) this.store.context.tasks.later(waiter);
  }
}
