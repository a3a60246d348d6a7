import { z } from 'zod';
import { describeVhost, vhostChanges } from '../../../definitions/conversions.ts';
import * as entries from '../../../definitions/entries.ts';
import { ApiError, badRequest, found } from '../../api/errors.ts';
import type { ListQuery } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import {
  type ApiRoute,
  answerList,
  checkPrecondition,
  listOf,
  plainView,
  route,
  scatterGather,
  stored,
} from '../../api/route.ts';
import type * as api from '../../api-types.ts';
import type { Rated } from '../../stats/history.ts';
import { type Figures, figuresOf } from '../overview/figures.ts';
import * as schemas from './schemas.ts';

interface Served extends Partial<Figures> {
  readonly vhost: string;
  readonly node: string;
  readonly octets?: Rated<'recv_oct' | 'send_oct'>;
}

const isWanted = (context: RequestContext, vhost: string): boolean =>
  context.fits('vhost', vhost) && context.actor.mayWatch(vhost);

async function servedHere(context: RequestContext): Promise<Served[]> {
  const served: Served[] = [];
  // Figures cost a pass over all queues, and the console asks for the state alone every few seconds.
  const { columns, sort = '' } = context.request.query;
  const needsFigures = !columns || /message|_oct/.test(`${columns},${sort}`);
  for (const vhost of context.broker.vhosts.loaded().filter(({ name }) => isWanted(context, name))) {
    const figures = needsFigures ? await figuresOf(context, vhost) : undefined;
    const octets = figures && context.statistics.octetsOf(vhost, context.historyWindow('data_rates'));
    served.push({ vhost: vhost.name, node: context.nodeName, ...figures, ...(octets && { octets }) });
  }
  return served;
}

function describeAll(shares: readonly Served[][], context: RequestContext): api.Vhost[] {
  const byName = new Map(shares.flat().map((served) => [served.vhost, served]));
  const specs = context.broker.vhosts.specs().filter(({ name }) => isWanted(context, name));
  return specs.map((spec) => {
    const served = byName.get(spec.name);
    return {
      ...describeVhost(context.broker, spec),
      tracing: spec.tracing,
      protected_from_deletion: spec.protectedFromDeletion ?? false,
      cluster_state: served ? { [served.node]: 'running' } : { [context.nodeName]: 'stopped' },
      ...served?.queue_totals,
      ...served?.octets,
      message_stats: served?.message_stats,
    };
  });
}

/** Zero on the nodes that do not own the vhost. */
async function messagesHere({ broker, statistics, request }: RequestContext): Promise<number> {
  const vhost = broker.vhosts.get(request.params.vhost ?? '');
  if (!vhost) return 0;
  const { messages, delayed, inStreams } = await statistics.tally(vhost);
  return messages + delayed + inStreams;
}

async function deleteVhost(messageCounts: readonly number[], context: RequestContext): Promise<void> {
  const { broker, vhostSpec } = context;
  if (vhostSpec.protectedFromDeletion) {
    const reason = `Refusing to delete virtual host '${vhostSpec.name}' because it is protected from deletion`;
    throw new ApiError(412, 'precondition_failed', reason);
  }
  await broker.change(() => broker.vhosts.delete(vhostSpec.name));
  context.audit('Vhost deleted', { messages: messageCounts.reduce((sum, count) => sum + count) });
  context.announce('vhost.deleted', { name: vhostSpec.name });
}

const role = 'administrator';

const protectionRoute = (protectedFromDeletion: boolean): ApiRoute =>
  route(`${protectedFromDeletion ? 'POST' : 'DELETE'} /vhosts/:vhost/deletion/protection`, {
    summary: protectedFromDeletion ? 'Protect a vhost from deletion' : 'Let a vhost be deleted again',
    role,
    async handle(context) {
      await context.broker.vhosts.put(context.vhostSpec.name, { protectedFromDeletion });
      context.audit(`Vhost deletion protection ${protectedFromDeletion ? 'enabled' : 'disabled'}`);
    },
  });

export const VHOST_ROUTES: readonly ApiRoute[] = [
  scatterGather<ListQuery, Served[]>('GET /vhosts', {
    ...listOf(schemas.vhost),
    summary: 'List vhosts',
    role: 'management',
    share: servedHere,
    merge: (shares, context) => answerList(describeAll(shares, context), plainView(schemas.vhost), context),
  }),
  scatterGather('GET /vhosts/:vhost', {
    summary: 'Show a vhost',
    role,
    answer: schemas.vhost,
    share: servedHere,
    merge: (shares, context) => found(describeAll(shares, context)[0]),
  }),
  route('PUT /vhosts/:vhost', {
    summary: 'Create a vhost, in which its creator gets all permissions, or change what is given',
    role,
    body: entries.vhost,
    async handle(context) {
      const { broker, actor } = context;
      const vhost = context.param('vhost');
      const existed = broker.vhosts.spec(vhost) !== undefined;
      checkPrecondition(context, existed);
      // A change of its own, so that whoever loses the race to create it gets no permissions.
      await broker.change(() => broker.vhosts.put(vhost, vhostChanges(context.body)));
      // Either may have been deleted while the vhost was being stored.
      const creator = broker.internalBackend.userOf(actor.principal);
      if (!existed && creator && broker.vhosts.spec(vhost)) {
        broker.permissions.set({ user: creator.name, vhost, configure: '.*', write: '.*', read: '.*' });
      }
      context.audit(existed ? 'Vhost changed' : 'Vhost created', { changes: context.body });
      if (!existed) context.announce('vhost.created', { name: vhost });
      return stored(existed);
    },
  }),
  scatterGather('DELETE /vhosts/:vhost', {
    summary: 'Delete a vhost with all that it holds. 412 if it is protected from deletion',
    role,
    share: messagesHere,
    merge: deleteVhost,
  }),
  route('POST /vhosts/:vhost/start/:node', {
    summary: '503 unless the vhost is served. One that is down is tried again by itself',
    role,
    runsOn: 'owner',
    handle(context) {
      found(context.vhost);
    },
  }),
  protectionRoute(true),
  protectionRoute(false),
  route('PUT /vhosts/:vhost/owner', {
    summary: 'Hand a vhost to another node of the cluster',
    role,
    body: z.object({ node: z.string() }),
    async handle(context) {
      const { control, vhostSpec, nodeName, body } = context;
      if (!control.peers && body.node !== nodeName) {
        throw badRequest(`node: this broker is not in a cluster; its name is '${nodeName}'`);
      }
      await control.peers?.moveVhost(vhostSpec.name, body.node);
      context.audit('Vhost moved', { node: body.node });
    },
  }),
];
