import type { VNode } from 'preact';
import { count } from '../../lib/format.ts';
import { Stat } from '../../ui/layout.tsx';

/** Most brokers never park a message, so the figure appears only with the first. */
export function ParkedStat({ of: { messages_parked: parked } }: { of: { messages_parked: number } }): VNode | null {
  if (parked === 0) return null;
  return (
    <Stat label="Parked" note="until replayed">
      {count(parked)}
    </Stat>
  );
}
