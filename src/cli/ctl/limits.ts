import type { UserLimits, VhostLimits } from '../../management/api-types.ts';
import { oneOf } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noUser, noVhost, parseObject } from './command.ts';

const userLimit = oneOf({
  'max-connections': ['max-connections'],
  'max-channels': ['max-channels'],
  all: ['max-connections', 'max-channels'],
});

/** As in rabbitmqctl, a vhost's limits are replaced together, while a user's are changed one by one. */
async function replaceVhostLimits({ api, vhost }: Context, value: object): Promise<void> {
  await api.send('PUT', path`/parameters/vhost-limits/${vhost}/limits`, { body: { value }, refusals: noVhost(vhost) });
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
    help: "Replace a vhost's limits: max-connections and max-queues",
    async run(context, json) {
      context.out.banner(`Setting vhost limits to "${json}" for vhost "${context.vhost}" ...`);
      await replaceVhostLimits(context, parseObject(json));
    },
  },
  {
    usage: 'clear_vhost_limits',
    help: "Remove a vhost's limits",
    async run(context) {
      context.out.banner(`Clearing vhost "${context.vhost}" limits ...`);
      await replaceVhostLimits(context, {});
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
      for (const [name, value] of Object.entries(parseObject(json))) {
        await api.send('PUT', path`/user-limits/${user}/${name}`, { body: { value }, refusals: noUser(user) });
      }
    },
  },
  {
    usage: 'clear_user_limits <username> <limit>',
    help: 'Remove max-connections, max-channels or all',
    async run({ api, out }, user, limit) {
      out.banner(`Clearing ${limit} limit for user "${user}" ...`);
      for (const name of userLimit(limit)) {
        await api.send('DELETE', path`/user-limits/${user}/${name}`, { refusals: noUser(user) });
      }
    },
  },
  {
    usage: 'list_user_limits',
    help: "Show users' limits",
    options: { '--user <username>': 'Of this user', '--global': 'Of every user, which is the default' },
    run: (context) => printLimits(context, 'user', context.option('user')),
  },
];
