import type { VNode } from 'preact';
import type { Queue, StreamInfo } from '../../lib/api.ts';
import { bytes, count, plural, relativeTime } from '../../lib/format.ts';
import { Stat, Stats } from '../../ui/layout.tsx';

const storedNote = (label: string, atMs: number | null): string | undefined =>
  atMs === null ? undefined : `${label} ${relativeTime(atMs)}`;

export function StreamTotals({ queue, stream }: { queue: Queue; stream: StreamInfo }): VNode {
  return (
    <Stats>
      <Stat label="Kept" note={bytes(stream.stored_bytes)}>
        {count(queue.messages)}
      </Stat>
      <Stat label="First offset" note={storedNote('stored', stream.first_stored_at)}>
        {count(stream.first_offset)}
      </Stat>
      <Stat label="Next offset" note={storedNote('last stored', stream.last_stored_at)}>
        {count(stream.next_offset)}
      </Stat>
      <Stat label="Missed" note={`by ${plural(stream.readers_overtaken, 'overtaken reader')}`}>
        {count(stream.messages_missed)}
      </Stat>
      <Stat label="Consumers">{count(queue.consumers)}</Stat>
      <Stat label="Type" note={`on ${queue.node}`}>
        {queue.type}
      </Stat>
    </Stats>
  );
}
