/** What `definitions export --transformations` does to a file before it is written. */
import { oneOf } from '../../server/config/values.ts';
import { parseOption } from '../ctl/command.ts';
import { matches, type Policy, without } from './policies.ts';

type Entry = Readonly<Record<string, unknown>>;

export interface Definitions {
  readonly policies?: readonly Policy[];
  readonly queues?: readonly {
    vhost?: string;
    name: string;
    durable: boolean;
    auto_delete: boolean;
    arguments: Entry;
  }[];
  readonly users?: readonly Entry[];
  readonly permissions?: readonly Entry[];
  readonly topic_permissions?: readonly Entry[];
}

type Transformation = (definitions: Definitions) => Definitions;

const isClassicOnly = (key: string): boolean => /^(x-)?(ha-.*|queue-mode|max-priority)$/.test(key);

/** The queues that a policy matches become quorum queues, if they can be. */
const forQuorumQueues: Transformation = (definitions) => {
  const { policies = [], queues = [] } = definitions;
  return {
    ...definitions,
    policies: policies.map((policy) => ({ ...policy, definition: without(policy.definition, isClassicOnly) })),
    queues: queues.map((queue) => {
      const canBe = queue.durable && !queue.auto_delete && queue.arguments['x-queue-type'] !== 'stream';
      const isMatched = policies.some(
        (policy) => policy.vhost === queue.vhost && matches(policy, 'classic_queues', queue.name),
      );
      if (!canBe || !isMatched) return queue;
      return {
        ...queue,
        type: 'quorum',
        arguments: { ...without(queue.arguments, isClassicOnly), 'x-queue-type': 'quorum' },
      };
    }),
  };
};

/** The users lose their passwords too. The URIs of links keep theirs; `exclude_runtime_parameters` drops those. */
const obfuscated: Transformation = (definitions) => {
  const { users, permissions, topic_permissions } = definitions;
  const aliases = new Map(users?.map(({ name }, at) => [name, `obfuscated-user-${at + 1}`]));
  const renamed = (entry: Entry): Entry => ({ ...entry, user: aliases.get(entry.user) });
  return {
    ...definitions,
    users: users?.map((user) => ({ ...user, name: aliases.get(user.name), password_hash: '' })),
    permissions: permissions?.map(renamed),
    topic_permissions: topic_permissions?.map(renamed),
  };
};

const emptied =
  (...sections: string[]): Transformation =>
  (definitions) => ({
    ...definitions,
    ...Object.fromEntries(sections.filter((name) => name in definitions).map((name) => [name, []])),
  });

const TRANSFORMATIONS: Readonly<Record<string, Transformation>> = {
  prepare_for_quorum_queue_migration: forQuorumQueues,
  // Leveret's export has no keys of mirroring.
  strip_cmq_keys_from_policies: (definitions) => definitions,
  drop_empty_policies: (definitions) => ({
    ...definitions,
    policies: definitions.policies?.filter(({ definition }) => Object.keys(definition).length > 0),
  }),
  obfuscate_usernames: obfuscated,
  exclude_users: emptied('users'),
  exclude_permissions: emptied('permissions', 'topic_permissions'),
  exclude_runtime_parameters: emptied('parameters'),
  exclude_policies: emptied('policies'),
  no_op: (definitions) => definitions,
};

/** An unknown name is refused, since a misspelt `exclude_users` would otherwise export the passwords' hashes. */
export const transformed = (definitions: Definitions, names = 'no_op'): Definitions =>
  names
    .split(/\s*,\s*/)
    .reduce((result, name) => parseOption('transformations', name, oneOf(TRANSFORMATIONS))(result), definitions);
