import { Hono } from 'hono';
import { TrieRouter } from 'hono/router/trie-router';
import { secureHeaders } from 'hono/secure-headers';
import type { ContentfulStatusCode, StatusCode } from 'hono/utils/http-status';
import { z } from 'zod';
import { restoreDotSegments } from '../../base/path-segment.ts';
import { Actor } from '../api/actor.ts';
import { checkRunning, dispatch } from '../api/dispatch.ts';
import {
  ApiError,
  badRequest,
  explainFailure,
  NOT_ALLOWED,
  notAllowed,
  notFound,
  SessionEnded,
} from '../api/errors.ts';
import { estimateBytes, jsonChunks, validateBody } from '../api/json.ts';
import { openApiDocument } from '../api/openapi.ts';
import type { ApiRequest, ManagedNode } from '../api/request-context.ts';
import type { ApiRoute } from '../api/route.ts';
import { ROUTES } from '../resources/index.ts';
import { describeSession } from '../resources/users/routes.ts';
import { detailedMetricsText } from '../stats/detailed-metrics.ts';
import { METRICS_CONTENT_TYPE, metricsText } from '../stats/metrics.ts';
import { RisingSeries } from '../stats/rising-series.ts';
import { AnswerBudget } from './answer-budget.ts';
import { Authentication } from './authentication.ts';
import { readJson, sendChunks } from './bodies.ts';
import { serveConsole } from './console-files.ts';
import type { HttpContext, HttpEnv } from './context.ts';
import { allowOrigins, isAllowedOrigin } from './cross-origin.ts';
import { isFromConsole, refuseCrossSite } from './request-origin.ts';
import { PORTAL_PATH, serveSignOn } from './sign-on.ts';

const MiB = 1024 * 1024;
const LOGIN_BODY_BYTES = 16 * 1024;
const login = z.object({ username: z.string(), password: z.string() });

/** No route has it, and no request either, since a URL drops such a segment. */
const OUTSIDE_PREFIX = '/..';

const OWN_FILES_ONLY = {
  defaultSrc: ["'self'"],
  baseUri: ["'none'"],
  objectSrc: ["'none'"],
  formAction: ["'self'"],
  frameAncestors: ["'none'"],
};

/** Routes match the path while it is still escaped, so no character of a name can change which one is taken. */
function pathOf({ url }: Request, prefix: string): string {
  const { pathname } = new URL(url);
  if (!pathname.startsWith(`${prefix}/`)) return OUTSIDE_PREFIX;
  const path = pathname
    .slice(prefix.length)
    .replace(/^(\/api\/exchanges\/[^/]+)\/\//, '$1/amq.default/')
    .replace(/(?<=.)\/$/, '');
  return path.startsWith('/api/') ? restoreDotSegments(path) : path;
}

export function createApp(node: ManagedNode): Hono<HttpEnv> {
  const { control } = node;
  const authentication = new Authentication(control);
  const budget = new AnswerBudget(control);
  const series = new RisingSeries();
  const { settings } = control.broker.context;
  const { httpHeaders, metricsNeedLogin, httpPathPrefix, corsOrigins } = settings;
  const metricsPaths = [settings.metricsPath, `${settings.metricsPath}/per-object`, `${settings.metricsPath}/detailed`];
  const app = new Hono<HttpEnv>({
    getPath: (request, options) => pathOf(request, options?.env?.listenerKind === 'network' ? httpPathPrefix : ''),
    // The default router would first compile all routes into one expression, and only then find that they overlap.
    router: new TrieRouter(),
  });
  app.onError((error, context) => refuse(context, explainFailure(error, control.broker.context.log)));
  app.notFound((context) => refuse(context, notFound()));
  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(httpHeaders)) context.res.headers.set(name, value);
  });
  // Strict transport security would hold for every other port of the host too.
  app.use(
    secureHeaders({ contentSecurityPolicy: OWN_FILES_ONLY, xFrameOptions: 'DENY', strictTransportSecurity: false }),
  );
  app.use((context, next) => {
    if (context.env.listenerKind === 'metrics' && !metricsPaths.includes(context.req.path)) throw notFound();
    const isInvited = context.req.path === PORTAL_PATH || isAllowedOrigin(corsOrigins, context.req.header('origin'));
    if (!isInvited) refuseCrossSite(context);
    return next();
  });
  if (corsOrigins.length > 0) app.use('/api/*', allowOrigins(settings));
  // The console finds its files and the API from its own address, which must therefore end in a slash.
  app.get(OUTSIDE_PREFIX, (context) => {
    if (!['/', httpPathPrefix].includes(new URL(context.req.url).pathname)) throw notFound();
    return context.redirect(`${httpPathPrefix}/`);
  });
  serveConsole(app);

  app.on('GET', metricsPaths, async (context) => {
    if (context.env.listenerKind !== 'metrics' || metricsNeedLogin)
      (await authentication.actorOf(context)).require('monitoring');
    checkRunning(node);
    const { req } = context;
    const endpoint = req.path.slice(settings.metricsPath.length + 1) || 'aggregated';
    return sendChunks(context, {
      status: 200,
      contentType: METRICS_CONTENT_TYPE,
      chunks:
        endpoint === 'detailed' ? detailedMetricsText(node, req.queries()) : await metricsText(node, series, endpoint),
      hold: (textBytes) => budget.hold(context, textBytes),
    });
  });

  app.use('/api/*', (context, next) => {
    context.header('Cache-Control', 'no-store');
    return next();
  });
  app.post('/api/session', async (context) => {
    const { username, password } = validateBody(login, await readJson(context, LOGIN_BODY_BYTES));
    const principal = await authentication.logIn(context, username, password);
    const vhosts = control.broker.vhosts.specs().map(({ name }) => name);
    return context.json(describeSession(await Actor.authorize(principal, control.broker.authBackend, vhosts)));
  });
  app.delete('/api/session', async (context) => {
    const signOffUrl = await authentication.logOut(context);
    if (signOffUrl) context.header('Location', signOffUrl.href);
    return context.body(null, 204);
  });
  serveSignOn(app, control, authentication);
  app.get('/api/openapi.json', async (context) => {
    (await authentication.actorOf(context)).require('management');
    return context.json(openApiDocument(ROUTES));
  });
  for (const route of ROUTES) {
    app.on(route.method, `/api${route.path}`, (context) => serve(context, route, node, authentication, budget));
  }
  for (const path of new Set(ROUTES.map((route) => route.path))) {
    const allowed = ROUTES.filter((route) => route.path === path).map(({ method }) => method);
    app.all(`/api${path}`, (context) => {
      context.header('Allow', allowed.join(', '));
      return refuse(context, new ApiError(405, 'method_not_allowed', `This path takes ${allowed.join(', ')}`));
    });
  }
  return app;
}

