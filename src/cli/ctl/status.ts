/** `status`, `cluster_status` and `report`. Their JSON has RabbitMQ's fields, which scripts and Ansible read. */
import type { Alarm, FeatureFlag, Listener, Node, Overview } from '../../management/api-types.ts';
import { oneOf } from '../../server/config/values.ts';
import { type Context, type CtlCommand, parseOption } from './command.ts';
import { CtlFailure } from './failure.ts';

const UNIT_BYTES = { bytes: 1, kb: 1e3, kilobytes: 1e3, mb: 1e6, megabytes: 1e6, gb: 1e9, gigabytes: 1e9 };

export const UNIT_OPTION = { '--unit <unit>': 'bytes, kb, mb or gb (default: MB)' };

export function sizeIn({ option }: Context, bytes: number): string {
  const unit = option('unit');
  if (unit === undefined) return `${Math.round(bytes / 1e6)} MB`;
  return `${Number((bytes / parseOption('unit', unit, oneOf(UNIT_BYTES))).toFixed(4))} ${unit}`;
}

const section = (title: string, lines: readonly string[]): string[] => [
  '',
  title,
  '',
  ...(lines.length > 0 ? lines : ['(none)']),
];

export const describeAlarm = ({ node, reason }: Alarm): string => `Node ${node}: ${reason}`;

export const describeListener = ({ ip_address, port, protocol }: Listener): string =>
  `Interface: ${ip_address}, port: ${port}, protocol: ${protocol}`;

export const listenerFacts = (listener: Listener): object => ({ ...listener, interface: listener.ip_address });

export const stoppedNode = ({ name }: Node): CtlFailure =>
  new CtlFailure('unavailable', `${name} is stopped; start_app starts it`);

function describeNode(context: Context, node: Node): string[] {
  const size = (bytes: number): string => sizeIn(context, bytes);
  const disk = `Disk: ${size(node.disk_free)} free, publishers are blocked below ${size(node.disk_free_limit)}`;
  const store = `Data file: ${size(node.store_size_bytes)}, of which ${size(node.store_free_bytes)} are free`;
  return [
    `Status of node ${node.name} ...`,
    ...section('Runtime', [
      `OS PID: ${node.os_pid}`,
      `Uptime (seconds): ${Math.floor(node.uptime / 1000)}`,
      `Is under maintenance?: ${node.being_drained}`,
      `Leveret version: ${node.leveret_version}`,
      // Ansible takes the rest of this line for the version.
      `RabbitMQ version: ${node.rabbitmq_version}`,
      `Node name: ${node.name}`,
      `Store: ${node.store}`,
    ]),
    ...section(
      'Plugins',
      node.enabled_plugins.map((name) => ` * ${name}`),
    ),
    ...section('Alarms', node.alarms.map(describeAlarm)),
    ...section('Resources', [
      `Memory: ${size(node.mem_used)} used, publishers are blocked above ${size(node.mem_limit)}`,
      ...(node.store === 'lmdb' && node.running ? [disk, store] : []),
    ]),
    ...section('Listeners', node.listeners.map(describeListener)),
  ];
}

async function status(context: Context): Promise<void> {
  const node = await context.api.get<Node>('/node');
  if (!node.running && !node.being_drained) throw stoppedNode(node);
  context.out.result(describeNode(context, node), {
    ...node,
    pid: Number(node.os_pid),
    uptime: Math.floor(node.uptime / 1000),
    product_name: 'Leveret',
    product_version: node.leveret_version,
    is_under_maintenance: node.being_drained,
    active_plugins: node.enabled_plugins,
    memory: { total: { rss: node.mem_used } },
    vm_memory_high_watermark_limit: node.mem_limit,
    file_descriptors: { total_used: node.fd_used, total_limit: node.fd_total },
    totals: { virtual_host_count: node.vhosts.length, connection_count: node.sockets_used },
    listeners: node.listeners.map(listenerFacts),
  });
}

async function clusterStatus({ api, out }: Context): Promise<void> {
  const nodes = await api.get<Node[]>('/nodes');
  const { cluster_name } = await api.get<Overview>('/overview?columns=cluster_name');
  const running = nodes.filter((node) => node.running).map(({ name }) => name);
  const alarms = nodes.flatMap((node) => node.alarms);
  const byNode = (read: (node: Node) => unknown): object =>
    Object.fromEntries(nodes.map((node) => [node.name, read(node)]));
  const lines = [
    'Cluster status ...',
    ...section('Basics', [`Cluster name: ${cluster_name}`]),
    ...section('Running Nodes', running),
    ...section(
      'Virtual Hosts',
      nodes.map((node) => `${node.name}: ${node.vhosts.join(', ') || '(none)'}`),
    ),
    ...section('Alarms', alarms.map(describeAlarm)),
  ];
  out.result(lines, {
    cluster_name,
    disk_nodes: nodes.map(({ name }) => name),
    ram_nodes: [],
    running_nodes: running,
    vhosts: byNode(({ vhosts }) => vhosts),
    versions: byNode(({ rabbitmq_version, leveret_version }) => ({ rabbitmq_version, leveret_version })),
    listeners: byNode(({ listeners }) => listeners.map(listenerFacts)),
    maintenance_status: byNode(({ being_drained }) => `${being_drained ? '' : 'not '}under maintenance`),
    feature_flags: await api.get<FeatureFlag[]>('/feature-flags'),
    alarms,
    partitions: {},
  });
}

export const STATUS_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'status',
    help: "Show the node's version, alarms, resources and listeners",
    options: UNIT_OPTION,
    run: status,
  },
  { usage: 'cluster_status', help: 'Show the nodes and the vhosts that each owns', run: clusterStatus },
];
