/** Takes a request from a known sender to its handler, on this node or another. */

import { z } from 'zod';
import { parseExactJson } from '../../base/exact-json.ts';
import { isObject } from '../../base/input.ts';
import { retryWhenAnswered } from '../../broker/auth/pending-answers.ts';
import { checkContents } from '../../definitions/dry-run.ts';
import { finishImport } from '../../definitions/import.ts';
import { validate } from '../../model/inputs.ts';
import { ROUTES } from '../resources/index.ts';
import { Actor } from './actor.ts';
import { badRequest, explainFailure, found, unavailable } from './errors.ts';
import { jsonText, validateBody } from './json.ts';
import { selectColumns } from './listing.ts';
import { atOwner, type Question } from './peers.ts';
import { type ApiRequest, type ManagedNode, RequestContext } from './request-context.ts';
import { ApiResponse, type ApiRoute } from './route.ts';

const ROUTES_BY_NAME = new Map<string, ApiRoute>(ROUTES.map((route) => [route.name, route]));

export function checkRunning({ control }: ManagedNode): void {
  if (!control.isRunning()) throw unavailable('the broker is stopped; `leveretctl start_app` starts it');
}

async function prepare(node: ManagedNode, request: ApiRequest, left: AbortSignal): Promise<[ApiRoute, RequestContext]> {
  const route = found(ROUTES_BY_NAME.get(request.route));
  const { authBackend, vhosts } = node.control.broker;
  const { vhost } = request.params;
  const inReach = vhost === undefined ? vhosts.specs().map(({ name }) => name) : [vhost];
  const actor = await Actor.authorize(request.principal, authBackend, inReach);
  actor.require(route.role);
  if (route.runsOn !== 'process') checkRunning(node);
  if (route.isOwn) {
    checkNames('parameter', request.query, [...new Set([...namesOf(route.query), 'columns'])]);
    if (route.body) checkNames('field', request.body, namesOf(route.body));
  }
  const query = route.query && validate(route.query, request.query);
  const context = new RequestContext(node, request, actor, query, route.body && validateBody(route.body, request.body));
  context.isAbandoned = (): boolean => left.aborted;
  context.isOwnRoute = route.isOwn ?? false;
  return [route, context];
}

function namesOf(schema: unknown): string[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(namesOf);
  return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
}

/** A misspelt filter would otherwise select more than was meant. */
function checkNames(kind: 'parameter' | 'field', given: unknown, known: readonly string[]): void {
  const unknown = Object.keys(isObject(given) ? given : {}).find((name) => !known.includes(name));
  if (unknown !== undefined) throw badRequest(`${unknown}: is no ${kind} of this route, which has ${known.join(', ')}`);
}

/** `left` tells that the sender no longer waits for the answer. */
export async function dispatch(node: ManagedNode, request: ApiRequest, left: AbortSignal): Promise<ApiResponse> {
  const [route, context] = await prepare(node, request, left);
  if (route.runsOn !== 'owner') return run(route, context);
  return atOwner(node.control, context.vhostSpec.name, { kind: 'route', request }, () => run(route, context), left);
}

/** Cut off from the database, a node would hold a change to the metadata store back, and make it at some unknown time. */
function checkDatabase({ control, broker }: RequestContext): void {
  const outage = control.peers && broker.alarms.all().find(({ resource }) => resource === 'store');
  if (outage) throw unavailable(outage.reason);
}

async function run(route: ApiRoute, context: RequestContext): Promise<ApiResponse> {
  const response = await retryWhenAnswered(() => respond(route, context));
  for (const { fields, message } of context.auditEntries) context.broker.context.log.info(fields, message);
  for (const event of context.events) context.broker.context.events.announce(context.request.params.vhost ?? '', event);
  return response;
}

/** The answer to a change leaves only when the change is on disk. */
async function respond(route: ApiRoute, context: RequestContext): Promise<ApiResponse> {
  const { broker, request } = context;
  const vhost = route.runsOn === 'owner' ? await broker.vhosts.whenReady(context.param('vhost')) : undefined;
  if (route.method === 'GET') {
    const result = await route.handle(context);
    if (result instanceof ApiResponse) return result;
    return new ApiResponse(200, route.isList ? result : selectColumns(result, request.query.columns));
  }
  if (route.runsOn === undefined) checkDatabase(context);
  const result = await broker.change(() => route.handle(context));
  if (vhost) await vhost.definitions.saved();
  else if (route.runsOn !== 'process') await broker.saved();
  return result instanceof ApiResponse ? result : new ApiResponse(result === undefined ? 204 : 200, result);
}

export async function answerPeer(node: ManagedNode, question: string, left: AbortSignal): Promise<string> {
  try {
    return await jsonText(
      { result: (await answer(node, parseExactJson<Question>(question), left)) ?? null },
      node.control.broker.context.tasks.pacer,
    );
  } catch (error) {
    const { status, code, message } = explainFailure(error, node.control.broker.context.log);
    return JSON.stringify({ refusal: { status, code, reason: message } });
  }
}

async function answer(node: ManagedNode, question: Question, left: AbortSignal): Promise<unknown> {
  const { broker } = node.control;
  checkRunning(node);
  switch (question.kind) {
    case 'route':
      return run(...(await prepare(node, question.request as ApiRequest, left)));
    case 'share': {
      const [route, context] = await prepare(node, question.request as ApiRequest, left);
      return retryWhenAnswered(() => route.share?.(context));
    }
    case 'check-import':
      return checkContents(broker, question.contents);
    case 'finish-import':
      return finishImport(broker, question.vhost, question.importId);
    default:
      throw badRequest('this node is too old for the question; finish the upgrade of the cluster');
  }
}
