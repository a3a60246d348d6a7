/**
 * A setting about logins, TLS, exposure or durability is honoured, or it stops the start. This file judges the keys and
 * variables that `SETTINGS` does not have. To honour one, add it there and take its row out here.
 */
import { relative } from 'node:path';
import type { ServeConfig } from './setting.ts';

interface Rule {
  readonly names: RegExp;
  /** Why the start stops. A rule without it says that the keys are safe to ignore. */
  readonly why?: string;
  /** The value asks for what Leveret does anyway. */
  readonly unless?: (text: string, config: ServeConfig) => boolean;
}

const is =
  (values: RegExp) =>
  (text: string): boolean =>
    values.test(text);
const OFF = is(/^(false|off|0|none)$/i);

const NO_PROTOCOL = 'Leveret does not speak that protocol';
const NO_DISCOVERY = 'this node would run alone; the nodes of a cluster find each other through --store';
const isClustered = (config: ServeConfig): boolean => config.store !== undefined;

const ONE_FOLDER: Omit<Rule, 'names'> = {
  why: 'Leveret keeps all data in one folder, which is not in that place; name it with LEVERET_DATA_DIR and remove this',
  unless: (text, { dataDir = '', store, inMemory }) =>
    Boolean(store || inMemory) || !relative(dataDir.replace(/leveret$/, ''), text).startsWith('..'),
};

/** The first rule that matches decides. */
const KEY_RULES: readonly Rule[] = [
  // Durability
  { names: /^(raft\.data_dir|stream\.data_dir|mnesia\.dir|data_dir)$/, ...ONE_FOLDER },
  {
    names: /^cluster_formation\.peer_discovery_backend$/,
    why: NO_DISCOVERY,
    unless: (text, config) => isClustered(config) || /classic/.test(text),
  },
  {
    names: /^cluster_formation\.classic_config\.nodes\.(?!1$)/,
    why: NO_DISCOVERY,
    unless: (_text, config) => isClustered(config),
  },
  { names: /^prevent_startup_if_node_was_reset$/, why: 'Leveret starts on an empty store too', unless: OFF },
  {
    names: /^(queue_types\.(classic|quorum|stream)\.enabled|deprecated_features\.permit\.transient_nonexcl_queues)$/,
    why: 'Leveret cannot keep clients from declaring such queues',
    unless: (text) => !OFF(text),
  },

  // Connections that Leveret never makes or accepts: Erlang's, peer discovery's and those of a remote log
  { names: /^(cluster_formation|distribution|erlang|kernel|log|lager|aws|sysmon_handler|credentials_obfuscation)\./ },
  { names: /^(distributed_cookie|credentials_obfuscation_\w+|ssl_apps\..*)$/ },

  // Many guides put this beside `ssl_options.versions`, but Erlang's own key is `protocol_version`
  { names: /^ssl\.versions\b/ },

  // A shovel whose plugin is off, and which may have any name
  { names: /^shovel\.shovels\./ },

  // Tuning, whose names only look like those below
  { names: /(^|\.)(num_acceptors\.\w+|num_(tcp|ssl)_acceptors|login_timeout|max_packet_size_\w+|advertised_\w+)$/ },
  { names: /\.(ssl|listener)\.(backlog|compress|max_keepalive|\w+_timeout|server\.\w+|cowboy_opts\.\w+)$/ },
  { names: /(ssl|tls|ssl_options|ssl_opts)\.(log_alert|log_level|bypass_pem_cache)$/ },
  { names: /^definitions\.(hashing[._]algorithm|tls\.(reuse_sessions?|secure_renegotiate|fail_if_no_peer_cert))$/ },
  { names: /^management\.(require_auth_for_api_reference|restrictions\.quorum_queue_replica.*)$/ },

  // Logins
  { names: /^auth_(cache\.cache_module.*|http\.connection_timeout|ldap\.(log|idle_timeout))$/ },
  { names: /^auth_.*[._](hostname_verification|fail_if_no_peer_cert|honor_\w+|reuse_sessions|\w+_renegotiat\w+)$/ },
  { names: /^auth_.*\.(crl_check|ssl_options)$/, why: 'Leveret checks no revocation list for a provider', unless: OFF },
  // These only grant more, so ignoring them lets nobody in.
  { names: /^auth_(ldap\.anon_auth|oauth2\.(.*\.)?resource_server_type)$/ },
  { names: /^management\.restrictions\./, why: 'Leveret cannot withhold that from administrators', unless: OFF },

  // TLS
  { names: /^(ssl_allow_poodle_attack|ssl_options|.*\.ssl_opts)$/, why: 'Leveret does not allow that', unless: OFF },
  { names: /^trust_store\./, why: 'Leveret trusts the authorities in cacertfile, and has no list of certificates' },
  { names: /^ssl_options\.crl_cache/, why: 'name a folder of revocation lists with ssl_options.crl_sources.1.path' },

  // Exposure
  { names: /(^|\.)proxy_protocol$/, why: 'Leveret does not read the PROXY protocol on that port', unless: OFF },
  { names: /^management\.cors\./, why: 'Leveret has only allow_origins and max_age', unless: OFF },
  { names: /^tcp_listen_options\.(ip|ifaddr|port|fd)$/, why: 'give the address and the port in listeners.tcp' },
  { names: /^stream\.(listeners|ssl|(tcp\.)?(port|ip|listener)\b)/, why: NO_PROTOCOL, unless: OFF },

  // The rest of these kinds, and misspellings of them
  {
    names:
      /ssl|tls|cert|cipher|crl|auth|login|pass|secret|user|permission|loopback|listener|definitions|(^|\.)(ip|port)$/,
    why: 'Leveret does not have this setting, and does not ignore one about logins, TLS or exposure',
  },
];

