import type { ComponentChildren, VNode } from 'preact';
import type { Vhost } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { vhostScope } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty } from '../../ui/notice.tsx';

type VhostState = Pick<Vhost, 'name' | 'cluster_state'>;

const isDownInScope = ({ name, cluster_state }: VhostState): boolean =>
  (vhostScope.value || name) === name && !Object.values(cluster_state).includes('running');

/** Lists leave out the vhosts that no node serves, so an empty one need not mean that there are no queues. */
export function NoQueues({ children }: { children: ComponentChildren }): VNode {
  return (
    <Loaded resource={useResource<VhostState[]>('vhosts?columns=name,cluster_state')}>
      {(vhosts) => {
        const [first, ...others] = vhosts.filter(isDownInScope);
        if (!first) return <Empty title="No queues yet">{children}</Empty>;
        const subject = others.length === 0 ? `Vhost ${first.name} is` : `${plural(others.length + 1, 'vhost')} are`;
        return (
          <Empty title={`${subject} down`}>A vhost's queues are listed and counted only while a node serves it.</Empty>
        );
      }}
    </Loaded>
  );
}
