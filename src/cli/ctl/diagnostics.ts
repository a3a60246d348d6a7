import { once } from 'node:events';
import { connect } from 'node:net';
import type { Alarm, Listener, Node } from '../../management/api-types.ts';
import { formatAddress, localHostOf } from '../../server/config/server-config.ts';
import { causeOf } from '../../server/operator-error.ts';
import { path } from './api-client.ts';
import type { Context, CtlCommand } from './command.ts';
import { CtlFailure } from './failure.ts';

const section = (title: string, lines: readonly string[]): string[] => [
  '',
  title,
  '',
  ...(lines.length > 0 ? lines : ['(none)']),
];
const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
const describeAlarm = ({ node, reason }: Alarm): string => `Node ${node}: ${reason}`;
const describeListener = ({ ip_address, port, protocol }: Listener): string =>
  `Interface: ${ip_address}, port: ${port}, protocol: ${protocol}`;

function describeNode(node: Node): string[] {
  const disk = `Disk: ${megabytes(node.disk_free)} free, publishers are blocked below ${megabytes(node.disk_free_limit)}`;
  const store = `Data file: ${megabytes(node.store_size)}, of which ${megabytes(node.store_free)} are free`;
  return [
    `Status of node ${node.name} ...`,
    ...section('Runtime', [
      `OS PID: ${node.os_pid}`,
      `Uptime (seconds): ${Math.floor(node.uptime / 1000)}`,
      `Leveret version: ${node.leveret_version}`,
      `RabbitMQ version: ${node.rabbitmq_version} (as told to clients)`,
      `Store: ${node.store}`,
    ]),
    ...section('Alarms', node.alarms.map(describeAlarm)),
    ...section('Resources', [
      `Memory: ${megabytes(node.mem_used)} used, publishers are blocked above ${megabytes(node.mem_limit)}`,
      ...(node.store === 'lmdb' ? [disk, store] : []),
    ]),
    ...section('Listeners', node.listeners.map(describeListener)),
  ];
}

async function runningNode({ api }: Context): Promise<Node> {
  const node = await api.get<Node>('/node');
  if (!node.running) throw new CtlFailure('unavailable', `${node.name} is stopped; start_app starts it`);
  return node;
}

async function tryPort({ api, timeoutMs }: Context, { ip_address, port }: Listener): Promise<void> {
  const host = 'url' in api.target ? api.target.url.hostname.replace(/^\[|\]$/g, '') : localHostOf(ip_address);
  const socket = connect({ host, port, signal: AbortSignal.timeout(timeoutMs) });
  await once(socket, 'connect').catch((error: unknown) => {
    throw new CtlFailure('unavailable', `cannot connect to ${formatAddress({ host, port })}: ${causeOf(error)}`);
  });
  socket.destroy();
}

/** A command that is one of the API's health checks. */
function healthCheck(usage: string, check: string, goodNews: string): CtlCommand {
  return {
    usage,
    help: `Fail unless ${goodNews}`,
    async run({ api, out }, ...args) {
      await api.get(`/health/checks/${check}${args.map((arg) => path`/${arg}`).join('')}`);
      out.result(`OK: ${goodNews}`);
    },
  };
}

/** In RabbitMQ most of these belong to rabbitmq-diagnostics. */
export const DIAGNOSTIC_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'status',
    help: "Show the node's version, alarms, resources and listeners",
    async run(context) {
      const node = await runningNode(context);
      context.out.result(describeNode(node), {
        ...node,
        pid: Number(node.os_pid),
        uptime: Math.floor(node.uptime / 1000),
      });
    },
  },
  {
    usage: 'cluster_status',
    help: 'Show the nodes and the vhosts that each owns',
    async run({ api, out }) {
      const nodes = await api.get<Node[]>('/nodes');
      const running = nodes.filter((node) => node.running).map(({ name }) => name);
      const alarms = nodes.flatMap((node) => node.alarms);
      const vhosts = Object.fromEntries(nodes.map((node) => [node.name, node.vhosts]));
      const lines = [
        'Cluster status ...',
        ...section('Running Nodes', running),
        ...section(
          'Virtual Hosts',
          nodes.map((node) => `${node.name}: ${node.vhosts.join(', ') || '(none)'}`),
        ),
        ...section('Alarms', alarms.map(describeAlarm)),
      ];
      out.result(lines, { disk_nodes: Object.keys(vhosts), running_nodes: running, vhosts, alarms, partitions: {} });
    },
  },
  {
    usage: 'ping',
    help: 'Fail unless the process answers',
    async run({ api, out }) {
      await api.get('/node');
      out.result('Ping succeeded');
    },
  },
  ...['check_running', 'node_health_check'].map(
    (usage): CtlCommand => ({
      usage,
      help: 'Fail while the broker is stopped; an alarm does not count',
      async run(context) {
        context.out.result(`Leveret on node ${(await runningNode(context)).name} is fully booted and running`);
      },
    }),
  ),
  {
    usage: 'check_port_connectivity',
    help: 'Fail unless every listener accepts a connection',
    async run(context) {
      const { name, listeners } = await runningNode(context);
      for (const listener of listeners) await tryPort(context, listener);
      context.out.result(
        `Successfully connected to ports ${listeners.map(({ port }) => port).join(', ')} on node ${name}`,
      );
    },
  },
  healthCheck('check_local_alarms', 'local-alarms', 'this node has no alarm'),
  healthCheck('check_alarms', 'alarms', 'no node has an alarm'),
  healthCheck('check_virtual_hosts', 'virtual-hosts', 'every vhost is served'),
  healthCheck('check_port_listener <port>', 'port-listener', 'the broker listens on that port'),
  healthCheck('check_protocol_listener <protocol>', 'protocol-listener', 'the broker listens for that protocol'),
];
