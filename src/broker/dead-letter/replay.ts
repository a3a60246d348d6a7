import { notFound } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import type { Queue, QueuedMessage } from '../../queue/queue.ts';
import { countAtRest } from '../../queue/queue.ts';
import type { Caller } from '../auth/authorizer.ts';
import { RouteResult } from '../router/route.ts';
import type { Vhost } from '../vhost/vhost.ts';
import { type LastDeath, lastDeathOf } from './death-headers.ts';
import { actOn, type Selection } from './selection.ts';

export interface ReplayRequest extends Selection {
  /** Only the messages whose last death had this reason. */
  readonly reason?: string | undefined;
  /** The queue that gets them all, instead of the queue that each last died in. */
  readonly to?: string | undefined;
  /** With `to`, leaves the messages that never died. */
  readonly onlyDead?: boolean | undefined;
}

export interface ReplayResult {
  readonly moved: number;
  /** How many messages are still in the source, for whatever reason. */
  readonly left: number;
  /** How many were selected but stay, since their queue is unknown, gone or full. */
  readonly unmovable: number;
  /** The queues at whose length limit the replay stopped. */
  readonly full: string[];
  /** The ids that name no message. */
  readonly missing: string[];
}

/**
 * Moves dead letters and parked messages straight into a queue, each in one commit, and resolves when all of that is on
 * disk. It takes only what the source held at the start.
 */
export async function replay(
  vhost: Vhost,
  caller: Caller,
  name: string,
  request: ReplayRequest,
): Promise<ReplayResult> {
  const { queues } = vhost.topology;
  const source = vhost.queues.findToTakeFrom(caller, name, 'replay');
  const { reason, to, onlyDead, dryRun } = request;
  caller.authorizer.check('write', 'exchange', '');
  if (to !== undefined && !queues.has(to)) throw notFound('queue', to, vhost.name);
  const reached = new Set<string>();
  // A queue that has been full gets no more, so that its dead letters keep their order.
  const full = new Set<string>();
  let moved = 0;
  let unmovable = 0;

  const move = (queued: QueuedMessage): boolean => {
    const death = deathOf(queued, source);
    if ((onlyDead && !death) || (reason !== undefined && death?.reason !== reason)) return false;
    const targetName = to ?? death?.queue;
    const target = targetName === undefined ? undefined : queues.get(targetName);
    if (target && !target.hasRoomFor(queued.message)) full.add(target.name);
    if (!target || full.has(target.name)) {
      unmovable++;
      return false;
    }
    moved++;
    if (dryRun) return true;
    const message = revived(queued.message, death, target);
    vhost.observers.removed(queued.message, source, caller.authorizer.user);
    queued.remove();
    vhost.router.sendOwn(message, new RouteResult([target]));
    reached.add(target.name);
    return true;
  };
  const missing = await actOn(vhost, source, request, move).finally(() => {
    const { user } = caller.authorizer;
    if (!dryRun)
      vhost.topology.announce({ type: 'queue.replayed', user, queue: source, messages: moved, to: [...reached] });
  });
  return { moved, left: countAtRest(source.stats()), unmovable, full: [...full], missing };
}

/** A parked message has died where it is. */
export function deathOf({ state, message }: QueuedMessage, source: Queue): LastDeath | undefined {
  if (state !== 'parked') return lastDeathOf(message);
  return { queue: source.name, reason: 'delivery_limit', exchange: message.exchange, routingKey: message.routingKey };
}

/** The message with the exchange and routing key that it had before its death, since consumers often switch on the key. */
function revived(letter: Message, death: LastDeath | undefined, target: Queue): Message {
  const message = letter.detach();
  const { diedIn, diedAs, copies: _copies, ...others } = letter.annotations ?? {};
  if (death) message.setAddress(death.exchange, death.routingKey);
  // In any queue but the one that it died in, it is still a dead letter, and can be replayed from there.
  const isStillDead = diedIn !== undefined && target.name !== death?.queue;
  message.annotations = { ...others, skipsDeduplication: true, ...(isStillDead && { diedIn: [], diedAs }) };
  return message;
}
