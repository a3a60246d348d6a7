import type { Vhost } from '../../../broker/vhost/vhost.ts';
import type { Place } from '../../../queue/stream/places.ts';
import { StreamQueue } from '../../../queue/stream/stream-queue.ts';
import type { StreamInfo, StreamPlace } from '../../api-types.ts';

const RABBITMQ_SEGMENT_BYTES = 500_000_000;

export const streamsIn = ({ topology }: Vhost): StreamQueue[] =>
  [...topology.queues.values()].filter((queue) => queue instanceof StreamQueue);

export function describeStream({ log, readers }: StreamQueue, { clock }: Vhost): StreamInfo {
  const { first, end, count } = log;
  return {
    first_offset: first.offset,
    next_offset: end.offset,
    first_stored_at: count > 0 ? first.atMs + clock.wallOffsetMs : null,
    last_stored_at: count > 0 ? end.atMs + clock.wallOffsetMs : null,
    stored_bytes: log.storedBytes,
    readers_overtaken: readers.overtakings.count,
    messages_missed: readers.overtakings.messages,
  };
}

export const segmentCountOf = ({ log, settings }: StreamQueue): number =>
  1 + Math.floor(log.storedBytes / (settings.segmentSizeBytes || RABBITMQ_SEGMENT_BYTES));

export function describePlace(place: Place, { name: stream, log }: StreamQueue, vhost: Vhost): StreamPlace {
  const { kind, name, offset, consumerCount: consumers } = place;
  const lag = Math.max(0, log.end.offset - Math.max(offset, log.first.offset));
  const missed = Math.max(0, log.first.offset - offset);
  return { vhost: vhost.name, stream, kind, name, offset, lag, messages_missed: missed, consumers };
}

export function* placesOf(stream: StreamQueue, vhost: Vhost): Generator<StreamPlace> {
  for (const place of stream.readers.places.list()) yield describePlace(place, stream, vhost);
}
