import { OperatorError } from '../../operator-error.ts';
import type { ConfigOption, ServeConfig } from '../setting.ts';
import * as value from '../values.ts';

type Field = 'defaultVhostLimits' | 'defaultOperatorPolicies' | 'defaultUsers';
type Key = readonly [suffix: string, property: string, parse: value.Parse<unknown>, help: string];

const PREFIXES: Record<Field, string> = {
  defaultVhostLimits: 'default_limits.vhosts',
  defaultOperatorPolicies: 'default_policies.operator',
  defaultUsers: 'default_users',
};

/** Keys with the same name in place of their `*` make one entry. */
const entryKeys = (field: Field, keys: readonly Key[]): ConfigOption[] =>
  keys.map(([suffix, property, parse, help]) => ({
    keys: [`${PREFIXES[field]}.*.${suffix}`],
    help,
    read: (text, name, { [field]: entries = {} }) => ({
      [field]: { ...entries, [name]: { ...entries[name], [property]: parse(text) } },
    }),
  }));

const count = value.integer(0, Number.MAX_SAFE_INTEGER);
const limit = value.orWord(count, '-1', -1);
const applyTo = value.oneOf({
  all: 'all',
  queues: 'queues',
  classic_queues: 'classic_queues',
  quorum_queues: 'quorum_queues',
  streams: 'streams',
});
const policyKey = (suffix: string, parse: value.Parse<number>): Key => {
  const key = suffix.replaceAll('_', '-');
  return [suffix, key, parse, `That policy's ${key}`];
};

export const NEW_VHOSTS: readonly ConfigOption[] = [
  ...entryKeys('defaultVhostLimits', [
    [
      'pattern',
      'vhostPattern',
      value.pattern,
      'A new vhost gets the limits of the first entry whose pattern matches its name',
    ],
    ['max_connections', 'max-connections', limit, 'The most connections to such a vhost'],
    ['max_queues', 'max-queues', limit, 'The most queues in such a vhost'],
  ]),
  ...entryKeys('defaultOperatorPolicies', [
    [
      'vhost_pattern',
      'vhostPattern',
      value.pattern,
      'Each new vhost whose name matches gets an operator policy of this name',
    ],
    ['queue_pattern', 'pattern', value.pattern, "The policy's pattern; without it, all queues"],
    ['apply_to', 'applyTo', applyTo, 'The kind of queues that it applies to'],
    policyKey('expires', value.durationMs(1)),
    policyKey('message_ttl', value.durationMs(0)),
    ...['max_length', 'max_in_memory_length', 'delivery_limit'].map((suffix) => policyKey(suffix, count)),
    ...['max_length_bytes', 'max_in_memory_bytes'].map((suffix) => policyKey(suffix, value.bytes())),
  ]),
  ...entryKeys('defaultUsers', [
    [
      'vhost_pattern',
      'vhostPattern',
      value.pattern,
      'The user of this name gets permissions in each new vhost that matches. A missing user is created',
    ],
    ['password', 'password', value.nonEmpty, "That user's password; without it they have none"],
    ['tags', 'tags', (text) => text.match(/[^\s,]+/g) ?? [], 'Their tags, separated by commas'],
    ...['configure', 'write', 'read'].map(
      (right): Key => [right, right, value.pattern, `What they may ${right} there; without it, everything`],
    ),
  ]),
];

export function checkNewVhosts(config: ServeConfig): void {
  for (const [field, prefix] of Object.entries(PREFIXES) as [Field, string][]) {
    const [name] = Object.entries(config[field] ?? {}).find(([, entry]) => entry.vhostPattern === undefined) ?? [];
    const key = field === 'defaultVhostLimits' ? 'pattern' : 'vhost_pattern';
    if (name !== undefined) throw new OperatorError(`${prefix}.${name} needs a ${key}; use .* for every vhost`);
  }
}
