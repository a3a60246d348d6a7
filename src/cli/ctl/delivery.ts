import type { Group, GroupReport } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type CtlCommand, countOption, noObject } from './command.ts';
import { listing } from './listing.ts';

function pauseCommand(action: 'pause' | 'resume', doing: string, help: string): CtlCommand {
  return {
    usage: `${action}_queue <queue>`,
    help,
    async run({ api, out, vhost }, queue) {
      out.banner(`${doing} queue '${queue}' in vhost '${vhost}' ...`);
      await api.send('PUT', path`/queues/${vhost}/${queue}/${action}`, { refusals: noObject('queue', queue, vhost) });
    },
  };
}

export const DELIVERY_COMMANDS: readonly CtlCommand[] = [
  pauseCommand('pause', 'Pausing', "Stop a queue's deliveries. It still takes publishes and acks"),
  pauseCommand('resume', 'Resuming', 'Let a paused queue deliver again'),
  listing<Group>({
    usage: 'list_groups <queue>',
    help: "Show a queue's groups with the longest backlog, and what each waits for",
    options: { '--page-size <count>': 'Up to 500 (default: 20)' },
    banner: ({ vhost }, queue) => `Listing groups of queue '${queue}' in vhost '${vhost}' ...`,
    async fetch(context, queue) {
      const { api, vhost } = context;
      const count = countOption(context, 'page-size', 1);
      const target = path`/queues/${vhost}/${queue}/groups` + (count ? `?page_size=${count}` : '');
      return (await api.get<GroupReport>(target, { refusals: noObject('queue', queue, vhost) })).items;
    },
    shown: ['key', 'messages', 'waits_for', 'consumer_tag', 'connection_name'],
  }),
];
