import { Graph as DagreGraph, layout } from '@dagrejs/dagre';
import { type Box, type Graph, LABEL_HEIGHT, type Layout, type Point } from './graph.ts';
import { withGrids } from './grids.ts';

/** Places a graph from left to right. Only the map needs dagre, so this file is loaded on demand. */
export function layOut(whole: Graph): Layout {
  const { boxes, arrows, grids } = withGrids(whole);
  const graph = new DagreGraph({ multigraph: true });
  graph.setGraph({ rankdir: 'LR', nodesep: 30, edgesep: 14, ranksep: 72, marginx: 24, marginy: 24 });
  for (const { id, width, height } of boxes) graph.setNode(id, { width, height });
  for (const { id, from, to, labelWidth } of arrows) {
    graph.setEdge(from, to, { width: Math.max(labelWidth, 1), height: LABEL_HEIGHT, labelpos: 'c' }, id);
  }
  layout(graph);

  const placed = (box: Box): Box & Point => ({ ...graph.node(box.id), ...box });
  function within<Part extends Point>(grid: Box, parts: readonly Part[]): Part[] {
    const { x, y } = placed(grid);
    return parts.map((part) => ({ ...part, x: x + part.x, y: y + part.y }));
  }
  const all = [...boxes.map(placed), ...grids.flatMap((grid) => within(grid, grid.cells))];
  const { width, height } = graph.graph();
  return {
    width,
    height,
    boxes: new Map(all.map((box) => [box.id, box])),
    grids: grids.map(placed),
    tags: grids.flatMap((grid) => within(grid, grid.tags)),
    arrows: arrows.map((arrow) => ({ ...graph.edge(arrow.from, arrow.to, arrow.id), ...arrow })),
  };
}
