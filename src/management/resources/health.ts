import type { RequestContext } from '../api/request-context.ts';
import { Reply, type Route, route, scatterGather } from '../api/route.ts';
import type { Alarm, Health } from '../api-types.ts';
import { health } from '../schemas/system.ts';
import { alarmsOf, listenersOf } from './nodes/view.ts';

const CHECK = { role: 'management', answer: health } as const;

function verdict(fault: string | undefined, facts: object = {}): Reply {
  const body: Health = fault === undefined ? { status: 'ok', ...facts } : { status: 'failed', reason: fault, ...facts };
  return new Reply(fault === undefined ? 200 : 503, body);
}

function alarmVerdict(alarms: readonly Alarm[]): Reply {
  if (alarms.length === 0) return verdict(undefined);
  return verdict(alarms.map(({ node, reason }) => `${node}: ${reason}`).join('; '), { alarms });
}

function whyNotInService({ control, broker }: RequestContext): string | undefined {
  if (!control.isRunning()) return 'the broker is stopped';
  return broker.alarms.all().find(({ resource }) => resource === 'store')?.reason;
}

function whyFull({ broker }: RequestContext): string | undefined {
  const { maxConnections } = broker.context.settings;
  return broker.clients.all.size < maxConnections ? undefined : `the limit of ${maxConnections} connections is reached`;
}

function protocolVerdict(call: RequestContext): Reply {
  const protocols = [...new Set(listenersOf(call).map(({ protocol }) => protocol))];
  const wanted = call.param('protocols').toLowerCase().split(',');
  const missing = wanted
    .map((name) => name.replace(/^amqp-?0-?9-?1/, 'amqp').replace(/^amqps$/, 'amqp/ssl'))
    .filter((name) => !protocols.includes(name));
  return missing.length === 0
    ? verdict(undefined, { protocols })
    : verdict('No active listener', { protocols, missing });
}

function portVerdict(call: RequestContext): Reply {
  const ports = listenersOf(call).map(({ port }) => port);
  const port = Number(call.param('port'));
  return ports.includes(port) ? verdict(undefined, { port }) : verdict('No active listener', { ports, missing: port });
}

const localCheck = (name: string, goodNews: string, handle: (call: RequestContext) => Reply): Route =>
  route(`GET /health/checks/${name}`, { ...CHECK, summary: `503 unless ${goodNews}`, runsOn: 'process', handle });

export const HEALTH_ROUTES: readonly Route[] = [
  scatterGather('GET /health/checks/alarms', {
    ...CHECK,
    summary: '503 unless no node has an alarm',
    share: alarmsOf,
    merge: (shares) => alarmVerdict(shares.flat()),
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
      if (down.length === 0) return verdict(undefined);
      return verdict('Some virtual hosts are down', { 'virtual-hosts': down.filter((name) => actor.mayWatch(name)) });
    },
  }),
  route('GET /health/checks/local-alarms', {
    ...CHECK,
    summary: '503 unless this node has no alarm',
    handle: (call) => alarmVerdict(alarmsOf(call)),
  }),
  localCheck('is-in-service', 'this node runs and can write its store', (call) => verdict(whyNotInService(call))),
  localCheck('below-node-connection-limit', 'this node has room for a connection', (call) => verdict(whyFull(call))),
  localCheck('ready-to-serve-clients', 'this node is in service and has room for a connection', (call) =>
    verdict(whyNotInService(call) ?? whyFull(call)),
  ),
  localCheck('port-listener/:port', 'this node listens on the port', portVerdict),
  localCheck('protocol-listener/:protocols', 'this node listens for the protocols', protocolVerdict),
  route('GET /aliveness-test/:vhost', {
    ...CHECK,
    summary: '503 unless the vhost is served by a node with no alarm',
    runsOn: 'owner',
    handle: (call) => (call.vhost.stopping ? verdict('the vhost is stopping') : alarmVerdict(alarmsOf(call))),
  }),
];
