import { Graph as DagreGraph, layout } from '@dagrejs/dagre';
import { type Graph, type Layout, NODE_HEIGHT } from './graph.ts';

const LABEL_HEIGHT = 20;

/** Places a graph from left to right. Only the map needs dagre, so this file is loaded on demand. */
export function layOut({ boxes, arrows }: Graph): Layout {
  const graph = new DagreGraph({ multigraph: true });
  graph.setGraph({ rankdir: 'LR', nodesep: 30, edgesep: 14, ranksep: 72, marginx: 24, marginy: 24 });
  for (const { id, width } of boxes) graph.setNode(id, { width, height: NODE_HEIGHT });
  for (const { id, from, to, labelWidth } of arrows) {
    graph.setEdge(from, to, { width: Math.max(labelWidth, 1), height: LABEL_HEIGHT, labelpos: 'c' }, id);
  }
  layout(graph);

  const { width, height } = graph.graph();
  return {
    width,
    height,
    boxes: new Map(boxes.map((box) => [box.id, { ...graph.node(box.id), ...box }])),
    arrows: arrows.map((arrow) => ({ ...graph.edge(arrow.from, arrow.to, arrow.id), ...arrow })),
  };
}
