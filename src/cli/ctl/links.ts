import type { FederationLink, Shovel } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noObject, noVhost } from './command.ts';
import { CtlFailure } from './failure.ts';
import { listing } from './listing.ts';

const fetchAll = <Item>({ api, vhost, namesVhost }: Context, list: string): Promise<Item[]> =>
  api.get(namesVhost ? path`/${list}/${vhost}` : `/${list}`, { refusals: noVhost(vhost) });

const FIGURES = ['node', 'timestamp', 'rate', 'pending', 'last_error'];

export const LINK_COMMANDS: readonly CtlCommand[] = [
  listing<Shovel>({
    usage: 'shovel_status',
    help: 'List the shovels of all vhosts, or with -p of one',
    banner: () => 'Listing shovels ...',
    fetch: (context) => fetchAll(context, 'shovels'),
    shown: ['name', 'vhost', 'type', 'state', 'source', 'destination', 'forwarded', 'remaining', 'termination_reason'],
    offered: FIGURES,
    derived: {
      source: (shovel) => `${shovel.src_uri} ${shovel.src_queue ?? shovel.src_exchange}`,
      destination: (shovel) => `${shovel.dest_uri} ${shovel.dest_queue ?? shovel.dest_exchange ?? ''}`.trim(),
      termination_reason: ({ reason }) => reason,
    },
  }),
  ...[
    { verb: 'restart', doing: 'Restarting', help: 'Connect a shovel anew', suffix: '/restart' },
    { verb: 'delete', doing: 'Deleting', help: 'Stop and remove a shovel', suffix: '' },
  ].map(
    ({ verb, doing, help, suffix }): CtlCommand => ({
      usage: `${verb}_shovel <name>`,
      help,
      async run({ api, out, vhost }, name) {
        out.banner(`${doing} shovel ${name} in virtual host ${vhost} ...`);
        await api.send('DELETE', path`/shovels/vhost/${vhost}/${name}` + suffix, {
          refusals: noObject('shovel', name, vhost),
        });
      },
    }),
  ),
  listing<FederationLink>({
    usage: 'federation_status',
    help: 'List the federation links of all vhosts, or with -p of one',
    options: { '--only-down': 'Only those that are not running' },
    banner: () => 'Listing federation links ...',
    async fetch(context) {
      const links = await fetchAll<FederationLink>(context, 'federation-links');
      return context.option('only-down') ? links.filter(({ status }) => status !== 'running') : links;
    },
    shown: ['id', 'vhost', 'type', 'queue', 'exchange', 'upstream', 'uri', 'status', 'forwarded', 'error'],
    offered: ['upstream_queue', 'upstream_exchange', ...FIGURES],
  }),
  {
    usage: 'restart_federation_link <id>',
    help: 'Connect a federation link anew. What waits for it upstream stays',
    async run(context, id) {
      context.out.banner(`Restarting federation link ${id} ...`);
      const link = (await fetchAll<FederationLink>(context, 'federation-links')).find((each) => each.id === id);
      if (!link) throw new CtlFailure('refused', `No federation link has the id ${id}`);
      await context.api.send('DELETE', path`/federation-links/vhost/${link.vhost}/${id}/${link.node}/restart`);
    },
  },
];
