import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { Traffic } from '../../../model/traffic.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { Overview } from '../../api-types.ts';
import { LENGTH_NAMES, TRAFFIC_NAMES, VhostTotals } from '../../stats/statistics.ts';

export type Figures = Pick<Overview, 'message_stats' | 'queue_totals' | 'object_totals'>;

/** Without a vhost, all zero. */
export async function figuresOf(context: RequestContext, vhost: Vhost | undefined): Promise<Figures> {
  const { statistics, broker, actor } = context;
  const totals = vhost ? await statistics.tally(vhost) : new VhostTotals(new Traffic());
  const all = vhost ? [...broker.clients.inVhost(vhost.name)] : [];
  const connections = all.filter(({ info }) => actor.mayWatchClientsOf(info.principal));
  return {
    message_stats: statistics.vhosts.rated(totals, TRAFFIC_NAMES, context.historyWindow('msg_rates')),
    queue_totals: {
      ...statistics.vhosts.rated(totals, LENGTH_NAMES, context.historyWindow('lengths')),
      messages_waiting: totals.waiting,
      messages_parked: totals.parked,
      messages_delayed: totals.delayed,
      messages_in_streams: totals.inStreams,
    },
    object_totals: {
      connections: connections.length,
      channels: connections.reduce((count, { sessions }) => count + sessions.size, 0),
      consumers: totals.consumers,
      exchanges: vhost?.topology.exchanges.size ?? 0,
      queues: vhost?.topology.queues.size ?? 0,
    },
  };
}
