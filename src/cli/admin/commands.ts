/** Finds the action for a command. The second syntax puts a group first, as in `queues declare`. */
import { CtlFailure } from '../ctl/failure.ts';
import type { Action, Invocation } from './action.ts';
import { BULK_ACTIONS } from './bulk.ts';
import { LIST_ACTIONS } from './lists.ts';
import { LOCAL_ACTIONS } from './local.ts';
import { OBJECT_ACTIONS, request } from './objects.ts';
import { POLICY_ACTIONS } from './policies.ts';
import { TRANSFER_ACTIONS } from './transfers.ts';

const check = (name: string): Action => request('GET', `/health/checks/${name}`, 'health check passed');

export const ACTIONS: ReadonlyMap<string, Action> = new Map(
  Object.entries({
    ...OBJECT_ACTIONS,
    ...LIST_ACTIONS,
    ...TRANSFER_ACTIONS,
    ...POLICY_ACTIONS,
    ...BULK_ACTIONS,
    ...LOCAL_ACTIONS,
    'show endpoint': {
      async run({ api: { target }, printer }: Invocation) {
        const endpoint = 'url' in target ? target.url.origin + target.url.pathname : target.dataDir;
        printer.list([{ endpoint }], []);
      },
    },
    'purge queue': request('DELETE', '/queues/:vhost/:name/contents', 'queue purged'),
    'close connection': request('DELETE', '/connections/:name', 'connection closed'),
    'close user_connections': request('DELETE', '/connections/username/:user', 'connections closed'),
    'rebalance queues': request('POST', '/rebalance/queues', 'the vhosts are spread over the nodes'),
    'feature_flags enable': request('PUT', '/feature-flags/:name/enable', 'the feature flag is enabled'),
    'feature_flags enable_all': request('GET', '/feature-flags', 'all feature flags are enabled'),
    'vhosts enable_deletion_protection': request('POST', '/vhosts/:name/deletion/protection', 'vhost protected'),
    'vhosts disable_deletion_protection': request('DELETE', '/vhosts/:name/deletion/protection', 'protection ended'),
    'health_check local_alarms': check('local-alarms'),
    'health_check cluster_wide_alarms': check('alarms'),
    'health_check node_is_quorum_critical': check('node-is-quorum-critical'),
    'health_check port_listener': check('port-listener/:port'),
    'health_check protocol_listener': check('protocol-listener/:protocol'),
    'health_check deprecated_features_in_use': request('GET', '/deprecated-features/used', 'health check passed'),
  }),
);

/** The first of these that matches gives the command's name in `ACTIONS`. */
const SPELLINGS: readonly (readonly [RegExp, string])[] = [
  [/^exchanges bind$/, 'declare binding'],
  [/^exchanges unbind$/, 'delete binding'],
  [/^(declare|delete) permissions$/, '$1 permission'],
  [/^definitions (export|import)$/, '$1 definitions'],
  [/^definitions (export|import)_\w+_vhost$/, '$1 vhost_definitions'],
  [/^users (permissions)$/, 'list $1'],
  [/^users (connections|limits)$/, 'list user_$1'],
  [/^connections list_of_user$/, 'list user_connections'],
  [/^connections close_of_user$/, 'close user_connections'],
  [/^deprecated_features list_used$/, 'list deprecated_features_in_use'],
  [/^queues rebalance$/, 'rebalance queues'],
  [/^nodes (memory_breakdown\w+)$/, 'show $1'],
  [/^(\w*polic)ies (update|set)$/, 'declare $1y'],
  [/^streams (show)$/, '$1 queue'],
  [/^shovels declare_amqp091$/, 'declare shovel'],
  [/^federation (declare|delete)_upstream(_for_\w+)?$/, '$1 upstream'],
  [/^federation list_all_(upstreams|links)$/, 'list $1'],
  [/^(\w*parameter)s set$/, 'declare $1'],
  [/^(\w*parameter)s clear$/, 'delete $1'],
  [/^(\w+) list(_all)?$/, 'list $1'],
  [/^(\w*polic)ies (declare|delete)$/, '$2 $1y'],
  [/^(\w+)s (declare|delete|purge|close|show)$/, '$2 $1'],
];

const REFUSALS: readonly (readonly [RegExp, why: string])[] = [
  [/^shovels declare_amqp10$/, 'Leveret does not speak AMQP 1.0'],
  [/^tanzu\b/, "it is for Tanzu's commercial plugins"],
  [/^shell\b/, 'these commands have no completions; --help lists them'],
];

/** Gives the action for the first two words or the first alone, and how many of them it took. */
export function findAction(words: readonly string[]): [Action, number] | undefined {
  const command = words.slice(0, 2).join(' ');
  const why = REFUSALS.find(([pattern]) => pattern.test(command))?.[1];
  if (why) throw new CtlFailure('usage', `${command} is not supported: ${why}`);
  const [spelling, name] = SPELLINGS.find(([pattern]) => pattern.test(command)) ?? [];
  const action = ACTIONS.get(command) ?? (spelling && name ? ACTIONS.get(command.replace(spelling, name)) : undefined);
  if (action) return [action, Math.min(words.length, 2)];
  const byVerb = ACTIONS.get(words[0] ?? '');
  return byVerb && [byVerb, 1];
}
