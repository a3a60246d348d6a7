import { z } from 'zod';
import type { Permission, TopicPermission } from '../../broker/auth/permissions.ts';
import { badRequest, found, notFound } from '../api/errors.ts';
import type { RequestContext } from '../api/request-context.ts';
import { catalogList, type Route, route, stored } from '../api/route.ts';
import * as schemas from '../schemas/access.ts';
import * as inputs from '../schemas/inputs.ts';

const role = 'administrator';

/** The user and the vhost in the path, for a grant. */
function partiesOf(call: RequestContext): { user: string; vhost: string } {
  const [user, vhost] = [call.param('user'), call.param('vhost')];
  if (!call.broker.users.get(user)) throw badRequest(`vhost_or_user_not_found: there is no user '${user}'`);
  if (!call.broker.vhosts.spec(vhost)) throw badRequest(`vhost_or_user_not_found: there is no vhost '${vhost}'`);
  return { user, vhost };
}

/** Those of the user and the vhost that the path names, which must exist. */
function inPath<Grant extends Permission | TopicPermission>(call: RequestContext, grants: Grant[]): Grant[] {
  const { user, vhost } = call.request.params;
  if (user !== undefined) found(call.broker.users.get(user));
  if (vhost !== undefined) found(call.broker.vhosts.spec(vhost));
  return grants.filter((grant) => call.fits('user', grant.user) && call.fits('vhost', grant.vhost));
}

function topicPermissionsInPath(call: RequestContext): TopicPermission[] {
  const grants = inPath(call, call.broker.permissions.allForTopics()).filter(({ exchange }) =>
    call.fits('exchange', exchange),
  );
  if (grants.length === 0) throw notFound();
  return grants;
}

function listsOf(kind: 'permissions' | 'topic-permissions'): Route[] {
  return (['', '/users/:user', '/vhosts/:vhost'] as const).map((owner) =>
    kind === 'permissions'
      ? catalogList(`${owner}/${kind}`, {
          summary: 'List permissions',
          role,
          item: schemas.permission,
          items: (call) => inPath(call, call.broker.permissions.all()),
        })
      : catalogList(`${owner}/${kind}`, {
          summary: 'List topic permissions',
          role,
          item: schemas.topicPermission,
          items: (call) => inPath(call, call.broker.permissions.allForTopics()),
        }),
  );
}

export const PERMISSION_ROUTES: readonly Route[] = [
  ...listsOf('permissions'),
  route('GET /permissions/:vhost/:user', {
    summary: "Show a user's permissions in a vhost",
    role,
    answer: schemas.permission,
    handle: (call) => found(call.broker.permissions.get(call.param('user'), call.param('vhost'))),
  }),
  route('PUT /permissions/:vhost/:user', {
    summary: "Set a user's permissions in a vhost",
    role,
    body: inputs.permission,
    handle(call) {
      const { permissions } = call.broker;
      const { user, vhost } = partiesOf(call);
      const existed = permissions.get(user, vhost) !== undefined;
      permissions.set({ user, vhost, ...call.body });
      return stored(existed);
    },
  }),
  route('DELETE /permissions/:vhost/:user', {
    summary: "Take away a user's access to a vhost",
    role,
    handle(call) {
      if (!call.broker.permissions.delete(call.param('user'), call.param('vhost'))) throw notFound();
    },
  }),

  ...listsOf('topic-permissions'),
  route('GET /topic-permissions/:vhost/:user', {
    summary: "Show a user's topic permissions in a vhost",
    role,
    answer: z.array(schemas.topicPermission),
    handle: topicPermissionsInPath,
  }),
  route('PUT /topic-permissions/:vhost/:user', {
    summary: "Set a user's permissions on one topic exchange",
    role,
    body: inputs.topicPermission,
    handle(call) {
      const { permissions } = call.broker;
      const parties = partiesOf(call);
      const existed = inPath(call, permissions.allForTopics()).some(({ exchange }) => exchange === call.body.exchange);
      permissions.setForTopic({ ...parties, ...call.body });
      return stored(existed);
    },
  }),
  ...['', '/:exchange'].map((suffix) =>
    route(`DELETE /topic-permissions/:vhost/:user${suffix}`, {
      summary: "Remove a user's topic permissions",
      role,
      handle(call) {
        for (const { user, vhost, exchange } of topicPermissionsInPath(call)) {
          call.broker.permissions.deleteForTopic(user, vhost, exchange);
        }
      },
    }),
  ),
];
