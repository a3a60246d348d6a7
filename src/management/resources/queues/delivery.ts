/** Pausing a queue, and looking at its groups. */

import { z } from 'zod';
import { Subscription } from '../../../broker/session/receivers.ts';
import * as inputs from '../../../model/inputs.ts';
import type { GroupStatus, Queue } from '../../../queue/queue.ts';
import { badRequest } from '../../api/errors.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { Group, GroupReport } from '../../api-types.ts';
import { queueInPath } from './routes.ts';
import { groupReport } from './schemas.ts';

const MOST_GROUPS = 500;

function pauseRoute(action: 'pause' | 'resume', summary: string, done: string): ApiRoute {
  return route(`PUT /queues/:vhost/:name/${action}`, {
    ...IN_VHOST,
    summary,
    handle(context) {
      const { name } = queueInPath(context);
      if (context.vhost.queues.setPaused(context.caller, name, action === 'pause'))
        context.audit(done, { queue: name });
    },
  });
}

function describeGroup({ key, messages, waitsFor, receiver }: GroupStatus, { state }: Queue): Group {
  const consumer = receiver instanceof Subscription ? receiver : undefined;
  return {
    key,
    messages,
    waits_for: waitsFor === 'turn' ? (state === 'running' ? 'consumer' : 'queue') : waitsFor,
    consumer_tag: consumer?.tag ?? null,
    connection_name: consumer?.session.info.name ?? null,
  };
}

export const DELIVERY_ROUTES: readonly ApiRoute[] = [
  pauseRoute('pause', 'Stop the deliveries of a queue. It still takes publishes and acks', 'Queue paused'),
  pauseRoute('resume', 'Let a paused queue deliver again', 'Queue resumed'),
  route('GET /queues/:vhost/:name/groups', {
    ...IN_VHOST,
    summary: 'Show the groups with the longest backlog, and what each waits for. It reads the whole queue',
    query: z.object({ page_size: inputs.count.pipe(z.number().min(1).max(MOST_GROUPS)).default(20) }),
    answer: groupReport,
    bulky: true,
    async handle(context): Promise<GroupReport> {
      const queue = context.vhost.queues.findToRead(context.caller, queueInPath(context).name);
      const { groupBy = '' } = queue.settings;
      const report = await queue.longestGroups?.(context.query.page_size, () => context.isAbandoned());
      if (!report) throw badRequest(`queue '${queue.name}' has no groups: it has neither x-group-by nor such a policy`);
      const items = report.groups.map((group) => describeGroup(group, queue));
      return { group_by: groupBy, items, messages_ungrouped: report.ungrouped, exact: report.isExact };
    },
  }),
];
