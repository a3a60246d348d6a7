/** A vhost's topology as a graph of bounded size, for the console's map. */

import { z } from 'zod';
import { allOf } from '../../../base/iterables.ts';
import { Multimap } from '../../../base/multimap.ts';
import { type Binding, type Destination, Exchange } from '../../../broker/topology/exchange.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { tableToJson } from '../../../codec/field-values.ts';
import { positive } from '../../../model/inputs.ts';
import { RESERVED_PREFIX } from '../../../model/names.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { Topology, TopologyEdge, TopologyNode } from '../../api-types.ts';
import { messagesIn } from '../../stats/statistics.ts';
import { exchangeName } from '../exchanges/routes.ts';
import { topology as topologySchema } from './schemas.ts';

const MAX_EDGES = 5000;

const mapQuery = z.object({
  queue: z.string().optional(),
  exchange: z.string().optional(),
  depth: positive.pipe(z.int().max(10)).default(2),
  limit: positive.pipe(z.int().max(1000)).default(150),
});

/** A string is the name of an exchange that is referred to and does not exist. */
type Vertex = Destination | string;

interface Link {
  readonly kind: TopologyEdge['kind'];
  readonly from: Destination;
  readonly to: Vertex;
  readonly routingKey?: string | undefined;
  readonly binding?: Binding;
}

function* linksFrom({ topology }: Vhost, from: Destination): Generator<Link> {
  const exchange = (name: string): Vertex => topology.exchanges.get(name) ?? name;
  if (from instanceof Exchange) {
    const { alternateExchange } = from.settings;
    if (alternateExchange !== undefined) yield { kind: 'alternate', from, to: exchange(alternateExchange) };
    for (const binding of from.bindings.values()) {
      yield { kind: 'binding', from, to: binding.destination, routingKey: binding.routingKey, binding };
    }
    return;
  }
  const { deadLetterExchange, deadLetterRoutingKey: routingKey } = from.settings;
  if (deadLetterExchange === undefined) return;
  // Through the default exchange, a fixed key leads to just one queue.
  const queue = deadLetterExchange === '' && routingKey !== undefined ? topology.queues.get(routingKey) : undefined;
  yield { kind: 'dead_letter', from, to: queue ?? exchange(deadLetterExchange), routingKey };
}

function nodeOf(vertex: Vertex): TopologyNode {
  if (typeof vertex === 'string') return { kind: 'exchange', name: vertex, missing: true };
  const { name, type } = vertex;
  if (vertex instanceof Exchange) return { kind: 'exchange', name, type, missing: false, messages: vertex.heldCount };
  return {
    kind: 'queue',
    name,
    type,
    missing: false,
    messages: messagesIn(vertex),
    consumers: vertex.consumers.size,
  };
}

function edgeOf({ kind, from, to, routingKey, binding }: Link): TopologyEdge {
  const [source, destination] = [nodeOf(from), nodeOf(to)];
  return {
    kind,
    source: source.name,
    source_type: source.kind,
    destination: destination.name,
    destination_type: destination.kind,
    routing_key: routingKey,
    arguments: binding && tableToJson(binding.arguments),
  };
}

async function mapOf(context: RequestContext<z.infer<typeof mapQuery>>): Promise<Topology> {
  const { vhost } = context;
  const { queue, exchange, depth, limit } = context.query;
  const { queues, exchanges } = vhost.topology;
  const objects: Destination[] = [...exchanges.values(), ...queues.values()];
  const neighbours = new Multimap<Vertex, Vertex>();
  await vhost.tasks.pacer.each(
    allOf(objects, (object) => linksFrom(vhost, object)),
    ({ from, to }) => {
      neighbours.add(from, to);
      neighbours.add(to, from);
    },
  );
  const isBuiltIn = (object: Destination): boolean =>
    object instanceof Exchange && (object.name === '' || object.name.startsWith(RESERVED_PREFIX));
  const focus =
    queue === undefined
      ? exchange !== undefined && context.found(exchanges.get(exchangeName(exchange)), `exchange '${exchange}'`)
      : context.found(queues.get(queue), `queue '${queue}'`);
  const starts = focus ? [focus] : objects.filter((object) => !isBuiltIn(object) || neighbours.get(object).size > 0);

  // A map's iterator also visits what is added on the way, so this is a breadth-first search.
  const distances = new Map<Vertex, number>(starts.slice(0, limit).map((start) => [start, 0]));
  let truncated = starts.length > limit;
  for (const [vertex, distance] of distances) {
    for (const next of distance < depth ? neighbours.get(vertex) : []) {
      if (distances.has(next)) continue;
      truncated ||= distances.size >= limit;
      if (truncated) break;
      distances.set(next, distance + 1);
    }
  }

  const edges: TopologyEdge[] = [];
  await vhost.tasks.pacer.each(
    allOf(distances.keys(), (vertex) => (typeof vertex === 'string' ? [] : linksFrom(vhost, vertex))),
    (link) => {
      if (!distances.has(link.to)) return;
      if (edges.length < MAX_EDGES) edges.push(edgeOf(link));
      else truncated = true;
    },
  );
  return { nodes: [...distances.keys()].map(nodeOf), edges, truncated };
}

export const TOPOLOGY_ROUTE: ApiRoute = route('GET /topology/:vhost', {
  ...IN_VHOST,
  summary: 'Show how the exchanges and queues of a vhost, or those around one of them, are joined',
  query: mapQuery,
  answer: topologySchema,
  handle: mapOf,
});
