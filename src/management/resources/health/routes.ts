import { z } from 'zod';
import { count, validate } from '../../../model/inputs.ts';
import { found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, route, scatterGather } from '../../api/route.ts';
import type { Alarm, Health } from '../../api-types.ts';
import { alarmsOf, listenersOf } from '../nodes/view.ts';
import { listenerProtocolFor } from './protocol-names.ts';
import { health } from './schemas.ts';

const CHECK = { role: 'management', answer: health } as const;
const DAY_MS = 86_400_000;
const DAYS_IN = { days: 1, weeks: 7, months: 30, years: 365 };
const period = z.object({ within: count, unit: z.enum(['days', 'weeks', 'months', 'years']) });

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

function whyTooFewNodes({ broker, control }: RequestContext): string | undefined {
  const [running, target] = [1 + (control.peers?.others().length ?? 0), broker.context.settings.targetClusterSize];
  return running < target ? `${running} of ${target} nodes run` : undefined;
}

function certificateHealth({ broker, control, request }: RequestContext): ApiResponse {
  const { within, unit } = validate(period, request.params);
  const untilMs = broker.context.networkClock.wallNow() + within * DAYS_IN[unit] * DAY_MS;
  const expired = control.describeCertificates().filter(({ expires_at }) => expires_at <= untilMs);
  if (expired.length === 0) return healthResponse(undefined);
  const facts = expired.map(
    ({ setting, subject, expires_at }) => `${subject} in ${setting} at ${new Date(expires_at).toISOString()}`,
  );
  return healthResponse(`Certificates expiring: ${facts.join('; ')}`, { expired });
}

const whySuspended = ({ broker }: RequestContext): string | undefined =>
  broker.admission.isSuspended ? 'the listeners are suspended' : undefined;

function protocolHealth(context: RequestContext): ApiResponse {
  const protocols = [...new Set(listenersOf(context).map(({ protocol }) => protocol))];
  const wanted = context.param('protocols').split(',').map(listenerProtocolFor);
  const missing = wanted.filter((name) => !protocols.includes(name));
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

const servedCheck = (name: string): ApiRoute =>
  scatterGather(`GET /health/checks/${name}`, {
    ...CHECK,
    summary: `503 unless ${name.includes(':vhost') ? 'the' : 'every'} vhost is served`,
    share: ({ broker }) => broker.vhosts.loaded().map((vhost) => vhost.name),
    merge(shares, context) {
      const served = new Set(shares.flat());
      const wanted = name.includes(':vhost') ? [context.vhostSpec] : context.broker.vhosts.specs();
      const down = wanted.map((spec) => spec.name).filter((vhost) => !served.has(vhost));
      if (down.length === 0) return healthResponse(undefined);
      return healthResponse('Some virtual hosts are down', {
        'virtual-hosts': down.filter((vhost) => context.actor.mayWatch(vhost)),
      });
    },
  });

export const HEALTH_ROUTES: readonly ApiRoute[] = [
  scatterGather('GET /health/checks/alarms', {
    ...CHECK,
    summary: '503 unless no node has an alarm',
    share: alarmsOf,
    merge: (shares) => alarmHealth(shares.flat()),
  }),
  servedCheck('virtual-hosts'),
  // A queue that is served has no election to wait for, so these differ only in the vhosts that they ask about.
  ...['all-vhosts', 'vhost/:vhost']
    .flatMap((scope) => [scope, `${scope}/pattern/:pattern`])
    .map((scope) => servedCheck(`quorum-queues-without-elected-leaders/${scope}`)),
  route('GET /health/checks/node-is-quorum-critical', {
    ...CHECK,
    summary: 'Always 200: no queue needs a majority of the nodes',
    handle: () => healthResponse(undefined, { reason: 'no queue needs a majority of the nodes' }),
  }),
  localCheck('reached-target-cluster-size', 'as many nodes run as the configuration asks for', (context) =>
    healthResponse(whyNotInService(context) ?? whyTooFewNodes(context)),
  ),
  localCheck('metadata-store/initialized', 'this node has read its users and vhosts', (context) =>
    healthResponse(whyNotInService(context)),
  ),
  localCheck('metadata-store/initialized/with-data', 'it has also found a vhost', (context) =>
    healthResponse(
      whyNotInService(context) ?? (context.broker.vhosts.specs().length === 0 ? 'there is no vhost' : undefined),
    ),
  ),
  localCheck(
    'certificate-expiration/:within/:unit',
    "the listeners' certificates outlast that time",
    certificateHealth,
  ),
  ...(['/healthchecks/node', '/healthchecks/node/:node'] as const).map((path) =>
    scatterGather(`GET ${path}`, {
      ...CHECK,
      summary: '503 unless the node has no alarm',
      share: (context) => (context.fitsNode(context.nodeName) ? [alarmsOf(context)] : []),
      merge: (shares) => alarmHealth(found(shares.flat()[0])),
    }),
  ),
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
    healthResponse(whyNotInService(context) ?? whySuspended(context) ?? whyFull(context)),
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
