import { Deque } from '../../base/deque.ts';
import type { Pacer } from '../../base/pacer.ts';
import type { Message } from '../../model/message.ts';
import type { Producer, Queue } from '../../queue/queue.ts';
import type { WritePacer } from '../../store/commit/write-pacer.ts';
import type { VhostClock } from '../../store/vhost-clock.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';
import type { DirectReplies } from './direct-replies.ts';
import type { Drops } from './drops.ts';
import { FanOuts, MOST_QUEUES_IN_TURN, mayTurnAway } from './fan-outs.ts';
import type { Observers } from './observers.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome, REFUSED, STILL_COPYING } from './outcome.ts';
import { type RouteResult, route } from './route.ts';
import { routingKeysOf } from './routing-keys.ts';

/** With this many copies waiting for `flush`, queues put off the dead letters that can wait. */
const MOST_PENDING_COPIES = 1024;
/** Full queues that dead-letter what they refuse to each other can make one message into millions. */
const LONGEST_CHAIN = 20_000;
/** Up to this many queues, a message counts as one step of whoever sends it. */
const WIDE_FAN_OUT = 32;

interface Pending {
  readonly message: Message;
  readonly targets: RouteResult;
}

/**
 * Puts messages into their queues. A client's publish comes through `send`. All that the broker sends itself, such as
 * dead letters, due delays, replays and traces, comes through `sendOwn` or `sendLater`, which count what cannot arrive.
 */
export class Router {
  /** How many times it has offered a message to a queue. */
  copies = 0;
  readonly fanOuts: FanOuts;
  private isSending = false;
  private readonly pending = new Deque<Pending>();
  private pendingCopies = 0;
  private chainLength = 0;
  private readonly topology: Topology;
  private readonly clock: VhostClock;
  private readonly pacer: Pacer;
  private readonly writePacer: WritePacer;
  private readonly drops: Drops;
  private readonly replies: DirectReplies;
  private readonly observers: Observers;

  constructor(topology: Topology, store: VhostStore, drops: Drops, replies: DirectReplies, observers: Observers) {
    this.topology = topology;
    this.clock = store.clock;
    this.pacer = store.context.tasks.pacer;
    this.writePacer = store.pacer;
    this.drops = drops;
    this.replies = replies;
    this.observers = observers;
    this.fanOuts = new FanOuts(store, {
      offer: (queue, message, maybeDelivered) =>
        this.offer(queue, message, this.clock.eventNow(), undefined, maybeDelivered),
      sending: (work) => this.sending(work),
    });
  }

  /** Nothing is being sent, or waits to be. */
  get isIdle(): boolean {
    return !this.isSending && this.pending.size === 0;
  }

  /** Whatever can wait for another turn should not call `sendLater` now. */
  get isFull(): boolean {
    return this.pendingCopies > MOST_PENDING_COPIES || this.chainLength > LONGEST_CHAIN / 2;
  }

  /** The messages that one publish has caused go on and on, so the chain has to be cut. */
  get isRunaway(): boolean {
    return this.chainLength > LONGEST_CHAIN;
  }

  route(exchange: Exchange, message: Message): RouteResult {
    return route(this.topology, exchange, routingKeysOf(message), message);
  }

  /** Also sends all that the message causes. It must not be called while a queue is at work. */
  send(message: Message, targets: RouteResult, producer: Producer | undefined): Outcome {
    this.isSending = true;
    try {
      const outcome = this.distribute(message, targets, producer);
      return this.pending.size > 0 ? outcome | this.sendPending() : outcome;
    } finally {
      this.isSending = false;
    }
  }

  /** As `send`, for a message that has no publisher to be returned to. */
  sendOwn(message: Message, targets: RouteResult): Outcome {
    const outcome = this.send(message, targets, undefined);
    if (outcome & NO_ROUTE) this.drops.unroutable(message, targets, undefined);
    if (outcome & STILL_COPYING) this.holdOwnSenders();
    return outcome;
  }

  /** As `sendOwn` at the next `flush`, for a message that arises while a queue is at work. It must own its bytes. */
  sendLater(message: Message, targets: RouteResult): void {
    this.pending.push({ message, targets });
    this.pendingCopies += targets.queues.length + 1;
  }