const VARIABLE_RULES: readonly Rule[] = [
  // Misspellings that would leave the password `guest`, or put the data elsewhere. Kubernetes sets the excepted names.
  {
    names: /^RABBITMQ_DEFAULT_P(ASS|WD)/,
    why: 'the password comes from RABBITMQ_DEFAULT_PASS, and would be "guest"',
    unless: (_text, { defaultPassword }) => defaultPassword !== undefined,
  },
  {
    names: /^LEVERET_(DATA|STOR)(?!.*_(PORT|SERVICE))/,
    why: 'the place of the data comes from LEVERET_DATA_DIR or LEVERET_STORE',
    unless: (text, config) => isClustered(config) || text === config.dataDir,
  },
  { names: /^RABBITMQ_(QUORUM|STREAM)_DIR$/, ...ONE_FOLDER },
  {
    names: /^RABBITMQ_(MANAGEMENT_)?SSL_(CACERTFILE|CERTFILE|KEYFILE|DEPTH|VERIFY|FAIL_IF_NO_PEER_CERT)$/,
    why: 'TLS is set up in rabbitmq.conf, with ssl_options.* and management.ssl.*',
  },
];

function refusalBy(rules: readonly Rule[], name: string, text: string, config: ServeConfig): string | undefined {
  const rule = rules.find(({ names }) => names.test(name));
  return rule?.unless?.(text, config) ? undefined : rule?.why;
}

/** Undefined for a key that is safe to ignore. The reason never quotes the value, which may be a secret. */
export const whyKeyIsRefused = (key: string, text: string, config: ServeConfig): string | undefined =>
  refusalBy(KEY_RULES, key.toLowerCase(), text, config);

export const asksForWhatLeveretDoes = (key: string, text: string, config: ServeConfig): boolean =>
  KEY_RULES.find(({ names }) => names.test(key.toLowerCase()))?.unless?.(text, config) === true;

export const whyVariableIsRefused = (variable: string, text: string, config: ServeConfig): string | undefined =>
  refusalBy(VARIABLE_RULES, variable, text, config);

/** The trust store acts without any key. Other plugins need a key for what matters here, or only add features. */
export const whyPluginIsRefused = (name: string): string | undefined =>
  name === 'rabbitmq_trust_store' ? 'Leveret trusts the authorities in cacertfile, and has no trust store' : undefined;
