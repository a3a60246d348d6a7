import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, Connection, Consumer } from '../../management/api-types.ts';
import { type ApiClient, path } from './api-client.ts';
import { type Context, type CtlCommand, countOption, noVhost } from './command.ts';
import { listing } from './listing.ts';

/** A header holds ASCII only, and the broker unescapes this one. */
const reasonHeader = (reason: string): Record<string, string> => ({
  'x-reason': reason.replace(/[^ -~]|%/gu, encodeURIComponent),
});

const listConnections = (api: ApiClient): Promise<Connection[]> => api.get('/connections');

async function closeEach(context: Context, connections: readonly Connection[], reason: string): Promise<void> {
  const { api, out } = context;
  const delayMs = countOption(context, 'per-connection-delay', 0);
  for (const { name } of connections) {
    await api.send('DELETE', path`/connections/${name}`, { headers: reasonHeader(reason), allowMissing: true });
    if (delayMs) await sleep(delayMs);
  }
  out.result(`Closed ${connections.length} connections`);
}

const CONNECTION_COLUMNS = [
  ...['name', 'node', 'vhost', 'host', 'port', 'ssl', 'auth_mechanism', 'protocol', 'client_properties'],
  ...['channels', 'channel_max', 'frame_max', 'timeout', 'connected_at', 'recv_oct', 'send_oct', 'send_pend'],
  ...['ssl_protocol', 'ssl_cipher', 'peer_cert_subject', 'peer_cert_issuer', 'peer_cert_validity'],
  // Leveret does not measure these. They stay empty, so that a script that names them still runs.
  ...['recv_cnt', 'send_cnt', 'ssl_hash', 'ssl_key_exchange', 'container_id'],
];

function protocolConnections(protocol: 'MQTT' | 'STOMP', isWeb: boolean): CtlCommand {
  const title = isWeb ? `Web ${protocol}` : protocol;
  const nameOf = ({ name }: Connection): string => name;
  const own: Record<string, (connection: Connection) => unknown> =
    protocol === 'MQTT'
      ? { client_id: ({ client_properties }) => client_properties.client_id }
      : {
          session_id: () => undefined,
          version: (connection) => connection.protocol.split(' ').at(-1),
          auth_login: ({ user }) => user,
        };
  return listing<Connection>({
    usage: `list_${title.toLowerCase().replace(' ', '_')}_connections`,
    help: `List ${title} connections`,
    banner: () => `Listing ${title} connections ...`,
    fetch: async ({ api }) => (await listConnections(api)).filter((each) => each.protocol.startsWith(title)),
    shown: [protocol === 'MQTT' ? 'client_id' : 'session_id', 'conn_name'],
    offered: ['user', 'peer_host', 'peer_port', ...CONNECTION_COLUMNS],
    derived: { pid: nameOf, conn_name: nameOf, connection: nameOf, connection_state: ({ state }) => state, ...own },
  });
}

// Where rabbitmqctl prints an Erlang process id, the name stands in, so `list_connections pid` feeds `close_connection`.
export const CONNECTION_COMMANDS: readonly CtlCommand[] = [
  listing<Connection>({
    usage: 'list_connections',
    help: 'List connections',
    banner: () => 'Listing connections ...',
    fetch: ({ api }) => listConnections(api),
    shown: ['user', 'peer_host', 'peer_port', 'state'],
    offered: CONNECTION_COLUMNS,
    derived: { pid: ({ name }) => name },
  }),
  ...(['MQTT', 'STOMP'] as const).flatMap((protocol) =>
    [false, true].map((isWeb) => protocolConnections(protocol, isWeb)),
  ),
  listing<Channel>({
    usage: 'list_channels',
    help: 'List channels',
    banner: () => 'Listing channels ...',
    fetch: ({ api }) => api.get('/channels'),
    shown: ['pid', 'user', 'consumer_count', 'messages_unacknowledged'],
    offered: [
      ...['name', 'number', 'vhost', 'confirm', 'transactional', 'prefetch_count', 'global_prefetch_count'],
      ...['messages_unconfirmed', 'messages_uncommitted', 'acks_uncommitted'],
    ],
    derived: { pid: ({ name }) => name, connection: ({ connection_details }) => connection_details.name },
  }),
  listing<Consumer>({
    usage: 'list_consumers',
    help: "List a vhost's consumers",
    banner: ({ vhost }) => `Listing consumers in vhost ${vhost} ...`,
    fetch: ({ api, vhost }) => api.get(path`/consumers/${vhost}`, { refusals: noVhost(vhost) }),
    shown: ['queue_name', 'channel_pid', 'consumer_tag', 'ack_required', 'prefetch_count', 'active', 'arguments'],
    offered: ['exclusive', 'activity_status'],
    derived: { queue_name: ({ queue }) => queue.name, channel_pid: ({ channel_details }) => channel_details.name },
  }),
  {
    usage: 'close_connection <name> <reason>',
    help: 'Close a connection, by its name or pid in list_connections',
    async run({ api, out }, name, reason) {
      out.banner(`Closing connection ${name}, reason: ${reason}...`);
      const refusals = { 404: `No connection '${name}'` };
      await api.send('DELETE', path`/connections/${name}`, { headers: reasonHeader(reason), refusals });
    },
  },
  {
    usage: 'close_all_connections <reason>',
    help: "Close a vhost's connections",
    options: {
      '--global': 'Those of every vhost',
      '--limit <count>': 'At most this many',
      '--per-connection-delay <ms>': 'Wait this long after each',
    },
    async run(context, reason) {
      const { api, out, vhost, option } = context;
      const count = countOption(context, 'limit', 0);
      out.banner(`Closing all connections${option('global') ? '' : ` in vhost ${vhost}`}, reason: ${reason}...`);
      const connections = option('global')
        ? await listConnections(api)
        : await api.get<Connection[]>(path`/vhosts/${vhost}/connections`, { refusals: noVhost(vhost) });
      await closeEach(context, connections.slice(0, count), reason);
    },
  },
  {
    usage: 'close_all_user_connections <username> <reason>',
    help: "Close a user's connections",
    async run(context, user, reason) {
      context.out.banner(`Closing connections of user ${user}, reason: ${reason}...`);
      await closeEach(context, await context.api.get(path`/connections/username/${user}`), reason);
    },
  },
];
