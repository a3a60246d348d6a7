import { z } from 'zod';
import { checkName } from '../../../broker/auth/users.ts';
import type { JsonValue } from '../../../codec/field-values.ts';
import { parametersOf } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import * as inputs from '../../../model/inputs.ts';
import { LINK_COMPONENTS } from '../../../model/links/components.ts';
import { badRequest, found, notFound } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiResponse, type ApiRoute, list, metadataList, plainView, route, stored } from '../../api/route.ts';
import type { Parameter } from '../../api-types.ts';
import { linkParametersFor, putLinkParameter } from '../links/parameters.ts';
import { deletePolicy, putPolicy } from '../policies/routes.ts';
import * as schemas from './schemas.ts';

const valued = z.object({ value: inputs.json });

const parametersInPath = (context: RequestContext): Parameter[] =>
  context.vhosts
    .flatMap((vhost) => [...parametersOf(vhost), ...linkParametersFor(context, vhost)])
    .filter(({ component, name }) => context.fits('component', component) && context.fits('name', name));

async function setLimits(context: RequestContext, value: unknown): Promise<void> {
  const { broker, vhost } = context;
  await broker.vhosts.put(vhost.name, { limits: inputs.validate(entries.vhostLimits, value, 'value: ') });
  await broker.saved();
  context.audit('Limits set', { limits: value });
}

async function putParameter(context: RequestContext, value: unknown): Promise<ApiResponse> {
  const component = context.param('component');
  if (LINK_COMPONENTS.includes(component)) return putLinkParameter(context, component, value);
  context.actor.require('administrator');
  if (component === 'operator_policy')
    return putPolicy(context, true, inputs.validate(entries.policy, value, 'value: '));
  if (component !== 'vhost-limits') {
    throw badRequest(
      `component '${component}' is not supported; there are ${LINK_COMPONENTS.join(', ')}, operator_policy and vhost-limits`,
    );
  }
  const existed = parametersInPath(context).length > 0;
  await setLimits(context, value);
  return stored(existed);
}

async function deleteParameter(context: RequestContext): Promise<void> {
  if (!LINK_COMPONENTS.includes(context.param('component'))) context.actor.require('administrator');
  const { component, name } = found(parametersInPath(context)[0]);
  if (component === 'vhost-limits') return setLimits(context, {});
  if (component === 'operator_policy') return deletePolicy(context, true);
  context.vhost.parameters.delete(component, name, context.initiator);
  context.audit('Parameter removed', { component, parameter: name });
}

function putGlobal(context: RequestContext, name: string, value: unknown): ApiResponse {
  const { globalParameters } = context.broker;
  checkName('parameter', name);
  const existed = globalParameters.get(name) !== undefined;
  globalParameters.set([name], { name, value: value as JsonValue });
  // Without its value, which may be a secret.
  context.audit('Global parameter set', { parameter: name });
  context.announce('parameter.set', { component: 'global', name });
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

export const PARAMETER_ROUTES: readonly ApiRoute[] = [
  list('/parameters', PARAMETERS),
  list('/parameters/:component', PARAMETERS),
  list('/parameters/:component/:vhost', PARAMETERS),
  route('GET /parameters/:component/:vhost/:name', {
    summary: 'Show a parameter',
    role,
    runsOn: 'owner',
    answer: schemas.parameter,
    handle: (context) => found(parametersInPath(context)[0]),
  }),
  route('PUT /parameters/:component/:vhost/:name', {
    summary: 'Set a shovel, an upstream or a set of upstreams; as an administrator, also an operator policy or limits',
    role,
    runsOn: 'owner',
    body: valued,
    handle: (context) => putParameter(context, context.body.value),
  }),
  route('DELETE /parameters/:component/:vhost/:name', {
    summary: 'Remove a parameter',
    role,
    runsOn: 'owner',
    handle: deleteParameter,
  }),

  metadataList('/global-parameters', {
    summary: 'List global parameters',
    role,
    item: schemas.globalParameter,
    items: ({ broker }) => broker.globalParameters.values(),
  }),
  route('GET /global-parameters/:name', {
    summary: 'Show a global parameter',
    role,
    answer: schemas.globalParameter,
    handle: (context) => found(context.broker.globalParameters.get(context.param('name'))),
  }),
  route('PUT /global-parameters/:name', {
    summary: 'Set a global parameter',
    role: 'administrator',
    body: valued,
    handle: (context) => putGlobal(context, context.param('name'), context.body.value),
  }),
  route('DELETE /global-parameters/:name', {
    summary: 'Remove a global parameter',
    role: 'administrator',
    handle(context) {
      if (!context.broker.globalParameters.delete(context.param('name'))) throw notFound();
      context.audit('Global parameter removed', { parameter: context.param('name') });
      context.announce('parameter.cleared', { component: 'global', name: context.param('name') });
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
    handle(context) {
      putGlobal(context, 'cluster_name', context.body.name);
    },
  }),
];
