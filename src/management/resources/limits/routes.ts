import { z } from 'zod';
import { INTERNAL_BACKEND } from '../../../broker/auth/internal-backend.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, metadataList, route } from '../../api/route.ts';
import type { UserLimits, VhostLimits } from '../../api-types.ts';
import { userInPath } from '../users/routes.ts';
import * as schemas from './schemas.ts';

const isSet = ({ value }: { value: object }): boolean => Object.keys(value).length > 0;

const vhostLimitsOf = ({ vhostSpecs }: RequestContext): VhostLimits[] =>
  vhostSpecs.map(({ name, limits }) => ({ vhost: name, value: limits })).filter(isSet);

function userLimitsOf(context: RequestContext): UserLimits[] {
  const { actor, broker, request } = context;
  if ((request.params.user ?? actor.name) !== actor.name) actor.require('monitoring');
  const users = request.params.user === undefined ? broker.users.all() : [userInPath(context)];
  return users
    .filter(({ name }) => actor.mayWatchClientsOf({ name, backend: INTERNAL_BACKEND }))
    .map(({ name, limits }) => ({ user: name, value: limits }))
    .filter(isSet);
}

interface LimitsOwner<Limits> {
  readonly schema: z.ZodType<Limits>;
  read(context: RequestContext): Limits;
  write(context: RequestContext, limits: Limits): unknown;
}

const limitInPath = ({ request: { params } }: RequestContext): object => ({
  targetUser: params.user,
  limit: params.limit,
});

function changesOf<Limits extends object>(
  kind: 'vhost' | 'user',
  { schema, read, write }: LimitsOwner<Limits>,
): ApiRoute[] {
  return [
    route(`PUT /${kind}-limits/:${kind}`, {
      summary: `Replace all limits of a ${kind} at once`,
      role: 'administrator',
      body: z.object({ value: schema }),
      async handle(context) {
        await write(context, context.body.value);
        context.audit('Limits set', { targetUser: context.request.params.user, limits: context.body.value });
      },
    }),
    route(`PUT /${kind}-limits/:${kind}/:limit`, {
      summary: `Set a limit of a ${kind}. A negative one is none`,
      role: 'administrator',
      body: z.object({ value: inputs.integer }),
      async handle(context) {
        const { value } = context.body;
        await write(context, inputs.validate(schema, { ...read(context), [context.param('limit')]: value }));
        context.audit('Limit set', { ...limitInPath(context), value });
      },
    }),
    route(`DELETE /${kind}-limits/:${kind}/:limit`, {
      summary: `Remove a limit of a ${kind}`,
      role: 'administrator',
      async handle(context) {
        const others = Object.entries(read(context)).filter(([name]) => name !== context.param('limit'));
        await write(context, inputs.validate(schema, Object.fromEntries(others)));
        context.audit('Limit removed', limitInPath(context));
      },
    }),
  ];
}

const role = 'management';
const VHOST_LIMITS = {
  summary: 'List the limits of vhosts',
  role,
  item: schemas.vhostLimits,
  items: vhostLimitsOf,
} as const;
const USER_LIMITS = {
  summary: 'List the limits of users',
  role,
  item: schemas.userLimits,
  items: userLimitsOf,
} as const;

export const LIMIT_ROUTES: readonly ApiRoute[] = [
  metadataList('/vhost-limits', VHOST_LIMITS),
  metadataList('/vhost-limits/:vhost', VHOST_LIMITS),
  ...changesOf('vhost', {
    schema: entries.vhostLimits,
    read: ({ vhostSpec }) => vhostSpec.limits,
    write: ({ broker, vhostSpec }, limits) => broker.vhosts.put(vhostSpec.name, { limits }),
  }),
  metadataList('/user-limits', USER_LIMITS),
  metadataList('/user-limits/:user', USER_LIMITS),
  ...changesOf('user', {
    schema: entries.userLimits,
    read: (context) => userInPath(context).limits,
    write: (context, limits) => context.broker.users.put(userInPath(context).name, { limits }),
  }),
];
