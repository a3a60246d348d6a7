import { z } from 'zod';
import { badRequest, found } from '../api/errors.ts';
import type { ListQuery } from '../api/listing.ts';
import type { RequestContext } from '../api/request-context.ts';
import {
  answerList,
  checkPrecondition,
  listOf,
  plainView,
  type Route,
  route,
  scatterGather,
  stored,
} from '../api/route.ts';
import type * as api from '../api-types.ts';
import * as schemas from '../schemas/access.ts';
import * as inputs from '../schemas/inputs.ts';
import { describeVhost, vhostChanges } from '../views/catalog.ts';
import { type Figures, figuresOf } from '../views/figures.ts';

interface Served extends Figures {
  readonly vhost: string;
  readonly node: string;
}

const isWanted = (call: RequestContext, vhost: string): boolean =>
  call.fits('vhost', vhost) && call.actor.mayWatch(vhost);

async function servedHere(call: RequestContext): Promise<Served[]> {
  const served: Served[] = [];
  for (const vhost of call.broker.vhosts.loaded().filter(({ name }) => isWanted(call, name))) {
    served.push({ vhost: vhost.name, node: call.nodeName, ...(await figuresOf(call, vhost)) });
  }
  return served;
}

function describeAll(shares: readonly Served[][], call: RequestContext): api.Vhost[] {
  const byName = new Map(shares.flat().map((served) => [served.vhost, served]));
  const specs = call.broker.vhosts.specs().filter(({ name }) => isWanted(call, name));
  return specs.map((spec) => {
    const served = byName.get(spec.name);
    return {
      ...describeVhost(call.broker, spec),
      tracing: spec.tracing,
      cluster_state: served ? { [served.node]: 'running' } : { [call.nodeName]: 'stopped' },
      ...served?.queue_totals,
      message_stats: served?.message_stats,
    };
  });
}

const role = 'administrator';

export const VHOST_ROUTES: readonly Route[] = [
  scatterGather<ListQuery, Served[]>('GET /vhosts', {
    ...listOf(schemas.vhost),
    summary: 'List vhosts',
    role: 'management',
    share: servedHere,
    merge: (shares, call) => answerList(describeAll(shares, call), plainView(schemas.vhost), call.query),
  }),
  scatterGather('GET /vhosts/:vhost', {
    summary: 'Show a vhost',
    role,
    answer: schemas.vhost,
    share: servedHere,
    merge: (shares, call) => found(describeAll(shares, call)[0]),
  }),
  route('PUT /vhosts/:vhost', {
    summary: 'Create a vhost, in which its creator gets all permissions, or change what is given',
    role,
    body: inputs.vhost,
    async handle(call) {
      const { broker, actor } = call;
      const vhost = call.param('vhost');
      const existed = broker.vhosts.spec(vhost) !== undefined;
      checkPrecondition(call, existed);
      // A change of its own, so that whoever loses the race to create it gets no permissions.
      await broker.change(() => broker.vhosts.put(vhost, vhostChanges(call.body)));
      // Either may have been deleted while the vhost was being stored.
      if (!existed && actor.name !== undefined && broker.users.get(actor.name) && broker.vhosts.spec(vhost)) {
        broker.permissions.set({ user: actor.name, vhost, configure: '.*', write: '.*', read: '.*' });
      }
      return stored(existed);
    },
  }),
  route('DELETE /vhosts/:vhost', {
    summary: 'Delete a vhost with all that it holds',
    role,
    async handle({ broker, vhostSpec }) {
      await broker.vhosts.delete(vhostSpec.name);
    },
  }),
  route('PUT /vhosts/:vhost/owner', {
    summary: 'Hand a vhost to another node of the cluster',
    role,
    body: z.object({ node: z.string() }),
    async handle({ control, vhostSpec, nodeName, body }) {
      if (control.peers) await control.peers.moveVhost(vhostSpec.name, body.node);
      else if (body.node !== nodeName)
        throw badRequest(`node: this broker is not in a cluster; its name is '${nodeName}'`);
    },
  }),
];
