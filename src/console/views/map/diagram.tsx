import { Clock, Layers, Split, TriangleAlert } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Topology, TopologyNode } from '../../lib/api.ts';
import { compact, plural } from '../../lib/format.ts';
import { exchangeLabel, visible } from '../../lib/names.ts';
import { DELAYED_TYPE } from '../../lib/settings.ts';
import { type Arrow, type Box, graphOf, type Layout, NODE_HEIGHT, nodeId, type Point, shortName } from './graph.ts';

/** Below this the names cannot be read, and scrolling is the lesser evil. */
const MIN_SCALE = 0.68;

type PlacedArrow = Layout['arrows'][number];

/** Lays out again only when the structure changes, so that nothing moves while counts do. */
function useLayout(topology: Topology): Layout | undefined {
  const [layout, setLayout] = useState<Layout>();
  const graph = graphOf(topology);
  useEffect(() => {
    void import('./lay-out.ts').then(({ layOut }) => setLayout(layOut(graph)));
  }, [JSON.stringify(graph)]);
  return layout;
}

/** Leaves one box and enters the other level, through their sides, and bends smoothly in between. */
function curveOf(arrow: PlacedArrow, { boxes }: Layout): string {
  const { from, to, points, labelWidth } = arrow;
  const direction = Math.sign((boxes.get(to)?.x ?? 0) - (boxes.get(from)?.x ?? 0));
  // The arrow runs level beneath its label.
  const bends = points
    .slice(1, -1)
    .flatMap(({ x, y }) =>
      x === arrow.x ? [-0.5, 0.5].map((half) => ({ x: x + half * direction * labelWidth, y })) : { x, y },
    );
  const side = (box: (Box & Point) | undefined, towards: Point | undefined): Point[] => {
    if (!box || !towards) return [];
    // Arrows against the flow keep to the lower edge, clear of those with it.
    const y = box.y + (direction < 0 ? 12 : 0);
    return [{ x: box.x + (Math.sign(towards.x - box.x) * box.width) / 2, y }];
  };
  const stops =
    from === to ? points : [...side(boxes.get(from), bends[0]), ...bends, ...side(boxes.get(to), bends.at(-1))];
  return stops
    .map(({ x, y }, index) => {
      const previous = stops[index - 1];
      if (!previous) return `M${x},${y}`;
      const middle = (previous.x + x) / 2;
      return `C${middle},${previous.y} ${middle},${y} ${x},${y}`;
    })
    .join('');
}

function Label({ arrow: { x, y, label, labelWidth, title } }: { arrow: Arrow & Point }): VNode | null {
  if (!label) return null;
  return (
    <g transform={`translate(${x} ${y})`}>
      <title>{title}</title>
      <rect x={-labelWidth / 2} y={-10} width={labelWidth} height={20} rx={10} />
      <text y={4}>{label}</text>
    </g>
  );
}

function captionOf({ kind, type, missing, messages, consumers = 0 }: TopologyNode): string {
  if (missing) return 'does not exist';
  if (kind === 'exchange') return type === DELAYED_TYPE ? 'delayed' : (type ?? '');
  if (messages === undefined) return 'queue';
  return `${compact(messages)} msg · ${plural(consumers, 'consumer')}`;
}

function Shape({ node, box }: { node: TopologyNode; box: Box & Point }): VNode {
  const exchangeIcon = node.missing ? TriangleAlert : node.type === DELAYED_TYPE ? Clock : Split;
  const Icon = node.kind === 'queue' ? Layers : exchangeIcon;
  return (
    <g transform={`translate(${box.x - box.width / 2} ${box.y - NODE_HEIGHT / 2})`}>
      <title>{visible(node.name)}</title>
      <rect class="outline" width={box.width} height={NODE_HEIGHT} rx={node.kind === 'queue' ? 8 : NODE_HEIGHT / 2} />
      <Icon x={15} y={17} size={16} />
      <text x={41} y={22} class="name">
        {shortName(node.name)}
      </text>
      <text x={41} y={38} class="caption">
        {captionOf(node)}
      </text>
    </g>
  );
}

interface DiagramProps {
  readonly topology: Topology;
  /** The ids to light. Everything else is then dimmed. */
  readonly lit: ReadonlySet<string> | undefined;
  /** The id of the node to keep in sight. */
  readonly anchor: string | undefined;
  readonly hrefOf: (node: TopologyNode) => string;
}

export function Diagram({ topology, lit, anchor, hrefOf }: DiagramProps): VNode {
  const layout = useLayout(topology);
  const frame = useRef<HTMLDivElement>(null);
  // Not on every new layout: that would snatch the view from someone who has scrolled it.
  const anchorBox = layout?.boxes.get(anchor ?? '');
  useEffect(() => {
    const element = frame.current;
    if (!layout || !anchorBox || !element) return;
    element.scrollTo(
      (anchorBox.x / layout.width) * element.scrollWidth - element.clientWidth / 2,
      (anchorBox.y / layout.height) * element.scrollHeight - element.clientHeight / 2,
    );
  }, [anchor, anchorBox?.x, anchorBox?.y]);

  if (!layout) return <div class="map" />;
  const { width, height } = layout;
  const isLit = ({ id, parts = [id] }: Arrow): boolean | undefined => lit && parts.some((part) => lit.has(part));
  return (
    <div class="map" ref={frame}>
      <svg
        viewBox={`0 0 ${width} ${height}`}
        style={{ maxWidth: `${width}px`, minWidth: `${width * MIN_SCALE}px` }}
        aria-label="Topology"
      >
        <marker
          id="arrowhead"
          viewBox="0 0 8 8"
          refX={8}
          refY={4}
          markerWidth={8}
          markerHeight={8}
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0,0.5 8,4 0,7.5z" fill="context-stroke" />
        </marker>
        {layout.grids.map((grid) => (
          <rect
            key={grid.id}
            class="grid"
            x={grid.x - grid.width / 2}
            y={grid.y - grid.height / 2}
            width={grid.width}
            height={grid.height}
            rx={14}
          />
        ))}
        {layout.tags.map((tag) => (
          <g key={tag.id} class="arrow" data-lit={isLit(tag)}>
            <Label arrow={tag} />
          </g>
        ))}
        {layout.arrows.map((arrow) => (
          <g key={arrow.id} class={`arrow ${arrow.kind}`} data-lit={isLit(arrow)}>
            <path d={curveOf(arrow, layout)} marker-end="url(#arrowhead)" />
            <Label arrow={arrow} />
          </g>
        ))}
        {topology.nodes.map((node) => {
          const id = nodeId(node.kind, node.name);
          const box = layout.boxes.get(id);
          return (
            box && (
              <a
                key={id}
                class={`node ${node.missing ? 'missing' : node.kind}`}
                href={node.missing ? undefined : hrefOf(node)}
                aria-label={`${node.kind} ${exchangeLabel(node.name)}, ${captionOf(node)}`}
                data-lit={lit?.has(id)}
              >
                <Shape node={node} box={box} />
              </a>
            )
          );
        })}
      </svg>
    </div>
  );
}
