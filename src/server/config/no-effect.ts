/** Says why a key or a variable that is neither honoured nor refused has no effect. The first row that matches counts. */
type Reasons = readonly (readonly [names: RegExp, why: string])[];

const ERLANG = "it sets up Erlang's runtime, which Leveret does not use";
const CLUSTER = "it is for RabbitMQ's own clustering; Leveret's nodes share a PostgreSQL database (--store)";
const STORAGE = "it tunes RabbitMQ's storage, which Leveret does not use";

const KEY_REASONS: Reasons = [
  [/^(erlang|kernel|distribution|sysmon_handler|credentials_obfuscation|sasl|os_mon)[._]/, ERLANG],
  [
    /^(distributed_cookie|net_ticktime|hipe_compile|default_worker_pool_size|ssl_apps|channel_\w+(timeout|interval))$/,
    ERLANG,
  ],
  [
    /(^|\.)(background_gc_|delegate_count|num_acceptors\.|num_(tcp|ssl)_acceptors|bypass_pem_cache|\w*gc_threshold)/,
    ERLANG,
  ],
  [/^(vhost_(restart_strategy|process_)|tracking_execution_timeout|credit_flow_|dead_letter_worker_)/, ERLANG],
  [
    /^(cluster_(formation|partition_handling|keepalive)|autoheal_|aws\.|raft\.|ra\.|aten\.|quorum_|mirroring_)/,
    CLUSTER,
  ],
  [/^(queue_(leader|master)_locator|management\.restrictions\.quorum|default_policies\..*\.ha_)/, CLUSTER],
  [
    /^(mnesia|osiris\.|metadata_store\.|khepri_|(default_policies\..*)?classic_queue|queue_index_|(msg|message)_store_|fhc_|backing_queue_)/,
    STORAGE,
  ],
  [/^(lazy_queue_|vm_memory_high_watermark_paging_ratio$)|(^|\.)data_dir$/, STORAGE],
  [
    /^(vm_memory_calculation_strategy|memory_monitor_interval|disk_monitor_)/,
    'Leveret measures memory and disk its own way',
  ],
  [/^(session_max_per_connection|link_max_per_session|amqp1_0\.)/, 'it is for AMQP 1.0, which Leveret does not speak'],
  [/^log\.(syslog|journald|exchange)/, 'Leveret logs to standard output; pass the log on from there'],
  [
    /^(log\.|lager\.|log_levels|management\.http_log_dir)|\.log_(alert|level)$/,
    'Leveret has one log, in one of two fixed formats',
  ],
  [
    /^(collect_statistics|management_agent\.|management\.(rates_mode|sample_ret|disable_\w*stats|enable_queue_t|\w*db_cache))/,
    'Leveret always keeps its statistics, at a fixed interval',
  ],
  [/^prometheus\.(return_per_object_metrics|filter_aggregated)/, 'the metrics always have a series for each queue'],
  [/^(management|prometheus)\.(tcp|ssl|listener)\.(?!listener$)/, "it tunes Erlang's HTTP server"],
  [/(^|\.)tcp_listen_options/, "Leveret leaves that to the system's own tuning of sockets"],
  [
    /^(product[._]|motd_file$|server_properties|license_line$)/,
    "clients switch behaviour on the broker's identity, so it is fixed",
  ],
  [/^runtime_parameters\.limits\./, 'Leveret does not limit the number of shovels or upstreams'],
  [/^message_interceptors\./, 'Leveret has only the interceptors set_header_timestamp and set_header_routing_node'],
  [/^exchange_types\./, 'every exchange type is always on'],
  [/^nodename$/, 'RABBITMQ_NODENAME names the node'],
  [/^auth_cache\.cache_module/, 'Leveret has one kind of cache'],
  [/^auth_http\.connection_timeout$/, 'auth_http.request_timeout covers the connecting too'],
  [/^auth_ldap\.idle_timeout$/, 'Leveret keeps no idle connection to a directory'],
  [/^auth_ldap\.anon_auth$/, 'Leveret lets nobody in by an anonymous bind'],
  [/\.resource_server_type$/, 'Leveret reads rights from scopes, and grants none from authorization_details'],
  [/^auth_ldap\.log$/, 'each refusal is logged with its cause; see also leveretctl try_login'],
  [/^auth_.*hostname_verification$/, "a provider's name is always checked, and wildcards count"],
  [
    /^auth_.*\.(fail_if_no_peer_cert|honor_\w+|reuse_sessions|\w+_renegotiat\w+)$/,
    'it makes no difference to a client',
  ],
  [/^reverse_dns_lookups$/, 'Leveret shows clients by their addresses'],
  [/^trace_vhosts|^tracing\./, "tracing is a vhost's own setting (leveretctl trace_on), and writes no files"],
  [/^deprecated_features\./, 'Leveret does not withdraw what RabbitMQ has deprecated'],
  [/^definitions\.(hashing[._]algorithm|tls\.)/, 'it makes no difference to what is imported'],
  [/^management\.require_auth_for_api_reference$/, "the API's reference always needs a login"],
  [/^(web_)?(mqtt|stomp)[._]/, "it tunes RabbitMQ's own way of serving that protocol"],
  [/^stream[._]/, 'Leveret lacks what it tunes'],
  [/^ssl\.versions\b/, "Erlang does not read it either; ssl_options.versions sets a listener's versions"],
  [/^shovel\.shovels\./, 'this shovel does not run, since rabbitmq_shovel is not among the enabled plugins'],
  [/^(\w+_)?(shovel|federation|event_exchange)\./, "it tunes RabbitMQ's own way of running links"],
];

