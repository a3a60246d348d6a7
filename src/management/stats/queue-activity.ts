/** Figures of a queue that are worked out when someone asks, so that no message pays for them. */
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { propertyOf } from '../../codec/properties.ts';
import type { Queue, QueuedMessage } from '../../queue/queue.ts';
import { QUEUE_TYPES } from '../../queue/queue-types.ts';
import { SAMPLE_INTERVAL_MS } from './history.ts';
import type { Statistics } from './statistics.ts';

const CAPACITY_SPAN_MS = 60_000;

/** The share of the last minute's samples in which no message waited for a consumer. A stream has none. */
export function consumerCapacityOf(queue: Queue, { queues }: Statistics): number | undefined {
  if (QUEUE_TYPES[queue.type].keepsMessages) return undefined;
  if (queue.consumers.size === 0) return 0;
  const readyCounts = queues.valuesOf(queue, 'messages_ready', CAPACITY_SPAN_MS);
  return readyCounts.filter((count) => count === 0).length / readyCounts.length;
}

/** In RabbitMQ's form. It is late by up to one interval between samples, and undefined for a queue in use. */
export function idleSinceOf(queue: Queue, { clock, context }: Vhost, { queues }: Statistics): string | undefined {
  if (queue.usedAtMs === undefined) return undefined;
  const idleMs = Math.min(clock.now() - queue.usedAtMs, queues.unchangedForMs(queue));
  if (idleMs < SAMPLE_INTERVAL_MS) return undefined;
  return new Date(context.networkClock.wallNow() - idleMs).toISOString().replace('Z', '+00:00');
}

/** The `timestamp` property of the first message, also if a consumer holds it. It may have to be read from the disk. */
export async function headTimestampOf(queue: Queue): Promise<number | null> {
  let timestamp: number | null = null;
  if (QUEUE_TYPES[queue.type].keepsMessages || queue.stats().messages === 0) return timestamp;
  const visit = ({ message }: QueuedMessage): boolean => {
    timestamp = propertyOf(message, 'timestamp') ?? null;
    return false;
  };
  await queue.browse(0, visit, { unacked: true, isScan: true });
  return timestamp;
}
