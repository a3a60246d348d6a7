import type { Explanation, ObjectKind, Topology, TopologyEdge, TopologyNode } from '../../lib/api.ts';
import { exchangeLabel, fieldText, visible } from '../../lib/names.ts';

export const NODE_HEIGHT = 50;
export const LABEL_HEIGHT = 20;
/** The longest name and label that are drawn whole. */
const NAME_CHARACTERS = 30;
const LABEL_CHARACTERS = 26;
/** Of one exchange on a traced path. A fanout may have thousands. */
const MAX_ADDED_BINDINGS = 50;

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Box {
  readonly id: string;
  readonly width: number;
  readonly height: number;
}

/** All bindings between two objects are one arrow. */
export interface Arrow {
  readonly id: string;
  readonly kind: TopologyEdge['kind'];
  readonly from: string;
  readonly to: string;
  readonly label: string;
  readonly labelWidth: number;
  readonly title: string;
  /** For an arrow to or from a grid, the ids of those that it stands for. */
  readonly parts?: readonly string[];
}

/** What decides the layout, and nothing that changes with traffic. */
export interface Graph {
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** Each box and each grid, with its centre. */
  readonly boxes: ReadonlyMap<string, Box & Point>;
  readonly grids: readonly (Box & Point)[];
  /** The labels of the arrows into a grid, each above its own box. */
  readonly tags: readonly (Arrow & Point)[];
  /** Each arrow, with the centre of its label. */
  readonly arrows: readonly (Arrow & Point & { readonly points: readonly Point[] })[];
}

export const nodeId = (kind: ObjectKind, name: string): string => `${kind}:${name}`;
export const arrowId = (kind: Arrow['kind'], from: string, to: string): string => JSON.stringify([kind, from, to]);

const clip = (text: string, limit: number): string => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);
export const widthOfLabel = (label: string): number => (label ? label.length * 6.6 + 14 : 0);
export const shortName = (name: string): string => clip(visible(exchangeLabel(name)), NAME_CHARACTERS);

function ruleOf({ kind, routing_key, arguments: table = {} }: TopologyEdge): string {
  if (kind === 'alternate') return '';
  if (kind === 'dead_letter') return visible(routing_key ?? '');
  const headers = Object.entries(table).filter(([name]) => name !== 'x-match');
  return visible(routing_key ?? '') || headers.map(([name, value]) => `${name}=${fieldText(value)}`).join(' ');
}

export function graphOf({ nodes, edges }: Topology): Graph {
  const bundles = new Map<string, Pick<Arrow, 'kind' | 'from' | 'to'> & { rules: string[] }>();
  for (const edge of edges) {
    const from = nodeId(edge.source_type, edge.source);
    const to = nodeId(edge.destination_type, edge.destination);
    const id = arrowId(edge.kind, from, to);
    const bundle = bundles.get(id) ?? { kind: edge.kind, from, to, rules: [] };
    bundle.rules.push(ruleOf(edge));
    bundles.set(id, bundle);
  }
  const arrows = [...bundles].map(([id, { rules, ...ends }]): Arrow => {
    const label = clip(rules[0] ?? '', LABEL_CHARACTERS) + (rules.length > 1 ? ` +${rules.length - 1}` : '');
    return { id, ...ends, label, labelWidth: widthOfLabel(label), title: rules.join('\n') };
  });
  const boxes = nodes.map(({ kind, name }) => ({
    id: nodeId(kind, name),
    width: Math.max(shortName(name).length * 7.4 + 58, kind === 'queue' ? 180 : 140),
    height: NODE_HEIGHT,
  }));
  return { boxes, arrows };
}

/** The topology with what a message passes added, since a large vhost is drawn only in part. */
export function withPath(topology: Topology, { steps }: Explanation): Topology {
  const nodes = new Map(topology.nodes.map((node) => [nodeId(node.kind, node.name), node]));
  const drawn = new Set(graphOf(topology).arrows.map(({ id }) => id));
  const edges = [...topology.edges];
  function addNode(node: TopologyNode): void {
    if (!nodes.has(nodeId(node.kind, node.name))) nodes.set(nodeId(node.kind, node.name), node);
  }
  function addEdge(edge: TopologyEdge): void {
    const to = nodeId(edge.destination_type, edge.destination);
    if (nodes.has(to) && !drawn.has(arrowId(edge.kind, nodeId('exchange', edge.source), to))) edges.push(edge);
  }
  for (const { exchange, type } of steps) addNode({ kind: 'exchange', name: exchange, type, missing: !type });
  for (const { exchange: source, matched, alternate_exchange: alternate } of steps) {
    const from = { source, source_type: 'exchange' } as const;
    for (const binding of matched.slice(0, MAX_ADDED_BINDINGS)) {
      if (binding.destination_type === 'queue') addNode({ kind: 'queue', name: binding.destination, missing: false });
      addEdge({ kind: 'binding', ...from, ...binding });
    }
    if (alternate !== undefined)
      addEdge({ kind: 'alternate', ...from, destination: alternate, destination_type: 'exchange' });
  }
  return { ...topology, nodes: [...nodes.values()], edges };
}

/** The ids of the boxes and arrows that a message passes. */
export function pathOf({ steps, queues }: Explanation): Set<string> {
  const passed = new Set(queues.map((name) => nodeId('queue', name)));
  for (const { exchange, matched, alternate_exchange } of steps) {
    const from = nodeId('exchange', exchange);
    passed.add(from);
    for (const { destination_type, destination } of matched) {
      passed.add(arrowId('binding', from, nodeId(destination_type, destination)));
    }
    if (alternate_exchange !== undefined)
      passed.add(arrowId('alternate', from, nodeId('exchange', alternate_exchange)));
  }
  return passed;
}
