import type { VNode } from 'preact';
import logo from '../logo.svg';

export function Brand({ sizePx }: { sizePx: number }): VNode {
  return (
    <span class="brand">
      <img src={logo} alt="" width={sizePx} height={sizePx} />
      Leveret
    </span>
  );
}
