import { z } from 'zod';
import { compilePattern } from '../../../base/pattern.ts';
import * as inputs from '../../../model/inputs.ts';
import { type ApiRoute, scatterGather } from '../../api/route.ts';

interface Holding {
  readonly node: string;
  readonly vhosts: readonly string[];
}

/** The fewest moves after which no node has two vhosts more than another. */
function movesFor(holdings: readonly Holding[]): { vhost: string; node: string }[] {
  const nodes = holdings.map(({ node, vhosts }) => ({ node, vhosts: vhosts.toSorted() }));
  const moves: { vhost: string; node: string }[] = [];
  for (;;) {
    nodes.sort((a, b) => a.vhosts.length - b.vhosts.length);
    const [emptiest, fullest] = [nodes[0], nodes.at(-1)];
    if (!emptiest || !fullest || fullest.vhosts.length - emptiest.vhosts.length < 2) return moves;
    const vhost = fullest.vhosts.pop() as string;
    emptiest.vhosts.push(vhost);
    moves.push({ vhost, node: emptiest.node });
  }
}

export const REBALANCE_ROUTE: ApiRoute = scatterGather('POST /rebalance/queues', {
  summary: 'Spread the vhosts, and with them their queues, evenly over the nodes. A move closes their connections',
  role: 'administrator',
  query: z.object({ vhost_pattern: inputs.pattern.default('').describe('Only the vhosts that match') }),
  share({ broker, nodeName, query }): Holding {
    const pattern = compilePattern(query.vhost_pattern);
    return { node: nodeName, vhosts: broker.vhosts.loaded().flatMap(({ name }) => (pattern.test(name) ? name : [])) };
  },
  async merge(holdings, context) {
    for (const { vhost, node } of movesFor(holdings)) {
      await context.control.peers?.moveVhost(vhost, node);
      context.audit('Vhost moved', { vhost, node });
    }
  },
});
