/** A layered layout puts all queues of one exchange in one column. Many such objects are drawn as a grid instead. */
import { plural } from '../../lib/format.ts';
import {
  type Arrow,
  arrowId,
  type Box,
  type Graph,
  LABEL_HEIGHT,
  NODE_HEIGHT,
  type Point,
  widthOfLabel,
} from './graph.ts';

/** A column of this many still fits a screen. */
const LONGEST_COLUMN = 10;
const WIDEST_GRID = 1000;
const GAP = 12;

export interface Grid extends Box {
  /** Each with its centre, measured from the grid's. */
  readonly cells: readonly (Box & Point)[];
  readonly tags: readonly (Arrow & Point)[];
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** Groups of boxes that have arrows of the same kinds from and to the same others. */
function lookalikes({ boxes, arrows }: Graph): Box[][] {
  const incoming = groupBy(arrows, ({ to }) => to);
  const outgoing = groupBy(arrows, ({ from }) => from);
  const neighboursOf = ({ id }: Box): string =>
    JSON.stringify([
      incoming
        .get(id)
        ?.map(({ kind, from }) => `${kind} ${from}`)
        .sort(),
      outgoing
        .get(id)
        ?.map(({ kind, to }) => `${kind} ${to}`)
        .sort(),
    ]);
  return [...groupBy(boxes, neighboursOf).values()];
}

function gridOf(id: string, members: readonly Box[], arrows: readonly Arrow[]): Grid {
  const ids = new Set(members.map((box) => box.id));
  const incoming = arrows.filter(({ to }) => ids.has(to));
  // A box has room for one label, which it needs only where the labels of one source differ.
  const bundles = [...groupBy(incoming, ({ kind, from }) => `${kind} ${from}`).values()];
  const tagged = bundles.find((bundle) => sharedLabel(bundle) === undefined) ?? [];
  const tagHeight = tagged.length > 0 ? LABEL_HEIGHT : 0;

  const boxWidth = Math.max(...members.map(({ width }) => width), ...tagged.map(({ labelWidth }) => labelWidth));
  const [cellWidth, cellHeight] = [boxWidth + GAP, tagHeight + NODE_HEIGHT + GAP];
  const columns = Math.min(Math.ceil(members.length / LONGEST_COLUMN), Math.floor(WIDEST_GRID / cellWidth));
  const rows = Math.ceil(members.length / columns);
  const cells = members
    .toSorted((a, b) => byName(a.id, b.id))
    .map((box, index) => ({
      ...box,
      width: boxWidth,
      x: ((index % columns) - (columns - 1) / 2) * cellWidth,
      y: (Math.floor(index / columns) - (rows - 1) / 2) * cellHeight + tagHeight / 2,
    }));
  const tags = cells.flatMap(({ id: cell, x, y }) =>
    tagged.filter(({ to }) => to === cell).map((arrow) => ({ ...arrow, x, y: y - (NODE_HEIGHT + tagHeight) / 2 })),
  );
  return { id, width: columns * cellWidth + GAP, height: rows * cellHeight + GAP, cells, tags };
}

function sharedLabel(arrows: readonly Arrow[]): string | undefined {
  const labels = new Set(arrows.map(({ label }) => label));
  return labels.size === 1 ? arrows[0]?.label : undefined;
}

/** The graph with one box for each grid, and one arrow for those that its members have in common. */
export function withGrids(graph: Graph): Graph & { readonly grids: readonly Grid[] } {
  const grids = lookalikes(graph)
    .filter((members) => members.length > LONGEST_COLUMN)
    .map((members, index) => gridOf(`grid:${index}`, members, graph.arrows));
  const gridIds = new Map(grids.flatMap(({ id, cells }) => cells.map((cell) => [cell.id, id])));
  const moved = graph.arrows.map((arrow) => ({
    ...arrow,
    from: gridIds.get(arrow.from) ?? arrow.from,
    to: gridIds.get(arrow.to) ?? arrow.to,
  }));
  const arrows = [...groupBy(moved, ({ kind, from, to }) => arrowId(kind, from, to))].flatMap(
    ([id, bundle]): Arrow[] => {
      const [first] = bundle;
      if (!first || bundle.length === 1) return bundle;
      const label = sharedLabel(bundle) ?? plural(bundle.length, first.kind === 'binding' ? 'binding' : 'key');
      const title = [...new Set(bundle.map((arrow) => arrow.title))].join('\n');
      return [{ ...first, id, label, labelWidth: widthOfLabel(label), title, parts: bundle.map((arrow) => arrow.id) }];
    },
  );
  return { boxes: [...graph.boxes.filter(({ id }) => !gridIds.has(id)), ...grids], arrows, grids };
}
