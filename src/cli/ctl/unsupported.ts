/** RabbitMQ's commands that Leveret refuses. Each says why, and what to use instead where there is something. */
import type { CtlCommand } from './command.ts';
import { CtlFailure } from './failure.ts';

const REFUSALS: Readonly<Record<string, string>> = {
  'nodes form a cluster by sharing a PostgreSQL database (--store), and leave it by stopping': `join_cluster
    forget_cluster_node change_cluster_node_type rename_cluster_node update_cluster_nodes force_boot
    force_standalone_khepri_boot discover_peers`,
  'a queue has no replicas or Raft log of its own; in a cluster, PostgreSQL holds its data': `add_member delete_member
    add_replica delete_replica grow shrink force_checkpoint reclaim_quorum_memory quorum_status stream_status
    restart_stream coordinator_status metadata_store_status schema_info`,
  "it is about Erlang's runtime, which Leveret does not use": `exec erlang_cookie_hash erlang_cookie_sources
    command_line_arguments maybe_stuck observer remote_shell runtime_thread_stats resolver_info`,
  'a consistent-hash exchange has no ring; explain_route shows where a key goes': 'consistent_hash_exchange_ring_state',
  'it is for the stream protocol, which Leveret does not speak; list_consumers and list_stream_places show the readers': `
    add_super_stream delete_super_stream list_stream_connections list_stream_consumer_groups list_stream_consumers
    list_stream_group_consumers list_stream_publishers list_stream_tracking activate_stream_consumer reset_offset`,
  'signing keys come from the configuration or from the provider': 'add_signing_key add_uaa_key',
  'Leveret trusts the authorities in cacertfile, and has no trust store':
    'list_trust_store_certificates refresh_trust_store',
};

export const UNSUPPORTED_COMMANDS: readonly CtlCommand[] = Object.entries(REFUSALS).flatMap(([why, names]) =>
  names
    .trim()
    .split(/\s+/)
    .map((name) => ({
      usage: name,
      help: `Not supported: ${why}`,
      run: () => Promise.reject(new CtlFailure('usage', `${name} is not supported: ${why}`)),
    })),
);
