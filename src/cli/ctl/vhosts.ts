import type { Vhost } from '../../management/api-types.ts';
import { type ApiClient, path } from './api-client.ts';
import { type Context, type CtlCommand, noVhost } from './command.ts';
import { listing } from './listing.ts';

const METADATA_OPTIONS = {
  '-d, --description <text>': 'What the vhost is for',
  '--tags <tags>': 'Tags, separated by commas',
  '--default-queue-type <type>': 'classic, quorum or stream',
};

function metadataFrom({ option }: Context): object {
  return { description: option('description'), tags: option('tags'), default_queue_type: option('default-queue-type') };
}

async function updateVhost(api: ApiClient, vhost: string, body: object): Promise<void> {
  await api.send('PUT', path`/vhosts/${vhost}`, { body, headers: { 'if-match': '*' }, refusals: noVhost(vhost) });
}

function traceCommand(tracing: boolean): CtlCommand {
  const verb = tracing ? 'Start' : 'Stop';
  return {
    usage: tracing ? 'trace_on' : 'trace_off',
    help: `${verb} copying a vhost's publishes and deliveries to amq.rabbitmq.trace`,
    async run({ api, out, vhost }) {
      out.banner(`${tracing ? 'Starting' : 'Stopping'} tracing for vhost "${vhost}" ...`);
      await updateVhost(api, vhost, { tracing });
      out.result(`Trace ${tracing ? 'enabled' : 'disabled'} for vhost ${vhost}`);
    },
  };
}

function protectionCommand(protects: boolean): CtlCommand {
  return {
    usage: `${protects ? 'enable' : 'disable'}_vhost_deletion_protection <vhost>`,
    help: protects ? 'Refuse to delete a vhost' : 'Let a vhost be deleted again',
    async run({ api, out }, vhost) {
      out.banner(`${protects ? 'Protecting' : 'No longer protecting'} vhost "${vhost}" from deletion ...`);
      const route = path`/vhosts/${vhost}/deletion/protection`;
      await api.send(protects ? 'POST' : 'DELETE', route, { refusals: noVhost(vhost) });
    },
  };
}

export const VHOST_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'add_vhost <vhost>',
    help: 'Create a vhost, unless it exists',
    options: METADATA_OPTIONS,
    async run(context, vhost) {
      context.out.banner(`Adding vhost "${vhost}" ...`);
      await context.api.send('PUT', path`/vhosts/${vhost}`, { body: metadataFrom(context) });
    },
  },
  {
    usage: 'update_vhost_metadata <vhost>',
    help: "Change a vhost's description, tags or default queue type",
    options: { ...METADATA_OPTIONS, '--protected-from-deletion <boolean>': 'true or false' },
    async run(context, vhost) {
      context.out.banner(`Updating metadata of vhost "${vhost}" ...`);
      const protection = { protected_from_deletion: context.option('protected-from-deletion') };
      await updateVhost(context.api, vhost, { ...metadataFrom(context), ...protection });
    },
  },
  {
    usage: 'set_vhost_tags <vhost> [tags...]',
    help: "Replace a vhost's tags",
    async run({ api, out }, vhost, ...tags) {
      out.banner(`Setting tags for virtual host "${vhost}" to [${tags.join(', ')}] ...`);
      await updateVhost(api, vhost, { tags: tags.join() });
    },
  },
  {
    usage: 'delete_vhost <vhost>',
    help: 'Delete a vhost with all that it holds',
    async run({ api, out }, vhost) {
      out.banner(`Deleting vhost "${vhost}" ...`);
      await api.send('DELETE', path`/vhosts/${vhost}`, { refusals: noVhost(vhost) });
    },
  },
  protectionCommand(true),
  protectionCommand(false),
  listing<Vhost>({
    usage: 'list_vhosts',
    help: 'List vhosts',
    banner: () => 'Listing vhosts ...',
    fetch: ({ api }) => api.get('/vhosts'),
    shown: ['name'],
    offered: [
      'description',
      'tags',
      'default_queue_type',
      'tracing',
      'protected_from_deletion',
      'cluster_state',
      'metadata',
    ],
  }),
  {
    usage: 'move_vhost <vhost> <node>',
    help: 'Hand a vhost to another node of the cluster',
    async run({ api, out }, vhost, node) {
      out.banner(`Moving vhost "${vhost}" to node ${node} ...`);
      await api.send('PUT', path`/vhosts/${vhost}/owner`, { body: { node }, refusals: noVhost(vhost) });
    },
  },
  traceCommand(true),
  traceCommand(false),
];
