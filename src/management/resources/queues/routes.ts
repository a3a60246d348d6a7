import { z } from 'zod';
import { tableFromJson } from '../../../codec/field-values.ts';
import { cleanName } from '../../../model/names.ts';
import type { Queue } from '../../../queue/classic/classic-queue.ts';
import { badRequest, found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { IN_VHOST, list, Reply, type Route, route, stored } from '../../api/route.ts';
import * as inputs from '../../schemas/inputs.ts';
import * as schemas from '../../schemas/topology.ts';
import { type PlacedQueue, queueDetail, queueView } from './view.ts';

export const queueInPath = (call: RequestContext): Queue => found(call.vhost.topology.queues.get(call.param('name')));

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

export const QUEUE_ROUTES: readonly Route[] = [
  list('/queues', QUEUES),
  list('/queues/:vhost', QUEUES),
  route('GET /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Show a queue with its consumers and effective settings',
    answer: schemas.queueDetail,
    handle: (call) => queueDetail(call, { vhost: call.vhost, queue: queueInPath(call) }),
  }),
  route('PUT /queues/:vhost/:name', {
    ...IN_VHOST,
    summary: 'Declare a queue',
    body: inputs.queue,
    handle(call) {
      const { vhost, caller, body } = call;
      const name = cleanName(call.param('name'));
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
    handle(call) {
      const conditions = { ifEmpty: call.query['if-empty'], ifUnused: call.query['if-unused'] };
      const count = call.vhost.queues.delete(call.caller, queueInPath(call).name, conditions);
      return new Reply(204, undefined, { 'X-Message-Count': String(count) });
    },
  }),
  route('DELETE /queues/:vhost/:name/contents', {
    ...IN_VHOST,
    summary: 'Purge a queue',
    handle(call) {
      call.vhost.queues.purge(call.caller, queueInPath(call).name);
    },
  }),
];
