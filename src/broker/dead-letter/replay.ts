import type { FieldTable } from '../../codec/field-table.ts';
import { textOf } from '../../codec/field-values.ts';
import { cutToShortString } from '../../codec/wire.ts';
import { notFound } from '../../model/errors.ts';
import type { Message } from '../../model/message.ts';
import { type QueuedMessage, visitQueued } from '../../queue/classic/inspection.ts';
import type { Caller } from '../auth/authorizer.ts';
import { RouteResult } from '../router/route.ts';
import type { Vhost } from '../vhost/vhost.ts';
import { deathsOf } from './death-headers.ts';

export interface ReplayRequest {
  /** At most this many are moved. */
  readonly count?: number | undefined;
  /** As browsing gives them. */
  readonly ids?: readonly string[] | undefined;
  /** Of the last death. */
  readonly reason?: string | undefined;
  /** Instead of the queue that each last died in. */
  readonly to?: string | undefined;
}

export interface ReplayResult {
  readonly moved: number;
  /** Still in the source, for whatever reason. */
  readonly left: number;
  /** Of those, the ones that were chosen, but whose queue is unknown, gone or full. */
  readonly unmovable: number;
}

/** Moves dead letters straight into a queue, each in one commit, and resolves when all of that is on disk. */
export async function replay(
  vhost: Vhost,
  caller: Caller,
  name: string,
  request: ReplayRequest,
): Promise<ReplayResult> {
  const source = vhost.queues.findToRead(caller, name);
  const { count = Infinity, reason, to } = request;
  caller.authorizer.check('write', 'exchange', '');
  if (to !== undefined && !vhost.topology.queues.has(to)) throw notFound('queue', to, vhost.name);
  const unseenIds = request.ids && new Set(request.ids);
  let moved = 0;
  let unmovable = 0;

  await visitQueued(source, vhost.segments, 0, (queued) => {
    if (moved >= count || unseenIds?.size === 0 || vhost.stopping) return false;
    if (unseenIds && !unseenIds.delete(queued.id)) return true;
    const [death] = deathsOf(queued.message);
    if (reason !== undefined && textOf(death?.get('reason')) !== reason) return true;
    if (move(vhost, queued, death, to ?? textOf(death?.get('queue')))) moved++;
    else unmovable++;
    return true;
  });
  await vhost.store.committer.whenDurable();
  return { moved, left: source.queuedCount, unmovable };
}

function move(vhost: Vhost, queued: QueuedMessage, death: FieldTable | undefined, to: string | undefined): boolean {
  const target = to === undefined ? undefined : vhost.topology.queues.get(to);
  if (!target || target.wouldRefuse(queued.message)) return false;
  const message = revived(queued.message, death);
  const targets = new RouteResult();
  targets.queues.push(target);
  queued.remove();
  vhost.router.send(message, targets, vhost.clock.now());
  return true;
}

/** Consumers often switch on the routing key, so it gets back the address that it had before its death. */
function revived(letter: Message, death: FieldTable | undefined): Message {
  const message = letter.detach();
  const exchange = textOf(death?.get('exchange'));
  const keys = death?.get('routing-keys');
  const routingKey = keys?.type === 'A' ? textOf(keys.value[0]) : undefined;
  if (exchange !== undefined && routingKey !== undefined) {
    message.setAddress(cutToShortString(exchange), cutToShortString(routingKey));
  }
  message.annotations = { ...letter.annotations, diedIn: [] };
  return message;
}
