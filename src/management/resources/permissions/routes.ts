import { z } from 'zod';
import type { Permission, TopicPermission } from '../../../broker/auth/permissions.ts';
import * as entries from '../../../definitions/entries.ts';
import { badRequest, found, notFound } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, checkPrecondition, metadataList, route, stored } from '../../api/route.ts';
import * as schemas from './schemas.ts';

const role = 'administrator';

/** The user and the vhost in the path, for a grant. */
function partiesOf(context: RequestContext): { user: string; vhost: string } {
  const [user, vhost] = [context.param('user'), context.param('vhost')];
  if (!context.broker.users.get(user)) throw badRequest(`vhost_or_user_not_found: there is no user '${user}'`);
  if (!context.broker.vhosts.spec(vhost)) throw badRequest(`vhost_or_user_not_found: there is no vhost '${vhost}'`);
  return { user, vhost };
}

/** Those of the user and the vhost that the path names, which must exist. */
function inPath<Grant extends Permission | TopicPermission>(context: RequestContext, grants: Grant[]): Grant[] {
  const { user, vhost } = context.request.params;
  if (user !== undefined) found(context.broker.users.get(user));
  if (vhost !== undefined) found(context.broker.vhosts.spec(vhost));
  return grants.filter((grant) => context.fits('user', grant.user) && context.fits('vhost', grant.vhost));
}

/** A path cannot hold the default exchange's empty name, so the query may name the exchange too. */
const oneExchange = z.object({ exchange: z.string().optional() });

function topicPermissionsInPath(context: RequestContext<z.infer<typeof oneExchange>>): TopicPermission[] {
  const grants = inPath(context, context.broker.permissions.allForTopics()).filter(
    ({ exchange }) => context.fits('exchange', exchange) && (context.query.exchange ?? exchange) === exchange,
  );
  if (grants.length === 0) throw notFound();
  return grants;
}

function listsOf(kind: 'permissions' | 'topic-permissions'): ApiRoute[] {
  return (['', '/users/:user', '/vhosts/:vhost'] as const).map((owner) =>
    kind === 'permissions'
      ? metadataList(`${owner}/${kind}`, {
          summary: 'List permissions',
          role,
          item: schemas.permission,
          items: (context) => inPath(context, context.broker.permissions.all()),
        })
      : metadataList(`${owner}/${kind}`, {
          summary: 'List topic permissions',
          role,
          item: schemas.topicPermission,
          items: (context) => inPath(context, context.broker.permissions.allForTopics()),
        }),
  );
}

export const PERMISSION_ROUTES: readonly ApiRoute[] = [
  ...listsOf('permissions'),
  route('GET /permissions/:vhost/:user', {
    summary: "Show a user's permissions in a vhost",
    role,
    answer: schemas.permission,
    handle: (context) => found(context.broker.permissions.get(context.param('user'), context.param('vhost'))),
  }),
  route('PUT /permissions/:vhost/:user', {
    summary: "Set a user's permissions in a vhost",
    role,
    body: entries.permission,
    handle(context) {
      const { permissions } = context.broker;
      const { user, vhost } = partiesOf(context);
      const existed = permissions.get(user, vhost) !== undefined;
      checkPrecondition(context, existed);
      permissions.set({ user, vhost, ...context.body });
      context.audit('Permissions set', { targetUser: user, ...context.body });
      context.announce('permission.created', { user, ...context.body });
      return stored(existed);
    },
  }),
  route('DELETE /permissions/:vhost/:user', {
    summary: "Take away a user's access to a vhost",
    role,
    handle(context) {
      if (!context.broker.permissions.delete(context.param('user'), context.param('vhost'))) throw notFound();
      context.audit('Permissions removed', { targetUser: context.param('user') });
      context.announce('permission.deleted', { user: context.param('user') });
    },
  }),

  ...listsOf('topic-permissions'),
  route('GET /topic-permissions/:vhost/:user', {
    summary: "Show a user's topic permissions in a vhost",
    role,
    query: oneExchange,
    answer: z.array(schemas.topicPermission),
    handle: topicPermissionsInPath,
  }),
  route('PUT /topic-permissions/:vhost/:user', {
    summary: "Set a user's permissions on one topic exchange",
    role,
    body: entries.topicPermission,
    handle(context) {
      const { permissions } = context.broker;
      const parties = partiesOf(context);
      const existed = inPath(context, permissions.allForTopics()).some(
        ({ exchange }) => exchange === context.body.exchange,
      );
      checkPrecondition(context, existed);
      permissions.setForTopic({ ...parties, ...context.body });
      context.audit('Topic permissions set', { targetUser: parties.user, ...context.body });
      context.announce('topic.permission.created', { user: parties.user, ...context.body });
      return stored(existed);
    },
  }),
  ...['', '/:exchange'].map((suffix) =>
    route(`DELETE /topic-permissions/:vhost/:user${suffix}`, {
      summary: "Remove a user's topic permissions",
      role,
      query: oneExchange,
      handle(context) {
        for (const { user, vhost, exchange } of topicPermissionsInPath(context)) {
          context.broker.permissions.deleteForTopic(user, vhost, exchange);
          context.audit('Topic permissions removed', { targetUser: user, exchange });
          context.announce('topic.permission.deleted', { user, exchange });
        }
      },
    }),
  ),
];
