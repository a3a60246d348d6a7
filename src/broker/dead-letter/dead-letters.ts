import type { Message } from '../../model/message.ts';
import type { DeathReason, DropReason } from '../../model/reasons.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import type { Drops } from '../router/drops.ts';
import { route } from '../router/route.ts';
import type { Router } from '../router/router.ts';
import { routingKeysOf } from '../router/routing-keys.ts';
import type { VhostCore } from '../vhost/core.ts';
import { withDeathRecorded } from './death-headers.ts';

const AS_DROP: Record<DeathReason, DropReason> = {
  rejected: 'rejected',
  expired: 'expired',
  maxlen: 'overflow',
  delivery_limit: 'delivery_limit',
};

/** Sends what dies in a queue on to its dead-letter exchange. Leaving and arriving are one turn, and so one commit. */
export class DeadLetters {
  /** Those that were sent on, since the start. */
  readonly totals: Record<DeathReason, number> = { rejected: 0, expired: 0, maxlen: 0, delivery_limit: 0 };
  private readonly vhost: VhostCore;
  private readonly router: Router;
  private readonly drops: Drops;

  constructor(vhost: VhostCore, router: Router, drops: Drops) {
    this.vhost = vhost;
    this.router = router;
    this.drops = drops;
  }

  /** Returns false if the queue has to keep the message and offer it again. */
  accept(queue: Queue, message: Message, reason: DeathReason): boolean {
    const { topology } = this.vhost;
    const { settings, holdsDeadLetters } = queue.rules;
    if (settings.deadLetterExchange === undefined) {
      this.drops.note(AS_DROP[reason], message, queue.name);
      return true;
    }
    const exchange = topology.exchanges.get(settings.deadLetterExchange);
    if (this.router.isOverworked || (!exchange && holdsDeadLetters)) return false;
    if (!exchange) {
      const routingKey = settings.deadLetterRoutingKey ?? message.routingKey;
      const place = { exchange: settings.deadLetterExchange, routingKey, queue: queue.name };
      this.drops.count({ reason: 'missing_dead_letter_exchange', ...place }, 1);
      return true;
    }

    const letter = this.letterFor(queue, message, reason, exchange.name);
    const targets = route(topology, exchange, routingKeysOf(letter), letter);
    const { diedIn = [] } = letter.annotations ?? {};
    const looping = targets.queues.filter(({ name }) => diedIn.includes(name));
    if (looping.length > 0) targets.queues = targets.queues.filter((target) => !looping.includes(target));
    const isUnroutable = targets.isEmpty && looping.length === 0;
    if (holdsDeadLetters && (isUnroutable || targets.queues.some((target) => target.wouldRefuse(letter)))) return false;

    for (const { name } of looping) this.drops.note('loop_guard', letter, name);
    if (isUnroutable) this.router.noteUnroutable(letter, targets, queue.name);
    if (!targets.isEmpty) this.router.sendLater(letter.detach(), targets);
    this.totals[reason]++;
    return true;
  }

  private letterFor(queue: Queue, message: Message, reason: DeathReason, exchange: string): Message {
    const routingKey = queue.rules.settings.deadLetterRoutingKey;
    const letter = withDeathRecorded(message, queue.name, reason, this.vhost.context.clock.now());
    letter.setAddress(exchange, routingKey ?? message.routingKey);
    // A rejection shows that a client drives the cycle, so the loop guard starts afresh.
    const diedIn = reason === 'rejected' ? [] : [...(message.annotations?.diedIn ?? []), queue.name];
    letter.annotations =
      routingKey === undefined ? { ...message.annotations, diedIn } : { diedIn, ignoresCopyKeys: true };
    return letter;
  }
}
