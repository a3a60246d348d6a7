import { exactJson } from '../../base/exact-json.ts';
import type { GlobalParameter, Parameter } from '../../management/api-types.ts';
import { LINK_COMPONENTS } from '../../model/links/components.ts';
import { path } from './api-client.ts';
import { type CtlCommand, noObject, noVhost, parseJson } from './command.ts';
import { listing } from './listing.ts';

const COMPONENTS = ['operator_policy', 'vhost-limits', ...LINK_COMPONENTS];

const valueAsJson = { value: ({ value }: GlobalParameter): string => exactJson(value) };

export const PARAMETER_COMMANDS: readonly CtlCommand[] = [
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
    async fetch({ api, vhost }) {
      const lists = await Promise.all(
        COMPONENTS.map((component) =>
          api.get<Parameter[]>(path`/parameters/${component}/${vhost}`, { refusals: noVhost(vhost) }),
        ),
      );
      return lists.flat();
    },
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
