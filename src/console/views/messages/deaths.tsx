import type { VNode } from 'preact';
import type { Message, Table } from '../../lib/api.ts';
import { dateTime } from '../../lib/format.ts';
import { visible } from '../../lib/names.ts';
import { ObjectLink } from '../../ui/cells.tsx';

export interface Death {
  readonly queue: string;
  readonly reason: string;
  readonly count: number;
  readonly atMs: number | undefined;
}

/** The reasons of `x-death`, in words. */
export const DEATH_REASONS = new Map([
  ['expired', 'Expired'],
  ['rejected', 'Rejected'],
  ['maxlen', 'Overflowed'],
  ['delivery_limit', 'Out of retries'],
]);

export const reasonText = ({ reason }: Death): string => DEATH_REASONS.get(reason) ?? reason;

/** A message's deaths, the latest first. Any publisher can write `x-death`, so nothing about it is assumed. */
export function deathsOf({ properties }: Pick<Message, 'properties'>): Death[] {
  const header = properties.headers?.['x-death'];
  return (Array.isArray(header) ? header : []).flatMap((entry: Table | null) => {
    const { queue, reason, count, time } = entry ?? {};
    if (typeof queue !== 'string' || typeof reason !== 'string') return [];
    const atMs = typeof time === 'number' ? time * 1000 : undefined;
    return { queue, reason, count: typeof count === 'number' ? count : 1, atMs };
  });
}

export function DeathTimeline({ vhost, queue, deaths }: { vhost: string; queue: string; deaths: Death[] }): VNode {
  return (
    <ol class="timeline" aria-label="Death history">
      {deaths.toReversed().map((death, index) => (
        <li key={index} data-tone="danger">
          {reasonText(death)} in <ObjectLink kind="queue" vhost={vhost} name={death.queue} />
          {death.count > 1 && `, ${death.count} times`}
          {death.atMs !== undefined && <p class="muted">{dateTime(death.atMs)}</p>}
        </li>
      ))}
      <li data-tone="good">Now in {visible(queue)}</li>
    </ol>
  );
}
