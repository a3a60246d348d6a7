/** The commands of maintenance and upgrades. In RabbitMQ several belong to rabbitmq-upgrade and rabbitmq-queues. */
import type { Node } from '../../management/api-types.ts';
import { logLevel } from '../../server/config/settings/basics.ts';
import { integer } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noVhost } from './command.ts';
import { CtlFailure } from './failure.ts';
import { poll } from './node.ts';

const request = (usage: string, help: string, done: string, route: string, body?: object): CtlCommand => ({
  usage,
  help,
  async run({ api, out }) {
    await api.send(body ? 'PUT' : 'POST', route, { body });
    out.result(done);
  },
});

/** A step of RabbitMQ's procedures that Leveret does not need. It fails only if the node does not answer. */
const needless = (usage: string, why: string): CtlCommand => ({
  usage,
  help: `Nothing to do: ${why}`,
  async run({ api, out }) {
    await api.get('/node');
    out.result(`Nothing to do: ${why}`);
  },
});

const REBALANCED_TYPES = ['all', 'classic', 'quorum', 'stream'];
const NO_REPLICAS = 'queues have no replicas';
const RESET =
  'After stop_app: delete all vhosts, users and parameters, and make the first user again. A cluster keeps them';

async function reset({ api, out }: Context): Promise<void> {
  await api.send('POST', '/node/reset');
  const { store } = await api.get<Node>('/node');
  out.result(
    store === 'postgres' ? "The node keeps no data of its own. The cluster's data stays" : 'The node is reset',
  );
}

export const UPKEEP_COMMANDS: readonly CtlCommand[] = [
  request(
    'suspend_listeners',
    'Turn new clients away, and keep the open ones',
    'Listeners are suspended',
    '/node/suspend',
  ),
  request('resume_listeners', 'Let new clients in again', 'Listeners are resumed', '/node/resume'),
  request('drain', 'As stop_app, and mark the node as under maintenance', 'The node is drained', '/node/drain'),
  request('revive', 'Serve clients again after drain', 'The node is back in service', '/node/start-app'),
  { usage: 'reset', help: RESET, run: reset },
  { usage: 'force_reset', help: 'The same as reset', run: reset },
  request('force_gc', 'Run a full garbage collection', 'Garbage is collected', '/node/collect-garbage'),
  ...[true, false].map((enabled) =>
    request(
      `${enabled ? '' : 'de'}activate_free_disk_space_monitoring`,
      `Switch the disk alarm ${enabled ? 'on' : 'off, until the next start'}`,
      `Free disk space is ${enabled ? '' : 'not '}watched`,
      '/node/disk-monitoring',
      { enabled },
    ),
  ),
  {
    usage: 'rebalance <type>',
    help: 'Spread the vhosts evenly over the nodes. Queues of every type move with them, and their clients reconnect',
    options: { '--vhost-pattern <pattern>': 'Only the vhosts that match', '--queue-pattern <pattern>': 'Only ".*"' },
    async run({ api, out, option }, type) {
      if (!REBALANCED_TYPES.includes(type))
        throw new CtlFailure('usage', `the type must be one of ${REBALANCED_TYPES.join(', ')}`);
      if ((option('queue-pattern') ?? '.*') !== '.*')
        throw new CtlFailure('usage', '--queue-pattern: a queue moves only with its vhost; use --vhost-pattern');
      await api.send('POST', `/rebalance/queues?vhost_pattern=${encodeURIComponent(option('vhost-pattern') ?? '')}`);
      const nodes = await api.get<Node[]>('/nodes');
      out.table(
        ['node', 'vhosts'],
        nodes.map(({ name, vhosts }) => [name, vhosts.length]),
      );
    },
  },
  {
    usage: 'reset_stats_db',
    help: "Forget the node's rates and charts. Counters stay",
    options: { '--all': 'Those of every node' },
    async run({ api, out, option }) {
      await api.send('DELETE', option('all') ? '/reset' : path`/reset/${(await api.get<Node>('/node')).name}`);
      out.result('Rates and charts are reset');
    },
  },
  {
    usage: 'reset_node_auth_attempt_metrics',
    help: "Reset the node's counts of logins",
    async run({ api, out }) {
      await api.send('DELETE', path`/auth/attempts/${(await api.get<Node>('/node')).name}`);
      out.result('The counts of logins are reset');
    },
  },
  ...[true, false].map((enabled) =>
    request(
      `${enabled ? 'en' : 'dis'}able_auth_attempt_source_tracking`,
      `${enabled ? 'Start' : 'Stop'} counting logins by address and user, until the next start`,
      `The sources of logins are ${enabled ? '' : 'not '}tracked`,
      '/node/login-tracking',
      { enabled },
    ),
  ),
  request(
    'clear_auth_backend_cache',
    "Forget the answers that this node's backend cache keeps",
    'The cache is empty',
    '/node/clear-auth-cache',
  ),
  {
    usage: 'set_log_level <level>',
    help: 'Set the level of the log, until the process ends',
    async run({ api, out }, level) {
      out.banner(`Setting log level to "${level}" ...`);
      await api.send('PUT', '/node/log-level', { body: { level: logLevel(level) } });
    },
  },
  {
    usage: 'set_cluster_name <name>',
    help: 'Set the name that clients and the console are told',
    async run({ api, out }, name) {
      out.banner(`Setting cluster name to ${name} ...`);
      await api.send('PUT', '/cluster-name', { body: { name } });
    },
  },
  {
    usage: 'await_online_nodes <count>',
    help: 'Wait until so many nodes run',
    async run(context, given) {
      const count = integer(1, 2 ** 31)(given);
      await poll<Node[]>(context, '/nodes', `have ${count} nodes`, (nodes = []) => nodes.length >= count);
    },
  },
  {
    usage: 'restart_vhost',
    help: 'Fail unless the vhost is served. One that is down is tried again by itself',
    async run({ api, out, vhost }) {
      const { name } = await api.get<Node>('/node');
      await api.send('POST', path`/vhosts/${vhost}/start/${name}`, { refusals: noVhost(vhost) });
      out.result(`Virtual host '${vhost}' is running`);
    },
  },
  {
    usage: 'enable_feature_flag <name>',
    help: 'Succeed for "all" and for the flags in list_feature_flags, which are always on',
    options: { '-o, --opt-in': 'No effect', '-e, --experimental': 'No effect' },
    async run({ api, out }, name) {
      await (name === 'all' ? api.get('/feature-flags') : api.send('PUT', path`/feature-flags/${name}/enable`));
      out.banner(name === 'all' ? 'All feature flags are enabled' : `Feature flag "${name}" is enabled`);
    },
  },
  needless('rotate_logs', 'the log goes to standard output'),
  needless('reconcile_vhosts', 'a vhost that is down is tried again by itself'),
  needless('post_upgrade', 'use rebalance all to spread the vhosts over the nodes again'),
  needless('await_online_quorum_plus_one', NO_REPLICAS),
  needless('await_online_synchronized_mirror', NO_REPLICAS),
  needless('remove_classic_queue_mirroring_from_policies', 'the keys of mirroring have no effect'),
];
