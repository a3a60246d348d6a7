import type { Permission, TopicPermission, Vhost } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noUser, noVhost } from './command.ts';
import { listing } from './listing.ts';

function permissionListings(kind: string, patterns: readonly string[]): CtlCommand[] {
  const [name, route] = [kind.replace(' ', '_'), kind.replace(' ', '-')];
  return [
    listing<Permission | TopicPermission>({
      usage: `list_${name}`,
      help: `List the ${kind} in a vhost`,
      banner: ({ vhost }) => `Listing ${kind} for vhost "${vhost}" ...`,
      fetch: ({ api, vhost }) => api.get(path`/vhosts/${vhost}/${route}`, { refusals: noVhost(vhost) }),
      shown: ['user', ...patterns],
    }),
    listing<Permission | TopicPermission>({
      usage: `list_user_${name} <username>`,
      help: `List a user's ${kind} in all vhosts`,
      banner: (_context, user) => `Listing ${kind} for user "${user}" ...`,
      fetch: ({ api }, user) => api.get(path`/users/${user}/${route}`, { refusals: noUser(user) }),
      shown: ['vhost', ...patterns],
    }),
  ];
}

/** Clearing what is not set succeeds, but a misspelt name must not look like a revoked right. */
async function revoke({ api, vhost }: Context, user: string, permissionPath: string): Promise<void> {
  await api.get(path`/users/${user}`, { refusals: noUser(user) });
  await api.get(path`/vhosts/${vhost}`, { refusals: noVhost(vhost) });
  await api.send('DELETE', permissionPath, { allowMissing: true });
}

export const PERMISSION_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'set_permissions <username> <configure> <write> <read>',
    help: 'Set what a user may do in a vhost, as three patterns',
    async run({ api, out, vhost }, user, configure, write, read) {
      out.banner(`Setting permissions for user "${user}" in vhost "${vhost}" ...`);
      await api.send('PUT', path`/permissions/${vhost}/${user}`, { body: { configure, write, read } });
    },
  },
  {
    usage: 'set_permissions_globally <username> <configure> <write> <read>',
    help: 'Set what a user may do in every vhost that exists now',
    async run({ api, out }, user, configure, write, read) {
      out.banner(`Setting permissions for user "${user}" in all virtual hosts ...`);
      for (const { name } of await api.get<Vhost[]>('/vhosts')) {
        await api.send('PUT', path`/permissions/${name}/${user}`, { body: { configure, write, read } });
      }
    },
  },
  {
    usage: 'clear_permissions <username>',
    help: "Take away a user's access to a vhost",
    async run(context, user) {
      context.out.banner(`Clearing permissions for user "${user}" in vhost "${context.vhost}" ...`);
      await revoke(context, user, path`/permissions/${context.vhost}/${user}`);
    },
  },
  ...permissionListings('permissions', ['configure', 'write', 'read']),
  {
    usage: 'set_topic_permissions <username> <exchange> <write> <read>',
    help: 'Set the keys that a user may publish and bind with on a topic exchange',
    async run({ api, out, vhost }, user, exchange, write, read) {
      out.banner(`Setting topic permissions on "${exchange}" for user "${user}" in vhost "${vhost}" ...`);
      await api.send('PUT', path`/topic-permissions/${vhost}/${user}`, { body: { exchange, write, read } });
    },
  },
  {
    usage: 'clear_topic_permissions <username> [exchange]',
    help: "Remove a user's topic permissions on one exchange, or on all",
    async run(context, user, exchange?: string) {
      context.out.banner(`Clearing topic permissions for user "${user}" in vhost "${context.vhost}" ...`);
      const all = path`/topic-permissions/${context.vhost}/${user}`;
      await revoke(context, user, exchange === undefined ? all : all + path`/${exchange}`);
    },
  },
  ...permissionListings('topic permissions', ['exchange', 'write', 'read']),
];