const VARIABLE_REASONS: Reasons = [
  [/^RABBITMQ_(ERLANG_COOKIE(_FILE)?|DIST_PORT|USE_LONGNAME|DISTRIBUTION_BUFFER_SIZE|CTL_DIST_PORT_M..)$/, CLUSTER],
  [
    /^RABBITMQ_(ALLOW_INPUT|BOOT_MODULE|CTL_ERL_ARGS|DBG|DEFAULT_ALLOC_ARGS|HIPE_COMPILE|IGNORE_SIGINT|IO_THREAD_POOL_SIZE)$/,
    ERLANG,
  ],
  [/^RABBITMQ_(MAX_NUMBER_OF_\w+|NODE_ONLY|SCHEDULER_\w+|SERVER_CODE_PATH|HOME|BASE|PLUGINS_(EXPAND_)?DIR)$/, ERLANG],
  [/^RABBITMQ_((SASL_)?LOGS|LOG_BASE|UPGRADE_LOG)$/, 'Leveret always logs to standard output'],
  [/^RABBITMQ_LOG$/, 'the level of the log comes from LEVERET_LOG_LEVEL or log.console.level'],
  [/^RABBITMQ_KEEP_PID_FILE_ON_EXIT$/, 'Leveret always removes that file when it exits'],
  [/^RABBITMQ_(QUORUM|STREAM)_DIR$/, 'Leveret keeps all data in one folder'],
  [/^RABBITMQ_FEATURE_FLAGS(_FILE)?$/, 'Leveret has no feature to switch on'],
  [/^RABBITMQ_(PRODUCT_\w+|MOTD_FILE)$/, "clients switch behaviour on the broker's identity, so it is fixed"],
  [/^RABBITMQ_MAX_OPEN_FILES$/, 'Node.js raises the limit of open files as far as it may'],
  [/^RABBITMQ_VM_MEMORY_HIGH_WATERMARK$/, 'RabbitMQ 4.2 does not read it either; use vm_memory_high_watermark.*'],
  [/^RABBITMQ_(USER(NAME)?|PASS(WORD)?|VHOST)$/, 'the first user comes from RABBITMQ_DEFAULT_USER, _PASS and _VHOST'],
];

const reasonIn = (reasons: Reasons, name: string): string | undefined =>
  reasons.find(([names]) => names.test(name))?.[1];

/** Undefined for a key that RabbitMQ does not have. */
export const whyKeyHasNoEffect = (key: string): string | undefined => reasonIn(KEY_REASONS, key.toLowerCase());

/** Undefined for any other variable, since programs keep their own under these names too. */
export const whyVariableHasNoEffect = (name: string): string | undefined => reasonIn(VARIABLE_REASONS, name);
