import type { UserLimits, Vhost, VhostLimits } from '../../management/api-types.ts';
import { type ApiClient, path } from './api-client.ts';
import { type Context, type CtlCommand, noUser, noVhost, parseObject } from './command.ts';
import { listing } from './listing.ts';

const METADATA_OPTIONS = {
  '--description <text>': 'What the vhost is for',
  '--tags <tags>': 'Tags, separated by commas',
  '--default-queue-type <type>': 'classic or quorum',
};

function metadataFrom({ option }: Context): object {
  return { description: option('description'), tags: option('tags'), default_queue_type: option('default-queue-type') };
}

async function updateVhost(api: ApiClient, vhost: string, body: object): Promise<void> {
  await api.send('PUT', path`/vhosts/${vhost}`, { body, headers: { 'if-match': '*' }, refusals: noVhost(vhost) });
}

function traceCommand(tracing: boolean): CtlCommand {
  const verb = tracing ? 'Start' : 'Stop';
  return {
    usage: tracing ? 'trace_on' : 'trace_off',
    help: `${verb} copying a vhost's publishes and deliveries to amq.rabbitmq.trace`,
    async run({ api, out, vhost }) {
      out.banner(`${tracing ? 'Starting' : 'Stopping'} tracing for vhost "${vhost}" ...`);
      await updateVhost(api, vhost, { tracing });
      out.result(`Trace ${tracing ? 'enabled' : 'disabled'} for vhost ${vhost}`);
    },
  };
}

export const VHOST_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'add_vhost <vhost>',
    help: 'Create a vhost, unless it exists',
    options: METADATA_OPTIONS,
    async run(context, vhost) {
      context.out.banner(`Adding vhost "${vhost}" ...`);
      await context.api.send('PUT', path`/vhosts/${vhost}`, { body: metadataFrom(context) });
    },
  },
  {
    usage: 'update_vhost_metadata <vhost>',
    help: "Change a vhost's description, tags or default queue type",
    options: METADATA_OPTIONS,
    async run(context, vhost) {
      context.out.banner(`Updating metadata of vhost "${vhost}" ...`);
      await updateVhost(context.api, vhost, metadataFrom(context));
    },
  },
  {
    usage: 'delete_vhost <vhost>',
    help: 'Delete a vhost with all that it holds',
    async run({ api, out }, vhost) {
      out.banner(`Deleting vhost "${vhost}" ...`);
      await api.send('DELETE', path`/vhosts/${vhost}`, { refusals: noVhost(vhost) });
    },
  },
  listing<Vhost>({
    usage: 'list_vhosts',
    help: 'List vhosts',
    banner: () => 'Listing vhosts ...',
    fetch: ({ api }) => api.get('/vhosts'),
    shown: ['name'],
    offered: ['description', 'tags', 'default_queue_type', 'tracing', 'cluster_state'],
  }),
  {
    usage: 'move_vhost <vhost> <node>',
    help: 'Hand a vhost to another node of the cluster',
    async run({ api, out }, vhost, node) {
      out.banner(`Moving vhost "${vhost}" to node ${node} ...`);
      await api.send('PUT', path`/vhosts/${vhost}/owner`, { body: { node }, refusals: noVhost(vhost) });
    },
  },
  traceCommand(true),
  traceCommand(false),
];

async function setLimits(api: ApiClient, owner: string, json: string, refusals: Record<number, string>): Promise<void> {
  for (const [name, value] of Object.entries(parseObject(json))) {
    await api.send('PUT', owner + path`/${name}`, { body: { value }, refusals });
  }
}

async function clearLimits(api: ApiClient, owner: string, names: readonly string[]): Promise<void> {
  for (const name of names) await api.send('DELETE', owner + path`/${name}`, { allowMissing: true });
}

/** As in rabbitmqctl, one owner's limits are a JSON object, and everybody's are a table. */
async function printLimits({ api, out }: Context, kind: 'vhost' | 'user', owner: string | undefined): Promise<void> {
  out.banner(`Listing limits for ${owner === undefined ? `all ${kind}s` : `${kind} "${owner}"`} ...`);
  if (owner === undefined) {
    const all = await api.get<(VhostLimits | UserLimits)[]>(`/${kind}-limits`);
    out.table(
      [kind, 'limits'],
      all.map((limits) => [Reflect.get(limits, kind), JSON.stringify(limits.value)]),
    );
    return;
  }
  const refusals = kind === 'vhost' ? noVhost(owner) : noUser(owner);
  const [limits] = await api.get<(VhostLimits | UserLimits)[]>(path`/${kind}-limits/${owner}`, { refusals });
  console.log(JSON.stringify(limits?.value ?? {}));
}

export const LIMIT_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'set_vhost_limits <json>',
    help: "Set a vhost's max-connections and max-queues",
    async run({ api, out, vhost }, json) {
      out.banner(`Setting vhost limits to "${json}" for vhost "${vhost}" ...`);
      await setLimits(api, path`/vhost-limits/${vhost}`, json, noVhost(vhost));
    },
  },
  {
    usage: 'clear_vhost_limits',
    help: "Remove a vhost's limits",
    async run({ api, out, vhost }) {
      out.banner(`Clearing vhost "${vhost}" limits ...`);
      await api.get(path`/vhosts/${vhost}`, { refusals: noVhost(vhost) });
      await clearLimits(api, path`/vhost-limits/${vhost}`, ['max-connections', 'max-queues']);
    },
  },
  {
    usage: 'list_vhost_limits',
    help: "Show a vhost's limits",
    options: { '--global': 'Of every vhost' },
    run: (context) => printLimits(context, 'vhost', context.option('global') ? undefined : context.vhost),
  },
  {
    usage: 'set_user_limits <username> <json>',
    help: "Set a user's max-connections and max-channels",
    async run({ api, out }, user, json) {
      out.banner(`Setting user limits to "${json}" for user "${user}" ...`);
      await setLimits(api, path`/user-limits/${user}`, json, noUser(user));
    },
  },
  {
    usage: 'clear_user_limits <username> <limit>',
    help: 'Remove max-connections, max-channels or all',
    async run({ api, out }, user, limit) {
      out.banner(`Clearing ${limit} limit for user "${user}" ...`);
      await api.get(path`/users/${user}`, { refusals: noUser(user) });
      await clearLimits(
        api,
        path`/user-limits/${user}`,
        limit === 'all' ? ['max-connections', 'max-channels'] : [limit],
      );
    },
  },
  {
    usage: 'list_user_limits',
    help: "Show users' limits",
    options: { '--user <username>': 'Of this user', '--global': 'Of every user, which is the default' },
    run: (context) => printLimits(context, 'user', context.option('user')),
  },
];
