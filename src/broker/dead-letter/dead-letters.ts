import { copyOf } from '../../base/bytes.ts';
import type { Clock } from '../../base/clock.ts';
import { type Message, SHARED_BODY_BYTES } from '../../model/message.ts';
import type { DeathReason, DropReason } from '../../model/reasons.ts';
import type { DeadLetterSink, Queue } from '../../queue/queue.ts';
import type { Drops } from '../router/drops.ts';
import type { Observers } from '../router/observers.ts';
import type { RouteResult } from '../router/route.ts';
import type { Route, RouteCache } from '../router/route-cache.ts';
import type { Router } from '../router/router.ts';
import type { Topology } from '../topology/topology.ts';
import { asDeadLetter } from './death-headers.ts';
import { FirstDeaths } from './first-deaths.ts';

const AS_DROP: Record<DeathReason, DropReason> = {
  rejected: 'rejected',
  expired: 'expired',
  maxlen: 'overflow',
  delivery_limit: 'delivery_limit',
};

/** Queues that dead-letter to each other would otherwise multiply one message by the factorial of their number. */
const MOST_COPIES_IN_A_LOOP = 100;

/**
 * Takes out of `targets`, and returns, the queues that would keep the letter going round: those that it has died in and,
 * once a loop has multiplied it, all that would pass it on. Notes in the letter how many copies there will be.
 */
function guardAgainstLoops(letter: Message, targets: RouteResult, copiesSoFar: number): Queue[] {
  const { diedIn = [] } = letter.annotations ?? {};
  const hasDiedIn = ({ name }: Queue): boolean => diedIn.includes(name);
  let looping: Queue[] = [];
  if (targets.queues.some(hasDiedIn)) {
    const others = targets.queues.filter((queue) => !hasDiedIn(queue)).length;
    const isMultiplying = copiesSoFar > 1 && copiesSoFar * others > MOST_COPIES_IN_A_LOOP;
    const loops = (queue: Queue): boolean =>
      hasDiedIn(queue) || (isMultiplying && queue.settings.deadLetterExchange !== undefined);
    looping = targets.queues.filter(loops);
    targets.queues = targets.queues.filter((queue) => !loops(queue));
  }
  const copies = copiesSoFar * targets.queues.length;
  if (copies > 1) letter.annotations = { ...letter.annotations, copies };
  return looping;
}

/** Does the work of `detach` with one copy in place of three, since a letter's address and properties are new. */
function withOwnBody(letter: Message): Message {
  if (letter.bodySize <= SHARED_BODY_BYTES) letter.setBody(copyOf(letter.bodyBytes, letter.bodyStart, letter.bodyEnd));
  return letter;
}

/** Sends what dies in a queue on to its dead-letter exchange. Leaving and arriving are one turn, and so one commit. */
export class DeadLetters implements DeadLetterSink {
  /** Those that were sent on, since the start. */
  readonly totals: Record<DeathReason, number> = { rejected: 0, expired: 0, maxlen: 0, delivery_limit: 0 };
  private readonly firstDeaths = new FirstDeaths();
  private lastRoute: Route | undefined = undefined;
  private readonly topology: Topology;
  private readonly router: Router;
  private readonly routes: RouteCache;
  private readonly drops: Drops;
  private readonly observers: Observers;
  private readonly clock: Clock;

  constructor(
    topology: Topology,
    router: Router,
    routes: RouteCache,
    drops: Drops,
    observers: Observers,
    clock: Clock,
  ) {
    this.topology = topology;
    this.router = router;
    this.routes = routes;
    this.drops = drops;
    this.observers = observers;
    this.clock = clock;
  }

  get isFull(): boolean {
    return this.router.isFull;
  }

  get isIdle(): boolean {
    return this.router.isIdle;
  }

  send(queue: Queue, message: Message, reason: DeathReason, mustArrive: boolean, enqueuedAtMs?: number): boolean {
    const { drops, router } = this;
    const { deadLetterExchange, deadLetterRoutingKey } = queue.settings;
    const exchange = deadLetterExchange === undefined ? undefined : this.topology.exchanges.get(deadLetterExchange);
    if (!exchange || router.isRunaway) {
      if (mustArrive) return false;
      this.announce(message, queue, reason, undefined, enqueuedAtMs);
      if (exchange) drops.note('loop_guard', message, queue.name);
      else if (deadLetterExchange === undefined) drops.note(AS_DROP[reason], message, queue.name);
      else this.countMissing(deadLetterExchange, deadLetterRoutingKey ?? message.routingKey, queue, message);
      return true;
    }

    const nowMs = this.clock.wallNow();
    const plain = this.firstDeaths.letterOf(message, queue, exchange.name, reason, nowMs);
    const letter = plain ?? asDeadLetter(message, queue, exchange.name, reason, nowMs);
    const targets = (plain && this.cachedTargets(plain, queue)) ?? router.route(exchange, letter);
    const looping = guardAgainstLoops(letter, targets, reason === 'rejected' ? 1 : (message.annotations?.copies ?? 1));
    if (mustArrive) {
      // An expired message that could only go round in a circle may end there. One that no consumer could handle may not.
      const mayEnd = looping.length > 0 && reason !== 'delivery_limit';
      if ((targets.isEmpty && !mayEnd) || targets.queues.some((target) => target.wouldRefuse(letter))) return false;
    }

    this.announce(message, queue, reason, exchange.name, enqueuedAtMs);
    for (const { name } of looping) drops.note('loop_guard', letter, name);
    if (!targets.isEmpty || targets.isKept(letter)) router.sendLater(withOwnBody(letter), targets);
    else if (looping.length === 0) drops.unroutable(letter, targets, queue.name);
    this.totals[reason]++;
    queue.traffic.deadLettered++;
    return true;
  }

  parked(queue: Queue, message: Message): void {
    this.observers.parked(message, queue);
  }

  flush(): void {
    this.router.flush();
  }

  /** For a first death. Undefined if the letter would come back, since the loop guard then changes its targets. */
  private cachedTargets(letter: Message, source: Queue): RouteResult | undefined {
    this.lastRoute = this.routes.find(letter, this.lastRoute);
    const targets = this.lastRoute && this.routes.targetsOf(this.lastRoute, letter);
    return targets?.queues.some(({ name }) => name === source.name) ? undefined : targets;
  }

  private announce(
    message: Message,
    queue: Queue,
    reason: DeathReason,
    exchange?: string,
    enqueuedAtMs?: number,
  ): void {
    if (!this.observers.isActive) return;
    const queuedMs = enqueuedAtMs === undefined ? 0 : this.clock.now() - enqueuedAtMs;
    this.observers.died(message, { queue, reason, exchange, queuedMs });
  }

  private countMissing(exchange: string, routingKey: string, queue: Queue, message: Message): void {
    this.drops.noteAs({ reason: 'missing_dead_letter_exchange', exchange, routingKey, queue: queue.name }, message);
  }
}