  /** Within a `send` it does nothing, since that flushes at its end. So a chain of dead letters needs no stack. */
  flush(): void {
    if (this.pending.size > 0 && !this.isSending) this.sending(undefined);
  }

  /** Gives the queue its copies from the fan-outs in progress, since their senders may have had an answer already. */
  catchUp(queue: Queue): void {
    if (!this.fanOuts.isEmpty && !this.isSending) this.sending(() => this.fanOuts.catchUp(queue));
  }

  private sending(work: (() => void) | undefined): void {
    this.isSending = true;
    try {
      work?.();
      if (this.sendPending() & STILL_COPYING) this.holdOwnSenders();
    } finally {
      this.isSending = false;
    }
  }

  /** A client waits for its own fan-out. The broker's senders share one pacer, so all of them wait for one of theirs. */
  private holdOwnSenders(): void {
    this.writePacer.hold((release) => this.fanOuts.afterCopies(release));
  }

  /** Returns `STILL_COPYING` or 0. */
  private sendPending(): Outcome {
    let outcomes = 0;
    for (let next = this.pending.shift(); next; next = this.pending.shift()) {
      const { message, targets } = next;
      this.pendingCopies -= targets.queues.length + 1;
      this.chainLength++;
      const outcome = this.distribute(message, targets, undefined);
      if (outcome & NO_ROUTE) this.drops.unroutable(message, targets, undefined);
      outcomes |= outcome;
    }
    this.chainLength = 0;
    return outcomes & STILL_COPYING;
  }

  private distribute(message: Message, targets: RouteResult, producer: Producer | undefined): Outcome {
    const { queues } = targets;
    const isWide = queues.length > MOST_QUEUES_IN_TURN && this.fanOuts.isAvailable;
    const outcome = isWide ? this.fanOut(message, queues, producer) : this.offerToAll(message, queues, producer);
    return targets.heldBy || targets.replyAddresses || targets.rememberedBy
      ? this.sendAside(message, targets, producer, outcome)
      : outcome;
  }

  private offerToAll(message: Message, queues: readonly Queue[], producer: Producer | undefined): Outcome {
    const nowMs = this.clock.eventNow();
    let outcome = NO_ROUTE;
    if (queues.length > WIDE_FAN_OUT) this.pacer.charge(queues.length);
    for (const queue of queues) {
      if (queue.isClosed) continue;
      if (!this.fanOuts.isEmpty) this.fanOuts.catchUp(queue);
      outcome = (outcome & ~NO_ROUTE) | this.offer(queue, message, nowMs, producer);
    }
    return outcome;
  }

  private fanOut(message: Message, queues: readonly Queue[], producer: Producer | undefined): Outcome {
    if (queues.every(({ isClosed }) => isClosed)) return NO_ROUTE;
    const outcome = this.offerToAll(message, queues.filter(mayTurnAway), producer) & ~NO_ROUTE;
    const isStored = this.fanOuts.add(message, queues);
    return outcome | (isStored ? AWAITS_COMMIT : 0) | (this.fanOuts.isEmpty ? 0 : STILL_COPYING);
  }

  /** A queue reports what it drops itself. */
  private offer(
    queue: Queue,
    message: Message,
    nowMs: number,
    producer: Producer | undefined,
    maybeDelivered = false,
  ): Outcome {
    this.copies++;
    const admission = queue.publish(message, nowMs, producer, maybeDelivered);
    if (this.observers.isActive) this.observers.offered(message, queue, admission);
    if (admission === 'accepted') return 0;
    return admission === 'refused' ? REFUSED : AWAITS_COMMIT;
  }

  private sendAside(message: Message, targets: RouteResult, producer: Producer | undefined, soFar: Outcome): Outcome {
    let outcome = soFar;
    for (const exchange of targets.heldBy ?? []) {
      if (!exchange.isClosed) outcome = (outcome & ~NO_ROUTE) | exchange.hold(message, producer);
    }
    for (const address of targets.replyAddresses ?? []) {
      const requester = this.replies.find(address);
      if (!requester) continue;
      outcome &= ~NO_ROUTE;
      if (!requester.deliver(message)) this.drops.note('overflow', message, undefined);
    }
    for (const exchange of targets.rememberedBy ?? []) exchange.remember(message, outcome);
    return outcome;
  }
}
