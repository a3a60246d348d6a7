import { z } from 'zod';
import { checkName } from '../../broker/auth/users.ts';
import type { JsonValue } from '../../codec/field-values.ts';
import { badRequest, found, notFound } from '../api/errors.ts';
import { validate } from '../api/json.ts';
import type { RequestContext } from '../api/request-context.ts';
import { catalogList, list, plainView, type Reply, type Route, route, stored } from '../api/route.ts';
import type { Parameter } from '../api-types.ts';
import * as schemas from '../schemas/access.ts';
import * as inputs from '../schemas/inputs.ts';
import { deletePolicy, putPolicy } from './policies/routes.ts';
import { parametersOf } from './policies/view.ts';

const valued = z.object({ value: inputs.json });

const parametersInPath = (call: RequestContext): Parameter[] =>
  call.vhosts
    .flatMap(parametersOf)
    .filter(({ component, name }) => call.fits('component', component) && call.fits('name', name));

async function setLimits({ broker, vhost }: RequestContext, value: unknown): Promise<void> {
  await broker.vhosts.put(vhost.name, { limits: validate(inputs.vhostLimits, value, 'value: ') });
  await broker.saved();
}

async function putParameter(call: RequestContext, value: unknown): Promise<Reply> {
  const component = call.param('component');
  if (component === 'operator_policy') return putPolicy(call, true, validate(inputs.policy, value, 'value: '));
  if (component !== 'vhost-limits') {
    throw badRequest(`component '${component}' is not supported; there are operator_policy and vhost-limits`);
  }
  const existed = parametersInPath(call).length > 0;
  await setLimits(call, value);
  return stored(existed);
}

function putGlobal({ broker: { globalParameters } }: RequestContext, name: string, value: unknown): Reply {
  checkName('parameter', name);
  const existed = globalParameters.get(name) !== undefined;
  globalParameters.set([name], { name, value: value as JsonValue });
  return stored(existed);
}

const role = 'policymaker';
const PARAMETERS = {
  summary: 'List parameters',
  role,
  item: schemas.parameter,
  items: parametersInPath,
  view: () => plainView(schemas.parameter),
} as const;
const clusterName = z.object({ name: inputs.name });

export const PARAMETER_ROUTES: readonly Route[] = [
  list('/parameters', PARAMETERS),
  list('/parameters/:component', PARAMETERS),
  list('/parameters/:component/:vhost', PARAMETERS),
  route('GET /parameters/:component/:vhost/:name', {
    summary: 'Show a parameter',
    role,
    runsOn: 'owner',
    answer: schemas.parameter,
    handle: (call) => found(parametersInPath(call)[0]),
  }),
  route('PUT /parameters/:component/:vhost/:name', {
    summary: "Set an operator policy or a vhost's limits as a parameter",
    role: 'administrator',
    runsOn: 'owner',
    body: valued,
    handle: (call) => putParameter(call, call.body.value),
  }),
  route('DELETE /parameters/:component/:vhost/:name', {
    summary: 'Remove a parameter',
    role: 'administrator',
    runsOn: 'owner',
    handle: (call) =>
      found(parametersInPath(call)[0]).component === 'vhost-limits' ? setLimits(call, {}) : deletePolicy(call, true),
  }),

  catalogList('/global-parameters', {
    summary: 'List global parameters',
    role,
    item: schemas.globalParameter,
    items: ({ broker }) => broker.globalParameters.values(),
  }),
  route('GET /global-parameters/:name', {
    summary: 'Show a global parameter',
    role,
    answer: schemas.globalParameter,
    handle: (call) => found(call.broker.globalParameters.get(call.param('name'))),
  }),
  route('PUT /global-parameters/:name', {
    summary: 'Set a global parameter',
    role: 'administrator',
    body: valued,
    handle: (call) => putGlobal(call, call.param('name'), call.body.value),
  }),
  route('DELETE /global-parameters/:name', {
    summary: 'Remove a global parameter',
    role: 'administrator',
    handle(call) {
      if (!call.broker.globalParameters.delete(call.param('name'))) throw notFound();
    },
  }),
  route('GET /cluster-name', {
    summary: "Show the cluster's name",
    role: 'management',
    answer: z.object({ name: z.string() }),
    handle: ({ broker }) => ({ name: broker.clusterName }),
  }),
  route('PUT /cluster-name', {
    summary: "Set the cluster's name",
    role: 'administrator',
    body: clusterName,
    handle(call) {
      putGlobal(call, 'cluster_name', call.body.name);
    },
  }),
];
