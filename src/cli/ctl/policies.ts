import { exactJson } from '../../base/exact-json.ts';
import type { Policy } from '../../management/api-types.ts';
import { BadValue } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type CtlCommand, noObject, noVhost, parseObject } from './command.ts';
import { listing } from './listing.ts';

function policyCommands(prefix: '' | 'operator '): CtlCommand[] {
  const kind = `${prefix}policy`;
  const plural = `${prefix}policies`;
  const route = plural.replace(' ', '-');
  return [
    {
      usage: `set_${kind.replace(' ', '_')} <name> <pattern> <definition>`,
      help: `Create or replace the ${kind} of that name`,
      options: {
        '--priority <number>': 'Of several that match, the highest applies (default: 0)',
        '--apply-to <kind>': 'queues, classic_queues, quorum_queues, streams, exchanges or all',
      },
      async run({ api, out, vhost, option }, name, pattern, json) {
        const priority = option('priority') ?? '0';
        if (!/^-?\d+$/.test(priority)) throw new BadValue(`expected a whole number as priority, found "${priority}"`);
        const definition = parseObject(json);
        out.banner(
          `Setting ${kind} "${name}" for pattern "${pattern}" to "${json}" with priority "${priority}" for vhost "${vhost}" ...`,
        );
        await api.send('PUT', path`/${route}/${vhost}/${name}`, {
          body: { pattern, definition, priority: Number(priority), 'apply-to': option('apply-to') },
          refusals: noVhost(vhost),
        });
      },
    },
    {
      usage: `clear_${kind.replace(' ', '_')} <name>`,
      help: `Remove the ${kind} of that name`,
      async run({ api, out, vhost }, name) {
        out.banner(`Clearing ${kind} "${name}" on vhost "${vhost}" ...`);
        await api.send('DELETE', path`/${route}/${vhost}/${name}`, { refusals: noObject(kind, name, vhost) });
      },
    },
    listing<Policy>({
      usage: `list_${plural.replace(' ', '_')}`,
      help: `List a vhost's ${plural}`,
      banner: ({ vhost }) => `Listing ${plural} for vhost "${vhost}" ...`,
      fetch: ({ api, vhost }) => api.get(path`/${route}/${vhost}`, { refusals: noVhost(vhost) }),
      shown: ['vhost', 'name', 'pattern', 'apply-to', 'definition', 'priority'],
      derived: { definition: ({ definition }) => exactJson(definition) },
    }),
  ];
}

export const POLICY_COMMANDS: readonly CtlCommand[] = [...policyCommands(''), ...policyCommands('operator ')];
