import type { VNode } from 'preact';
import type { PublishResult } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { Badge } from '../../ui/badge.tsx';
import { ObjectLink } from '../../ui/cells.tsx';
import { Notice } from '../../ui/notice.tsx';

const OUTCOMES = {
  took: ['good', 'It has the message.'],
  refused: ['danger', 'It is full.'],
  duplicate: ['warning', 'It knows the deduplication header, and dropped the message.'],
} as const;

export interface Published extends PublishResult {
  /** A queue refused it, which may be one that the user is not shown. */
  readonly isRefused: boolean;
  /** It was a cancellation, sent to a delayed exchange. */
  readonly cancels: boolean;
}

export const hiddenQueues = (hidden: number): string => `${plural(hidden, 'queue')} that you may not read`;

function sentencesOf({
  routed,
  delayed,
  duplicate,
  outcomes = [],
  hidden = 0,
  isRefused,
  cancels,
}: Published): string[] {
  if (!routed) return [cancels ? 'No message with that id was pending.' : 'It reached no queue, and was dropped.'];
  const took = outcomes.filter(({ outcome }) => outcome === 'took').length;
  const isRefusalHidden = isRefused && !outcomes.some(({ outcome }) => outcome === 'refused');
  const sentences = [
    cancels && 'The pending messages with that id were cancelled.',
    delayed && 'It waits in a delayed exchange, and is routed when it is due.',
    duplicate && 'A deduplicating exchange knows its header, and dropped it.',
    outcomes.length > 0 &&
      `${took < outcomes.length ? `${count(took)} of ` : ''}${plural(outcomes.length, 'queue')} took it.`,
    hidden > 0 && `It was routed to ${hiddenQueues(hidden)}${isRefusalHidden ? ', and refused there' : ''}.`,
  ].filter((sentence) => typeof sentence === 'string');
  return sentences.length > 0 ? sentences : ['It went straight to a client that waits for a reply.'];
}

/** What became of a message that was published, queue by queue. */
export function PublishOutcome({ vhost, published }: { vhost: string; published: Published }): VNode {
  const { routed, isRefused, duplicate, outcomes = [] } = published;
  const isWhole = routed && !isRefused && !duplicate && outcomes.every(({ outcome }) => outcome === 'took');
  return (
    <Notice tone={isWhole ? 'good' : 'warning'}>
      <p>{sentencesOf(published).join(' ')}</p>
      <ul aria-label="Queues">
        {outcomes.map(({ queue, outcome }) => (
          <li key={queue}>
            <ObjectLink kind="queue" vhost={vhost} name={queue} />{' '}
            <Badge tone={OUTCOMES[outcome][0]} hint={OUTCOMES[outcome][1]}>
              {outcome}
            </Badge>
          </li>
        ))}
      </ul>
    </Notice>
  );
}
