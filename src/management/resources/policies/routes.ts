import type { z } from 'zod';
import { allOf } from '../../../base/iterables.ts';
import { checkName } from '../../../broker/auth/users.ts';
import { policiesOf, policyFromJson } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import { ApiError, found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import {
  type ApiResponse,
  type ApiRoute,
  checkPrecondition,
  IN_VHOST,
  list,
  plainView,
  route,
  stored,
} from '../../api/route.ts';
import type { Policy } from '../../api-types.ts';
import { draft, preview } from './preview.ts';
import * as schemas from './schemas.ts';

function checkRestriction({ broker, actor }: RequestContext, operator: boolean): void {
  if (operator && actor.principal && broker.context.settings.refuseHttpOperatorPolicies) {
    throw new ApiError(405, 'method_not_allowed', 'The configuration leaves operator policies to leveretctl');
  }
}

export async function putPolicy(
  context: RequestContext,
  operator: boolean,
  given: z.infer<typeof entries.policy>,
): Promise<ApiResponse> {
  checkRestriction(context, operator);
  const { policies } = context.vhost;
  const name = context.param('name');
  checkName('policy', name);
  const existed = policies.get(name, operator) !== undefined;
  checkPrecondition(context, existed);
  await policies.set(policyFromJson(name, operator, given), context.initiator);
  context.audit(operator ? 'Operator policy set' : 'Policy set', { policy: name, ...given });
  return stored(existed);
}

export async function deletePolicy(context: RequestContext, operator: boolean): Promise<void> {
  checkRestriction(context, operator);
  const { policies } = context.vhost;
  const { name } = found(policies.get(context.param('name'), operator));
  await policies.delete(name, operator, context.initiator);
  context.audit(operator ? 'Operator policy removed' : 'Policy removed', { policy: name });
}

function policyRoutes(path: '/policies' | '/operator-policies'): ApiRoute[] {
  const operator = path === '/operator-policies';
  const kind = operator ? 'an operator policy' : 'a policy';
  const changing = { role: operator ? 'administrator' : 'policymaker', runsOn: 'owner' } as const;
  const items = ({ vhosts }: RequestContext): Iterable<Policy> => allOf(vhosts, (vhost) => policiesOf(vhost, operator));
  const listing = {
    summary: `List ${operator ? 'operator ' : ''}policies`,
    role: 'management',
    item: schemas.policy,
    items,
    view: () => plainView(schemas.policy),
  } as const;
  return [
    list(path, listing),
    list(`${path}/:vhost`, listing),
    route(`GET ${path}/:vhost/:name`, {
      ...IN_VHOST,
      summary: `Show ${kind}`,
      answer: schemas.policy,
      handle: (context) => found([...items(context)].find(({ name }) => name === context.param('name'))),
    }),
    route(`PUT ${path}/:vhost/:name`, {
      ...changing,
      summary: `Set ${kind}, and answer when it applies`,
      body: entries.policy,
      handle: (context) => putPolicy(context, operator, context.body),
    }),
    route(`DELETE ${path}/:vhost/:name`, {
      ...changing,
      summary: `Remove ${kind}`,
      handle: (context) => deletePolicy(context, operator),
    }),
  ];
}

export const POLICY_ROUTES: readonly ApiRoute[] = [
  ...policyRoutes('/policies'),
  ...policyRoutes('/operator-policies'),
  route('POST /policy-preview/:vhost', {
    summary: 'Show what a policy would change for each queue and exchange, without setting it',
    role: 'policymaker',
    runsOn: 'owner',
    body: draft,
    answer: schemas.policyPreview,
    handle: preview,
  }),
];
