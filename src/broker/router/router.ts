import { Deque } from '../../base/deque.ts';
import type { Message } from '../../model/message.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { VhostCore } from '../vhost/core.ts';
import type { DirectReplies } from './direct-replies.ts';
import type { Drops } from './drops.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome, REFUSED } from './outcome.ts';
import { type RouteResult, route } from './route.ts';
import { routingKeysOf } from './routing-keys.ts';

/** Full queues that dead-letter to each other can make one message into millions. This many are made in one go. */
const LONGEST_CHAIN = 20_000;
/** Up to this many queues, the size of a read bounds a turn well enough, and resting would only cost speed. */
const WIDE_FAN_OUT = 32;

/** Puts routed messages into their queues. */
export class Router {
  /** How many copies it has made of messages that fan out widely. */
  wideCopies = 0;
  /** How many publishers have made their share of those, and wait for the next turn. */
  restingPublishers = 0;
  private readonly waiting = new Deque<{ readonly message: Message; readonly targets: RouteResult }>();
  private chainLength = 0;
  private readonly vhost: VhostCore;
  private readonly drops: Drops;
  private readonly replies: DirectReplies;

  constructor(vhost: VhostCore, drops: Drops, replies: DirectReplies) {
    this.vhost = vhost;
    this.drops = drops;
    this.replies = replies;
  }

  /** Whether `sendLater` should be left for another turn. */
  get isOverworked(): boolean {
    return this.chainLength > LONGEST_CHAIN;
  }

  send(message: Message, targets: RouteResult, nowMs: number): Outcome {
    let outcome = targets.queues.length > 0 ? 0 : NO_ROUTE;
    if (targets.queues.length > WIDE_FAN_OUT) this.wideCopies += targets.queues.length;
    for (const queue of targets.queues) outcome |= this.enqueue(queue, message, nowMs);
    if (targets.delayedIn || targets.replyAddresses) outcome = this.sendAside(message, targets, nowMs, outcome);
    this.flush();
    return outcome;
  }

  /** For a message that arises while a queue is at work, and may come back to it. It must own its bytes. */
  sendLater(message: Message, targets: RouteResult): void {
    this.waiting.push({ message, targets });
  }

  /** A loop and not a recursion, so a chain of dead letters can be of any length. */
  flush(): void {
    if (this.waiting.size === 0 || this.chainLength > 0) return;
    try {
      const nowMs = this.vhost.context.clock.now();
      for (let next = this.waiting.shift(); next; next = this.waiting.shift()) {
        this.chainLength++;
        this.send(next.message, next.targets, nowMs);
      }
    } finally {
      this.chainLength = 0;
    }
  }

  /** Routes a delayed message whose time has come. */
  sendDue(exchange: Exchange, message: Message): void {
    const targets = route(this.vhost.topology, exchange, routingKeysOf(message), message);
    if (this.send(message, targets, this.vhost.context.clock.now()) & NO_ROUTE) this.noteUnroutable(message, targets);
  }

  noteUnroutable(message: Message, targets: RouteResult, queue?: string): void {
    this.drops.note(targets.missedAlternate ? 'missing_alternate_exchange' : 'unroutable', message, queue);
  }

  private enqueue(queue: Queue, message: Message, nowMs: number): Outcome {
    if (queue.deleted) return 0;
    const admission = queue.publish(message, nowMs);
    const { onEnqueued } = this.vhost.context.probes;
    if (onEnqueued && (admission === 'accepted' || admission === 'stored')) {
      onEnqueued(this.vhost.name, queue.name, message);
    }
    if (admission === 'accepted') return 0;
    if (admission !== 'refused') return AWAITS_COMMIT;
    if (queue.rules.settings.overflow !== 'reject-publish-dlx') this.drops.note('overflow', message, queue.name);
    return REFUSED;
  }

  private sendAside(message: Message, targets: RouteResult, nowMs: number, outcomeSoFar: Outcome): Outcome {
    let outcome = outcomeSoFar;
    for (const { scheduler } of targets.delayedIn ?? []) {
      outcome &= ~NO_ROUTE;
      if (scheduler?.add(message, nowMs)) outcome |= AWAITS_COMMIT;
    }
    for (const address of targets.replyAddresses ?? []) {
      const requester = this.replies.find(address);
      if (!requester) continue;
      outcome &= ~NO_ROUTE;
      if (!requester.deliver(message)) this.drops.note('overflow', message, undefined);
    }
    return outcome;
  }
}
