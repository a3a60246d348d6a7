/** The settings in force, as RabbitMQ's application `rabbit` names them. Passwords are left out. */
import { formatTerm, type Term } from '../../../base/erlang-terms.ts';
import type { RequestContext } from '../../api/request-context.ts';

const atom = (name: string): Term => ({ atom: name });
const orUndefined = (ms: number): Term => (ms === Number.MAX_SAFE_INTEGER ? atom('undefined') : ms);

/** Each value is the text of an Erlang term. */
export function environmentOf({ broker, control }: RequestContext): Record<string, string> {
  const { settings } = broker.context;
  const listeners = (wanted: string): Term =>
    control.listeners().flatMap(({ protocol, host, port }) => (protocol === wanted ? { tuple: [host, port] } : []));
  const terms: Record<string, Term> = {
    auth_mechanisms: settings.authMechanisms.map(atom),
    channel_max: settings.channelMax,
    cluster_name: broker.clusterName,
    connection_max: settings.maxConnections,
    consumer_timeout: orUndefined(settings.consumerTimeoutMs),
    default_queue_type: settings.defaultQueueType,
    default_user: settings.defaultUser,
    default_vhost: settings.defaultVhost,
    disk_free_limit: broker.resources.diskFreeLimitBytes,
    frame_max: settings.frameMaxBytes,
    handshake_timeout: settings.handshakeTimeoutMs,
    heartbeat: settings.heartbeatSeconds,
    loopback_users: [...settings.loopbackUsers],
    max_message_size: settings.maxMessageBytes,
    ssl_listeners: listeners('amqp/ssl'),
    tcp_listeners: listeners('amqp'),
    vm_memory_high_watermark: { tuple: [atom('absolute'), broker.resources.memoryLimitBytes] },
  };
  return Object.fromEntries(Object.entries(terms).map(([key, term]) => [key, formatTerm(term)]));
}
