/** The second syntax's commands that search policies, derive one from another, or edit their definitions. */
import { compilePattern } from '../../base/pattern.ts';
import { fillPath } from '../ctl/api-client.ts';
import { parseJson, parseObject } from '../ctl/command.ts';
import { type Action, type Fields, type Invocation, required } from './action.ts';

export interface Policy {
  readonly vhost: string;
  readonly name: string;
  readonly pattern: string;
  readonly 'apply-to': string;
  readonly priority: number;
  readonly definition: Readonly<Record<string, unknown>>;
}

type Edit = (definition: Policy['definition'], fields: Fields) => Policy['definition'];

const OVERRIDE_LEAD = 100;
const BLANKET_PRIORITY = -20;

export const without = (table: object, isUnwanted: (key: string) => boolean): Record<string, unknown> =>
  Object.fromEntries(Object.entries(table).filter(([key]) => !isUnwanted(key)));

/** `type` is one of the values of `apply-to`. */
export function matches(policy: Policy, type: string, name: string): boolean {
  const target = policy['apply-to'];
  const fits = [target, type].includes('all') || target === type || (target === 'queues' && type !== 'exchanges');
  return fits && compilePattern(policy.pattern).test(name);
}

const patched: Edit = (definition, fields) => ({ ...definition, ...parseObject(required(fields, 'definition')) });
const updated: Edit = (definition, fields) => ({
  ...definition,
  [required(fields, 'definition_key')]: parseJson(required(fields, 'new_value')),
});
const reduced: Edit = (definition, fields) =>
  without(definition, (key) =>
    required(fields, 'definition_keys')
      .split(/\s*,\s*/)
      .includes(key),
  );

function policyActions(group: string, route: string): Record<string, Action> {
  const SCOPES = { one: `${route}/:vhost/:name`, vhost: `${route}/:vhost`, all: route };
  const read = async ({ api, fields }: Invocation, scope: keyof typeof SCOPES): Promise<Policy[]> =>
    [await api.get<Policy | Policy[]>(fillPath(SCOPES[scope], fields))].flat();

  async function store({ api, printer }: Invocation, policy: Policy): Promise<void> {
    await api.send('PUT', fillPath(SCOPES.one, { vhost: policy.vhost, name: policy.name }), { body: policy });
    printer.note(`policy ${policy.name} declared`);
  }

  const editing = (scope: keyof typeof SCOPES, edit: Edit, ...needed: string[]): Action => ({
    required: scope === 'one' ? ['name', ...needed] : needed,
    async run(given) {
      for (const policy of await read(given, scope))
        await store(given, { ...policy, definition: edit(policy.definition, given.fields) });
    },
  });

  const search = (
    scope: keyof typeof SCOPES,
    test: (policy: Policy, fields: Fields, all: Policy[]) => boolean,
  ): Action => ({
    async run(given) {
      const all = await read(given, scope);
      given.printer.list(
        all.filter((policy) => test(policy, given.fields, all)),
        [],
      );
    },
  });
  const isTied = (policy: Policy, _fields: Fields, all: Policy[]): boolean =>
    all.some((other) => other !== policy && other.vhost === policy.vhost && other.priority === policy.priority);

  const actions: Record<string, Action> = {
    patch: editing('one', patched, 'definition'),
    update_definition: editing('one', updated, 'definition_key', 'new_value'),
    update_definitions_of_all_in: editing('vhost', updated, 'definition_key', 'new_value'),
    update_definitions_of_all: editing('all', updated, 'definition_key', 'new_value'),
    delete_definition_keys: editing('one', reduced, 'definition_keys'),
    delete_definition_keys_from_all_in: editing('vhost', reduced, 'definition_keys'),
    delete_definition_keys_from_all: editing('all', reduced, 'definition_keys'),
    list_in: {
      ...search('vhost', (policy, { apply_to }) => [undefined, policy['apply-to']].includes(apply_to)),
      optional: { apply_to: undefined },
    },
    list_matching_object: {
      ...search('vhost', (policy, { type = '', name = '' }) => matches(policy, type, name)),
      required: ['name', 'type'],
    },
    list_conflicting: search('all', isTied),
    list_conflicting_in: search('vhost', isTied),
    declare_override: {
      required: ['name', 'definition'],
      optional: { override_name: undefined },
      async run(given) {
        for (const policy of await read(given, 'one')) {
          const name = given.fields.override_name ?? `overrides.${policy.name}`;
          const definition = patched(policy.definition, given.fields);
          await store(given, { ...policy, name, priority: policy.priority + OVERRIDE_LEAD, definition });
        }
      },
    },
    declare_blanket: {
      required: ['name', 'apply_to', 'definition'],
      async run(given) {
        const { vhost = '', name = '', apply_to = '' } = given.fields;
        const priority = Math.min(BLANKET_PRIORITY, ...(await read(given, 'vhost')).map((other) => other.priority - 1));
        const definition = patched({}, given.fields);
        await store(given, { vhost, name, pattern: '.*', 'apply-to': apply_to, priority, definition });
      },
    },
  };
  return Object.fromEntries(Object.entries(actions).map(([name, action]) => [`${group} ${name}`, action]));
}

export const POLICY_ACTIONS: Readonly<Record<string, Action>> = {
  ...policyActions('policies', '/policies'),
  ...policyActions('operator_policies', '/operator-policies'),
};