function bodyLimitBytes({ carries }: ApiRoute, { control }: ManagedNode): number {
  const { maxHttpBodyBytes, maxMessageBytes } = control.broker.context.settings;
  if (carries === 'file') return maxHttpBodyBytes ?? 64 * MiB;
  // Base64 and JSON's escapes make a payload larger than the message.
  return Math.min(carries === 'message' ? MiB + 2 * maxMessageBytes : MiB, maxHttpBodyBytes ?? Infinity);
}

/** Only the first value would count, and a filter would then select more than was meant. */
function checkGivenOnce(query: Record<string, string[]>): void {
  const [repeated] = Object.entries(query).find(([, values]) => values.length > 1) ?? [];
  if (repeated !== undefined) throw badRequest(`${repeated}: can be given only once`);
}

async function serve(
  context: HttpContext,
  route: ApiRoute,
  node: ManagedNode,
  authentication: Authentication,
  budget: AnswerBudget,
): Promise<Response> {
  const { req } = context;
  // Before the body, so that a stranger cannot make the broker hold one.
  const actor = await authentication.actorOf(context);
  actor.require(route.role);
  if (route.localOnly && context.env.listenerKind !== 'local')
    throw notAllowed('Only over the socket in the data folder');
  if (route.isOwn) checkGivenOnce(req.queries());
  const body = route.body && (await readJson(context, bodyLimitBytes(route, node)));
  const request: ApiRequest = {
    route: route.name,
    principal: actor.principal ?? 'operator',
    params: req.param(),
    query: req.query(),
    headers: {
      'if-match': req.header('if-match'),
      'if-none-match': req.header('if-none-match'),
      'x-reason': req.header('x-reason'),
    },
    // RabbitMQ takes `null` for the defaults in a PUT. In a POST such as replay, the defaults act on every message.
    body: route.carries === 'file' || (body === null && req.method === 'POST') ? body : (body ?? {}),
  };
  const respond = async (): Promise<Response> => {
    const { status, headers, body: answer } = await dispatch(node, request, req.raw.signal);
    for (const [name, value] of Object.entries(headers)) context.header(name, value);
    if (answer === undefined) return context.body(null, status as StatusCode);
    const chunks = jsonChunks(answer, node.control.broker.context.tasks.pacer);
    const hold = (textBytes: number): (() => void) => budget.hold(context, textBytes + estimateBytes(answer));
    return sendChunks(context, { status, contentType: 'application/json', chunks, hold });
  };
  return route.bulky || route.isList ? budget.admit(context, route.bulky ? 'bulky' : 'list', respond) : respond();
}

function refuse(context: HttpContext, error: ApiError): Response {
  const { status, code, message } = error;
  const failure = { error: code, reason: message, ...(error instanceof SessionEnded && { session_ended: error.end }) };
  if (isFromConsole(context))
    return context.json(failure, code === NOT_ALLOWED ? 403 : (status as ContentfulStatusCode));
  if (status === 401) context.header('WWW-Authenticate', 'Basic realm="Leveret", charset="UTF-8"');
  return context.json(failure, status as ContentfulStatusCode);
}
