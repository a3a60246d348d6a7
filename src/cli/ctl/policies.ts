import { exactJson } from '../../base/exact-json.ts';
import { compilePattern } from '../../base/pattern.ts';
import type { Policy } from '../../management/api-types.ts';
import { BadValue, oneOf } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type CtlCommand, noObject, noVhost, parseObject, parseOption } from './command.ts';
import { listing } from './listing.ts';

const POLICY_COLUMNS = {
  shown: ['vhost', 'name', 'pattern', 'apply-to', 'definition', 'priority'],
  derived: { definition: ({ definition }: Policy): string => exactJson(definition) },
};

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
      usage: `list_${plural.replace(' ', '_')}_with_classic_queue_mirroring`,
      help: `List the ${plural} of all vhosts that have ha-* keys, which have no effect`,
      banner: () => `Listing ${plural} with classic queue mirroring ...`,
      fetch: async ({ api }) =>
        (await api.get<Policy[]>(`/${route}`)).filter(({ definition }) => 'ha-mode' in definition),
      ...POLICY_COLUMNS,
    }),
    listing<Policy>({
      usage: `list_${plural.replace(' ', '_')}`,
      help: `List a vhost's ${plural}`,
      banner: ({ vhost }) => `Listing ${plural} for vhost "${vhost}" ...`,
      fetch: ({ api, vhost }) => api.get(path`/${route}/${vhost}`, { refusals: noVhost(vhost) }),
      ...POLICY_COLUMNS,
    }),
  ];
}

const matchingPolicies = listing<Policy>({
  usage: 'list_policies_that_match <name>',
  help: 'List the policies whose pattern matches a name, the highest priority first',
  options: { '--object-type <type>': 'queue or exchange (default: queue)' },
  banner: ({ vhost }, name) => `Listing policies that match "${name}" in vhost "${vhost}" ...`,
  async fetch({ api, vhost, option }, name) {
    const isExchange = parseOption(
      'object-type',
      option('object-type') ?? 'queue',
      oneOf({ queue: false, exchange: true }),
    );
    const policies = await api.get<Policy[]>(path`/policies/${vhost}`, { refusals: noVhost(vhost) });
    return policies
      .filter((policy) => policy['apply-to'] === 'all' || (policy['apply-to'] === 'exchanges') === isExchange)
      .filter(({ pattern }) => compilePattern(pattern).test(name))
      .sort((a, b) => b.priority - a.priority);
  },
  ...POLICY_COLUMNS,
});

export const POLICY_COMMANDS: readonly CtlCommand[] = [
  ...policyCommands(''),
  ...policyCommands('operator '),
  matchingPolicies,
];
