import { z } from 'zod';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../../../model/product.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, scatterGather } from '../../api/route.ts';
import type { Alarm, Listener, Overview } from '../../api-types.ts';
import { CHURN_NAMES } from '../../stats/statistics.ts';
import { sumFigures } from '../../stats/sum.ts';
import { alarmsOf, contextsOf, listenersOf, PRODUCT } from '../nodes/view.ts';
import { type Figures, figuresOf } from './figures.ts';
import * as schemas from './schemas.ts';

interface OverviewShare {
  readonly figures: Figures & Pick<Overview, 'churn_rates'>;
  readonly alarms: Alarm[];
  readonly listeners: Listener[];
}

async function overviewShare(context: RequestContext<{ vhost?: string | undefined }>): Promise<OverviewShare> {
  const { broker, actor, query } = context;
  let figures = await figuresOf(context, undefined);
  for (const vhost of broker.vhosts.loaded()) {
    const isWanted = actor.mayWatch(vhost.name) && (query.vhost || vhost.name) === vhost.name;
    if (isWanted) figures = sumFigures(figures, await figuresOf(context, vhost));
  }
  const churn = context.statistics.node.rated(context.control, CHURN_NAMES);
  return {
    figures: { ...figures, churn_rates: churn },
    alarms: alarmsOf(context),
    listeners: actor.is('monitoring') ? listenersOf(context) : [],
  };
}

function overview(shares: readonly OverviewShare[], { broker, nodeName }: RequestContext): Overview {
  const listeners = shares.flatMap((share) => share.listeners);
  return {
    ...PRODUCT,
    product_name: 'Leveret',
    product_version: PRODUCT_VERSION,
    management_version: RABBITMQ_VERSION,
    cluster_name: broker.clusterName,
    node: nodeName,
    node_tags: broker.context.settings.nodeTags,
    cluster_tags: broker.context.settings.clusterTags,
    default_queue_type: broker.context.settings.defaultQueueType,
    statistics_db_event_queue: 0,
    disable_stats: false,
    enable_queue_totals: false,
    is_op_policy_updating_enabled: !broker.context.settings.refuseHttpOperatorPolicies,
    ...shares.map(({ figures }) => figures).reduce(sumFigures),
    alarms: shares.flatMap(({ alarms }) => alarms),
    listeners,
    contexts: contextsOf(listeners, broker.context.settings.httpPathPrefix),
  };
}

export const OVERVIEW_ROUTE: ApiRoute = scatterGather('GET /overview', {
  summary: 'Show totals and rates over the vhosts that the user may see',
  role: 'management',
  query: z.object({ vhost: z.string().optional() }),
  answer: schemas.overview,
  share: overviewShare,
  merge: overview,
});
