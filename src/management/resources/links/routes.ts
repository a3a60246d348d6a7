/** The status of shovels and federation links. They are defined as parameters. */
import type { z } from 'zod';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { SHOVEL } from '../../../model/links/components.ts';
import type { Link } from '../../../services/links/link.ts';
import { STATE_NAMES } from '../../../services/links/link-status.ts';
import { found, notFound } from '../../api/errors.ts';
import { type ListQuery, listPart, mergeList } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, listOf, plainView, route, scatterGather } from '../../api/route.ts';
import type { FederationLink, Shovel } from '../../api-types.ts';
import { checkNotStatic } from './parameters.ts';
import * as schemas from './schemas.ts';

const inUtc = (atMs: number): string => new Date(atMs).toISOString().slice(0, 19).replace('T', ' ');

function figuresOf({ plan, status, pendingCount }: Link, vhost: Vhost): object {
  const { changedAtMs, forwardedCount, lastError } = status;
  return {
    ...plan.description,
    vhost: vhost.name,
    node: vhost.context.settings.nodeName,
    timestamp: inUtc(changedAtMs),
    forwarded: forwardedCount,
    rate: Math.round(status.rate * 10) / 10,
    pending: pendingCount,
    last_error: lastError?.message,
    last_error_at: lastError && Math.round(lastError.atMs),
  };
}

async function shovelsIn(context: RequestContext): Promise<Shovel[]> {
  const lists = context.vhosts.map(async (vhost) => {
    const links = (await context.control.services.linksOf(vhost))?.shovels.values() ?? [];
    return [...links].map((link) => {
      const { plan, status } = link;
      const remaining = plan.remaining === Infinity ? 'unlimited' : plan.remaining;
      return {
        ...figuresOf(link, vhost),
        state: STATE_NAMES.shovel[status.state],
        reason: status.reason,
        remaining,
      } as Shovel;
    });
  });
  return (await Promise.all(lists)).flat().filter(({ name }) => context.fits('name', name));
}

async function federationLinksIn(context: RequestContext): Promise<FederationLink[]> {
  const lists = context.vhosts.map(async (vhost) => {
    const links = (await context.control.services.linksOf(vhost))?.federation.links() ?? [];
    return links.map((link) => {
      const { state, reason } = link.status;
      return { ...figuresOf(link, vhost), status: STATE_NAMES.federation[state], error: reason } as FederationLink;
    });
  });
  return (await Promise.all(lists)).flat();
}

const downLinksIn = async (context: RequestContext): Promise<FederationLink[]> =>
  (await federationLinksIn(context)).filter(({ status }) => status !== 'running');

function statusList<Shape extends z.ZodRawShape>(
  path: `/${string}`,
  summary: string,
  item: z.ZodObject<Shape>,
  items: (context: RequestContext) => Promise<z.infer<typeof item>[]>,
): ApiRoute {
  return scatterGather(`GET ${path}`, {
    ...listOf(item),
    summary,
    role: 'monitoring',
    runsOn: path.includes(':vhost') ? 'owner' : undefined,
    share: async (context: RequestContext<ListQuery>) =>
      listPart(await items(context), plainView(item), context.query, context.pacer),
    merge: (parts, context) => mergeList(parts, context.query, context.pacer),
  });
}

const CHANGE = { role: 'policymaker', runsOn: 'owner' } as const;

export const LINK_ROUTES: readonly ApiRoute[] = [
  ...(['/shovels', '/shovels/:vhost'] as const).map((path) =>
    statusList(path, 'List shovels with their status', schemas.shovel, shovelsIn),
  ),
  route('GET /shovels/vhost/:vhost/:name', {
    summary: "Show a shovel's status",
    role: 'monitoring',
    runsOn: 'owner',
    answer: schemas.shovel,
    handle: async (context) => found((await shovelsIn(context))[0]),
  }),
  route('DELETE /shovels/vhost/:vhost/:name', {
    ...CHANGE,
    summary: 'Delete a shovel',
    handle(context) {
      const name = context.param('name');
      checkNotStatic(context, name);
      if (!context.vhost.parameters.delete(SHOVEL, name, context.initiator)) throw notFound();
      context.audit('Parameter removed', { component: SHOVEL, parameter: name });
    },
  }),
  route('DELETE /shovels/vhost/:vhost/:name/restart', {
    ...CHANGE,
    summary: 'Restart a shovel',
    async handle(context) {
      const links = await context.control.services.linksOf(context.vhost);
      found(links?.shovels.get(context.param('name'))).start();
      context.audit('Shovel restarted', { shovel: context.param('name') });
    },
  }),
  ...(['/federation-links', '/federation-links/:vhost'] as const).flatMap((path) => [
    statusList(
      `${path}/state/down`,
      'List the federation links that are not running',
      schemas.federationLink,
      downLinksIn,
    ),
    statusList(path, 'List federation links with their status', schemas.federationLink, federationLinksIn),
  ]),
  route('DELETE /federation-links/vhost/:vhost/:id/:node/restart', {
    ...CHANGE,
    summary: 'Restart a federation link, on whichever node it runs now',
    async handle(context) {
      const links = await context.control.services.linksOf(context.vhost);
      const link = found(links?.federation.links().find(({ plan }) => plan.id === context.param('id')));
      link.start();
      context.audit('Federation link restarted', { link: link.plan.label });
    },
  }),
];
