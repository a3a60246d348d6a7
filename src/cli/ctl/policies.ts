import type { GlobalParameter, Parameter, Policy } from '../../management/api-types.ts';
import { BadValue } from '../../server/config/values.ts';
import { path } from './api-client.ts';
import { type CtlCommand, noObject, noVhost, parseJson, parseObject } from './command.ts';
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
        '--apply-to <kind>': 'queues, classic_queues, quorum_queues, exchanges or all',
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
      derived: { definition: ({ definition }) => JSON.stringify(definition) },
    }),
  ];
}

const valueAsJson = { value: ({ value }: GlobalParameter): string => JSON.stringify(value) };

export const POLICY_COMMANDS: readonly CtlCommand[] = [
  ...policyCommands(''),
  ...policyCommands('operator '),
  {
    usage: 'set_parameter <component> <name> <json>',
    help: "Set one of a vhost's parameters",
    async run({ api, out, vhost }, component, name, json) {
      out.banner(`Setting runtime parameter "${name}" for component "${component}" in vhost "${vhost}" ...`);
      const body = { value: parseJson(json) };
      await api.send('PUT', path`/parameters/${component}/${vhost}/${name}`, { body, refusals: noVhost(vhost) });
    },
  },
  {
    usage: 'clear_parameter <component> <name>',
    help: "Remove one of a vhost's parameters",
    async run({ api, out, vhost }, component, name) {
      out.banner(`Clearing runtime parameter "${name}" for component "${component}" on vhost "${vhost}" ...`);
      const refusals = noObject('parameter', name, vhost);
      await api.send('DELETE', path`/parameters/${component}/${vhost}/${name}`, { refusals });
    },
  },
  listing<Parameter>({
    usage: 'list_parameters',
    help: "List a vhost's parameters",
    banner: ({ vhost }) => `Listing runtime parameters for vhost "${vhost}" ...`,
    fetch: async ({ api, vhost }) => (await api.get<Parameter[]>('/parameters')).filter((item) => item.vhost === vhost),
    shown: ['component', 'name', 'value'],
    derived: valueAsJson,
  }),
  {
    usage: 'set_global_parameter <name> <json>',
    help: 'Set a parameter of the whole broker',
    async run({ api, out }, name, json) {
      out.banner(`Setting global runtime parameter "${name}" to "${json}" ...`);
      await api.send('PUT', path`/global-parameters/${name}`, { body: { value: parseJson(json) } });
    },
  },
  {
    usage: 'clear_global_parameter <name>',
    help: 'Remove a parameter of the whole broker',
    async run({ api, out }, name) {
      out.banner(`Clearing global runtime parameter "${name}" ...`);
      await api.send('DELETE', path`/global-parameters/${name}`, { refusals: { 404: `No parameter '${name}'` } });
    },
  },
  listing<GlobalParameter>({
    usage: 'list_global_parameters',
    help: 'List the parameters of the whole broker',
    banner: () => 'Listing global runtime parameters ...',
    fetch: ({ api }) => api.get('/global-parameters'),
    shown: ['name', 'value'],
    derived: valueAsJson,
  }),
];
