import { z } from 'zod';
import { validate } from '../api/json.ts';
import type { RequestContext } from '../api/request-context.ts';
import { catalogList, type Route, route } from '../api/route.ts';
import type { UserLimits, VhostLimits } from '../api-types.ts';
import * as schemas from '../schemas/access.ts';
import * as inputs from '../schemas/inputs.ts';
import { userInPath } from './users.ts';

const isSet = ({ value }: { value: object }): boolean => Object.keys(value).length > 0;

const vhostLimitsOf = ({ vhostSpecs }: RequestContext): VhostLimits[] =>
  vhostSpecs.map(({ name, limits }) => ({ vhost: name, value: limits })).filter(isSet);

function userLimitsOf(call: RequestContext): UserLimits[] {
  const { actor, broker, request } = call;
  if ((request.params.user ?? actor.name) !== actor.name) actor.require('monitoring');
  const users = request.params.user === undefined ? broker.users.all() : [userInPath(call)];
  return users
    .filter(({ name }) => actor.mayWatchClientsOf(name))
    .map(({ name, limits }) => ({ user: name, value: limits }))
    .filter(isSet);
}

interface LimitsOwner<Limits> {
  readonly schema: z.ZodType<Limits>;
  read(call: RequestContext): Limits;
  write(call: RequestContext, limits: Limits): unknown;
}

function changesOf<Limits extends object>(
  kind: 'vhost' | 'user',
  { schema, read, write }: LimitsOwner<Limits>,
): Route[] {
  return [
    route(`PUT /${kind}-limits/:${kind}/:limit`, {
      summary: `Set a limit of a ${kind}. A negative one is none`,
      role: 'administrator',
      body: z.object({ value: inputs.integer }),
      async handle(call) {
        await write(call, validate(schema, { ...read(call), [call.param('limit')]: call.body.value }));
      },
    }),
    route(`DELETE /${kind}-limits/:${kind}/:limit`, {
      summary: `Remove a limit of a ${kind}`,
      role: 'administrator',
      async handle(call) {
        const others = Object.entries(read(call)).filter(([name]) => name !== call.param('limit'));
        await write(call, validate(schema, Object.fromEntries(others)));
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

export const LIMIT_ROUTES: readonly Route[] = [
  catalogList('/vhost-limits', VHOST_LIMITS),
  catalogList('/vhost-limits/:vhost', VHOST_LIMITS),
  ...changesOf('vhost', {
    schema: inputs.vhostLimits,
    read: ({ vhostSpec }) => vhostSpec.limits,
    write: ({ broker, vhostSpec }, limits) => broker.vhosts.put(vhostSpec.name, { limits }),
  }),
  catalogList('/user-limits', USER_LIMITS),
  catalogList('/user-limits/:user', USER_LIMITS),
  ...changesOf('user', {
    schema: inputs.userLimits,
    read: (call) => userInPath(call).limits,
    write: (call, limits) => call.broker.users.put(call.param('user'), { limits }),
  }),
];
