import { z } from 'zod';
import { allOf, eachPaced } from '../../../base/pacing.ts';
import { compilePattern } from '../../../base/pattern.ts';
import { checkName } from '../../../broker/auth/users.ts';
import { type Destination, Exchange } from '../../../broker/topology/exchange.ts';
import { policiesOf, policyFromJson } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import { choosePolicy, policyMatches } from '../../../model/policy.ts';
import { found } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiResponse, type ApiRoute, IN_VHOST, list, plainView, route, stored } from '../../api/route.ts';
import type { Policy, PolicyPreview } from '../../api-types.ts';
import * as schemas from './schemas.ts';

const PREVIEWED_MATCHES = 100;

export async function putPolicy(
  context: RequestContext,
  operator: boolean,
  given: z.infer<typeof entries.policy>,
): Promise<ApiResponse> {
  const { policies } = context.vhost;
  const name = context.param('name');
  checkName('policy', name);
  const existed = policies.get(name, operator) !== undefined;
  await policies.set(policyFromJson(name, operator, given));
  return stored(existed);
}

export function deletePolicy(context: RequestContext, operator: boolean): Promise<void> {
  const { policies } = context.vhost;
  return policies.delete(found(policies.get(context.param('name'), operator)).name, operator);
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

const draft = entries.policy.extend({
  name: z.string().default(''),
  operator: inputs.flag.default(false),
  definition: inputs.table.default({}),
});

async function preview({
  vhost: { topology, policies },
  body,
}: RequestContext<unknown, z.infer<typeof draft>>): Promise<PolicyPreview> {
  const spec = policyFromJson(body.name, body.operator, body);
  const drafted = { spec, pattern: compilePattern(spec.pattern) };
  const afterwards = policies.with(drafted);
  const answer: PolicyPreview = { total_count: 0, items: [] };
  await eachPaced<Destination>([...topology.exchanges.values(), ...topology.queues.values()], (object) => {
    const { name } = object;
    const subject = object instanceof Exchange ? 'exchange' : object.type;
    if (!policyMatches(drafted, name, subject) || ++answer.total_count > PREVIEWED_MATCHES) return;
    const current = policies.applyingTo(name, subject, spec.operator);
    const applies = choosePolicy(afterwards, name, subject, spec.operator) === spec;
    answer.items.push({ kind: subject === 'exchange' ? 'exchange' : 'queue', name, policy: current?.name, applies });
  });
  return answer;
}

export const POLICY_ROUTES: readonly ApiRoute[] = [
  ...policyRoutes('/policies'),
  ...policyRoutes('/operator-policies'),
  route('POST /policy-preview/:vhost', {
    summary: 'Show what a policy would match, without setting it',
    role: 'policymaker',
    runsOn: 'owner',
    body: draft,
    answer: schemas.policyPreview,
    handle: preview,
  }),
];
