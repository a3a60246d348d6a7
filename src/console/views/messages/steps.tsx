import type { VNode } from 'preact';
import type { ExplainStep } from '../../lib/api.ts';
import { visible } from '../../lib/names.ts';
import { ObjectLink } from '../../ui/cells.tsx';

const ARRIVAL = { publish: 'Published to', binding: 'Passed on to', alternate: 'Fell back to' };

/** The router's way through the exchanges, as a timeline. */
export function Steps({ vhost, steps }: { vhost: string; steps: readonly ExplainStep[] }): VNode {
  return (
    <ol class="timeline" aria-label="Routing steps">
      {steps.map(({ exchange, type, via, matched, reason }) => (
        <li key={exchange} data-tone={matched.length > 0 ? 'good' : 'warning'}>
          {ARRIVAL[via]} <ObjectLink kind="exchange" vhost={vhost} name={exchange} /> <span class="muted">{type}</span>
          {matched.map(({ destination, destination_type, routing_key }, index) => (
            <p key={index} class="muted">
              {routing_key ? <code>{visible(routing_key)}</code> : 'A binding'} matched, for the {destination_type}{' '}
              {visible(destination)}
            </p>
          ))}
          {reason && <p class="muted">{reason}</p>}
        </li>
      ))}
    </ol>
  );
}
