/** The process's memory, under the names of RabbitMQ's breakdown, all of which its clients require. */
import type { RequestContext } from '../../api/request-context.ts';

/** Kinds of Erlang processes and tables, in which Leveret holds nothing. */
const ERLANG_KINDS = [
  ...['connection_readers', 'connection_writers', 'connection_channels', 'connection_other', 'queue_procs'],
  ...['quorum_queue_procs', 'quorum_queue_dlx_procs', 'stream_queue_procs', 'stream_queue_replica_reader_procs'],
  ...['stream_queue_coordinator_procs', 'plugins', 'metadata_store', 'metrics', 'mgmt_db', 'mnesia', 'quorum_ets'],
  ...['metadata_store_ets', 'other_ets', 'msg_index', 'code', 'atom', 'reserved_unallocated'],
];

export interface MemoryBreakdown {
  readonly bytes: Readonly<Record<string, number>>;
  /** What the memory alarm watches. */
  readonly totalBytes: number;
}

export function measureMemory({ broker }: RequestContext): MemoryBreakdown {
  const { heapUsed, heapTotal, external } = process.memoryUsage();
  const totalBytes = broker.resources.memoryUsedBytes;
  return {
    totalBytes,
    bytes: {
      ...Object.fromEntries(ERLANG_KINDS.map((kind) => [kind, 0])),
      other_proc: heapUsed,
      binary: external,
      allocated_unused: heapTotal - heapUsed,
      other_system: Math.max(0, totalBytes - heapTotal - external),
    },
  };
}

export const inBytes = ({ bytes, totalBytes }: MemoryBreakdown): object => ({
  ...bytes,
  strategy: 'rss',
  total: { rss: totalBytes, allocated: totalBytes, erlang: totalBytes },
});

export const inPercent = ({ bytes, totalBytes }: MemoryBreakdown): object => ({
  total: 100,
  ...Object.fromEntries(Object.entries(bytes).map(([kind, size]) => [kind, Math.round((100 * size) / totalBytes)])),
});
