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
  'Leveret does not encrypt values of its configuration; use $(VARIABLE) or $(<file) there': `encode decode
    encrypt_conf_value decrypt_conf_value list_ciphers list_hashes`,
  'Leveret logs to standard output; read the log where that goes': 'log_tail log_tail_stream',
  'Leveret has no database of statistics': 'reset_stats_db',
  'Leveret does not measure that': 'message_size_stats',
  "the log names each failed login's source":
    'enable_auth_attempt_source_tracking disable_auth_attempt_source_tracking',
  'counters only rise, so that rates stay true': 'reset_node_auth_attempt_metrics',
  'a consistent-hash exchange has no ring; explain_route shows where a key goes': 'consistent_hash_exchange_ring_state',
  'bind a queue to amq.rabbitmq.event instead': 'consume_event_stream',
  '`leveret check-config` shows the variables that are used': 'os_env',
};

export const UNSUPPORTED_COMMANDS: readonly CtlCommand[] = Object.entries(REFUSALS).flatMap(([why, names]) =>
  names.split(/\s+/).map((name) => ({
    usage: name,
    help: `Not supported: ${why}`,
    run: () => Promise.reject(new CtlFailure('usage', `${name} is not supported: ${why}`)),
  })),
);
