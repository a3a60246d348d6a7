import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { nextTurn } from '../../base/clock.ts';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../../model/product.ts';
import type { Alarm, Listener, Node, Overview } from '../api-types.ts';
import type { Call } from '../call.ts';
import { badRequest, found } from '../errors.ts';
import type { ListQuery } from '../listing.ts';
import { answerList, gathered, listOf, plainView, type Route, route } from '../route.ts';
import * as schemas from '../schemas/system.ts';
import { CHURN_NAMES } from '../stats/statistics.ts';
import { sumFigures } from '../stats/sum.ts';
import { type Figures, figuresOf } from '../views/figures.ts';
import { alarmsOf, describeNode, listenersOf, PRODUCT } from '../views/node.ts';

interface OverviewShare {
  readonly figures: Figures & Pick<Overview, 'churn_rates'>;
  readonly alarms: Alarm[];
  readonly listeners: Listener[];
}

async function overviewShare(call: Call<{ vhost?: string | undefined }>): Promise<OverviewShare> {
  const { broker, actor, query } = call;
  let figures = await figuresOf(call, undefined);
  for (const vhost of broker.vhosts.loaded()) {
    const isWanted = actor.mayWatch(vhost.name) && (query.vhost || vhost.name) === vhost.name;
    if (isWanted) figures = sumFigures(figures, await figuresOf(call, vhost));
  }
  const churn = call.statistics.node.rated(call.control, CHURN_NAMES);
  return {
    figures: { ...figures, churn_rates: churn },
    alarms: alarmsOf(call),
    listeners: actor.is('monitoring') ? listenersOf(call) : [],
  };
}

function overview(shares: readonly OverviewShare[], { broker, nodeName }: Call): Overview {
  const listeners = shares.flatMap((share) => share.listeners);
  return {
    ...PRODUCT,
    product_name: 'Leveret',
    product_version: PRODUCT_VERSION,
    management_version: RABBITMQ_VERSION,
    cluster_name: broker.clusterName,
    node: nodeName,
    default_queue_type: broker.context.settings.defaultQueueType,
    statistics_db_event_queue: 0,
    ...shares.map(({ figures }) => figures).reduce(sumFigures),
    alarms: shares.flatMap(({ alarms }) => alarms),
    listeners,
    contexts: listeners
      .filter(({ protocol }) => protocol === 'http' || protocol === 'https')
      .map(({ node, port }) => ({ node, description: 'Leveret console', path: '/', port: String(port) })),
  };
}

/** What stops these is the operator's to mend, so the caller is told. */
const orRefuse = (work: Promise<void>): Promise<void> =>
  work.catch((error: Error) => {
    throw badRequest(error.message);
  });

const watermark = z.union(
  [z.object({ bytes: z.number().min(0) }), z.object({ share: z.number().min(0) })],
  'expected bytes or share, a number from 0 up',
);

const role = 'administrator';

export const NODE_ROUTES: readonly Route[] = [
  gathered('GET /overview', {
    summary: 'Show totals and rates over the vhosts that the user may see',
    role: 'management',
    query: z.object({ vhost: z.string().optional() }),
    answer: schemas.overview,
    share: overviewShare,
    merge: overview,
  }),
  gathered<ListQuery, Node>('GET /nodes', {
    ...listOf(schemas.node),
    summary: 'List the running nodes',
    role: 'monitoring',
    share: describeNode,
    merge: (nodes, { query }) => answerList(nodes, plainView(schemas.node), query),
  }),
  gathered('GET /nodes/:node', {
    summary: 'Show a node',
    role: 'monitoring',
    answer: schemas.node,
    share: describeNode,
    merge: (nodes, call) => found(nodes.find(({ name }) => name === call.param('node'))),
  }),
  route('GET /node', {
    summary: 'Show the node that answers, also while it is stopped',
    role: 'monitoring',
    runsOn: 'process',
    answer: schemas.node,
    handle: describeNode,
  }),
  route('POST /node/stop-app', {
    summary: 'Close all connections and the AMQP ports, and leave the process running',
    role,
    runsOn: 'process',
    handle: ({ control }) => orRefuse(control.stopApp()),
  }),
  route('POST /node/start-app', {
    summary: 'Serve clients again',
    role,
    runsOn: 'process',
    handle: ({ control }) => orRefuse(control.startApp()),
  }),
  route('POST /node/shutdown', {
    summary: 'End the process cleanly',
    role,
    runsOn: 'process',
    // The answer is written within this turn.
    handle: ({ control }) => nextTurn(() => control.shutdown()),
  }),
  route('PUT /node/memory-limit', {
    summary: 'Block publishers above this much memory, until the next start',
    role,
    body: watermark,
    handle: ({ broker, body }) => broker.resources.setMemoryLimit(body),
  }),
  route('PUT /node/disk-free-limit', {
    summary: 'Block publishers below this much free disk, until the next start',
    role,
    body: watermark,
    handle: ({ broker, body }) => broker.resources.setDiskFreeLimit(body),
  }),
  route('POST /node/backup', {
    summary: 'Copy the data to a new folder',
    role,
    localOnly: true,
    body: z.object({ directory: z.string().refine(isAbsolute, 'is not an absolute path') }),
    handle: ({ control, body }) => orRefuse(control.backup(body.directory)),
  }),
];
