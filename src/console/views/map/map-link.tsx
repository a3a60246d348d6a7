import { Waypoints } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ObjectKind } from '../../lib/api.ts';
import type { Named } from '../../lib/paths.ts';
import { href } from '../../lib/router.ts';

export function MapLink({ kind, vhost, name }: Named & { kind: ObjectKind }): VNode {
  return (
    <a class="button" href={href(['map'], { vhost, [kind]: name })}>
      <Waypoints />
      Show on map
    </a>
  );
}
