import { CircleAlert, CircleCheck, Info, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import type { Tone } from './badge.tsx';

const ICONS = { neutral: Info, info: Info, good: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  const Icon = ICONS[tone];
  return (
    <div class="notice" data-tone={tone} role={tone === 'danger' ? 'alert' : 'status'}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

/** Stands where a list would, and says what to do next. */
export function Empty({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h3>{title}</h3>
      <p>{children}</p>
    </div>
  );
}
