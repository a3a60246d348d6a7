/** Lists leave out vhosts that are down, and what the user may not see. These say so, lest a gap pass for an absence. */
import type { ComponentChildren, VNode } from 'preact';
import { hasTag, vhostNames, vhostStates } from '../lib/access.ts';
import { plural } from '../lib/format.ts';
import { say } from '../lib/names.ts';
import { vhostScope } from '../lib/router.ts';
import { Empty, Notice } from './notice.tsx';

function downInScope(): string | undefined {
  const [first, ...others] = (vhostStates.value ?? []).filter(
    ({ name, cluster_state }) =>
      (vhostScope.value || name) === name && !Object.values(cluster_state).includes('running'),
  );
  if (!first) return undefined;
  return others.length === 0 ? say`Vhost ${first.name} is down` : `${plural(others.length + 1, 'vhost')} are down`;
}

export function DownVhosts(): VNode | null {
  const down = downInScope();
  if (!down) return null;
  return (
    <Notice tone="warning">
      <strong>{down}.</strong> Lists and totals leave out a vhost while no node serves it.
    </Notice>
  );
}

/** An empty list of what vhosts hold. */
export function EmptyInScope({ title, children }: { title: string; children: ComponentChildren }): VNode | null {
  if (!vhostStates.value) return null;
  const down = downInScope();
  if (down) return <Empty title={down}>What a vhost holds is listed only while a node serves it.</Empty>;
  if (vhostNames.value.length === 0 && !hasTag('administrator')) {
    return <Empty title="You have access to no vhost">Ask an administrator for a permission in one.</Empty>;
  }
  if (vhostScope.value || hasTag('administrator')) return <Empty title={title}>{children}</Empty>;
  return <Empty title={`${title} in your vhosts`}>{children}</Empty>;
}
