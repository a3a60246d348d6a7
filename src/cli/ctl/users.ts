import { hashPassword } from '../../broker/auth/passwords.ts';
import type { User } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noUser, passwordFrom } from './command.ts';
import { listing } from './listing.ts';
import { TRY_LOGIN } from './try-login.ts';

async function updateUser({ api }: Context, user: string, body: object): Promise<void> {
  await api.send('PUT', path`/users/${user}`, { body, headers: { 'if-match': '*' }, refusals: noUser(user) });
}

export const USER_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'add_user <username> [password]',
    help: 'Create a user, with no tags and no permissions',
    options: { '--pre-hashed-password': 'The password is a salted SHA-256 hash in Base64' },
    async run({ api, out, option }, user, given?: string) {
      // An empty argument makes a user who logs in by certificate, as Ansible does.
      const password = given === '' ? given : await passwordFrom(given);
      out.banner(`Adding user "${user}" ...`);
      await api.send('PUT', path`/users/${user}`, {
        body: { [option('pre-hashed-password') ? 'password_hash' : 'password']: password, tags: [] },
        headers: { 'if-none-match': '*' },
        refusals: { 412: `User "${user}" already exists` },
      });
    },
  },
  {
    usage: 'delete_user <username>',
    help: 'Delete a user and close their connections',
    async run({ api, out }, user) {
      out.banner(`Deleting user "${user}" ...`);
      await api.send('DELETE', path`/users/${user}`, { allowMissing: true });
    },
  },
  {
    usage: 'change_password <username> [password]',
    help: "Set a user's password",
    async run(context, user, given?: string) {
      const password = await passwordFrom(given);
      context.out.banner(`Changing password for user "${user}" ...`);
      await updateUser(context, user, { password });
    },
  },
  {
    usage: 'clear_password <username>',
    help: 'Let a user log in with a certificate only',
    async run(context, user) {
      context.out.banner(`Clearing password for user "${user}" ...`);
      await updateUser(context, user, { password_hash: '' });
    },
  },
  {
    usage: 'authenticate_user <username> [password]',
    help: "Check a user's password",
    async run({ api, out }, user, given?: string) {
      const body = { password: await passwordFrom(given) };
      const failed = `failed to authenticate user "${user}"`;
      out.banner(`Authenticating user "${user}" ...`);
      await api.send('POST', path`/users/${user}/authenticate`, { body, refusals: { 400: failed, 404: failed } });
      out.result('Success');
    },
  },
  TRY_LOGIN,
  {
    usage: 'set_user_tags <username> [tags...]',
    help: "Replace a user's tags",
    async run(context, user, ...tags) {
      context.out.banner(`Setting tags for user "${user}" to [${tags.join(', ')}] ...`);
      await updateUser(context, user, { tags });
    },
  },
  {
    usage: 'hash_password [password]',
    help: 'Hash a password for a definitions file, without a broker',
    async run({ out }, given?: string) {
      const { passwordHash } = hashPassword(await passwordFrom(given));
      out.data(passwordHash, { value: passwordHash });
    },
  },
  listing<User>({
    usage: 'list_users',
    help: 'List users and their tags',
    banner: () => 'Listing users ...',
    fetch: ({ api }) => api.get('/users'),
    shown: ['user', 'tags'],
    derived: { user: ({ name }) => name },
  }),
];
