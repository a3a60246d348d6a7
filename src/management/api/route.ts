/** A route is data: the HTTP server, the other nodes of a cluster and the OpenAPI document all read the same table. */
import { z } from 'zod';
import type { Role } from './actor.ts';
import { ApiError } from './errors.ts';
import { type ListQuery, listPart, listQuery, mergeList, type View } from './listing.ts';
import { isOwnRoute } from './own-routes.ts';
import { askOthers } from './peers.ts';
import type { RequestContext } from './request-context.ts';
import { pageOf } from './schemas.ts';

export type Method = 'GET' | 'PUT' | 'POST' | 'DELETE';
type RouteName = `${Method} /${string}`;

interface Description<Query, Body> {
  readonly summary: string;
  readonly role: Role;
  /** `owner`: on the node that has loaded the path's vhost. `process`: also while the broker is stopped. */
  readonly runsOn?: 'owner' | 'process';
  /** Only over the socket in the data folder. */
  readonly localOnly?: boolean;
  /** It carries a message or a file, so its body may be larger than others. */
  readonly carries?: 'message' | 'file';
  /** Its answer may hold tens of megabytes, so it is built only when there is room for that. */
  readonly bulky?: boolean;
  readonly query?: z.ZodType<Query>;
  readonly body?: z.ZodType<Body>;
  readonly answer?: z.ZodType;
  /** It applies `columns` to each item itself. */
  readonly isList?: boolean;
}

export interface ApiRoute<Query = unknown, Body = unknown> extends Description<Query, Body> {
  readonly name: RouteName;
  readonly method: Method;
  readonly path: string;
  /** RabbitMQ lacks it, so it refuses unknown parameters and fields, and its 404 names what is missing. */
  readonly isOwn: boolean;
  /** Gives an `ApiResponse`, a body for a 200, or nothing for a 204. */
  handle(context: RequestContext<Query, Body>): unknown;
  /** What this node adds to an answer that another node puts together. */
  share?(context: RequestContext<Query, Body>): unknown;
}

export class ApiResponse {
  readonly status: number;
  readonly body: unknown;
  readonly headers: Readonly<Record<string, string>>;

  constructor(status: number, body?: unknown, headers: Record<string, string> = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

export const stored = (existed: boolean): ApiResponse => new ApiResponse(existed ? 204 : 201);

export const messagesRemoved = (count: number): ApiResponse =>
  new ApiResponse(204, undefined, { 'X-Message-Count': String(count) });

/** Lets a client create without replacing, or change without creating, in one request. */
export function checkPrecondition(context: RequestContext, exists: boolean): void {
  const { headers } = context.request;
  if (!exists && headers['if-match'] === '*') context.found(undefined, 'such object, and If-Match forbids creating it');
  if (exists && headers['if-none-match'] === '*') throw new ApiError(412, 'precondition_failed', 'It exists already');
}

export function route<Query, Body>(
  name: RouteName,
  spec: Description<Query, Body> & Pick<ApiRoute<Query, Body>, 'handle' | 'share'>,
): ApiRoute {
  const [method, path] = name.split(' ') as [Method, string];
  return { ...spec, name, method, path, isOwn: isOwnRoute(name) };
}

interface ScatterGather<Query, Share> extends Description<Query, unknown> {
  /** Gives what JSON can carry. */
  share(context: RequestContext<Query>): Share | Promise<Share>;
  /** This node's share comes first. A node that does not answer has none. */
  merge(shares: [Share, ...Share[]], context: RequestContext<Query>): unknown;
}

/** A route that every node of a cluster adds to. */
export function scatterGather<Query, Share>(name: RouteName, spec: ScatterGather<Query, Share>): ApiRoute {
  return route(name, {
    ...spec,
    async handle(context) {
      const peers = spec.runsOn === 'owner' ? undefined : context.control.peers;
      const own = await spec.share(context);
      return spec.merge(
        [own, ...(await askOthers<Share>(peers, context.pacer, { kind: 'share', request: context.request }))],
        context,
      );
    },
  });
}

export interface Listing<Item, Answer> {
  readonly summary: string;
  readonly role: Role;
  readonly item: z.ZodType<Answer>;
  /** The query's defaults, where they are not the usual ones. */
  readonly query?: z.ZodType<ListQuery>;
  items(context: RequestContext): Iterable<Item> | Promise<Iterable<Item>>;
  view(context: RequestContext): View<Item, Answer>;
}

export const listOf = (item: z.ZodType): Pick<Description<ListQuery, unknown>, 'query' | 'answer' | 'isList'> => ({
  query: listQuery,
  answer: z.union([z.array(item), pageOf(item)]),
  isList: true,
});

export async function answerList<Item, Answer>(
  items: Iterable<Item>,
  view: View<Item, Answer>,
  { query, pacer }: RequestContext<ListQuery>,
): Promise<unknown> {
  return mergeList([await listPart(items, view, query, pacer)], query, pacer);
}

/** A list of what is loaded: of one vhost if the path names it, and otherwise of all nodes. */
export function list<Item, Answer>(path: `/${string}`, { items, view, ...spec }: Listing<Item, Answer>): ApiRoute {
  return scatterGather(`GET ${path}`, {
    ...listOf(spec.item),
    ...spec,
    runsOn: path.includes(':vhost') ? 'owner' : undefined,
    share: async (context) => listPart(await items(context), view(context), context.query, context.pacer),
    merge: (parts, context) => mergeList(parts, context.query, context.pacer),
  });
}

/** The view of an item that already has the answer's fields. */
export function plainView<Shape extends z.ZodRawShape>(
  schema: z.ZodObject<Shape>,
): View<z.infer<typeof schema>, z.infer<typeof schema>> {
  const fields = Object.keys(schema.shape).map((field) => [field, (item: object) => Reflect.get(item, field)]);
  return Object.fromEntries(fields);
}

/** A list of what is in the metadata store, which every node has whole. */
export function metadataList<Shape extends z.ZodRawShape>(
  path: `/${string}`,
  spec: {
    readonly summary: string;
    readonly role: Role;
    readonly item: z.ZodObject<Shape>;
    items(context: RequestContext): Iterable<z.infer<z.ZodObject<Shape>>>;
  },
): ApiRoute {
  return route(`GET ${path}`, {
    ...listOf(spec.item),
    ...spec,
    handle: (context) => answerList(spec.items(context), plainView(spec.item), context),
  });
}

/** For routes that any user of the API may call in a vhost that they may enter. Their permissions there decide the rest. */
export const IN_VHOST = { role: 'management', runsOn: 'owner' } as const;
