import type { Binding, Exchange, Queue } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noObject, noVhost } from './command.ts';
import { listing } from './listing.ts';

/** The API reads the first message of each queue only if its field is named. */
function listQueues({ api, vhost, columns }: Context & { readonly columns: readonly string[] }): Promise<Queue[]> {
  const fields = [...columns, 'node', 'owner_pid_details'];
  return api.get(`${path`/queues/${vhost}`}?columns=${fields.join()}`, { refusals: noVhost(vhost) });
}

/** A vhost that answers has no queue that is down or stuck. */
async function noQueues({ api, vhost }: Context): Promise<Queue[]> {
  await api.get(path`/queues/${vhost}?page=1&page_size=1`, { refusals: noVhost(vhost) });
  return [];
}

export const TOPOLOGY_COMMANDS: readonly CtlCommand[] = [
  listing<Queue>({
    usage: 'list_queues',
    help: "List a vhost's queues",
    options: {
      '--online': 'No effect: the queues of a vhost are all online',
      '--offline': 'Alone, list none',
      '--local': 'No effect',
    },
    banner: ({ vhost }) => `Listing queues for vhost ${vhost} ...`,
    fetch: (context) =>
      context.option('offline') && !context.option('online') ? noQueues(context) : listQueues(context),
    shown: ['name', 'messages'],
    offered: [
      ...['type', 'state', 'durable', 'auto_delete', 'exclusive', 'arguments', 'consumers', 'exclusive_consumer_tag'],
      ...['policy', 'operator_policy', 'effective_policy_definition', 'oldest_message_age_ms'],
      ...['oldest_unacked_age_ms', 'messages_dead_lettered', 'messages_dropped'],
      ...['messages_ready', 'messages_unacknowledged', 'messages_waiting', 'messages_parked', 'messages_dlx'],
      ...['message_bytes', 'message_bytes_ready', 'message_bytes_unacknowledged'],
      ...['consumer_utilisation', 'consumer_capacity', 'head_message_timestamp', 'idle_since'],
      // Leveret does not measure these. They stay empty, so that a script that names them still runs.
      ...[
        'pid',
        'memory',
        'messages_ram',
        'messages_persistent',
        'exclusive_consumer_pid',
        'disk_reads',
        'disk_writes',
      ],
      ...['messages_ready_ram', 'messages_unacknowledged_ram', 'message_bytes_ram', 'message_bytes_persistent'],
    ],
    derived: {
      owner_pid: ({ owner_pid_details }) => owner_pid_details?.name,
      leader: ({ node }) => node,
      members: ({ node }) => [node],
      online: ({ node }) => [node],
    },
  }),
  listing<Queue>({
    usage: 'list_unresponsive_queues',
    help: 'List no queue if the vhost answers, and fail otherwise',
    options: { '--local': 'No effect', '--queue-timeout <seconds>': 'No effect' },
    banner: ({ vhost }) => `Listing unresponsive queues for vhost ${vhost} ...`,
    fetch: noQueues,
    shown: ['name'],
    offered: ['durable', 'auto_delete', 'arguments', 'pid', 'type'],
  }),
  listing<Exchange>({
    usage: 'list_exchanges',
    help: "List a vhost's exchanges",
    banner: ({ vhost }) => `Listing exchanges for vhost ${vhost} ...`,
    fetch: ({ api, vhost }) => api.get(path`/exchanges/${vhost}`, { refusals: noVhost(vhost) }),
    shown: ['name', 'type'],
    offered: ['durable', 'auto_delete', 'internal', 'arguments', 'policy', 'messages_delayed'],
  }),
  listing<Binding>({
    usage: 'list_bindings',
    help: "List a vhost's bindings",
    banner: ({ vhost }) => `Listing bindings for vhost ${vhost}...`,
    fetch: ({ api, vhost }) => api.get(path`/bindings/${vhost}`, { refusals: noVhost(vhost) }),
    shown: ['source_name', 'source_kind', 'destination_name', 'destination_kind', 'routing_key', 'arguments'],
    offered: [],
    derived: {
      source_name: ({ source }) => source,
      source_kind: () => 'exchange',
      destination_name: ({ destination }) => destination,
      destination_kind: ({ destination_type }) => destination_type,
    },
  }),
  {
    usage: 'purge_queue <queue>',
    help: "Drop a queue's ready messages",
    async run({ api, out, vhost }, queue) {
      out.banner(`Purging queue '${queue}' in vhost '${vhost}' ...`);
      await api.send('DELETE', path`/queues/${vhost}/${queue}/contents`, { refusals: noObject('queue', queue, vhost) });
    },
  },
  {
    usage: 'delete_queue <queue>',
    help: 'Delete a queue with its messages',
    options: {
      '-e, --if-empty': 'Only if it holds no message',
      '-u, --if-unused': 'Only if it has no consumer',
      '--force': 'No effect',
    },
    async run({ api, out, vhost, option }, queue) {
      out.banner(`Deleting queue '${queue}' on vhost '${vhost}' ...`);
      const conditions = `?if-empty=${option('if-empty') ?? false}&if-unused=${option('if-unused') ?? false}`;
      const refusals = noObject('queue', queue, vhost);
      const { headers } = await api.send('DELETE', path`/queues/${vhost}/${queue}` + conditions, { refusals });
      const count = headers['x-message-count'];
      out.result(`Queue was successfully deleted${count ? ` with ${count} ready messages` : ''}`);
    },
  },
];
