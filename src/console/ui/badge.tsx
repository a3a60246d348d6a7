import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';

export type Tone = 'neutral' | 'good' | 'info' | 'warning' | 'danger';

/** The widest tooltip and a margin. */
const TOOLTIP_ROOM_PX = 270;

/** Explains its content on hover or touch. The tooltip is fixed, since a scrolling table would clip it. */
function Hint({ text, children }: { text: string; children: ComponentChildren }): VNode {
  const [anchor, setAnchor] = useState<DOMRect>();
  return (
    <span
      class="hint"
      role="note"
      aria-label={text}
      onMouseEnter={(event) => setAnchor(event.currentTarget.getBoundingClientRect())}
      onMouseLeave={() => setAnchor(undefined)}
    >
      {children}
      {anchor && (
        <span
          class="tooltip"
          role="tooltip"
          style={{ top: `${anchor.top}px`, left: `${Math.min(anchor.left, innerWidth - TOOLTIP_ROOM_PX)}px` }}
        >
          {text}
        </span>
      )}
    </span>
  );
}

interface BadgeProps {
  readonly tone?: Tone;
  readonly hint?: string;
  readonly children: ComponentChildren;
}

export function Badge({ tone = 'neutral', hint, children }: BadgeProps): VNode {
  const badge = (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
  return hint ? <Hint text={hint}>{badge}</Hint> : badge;
}

export function Status({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <span class="status" data-tone={tone}>
      {children}
    </span>
  );
}
