/** RabbitMQ's plugins whose work is built in. Leveret loads none, but RabbitMQ's list of them switches some on. */
export interface Plugin {
  readonly work: string;
  /** The protocols of its listeners. It runs while one of them is open. A plugin without a listener always runs. */
  readonly protocols?: readonly string[];
}

export const PLUGINS: Readonly<Record<string, Plugin>> = {
  leveret_web_amqp: {
    work: 'AMQP over WebSocket on the management port',
    protocols: ['http/web-amqp', 'https/web-amqp'],
  },
  rabbitmq_auth_backend_cache: { work: 'A cache for the answers of a backend' },
  rabbitmq_auth_backend_http: { work: 'Logins that a web service checks' },
  rabbitmq_auth_backend_ldap: { work: 'Logins that a directory checks' },
  rabbitmq_auth_backend_oauth2: { work: 'Logins by token' },
  rabbitmq_auth_mechanism_ssl: { work: 'Logins by certificate' },
  rabbitmq_consistent_hash_exchange: { work: 'The exchange type x-consistent-hash' },
  rabbitmq_delayed_message_exchange: { work: 'The exchange type x-delayed-message' },
  rabbitmq_event_exchange: { work: 'The exchange amq.rabbitmq.event' },
  rabbitmq_federation: { work: 'Federated exchanges and queues' },
  rabbitmq_federation_management: { work: 'Federation in the console and the HTTP API' },
  rabbitmq_management: { work: 'The console and the HTTP API', protocols: ['http', 'https'] },
  rabbitmq_management_agent: { work: 'Statistics for the HTTP API' },
  rabbitmq_message_deduplication: { work: 'Deduplication of messages' },
  rabbitmq_mqtt: { work: 'MQTT', protocols: ['mqtt', 'mqtt/ssl'] },
  rabbitmq_prometheus: { work: 'A port for metrics', protocols: ['http/prometheus', 'https/prometheus'] },
  rabbitmq_stomp: { work: 'STOMP', protocols: ['stomp', 'stomp/ssl'] },
  rabbitmq_random_exchange: { work: 'The exchange type x-random' },
  rabbitmq_recent_history_exchange: { work: 'The exchange type x-recent-history' },
  rabbitmq_shovel: { work: 'Dynamic shovels' },
  rabbitmq_shovel_management: { work: 'Shovels in the console and the HTTP API' },
  rabbitmq_web_dispatch: { work: 'The HTTP server' },
  rabbitmq_web_mqtt: { work: 'MQTT over WebSocket', protocols: ['http/web-mqtt', 'https/web-mqtt'] },
  rabbitmq_web_stomp: { work: 'STOMP over WebSocket', protocols: ['http/web-stomp', 'https/web-stomp'] },
};

export const BUILT_IN_PLUGINS: readonly string[] = Object.keys(PLUGINS).sort();

/** A plugin that matches also enables the one that the replacement names. */
const DEPENDENCIES: readonly (readonly [RegExp, string])[] = [
  [/^(rabbitmq_web_\w+)_examples$/, '$1'],
  [/^rabbitmq_web_(mqtt|stomp)(_examples)?$/, 'rabbitmq_$1'],
  [/^(rabbitmq_\w+)_(management|prometheus)$/, '$1'],
  [/^rabbitmq_\w+_(management|prometheus)$/, 'rabbitmq_$1'],
  [/^(rabbitmq_(top|tracing)|leveret_web_amqp)$/, 'rabbitmq_management'],
];

export function withDependencies(names: readonly string[]): string[] {
  const implied = names.flatMap((name) => DEPENDENCIES.map(([plugin, needed]) => name.replace(plugin, needed)));
  return [...new Set([...names, ...implied])];
}

/** True unless the list of plugins, or a port's key, decides whether it runs. */
export function alwaysRuns(name: string): boolean {
  const plugin = PLUGINS[name];
  return plugin !== undefined && !plugin.protocols;
}

export function runningPlugins(openProtocols: readonly string[]): string[] {
  return BUILT_IN_PLUGINS.filter(
    (name) => PLUGINS[name]?.protocols?.some((each) => openProtocols.includes(each)) ?? true,
  );
}
