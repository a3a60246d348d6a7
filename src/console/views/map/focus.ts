import type { ObjectKind, Topology, TopologyNode } from '../../lib/api.ts';
import { DEFAULT_EXCHANGE } from '../../lib/paths.ts';
import { href, param } from '../../lib/router.ts';

/** The object that the map is drawn around. */
export interface Focus {
  readonly kind: ObjectKind;
  readonly name: string;
}

/** Moves the map, or without a focus shows all of it, and keeps the trace. */
export function focusHref(focus?: Focus): string {
  const trace = { from: param('from'), key: param('key'), headers: param('headers') };
  return href(['map'], { ...trace, ...(focus && { [focus.kind]: focus.name || DEFAULT_EXCHANGE }) });
}

export function focusInUrl(): Focus | undefined {
  const kind = (['queue', 'exchange'] as const).find((each) => param(each));
  return kind && { kind, name: param(kind) };
}

/** The exchange from which most leaves: the likeliest place for a publisher. */
export function busiestExchange({ nodes, edges }: Topology): TopologyNode | undefined {
  const fanOut = new Map<string, number>();
  for (const { source, source_type } of edges) {
    if (source_type === 'exchange') fanOut.set(source, (fanOut.get(source) ?? 0) + 1);
  }
  const exchanges = nodes.filter(({ kind, missing }) => kind === 'exchange' && !missing);
  return exchanges.sort((a, b) => (fanOut.get(b.name) ?? 0) - (fanOut.get(a.name) ?? 0))[0];
}
