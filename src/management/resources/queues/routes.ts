import { z } from 'zod';
import { tableFromJson } from '../../../codec/field-values.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import { cleanName } from '../../../model/names.ts';
import type { Queue } from '../../../queue/classic/classic-queue.ts';
import { badRequest, found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, IN_VHOST, list, route, stored } from '../../api/route.ts';
import * as schemas from './schemas.ts';
import { type PlacedQueue, queueDetail, queueView } from './view.ts';

export const queueInPath = (context: RequestContext): Queue =>
  found(context.vhost.topology.queues.get(context.param('name')));

function* queuesOf({ vhosts }: RequestContext): Generator<PlacedQueue> {
  for (const vhost of vhosts) for (const queue of vhost.topology.queues.values()) yield { vhost, queue };
}

const QUEUES = {
  summary: 'List queues',
  role: 'management',
  item: schemas.queue,
  items: queuesOf,
  view: queueView,
} as const;

export const QUEUE_ROUTES: readonly ApiRoute[] = [
  list('/queues', QUEUES),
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
      const flags = { durable: body.durable, autoDelete: body.auto_delete, exclusive: false };
      vhost.queues.declare(caller, { name, ...flags, arguments: tableFromJson(body.arguments) });
      return stored(existed);
    },
  }),
  route('DELETE /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Delete a queue. The header X-Message-Count says how many messages it held',
    query: z.object({ 'if-empty': inputs.flag.default(false), 'if-unused': inputs.flag.default(false) }),
    handle(context) {
      const conditions = { ifEmpty: context.query['if-empty'], ifUnused: context.query['if-unused'] };
      const count = context.vhost.queues.delete(context.caller, queueInPath(context).name, conditions);
      return new ApiResponse(204, undefined, { 'X-Message-Count': String(count) });
    },
  }),
  route('DELETE /queues/:vhost/:name/contents', {
    ...IN_VHOST,
    summary: 'Purge a queue',
    handle(context) {
      context.vhost.queues.purge(context.caller, queueInPath(context).name);
    },
  }),
];
