/** What an operator does to a running node, short of stopping it for good. */
import { z } from 'zod';
import { LOG_LEVELS } from '../../../base/logger.ts';
import { RABBITMQ_VERSION } from '../../../model/product.ts';
import { badRequest, found, orRefuse } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, route, scatterGather } from '../../api/route.ts';
import { table } from '../../api/schemas.ts';
import { environmentOf } from './environment.ts';
import { INSPECTION_ROUTES } from './inspection.ts';
import { LOGIN_ATTEMPT_ROUTES } from './login-attempts.ts';
import { inBytes, inPercent, type MemoryBreakdown, measureMemory } from './memory.ts';
import { REBALANCE_ROUTE } from './rebalance.ts';
import * as schemas from './schemas.ts';

const role = 'administrator';

/** A POST without a body, which the log tells of in the words of `done`. */
const action = (
  name: string,
  spec: Pick<ApiRoute, 'summary' | 'runsOn' | 'localOnly'>,
  done: string,
  act: (context: RequestContext) => void | Promise<void>,
): ApiRoute =>
  route(`POST /node/${name}`, {
    ...spec,
    role,
    async handle(context) {
      await orRefuse(Promise.resolve(act(context)));
      context.audit(done);
    },
  });

const memoryRoute = (suffix: string, unit: string, view: (memory: MemoryBreakdown) => object): ApiRoute =>
  scatterGather(`GET /nodes/:node/memory${suffix}`, {
    summary: `Show a node's memory in ${unit}: other_proc is JavaScript's heap, and binary is buffers`,
    role: 'monitoring',
    answer: z.object({ memory: table }),
    share: (context) => (context.fitsNode(context.nodeName) ? [measureMemory(context)] : []),
    merge: (shares) => ({ memory: view(found(shares.flat()[0])) }),
  });

const historyReset = (name: ApiRoute['name'], nodes: string): ApiRoute =>
  scatterGather(name, {
    summary: `Forget the rates and charts of ${nodes}. Counters stay`,
    role,
    share(context) {
      const isMeant = context.fitsNode(context.nodeName);
      if (isMeant) context.statistics.clearHistory();
      return isMeant;
    },
    merge(shares, context) {
      found(shares.find(Boolean));
      context.audit('Statistics reset');
    },
  });

const suspend =
  (isSuspended: boolean) =>
  ({ broker }: RequestContext): void => {
    broker.admission.isSuspended = isSuspended;
  };

export const UPKEEP_ROUTES: readonly ApiRoute[] = [
  memoryRoute('', 'bytes', inBytes),
  memoryRoute('/relative', 'percent', inPercent),
  ...LOGIN_ATTEMPT_ROUTES,
  ...INSPECTION_ROUTES,
  REBALANCE_ROUTE,
  historyReset('DELETE /reset', 'every node'),
  historyReset('DELETE /reset/:node', 'one node'),
  route('GET /version', {
    summary: 'Show the release of RabbitMQ that Leveret follows',
    role: 'management',
    answer: z.string(),
    handle: () => RABBITMQ_VERSION,
  }),
  route('GET /extensions', {
    summary: 'An empty list: the console has no extensions',
    role: 'management',
    answer: z.array(table),
    handle: () => [],
  }),
  route('GET /config/effective', {
    summary: "Show the main settings of the node that answers, under RabbitMQ's names and as Erlang terms",
    role,
    answer: z.object({ rabbit: table }),
    handle: (context) => ({ rabbit: environmentOf(context) }),
  }),
  route('GET /node/certificates', {
    summary: "List the certificates of this node's listeners, with their chains and authorities",
    role: 'monitoring',
    runsOn: 'process',
    answer: z.array(schemas.certificate),
    handle: ({ control }) => control.describeCertificates(),
  }),
  action(
    'reload-certificates',
    { summary: 'Read the TLS certificates again, as at SIGHUP', runsOn: 'process' },
    'Reload of the certificates requested',
    ({ control }) => control.reloadCertificates(),
  ),
  action('suspend', { summary: 'Turn new clients away, and keep the open ones' }, 'Listeners suspended', suspend(true)),
  action('resume', { summary: 'Let new clients in again' }, 'Listeners resumed', suspend(false)),
  action(
    'drain',
    { summary: 'As stop-app, and mark the node as under maintenance until start-app', runsOn: 'process' },
    'Node drained',
    ({ control }) => control.drain(),
  ),
  action(
    'reset',
    {
      summary: 'Delete all vhosts, users and parameters of a stopped broker that has its own store',
      runsOn: 'process',
      localOnly: true,
    },
    'Node reset',
    ({ control }) => control.reset(),
  ),
  action(
    'clear-auth-cache',
    { summary: 'Forget the answers that the backend cache keeps' },
    'Login cache cleared',
    ({ control }) => control.outsideLogins?.clearCaches(),
  ),
  action('collect-garbage', { summary: 'Run a full garbage collection' }, 'Garbage collected', ({ broker }) =>
    broker.resources.collect(),
  ),
  route('PUT /node/disk-monitoring', {
    summary: 'Switch the disk alarm off or on, until the next start',
    role,
    body: z.object({ enabled: z.boolean() }),
    handle(context) {
      context.broker.resources.setDiskMonitoring(context.body.enabled);
      context.audit('Disk monitoring set', context.body);
    },
  }),
  route('PUT /node/log-level', {
    summary: 'Set the level of the log, until the process ends',
    role,
    runsOn: 'process',
    body: z.object({ level: z.enum(LOG_LEVELS) }),
    handle({ broker, body, userInLog }) {
      const { log } = broker.context;
      if (!log.setLevel) throw badRequest('the program that embeds this broker owns its log');
      // Before the change, which may silence it.
      log.info({ user: userInLog, newLevel: body.level }, 'Log level set');
      log.setLevel(body.level);
    },
  }),
];
