import { once } from 'node:events';
import { connect } from 'node:net';
import type { Listener, Node } from '../../management/api-types.ts';
import { formatAddress, localHostOf } from '../../server/config/server-config.ts';
import { causeOf } from '../../server/operator-error.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noVhost } from './command.ts';
import { CtlFailure } from './failure.ts';
import { stoppedNode } from './status.ts';

async function runningNode({ api }: Context): Promise<Node> {
  const node = await api.get<Node>('/node');
  if (!node.running) throw stoppedNode(node);
  return node;
}

async function tryPort({ api, timeoutMs, option }: Context, { ip_address, port }: Listener): Promise<void> {
  const usualHost = 'url' in api.target ? api.target.url.hostname.replace(/^\[|\]$/g, '') : localHostOf(ip_address);
  const host = option('address') ?? usualHost;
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
    options: { '-a, --address <host>': 'Connect to this address' },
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
  healthCheck('check_if_metadata_store_is_initialized', 'metadata-store/initialized', 'users and vhosts are read'),
  healthCheck(
    'check_if_metadata_store_is_initialized_with_data',
    'metadata-store/initialized/with-data',
    'there is a vhost',
  ),
  healthCheck('has_reached_target_cluster_size', 'reached-target-cluster-size', 'enough nodes run'),
  ...[
    'check_if_node_is_quorum_critical',
    'check_if_node_is_mirror_sync_critical',
    'check_if_new_quorum_queue_replicas_have_finished_initial_sync',
    'check_if_cluster_has_classic_queue_mirroring_policy',
  ].map((usage) => healthCheck(usage, 'node-is-quorum-critical', 'no queue depends on replicas')),
  {
    usage: 'check_for_quorum_queues_without_an_elected_leader [pattern]',
    help: 'Fail unless the vhost is served, since its queues then are too',
    options: { '--across-all-vhosts': 'Every vhost' },
    async run({ api, out, vhost, option }) {
      const scope = option('across-all-vhosts') ? '/all-vhosts' : path`/vhost/${vhost}`;
      await api.get(`/health/checks/quorum-queues-without-elected-leaders${scope}`, { refusals: noVhost(vhost) });
      out.result('OK: the queues are served');
    },
  },
  {
    usage: 'check_certificate_expiration',
    help: "Fail unless the listeners' certificates outlast a time",
    options: {
      '--within <count>': 'So many units (default: 4)',
      '--unit <unit>': 'days, weeks, months or years (default: weeks)',
    },
    async run({ api, out, option }) {
      const [within, unit] = [option('within') ?? '4', option('unit') ?? 'weeks'];
      await api.get(path`/health/checks/certificate-expiration/${within}/${unit.toLowerCase()}`);
      out.result(`No certificates are expiring within ${within} ${unit}.`);
    },
  },
  {
    usage: 'check_if_any_deprecated_features_are_used',
    help: 'Succeed if the node answers: Leveret withdraws no feature',
    async run({ api, out }) {
      await api.get('/deprecated-features/used');
      out.result('OK: Leveret has deprecated nothing');
    },
  },
];
