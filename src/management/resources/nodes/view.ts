import { readdir, readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import type { ExchangeType, FEDERATION_TYPE } from '../../../model/exchange-settings.ts';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../../../model/product.ts';
import type { RequestContext } from '../../api/request-context.ts';
import type { Alarm, Listener, Node } from '../../api-types.ts';
import { CHURN_NAMES } from '../../stats/statistics.ts';

/** Without the type that only federation links declare. */
const EXCHANGE_DESCRIPTIONS: Record<Exclude<ExchangeType, typeof FEDERATION_TYPE>, string> = {
  direct: 'Routes to the bindings whose key is the routing key',
  fanout: 'Routes to all bindings',
  topic: 'Routes by patterns with * and #',
  headers: "Routes by the message's headers",
  'x-consistent-hash': 'Spreads routing keys over its bindings, by weight',
  'x-random': 'Routes to one of its destinations, by chance',
  'x-local-random': 'The same as x-random',
  'x-modulus-hash': 'Routes to one of its destinations, by a hash of the routing key',
  'x-recent-history': 'Routes to all bindings, and gives a new one the last messages',
  'x-message-deduplication': 'Routes to all bindings, unless it knows the x-deduplication-header',
  'x-delayed-message': 'Holds a message for its x-delay, and then routes it',
};

/** The same for every node. Clients require the Erlang fields, which name the runtime here. */
export const PRODUCT = {
  leveret_version: PRODUCT_VERSION,
  rabbitmq_version: RABBITMQ_VERSION,
  erlang_version: process.versions.node,
  erlang_full_version: `Node.js ${process.versions.node}`,
  crypto_lib_version: `OpenSSL ${process.versions.openssl}`,
  rates_mode: 'basic' as const,
  exchange_types: Object.entries(EXCHANGE_DESCRIPTIONS).map(([name, description]) => ({
    name,
    description,
    enabled: true,
  })),
};

export const alarmsOf = ({ broker, nodeName }: RequestContext): Alarm[] =>
  broker.alarms.all().map((alarm) => ({ node: nodeName, ...alarm }));

export const listenersOf = ({ control, nodeName }: RequestContext): Listener[] =>
  control.listeners().map(({ protocol, host, port }) => ({
    node: nodeName,
    protocol,
    ip_address: host,
    port,
    tls: protocol.endsWith('/ssl') || protocol.startsWith('https'),
  }));

export const contextsOf = (listeners: readonly Listener[], pathPrefix: string): Node['contexts'] =>
  listeners
    .filter(({ protocol }) => protocol === 'http' || protocol === 'https')
    .map(({ node, port }) => ({ node, description: 'Leveret console', path: pathPrefix || '/', port: String(port) }));

export async function fileDescriptors(): Promise<Pick<Node, 'fd_used' | 'fd_total'>> {
  if (process.platform !== 'linux') return { fd_used: 0, fd_total: 0 };
  const [open, limits] = await Promise.all([readdir('/proc/self/fd'), readFile('/proc/self/limits', 'latin1')]);
  return { fd_used: open.length, fd_total: Number(/Max open files\s+(\d+)/.exec(limits)?.[1] ?? 0) };
}

export async function describeNode(context: RequestContext): Promise<Node> {
  const { broker, control, statistics } = context;
  const { settings } = broker.context;
  const alarms = alarmsOf(context);
  // `shutdown` asks until the process ends, and the store closes before that.
  const disk = control.isRunning() ? broker.engine.disk : undefined;
  return {
    ...PRODUCT,
    name: context.nodeName,
    type: 'disc',
    running: control.isRunning(),
    being_drained: control.isDrained(),
    partitions: [],
    vhosts: broker.vhosts.loaded().map(({ name }) => name),
    store: control.store,
    store_size_bytes: disk?.fileBytes() ?? 0,
    store_free_bytes: disk?.reusableBytes() ?? 0,
    os_pid: String(process.pid),
    uptime: Math.round(process.uptime() * 1000),
    processors: availableParallelism(),
    ...statistics.node.rated(control, ['mem_used', 'disk_free'], context.historyWindow('node_stats')),
    ...statistics.node.rated(control, CHURN_NAMES),
    mem_limit: broker.resources.memoryLimitBytes,
    mem_alarm: alarms.some(({ resource }) => resource === 'memory'),
    disk_free_limit: broker.engine.disk ? broker.resources.diskFreeLimitBytes : 0,
    disk_free_alarm: alarms.some(({ resource }) => resource === 'disk'),
    alarms,
    ...(await fileDescriptors()),
    sockets_used: broker.clients.all.size,
    sockets_total: Math.min(settings.maxConnections, Number.MAX_SAFE_INTEGER),
    // These count Erlang processes, and clients require them.
    run_queue: 0,
    proc_used: 0,
    proc_total: 0,
    enabled_plugins: control.runningPlugins(),
    // Clients read a node's release from the application of this name.
    applications: [{ name: 'rabbit', description: `Leveret ${PRODUCT_VERSION}`, version: RABBITMQ_VERSION }],
    auth_mechanisms: settings.authMechanisms.map((name) => ({ name, description: `SASL ${name}`, enabled: true })),
    contexts: contextsOf(listenersOf(context), settings.httpPathPrefix),
    log_files: ['<stdout>'],
    listeners: listenersOf(context),
  };
}
