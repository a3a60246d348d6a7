import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { INTERNAL_BACKEND } from '../../../broker/auth/internal-backend.ts';
import { checkPassword, hashPassword } from '../../../broker/auth/passwords.ts';
import type { User } from '../../../broker/auth/users.ts';
import type { Broker } from '../../../broker/broker.ts';
import { describeUser, userChanges, userEvents } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import { WriteConflict } from '../../../model/errors.ts';
import type { Actor } from '../../api/actor.ts';
import { badRequest } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, checkPrecondition, metadataList, route, stored } from '../../api/route.ts';
import type { Session, Whoami } from '../../api-types.ts';
import * as schemas from './schemas.ts';

export const userInPath = (context: RequestContext): User =>
  context.found(context.broker.users.get(context.param('user')), `user '${context.param('user')}'`);

/** A provider that is asked about each name shows as allowing all, so that the console hides nothing that might work. */
export function describeSession({ name: user = '', tags, principal, authorizers }: Actor): Session {
  const permissions = [...authorizers].map(([vhost, authorizer]) => ({
    user,
    vhost,
    ...(authorizer.patterns?.() ?? { configure: '.*', write: '.*', read: '.*' }),
  }));
  return { name: user, tags, permissions, backend: principal?.backend };
}

function deleteUser(context: RequestContext, name: string): void {
  if (!context.broker.users.delete(name)) return;
  context.audit('User deleted', { targetUser: name });
  context.announce('user.deleted', { name });
}

/** Two nodes that create the same user give it different ids. To whoever asked, that is no conflict. */
async function putUser(broker: Broker, name: string, changes: Partial<User>): Promise<void> {
  const stateOf = (): object => ({ ...broker.users.get(name), id: undefined });
  const saved = broker.change(() => broker.users.put(name, changes));
  const wanted = stateOf();
  await saved.catch((error: unknown) => {
    if (!(error instanceof WriteConflict && isDeepStrictEqual(stateOf(), wanted))) throw error;
  });
}

const role = 'administrator';

export const USER_ROUTES: readonly ApiRoute[] = [
  route('GET /whoami', {
    summary: 'Show who is asking',
    role: 'management',
    answer: schemas.whoami,
    handle: ({ actor: { name = '', tags, principal } }): Whoami => ({
      name,
      tags,
      is_internal_user: !principal || principal.backend === INTERNAL_BACKEND,
    }),
  }),
  route('GET /session', {
    summary: 'Show who is asking, with their permissions',
    role: 'management',
    answer: schemas.session,
    handle: ({ actor }) => describeSession(actor),
  }),
  metadataList('/users', {
    summary: 'List users',
    role,
    item: schemas.user,
    items: ({ broker }) => broker.users.all().map(describeUser),
  }),
  metadataList('/users/without-permissions', {
    summary: 'List the users who may enter no vhost',
    role,
    item: schemas.user,
    items({ broker: { users, permissions } }) {
      const permitted = new Set(permissions.all().map(({ user }) => user));
      return users
        .all()
        .filter(({ name }) => !permitted.has(name))
        .map(describeUser);
    },
  }),
  route('POST /users/bulk-delete', {
    summary: 'Delete several users',
    role,
    body: z.object({ users: z.array(z.string()) }),
    handle(context) {
      for (const name of context.body.users) deleteUser(context, name);
    },
  }),
  route('GET /users/:user', {
    summary: 'Show a user',
    role,
    answer: schemas.user,
    handle: (context) => describeUser(userInPath(context)),
  }),
  route('PUT /users/:user', {
    summary: 'Create a user, or change what is given',
    role,
    body: entries.user,
    async handle(context) {
      const { broker, body } = context;
      const current = broker.users.get(context.param('user'));
      checkPrecondition(context, current !== undefined);
      if (body.password && body.password_hash) throw badRequest('give password or password_hash, not both');
      checkPassword(broker.context.settings, body.password);
      const changes = userChanges(body, current, broker);
      await putUser(broker, context.param('user'), changes);
      const fields = { targetUser: context.param('user'), tags: changes.tags, passwordSet: 'passwordHash' in changes };
      context.audit(current ? 'User changed' : 'User created', fields);
      for (const { type, facts } of userEvents(context.param('user'), current, changes)) context.announce(type, facts);
      return stored(current !== undefined);
    },
  }),
  route('DELETE /users/:user', {
    summary: 'Delete a user and close their connections',
    role,
    handle(context) {
      deleteUser(context, userInPath(context).name);
    },
  }),
  route('GET /auth/hash_password/:password', {
    summary: 'Hash a password for a definitions file',
    role,
    answer: z.object({ ok: z.string() }),
    handle: (context) => ({
      ok: hashPassword(context.param('password'), context.broker.context.settings.passwordHashing).passwordHash,
    }),
  }),
  route('POST /users/:user/authenticate', {
    summary: "Check a user's password",
    role,
    body: z.object({ password: z.string() }),
    async handle(context) {
      const { broker, body } = context;
      const credentials = { kind: 'password', username: context.param('user'), password: body.password } as const;
      if ('principal' in (await broker.authBackend.authenticate(credentials, { host: '127.0.0.1', isLocal: true })))
        return;
      if (broker.authBackend === broker.internalBackend) userInPath(context);
      throw badRequest('password: is wrong');
    },
  }),
];
