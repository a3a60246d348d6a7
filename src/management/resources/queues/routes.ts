import { z } from 'zod';
import { tableFromJson } from '../../../codec/field-values.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import { cleanName } from '../../../model/names.ts';
import { countAtRest, type Queue } from '../../../queue/queue.ts';
import { ApiError, badRequest } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, checkPrecondition, IN_VHOST, list, messagesRemoved, route, stored } from '../../api/route.ts';
import { headTimestampOf } from '../../stats/queue-activity.ts';
import { messagesIn } from '../../stats/statistics.ts';
import { impact } from '../impact/schemas.ts';
import { impactOf } from '../impact/view.ts';
import * as schemas from './schemas.ts';
import { type PlacedQueue, queueDetail, queueView } from './view.ts';

export const queueInPath = (context: RequestContext): Queue =>
  context.found(context.vhost.topology.queues.get(context.param('name')), `queue '${context.param('name')}'`);

function* queuesOf({ vhosts }: RequestContext): Generator<PlacedQueue> {
  for (const vhost of vhosts) for (const queue of vhost.topology.queues.values()) yield { vhost, queue };
}

async function queuesWithHeads(context: RequestContext): Promise<PlacedQueue[]> {
  const placed: PlacedQueue[] = [];
  for (const each of [...queuesOf(context)]) {
    placed.push({ ...each, headTimestamp: await headTimestampOf(each.queue) });
    if (context.pacer.mustRest()) await context.pacer.rest();
  }
  return placed;
}

const QUEUES = {
  summary: 'List queues',
  role: 'management',
  item: schemas.queue,
  items: (context: RequestContext) =>
    context.request.query.columns?.includes('head_message_timestamp') ? queuesWithHeads(context) : queuesOf(context),
  view: queueView,
} as const;

const boundedLoss = z.object({
  'if-at-most': inputs.count.optional().describe('412 if more messages than this would be lost'),
});

function checkLoss({ query }: RequestContext<z.infer<typeof boundedLoss>>, count: number): void {
  const limit = query['if-at-most'] ?? Infinity;
  if (count <= limit) return;
  throw new ApiError(412, 'precondition_failed', `Nothing was done: ${count} messages would be lost, not ${limit}.`);
}

export const QUEUE_ROUTES: readonly ApiRoute[] = [
  list('/queues', QUEUES),
  list('/queues/detailed', { ...QUEUES, items: queuesWithHeads }),
  list('/queues/:vhost', QUEUES),
  route('GET /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a queue with its consumers and effective settings',
    answer: schemas.queueDetail,
    handle: (context) => queueDetail(context, { vhost: context.vhost, queue: queueInPath(context) }),
  }),
  route('PUT /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Declare a queue',
    body: entries.queue,
    handle(context) {
      const { vhost, caller, body } = context;
      const name = cleanName(context.param('name'));
      if (name === '') throw badRequest('the name is empty');
      const existed = vhost.topology.queues.has(name);
      checkPrecondition(context, existed);
      const flags = { durable: body.durable, autoDelete: body.auto_delete, exclusive: false };
      vhost.queues.declare(caller, { name, ...flags, arguments: tableFromJson(body.arguments) });
      if (!existed) context.audit('Queue created', { queue: name });
      return stored(existed);
    },
  }),
  route('DELETE /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Delete a queue. The header X-Message-Count says how many messages it held',
    query: boundedLoss.extend({ 'if-empty': inputs.flag.default(false), 'if-unused': inputs.flag.default(false) }),
    handle(context) {
      const conditions = { ifEmpty: context.query['if-empty'], ifUnused: context.query['if-unused'] };
      const queue = queueInPath(context);
      checkLoss(context, messagesIn(queue));
      return messagesRemoved(context.vhost.queues.delete(context.caller, queue.name, conditions));
    },
  }),
  route('POST /queues/:vhost/:name/actions', {
    ...IN_VHOST,
    summary: 'Purge a queue',
    body: z.object({ action: z.literal('purge') }),
    handle: (context) => messagesRemoved(context.vhost.queues.purge(context.caller, queueInPath(context).name)),
  }),
  route('GET /queues/:vhost/:name/impact', {
    ...IN_VHOST,
    summary: 'Show what deleting a queue would take along',
    answer: impact,
    handle: (context) => impactOf(context, queueInPath(context)),
  }),
  route('DELETE /queues/:vhost/:name/contents', {
    ...IN_VHOST,
    summary: 'Purge a queue. The header X-Message-Count says how many messages went',
    query: boundedLoss,
    handle(context) {
      const queue = queueInPath(context);
      checkLoss(context, countAtRest(queue.stats()));
      return messagesRemoved(context.vhost.queues.purge(context.caller, queue.name));
    },
  }),
];
