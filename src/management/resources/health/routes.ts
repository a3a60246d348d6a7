import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, route, scatterGather } from '../../api/route.ts';
import type { Alarm, Health } from '../../api-types.ts';
import { alarmsOf, listenersOf } from '../nodes/view.ts';
import { health } from './schemas.ts';

const CHECK = { role: 'management', answer: health } as const;

function healthResponse(fault: string | undefined, facts: object = {}): ApiResponse {
  const body: Health = fault === undefined ? { status: 'ok', ...facts } : { status: 'failed', reason: fault, ...facts };
  return new ApiResponse(fault === undefined ? 200 : 503, body);
}

function alarmHealth(alarms: readonly Alarm[]): ApiResponse {
  if (alarms.length === 0) return healthResponse(undefined);
  return healthResponse(alarms.map(({ node, reason }) => `${node}: ${reason}`).join('; '), { alarms });
}

function whyNotInService({ control, broker }: RequestContext): string | undefined {
  if (!control.isRunning()) return 'the broker is stopped';
  return broker.alarms.all().find(({ resource }) => resource === 'store')?.reason;
}

function whyFull({ broker }: RequestContext): string | undefined {
  const { maxConnections } = broker.context.settings;
  return broker.clients.all.size < maxConnections ? undefined : `the limit of ${maxConnections} connections is reached`;
}

function protocolHealth(context: RequestContext): ApiResponse {
  const protocols = [...new Set(listenersOf(context).map(({ protocol }) => protocol))];
  const wanted = context.param('protocols').toLowerCase().split(',');
  const missing = wanted
    .map((name) => name.replace(/^amqp-?0-?9-?1/, 'amqp').replace(/^amqps$/, 'amqp/ssl'))
    .filter((name) => !protocols.includes(name));
  return missing.length === 0
    ? healthResponse(undefined, { protocols })
    : healthResponse('No active listener', { protocols, missing });
}

function portHealth(context: RequestContext): ApiResponse {
  const ports = listenersOf(context).map(({ port }) => port);
  const port = Number(context.param('port'));
  return ports.includes(port)
    ? healthResponse(undefined, { port })
    : healthResponse('No active listener', { ports, missing: port });
}

const localCheck = (name: string, goodNews: string, handle: (context: RequestContext) => ApiResponse): ApiRoute =>
  route(`GET /health/checks/${name}`, { ...CHECK, summary: `503 unless ${goodNews}`, runsOn: 'process', handle });

export const HEALTH_ROUTES: readonly ApiRoute[] = [
  scatterGather('GET /health/checks/alarms', {
    ...CHECK,
    summary: '503 unless no node has an alarm',
    share: alarmsOf,
    merge: (shares) => alarmHealth(shares.flat()),
  }),
  scatterGather('GET /health/checks/virtual-hosts', {
    ...CHECK,
    summary: '503 unless every vhost is served',
    share: ({ broker }) => broker.vhosts.loaded().map(({ name }) => name),
    merge(shares, { broker, actor }) {
      const served = new Set(shares.flat());
      const down = broker.vhosts
        .specs()
        .map(({ name }) => name)
        .filter((name) => !served.has(name));
      if (down.length === 0) return healthResponse(undefined);
      return healthResponse('Some virtual hosts are down', {
        'virtual-hosts': down.filter((name) => actor.mayWatch(name)),
      });
    },
  }),
  route('GET /health/checks/local-alarms', {
    ...CHECK,
    summary: '503 unless this node has no alarm',
    handle: (context) => alarmHealth(alarmsOf(context)),
  }),
  localCheck('is-in-service', 'this node runs and can write its store', (context) =>
    healthResponse(whyNotInService(context)),
  ),
  localCheck('below-node-connection-limit', 'this node has room for a connection', (context) =>
    healthResponse(whyFull(context)),
  ),
  localCheck('ready-to-serve-clients', 'this node is in service and has room for a connection', (context) =>
    healthResponse(whyNotInService(context) ?? whyFull(context)),
  ),
  localCheck('port-listener/:port', 'this node listens on the port', portHealth),
  localCheck('protocol-listener/:protocols', 'this node listens for the protocols', protocolHealth),
  route('GET /aliveness-test/:vhost', {
    ...CHECK,
    summary: '503 unless the vhost is served by a node with no alarm',
    runsOn: 'owner',
    handle: (context) =>
      context.vhost.stopping ? healthResponse('the vhost is stopping') : alarmHealth(alarmsOf(context)),
  }),
];
