import { z } from 'zod';
import { OpenQuestions } from '../../broker/auth/pending-answers.ts';
import { flag, integer } from '../../model/inputs.ts';
import { DROP_REASONS, type DropReason } from '../../model/reasons.ts';
import { listQuery } from '../api/listing.ts';
import type { RequestContext } from '../api/request-context.ts';
import { type ApiRoute, list, plainView } from '../api/route.ts';
import type { Drop, DropTotal } from '../api-types.ts';
import { drop, dropTotal } from './messages/schemas.ts';
import { mayLearnOf } from './messages/visibility.ts';

const DESCRIPTIONS: Record<DropReason, string> = {
  unroutable: 'No binding led it to a queue.',
  expired: 'Its time to live ran out, and the queue has no dead-letter exchange.',
  overflow: 'The queue was at its length limit.',
  rejected: 'A consumer rejected it, and the queue has no dead-letter exchange.',
  delivery_limit: 'It came back more often than the delivery limit allows, and the queue has no dead-letter exchange.',
  missing_dead_letter_exchange: "The queue's dead-letter exchange does not exist.",
  missing_alternate_exchange: 'No binding matched, and the alternate exchange does not exist.',
  loop_guard: 'Dead-lettering would have sent it round in a circle for ever.',
  duplicate: 'The queue had seen its deduplication header before.',
  queue_expired: 'Its queue was unused for too long, and was deleted with it.',
  damaged: 'Its stored bytes are damaged.',
};

function* dropsOf({ vhosts, actor, request }: RequestContext): Generator<Drop> {
  const questions = new OpenQuestions();
  for (const vhost of vhosts) {
    const authorizer = actor.rightsIn(vhost.name);
    for (const { reason, exchange, routingKey, queue, count, lastAtMs, messageIds } of vhost.drops.recent()) {
      if (reason !== (request.query.reason ?? reason)) continue;
      if (!questions.attempt(() => mayLearnOf(vhost, authorizer, { queue, exchange, routingKey }))) continue;
      const place = { vhost: vhost.name, exchange, routing_key: routingKey, queue: queue ?? null };
      yield {
        reason,
        description: DESCRIPTIONS[reason],
        ...place,
        count,
        message_ids: messageIds.toReversed(),
        last_at: Math.round(lastAtMs),
      };
    }
  }
  questions.throwIfAny();
}

const DROPS = {
  summary: 'List what was dropped lately and why, newest first',
  role: 'management',
  item: drop,
  query: listQuery.extend({
    reason: z.enum(DROP_REASONS).optional(),
    page: integer.default(1),
    sort: listQuery.shape.sort.default('last_at'),
    sort_reverse: flag.default(true),
  }),
  items: dropsOf,
  view: () => plainView(drop),
} as const;

function totalsOf({ vhosts }: RequestContext): DropTotal[] {
  return vhosts.flatMap(({ name: vhost, drops: { totals, sinceMs } }) =>
    DROP_REASONS.map((reason) => ({
      vhost,
      reason,
      description: DESCRIPTIONS[reason],
      count: totals[reason],
      started_at: sinceMs,
    })),
  );
}

const TOTALS = {
  summary: 'Count all drops, for each vhost and reason',
  role: 'management',
  item: dropTotal,
  items: totalsOf,
  view: () => plainView(dropTotal),
} as const;

export const DROP_ROUTES: readonly ApiRoute[] = [
  list('/dropped', DROPS),
  list('/dropped/:vhost', DROPS),
  list('/dropped-totals', TOTALS),
  list('/dropped-totals/:vhost', TOTALS),
];
