/** The commands that read. */
import { fillPath } from '../ctl/api-client.ts';
import type { Action } from './action.ts';

interface Source extends Pick<Action, 'required'> {
  readonly path: string;
  /** A vhost that is named narrows the list. */
  readonly byVhost?: boolean;
  /** Those that a table shows unless others are named. Without them, all. */
  readonly columns?: readonly string[];
  /** A field of the items by which the second syntax narrows the list. */
  readonly filter?: string;
  /** Only the items of this `type`. */
  readonly type?: string;
  /** The field of the answer that is shown. */
  readonly part?: string;
}

const SOURCES: Readonly<Record<string, Source>> = {
  'list connections': { path: '/connections', columns: ['name', 'user', 'channels'] },
  'list user_connections': {
    path: '/connections/username/:user',
    required: ['user'],
    columns: ['name', 'user', 'vhost'],
  },
  'list channels': { path: '/channels', columns: ['name', 'user'] },
  'list consumers': { path: '/consumers', byVhost: true },
  'list exchanges': { path: '/exchanges', byVhost: true, columns: ['name', 'type'] },
  'list queues': { path: '/queues', byVhost: true, columns: ['name', 'messages'] },
  'list streams': { path: '/queues', byVhost: true, type: 'stream', columns: ['name', 'type', 'messages'] },
  'list bindings': { path: '/bindings', byVhost: true, columns: ['source', 'destination', 'routing_key'] },
  'list users': { path: '/users' },
  'list vhosts': { path: '/vhosts', columns: ['name', 'messages'] },
  'list permissions': { path: '/permissions' },
  'list nodes': { path: '/nodes', columns: ['name', 'type', 'mem_used'] },
  'list plugins': { path: '/nodes', columns: ['name', 'enabled_plugins'] },
  'plugins list_on_node': { path: '/nodes/:node', required: ['node'], columns: ['name', 'enabled_plugins'] },
  'parameters list_in': { path: '/parameters/:component/:vhost', required: ['component'] },
  'auth_attempts stats': { path: '/auth/attempts/:node', required: ['node'] },
  'list parameters': { path: '/parameters', filter: 'component' },
  'list global_parameters': { path: '/global-parameters' },
  'list policies': { path: '/policies' },
  'list operator_policies': { path: '/operator-policies' },
  'list vhost_limits': { path: '/vhost-limits' },
  'list user_limits': { path: '/user-limits', filter: 'user' },
  'list feature_flags': { path: '/feature-flags', columns: ['name', 'state'] },
  'list deprecated_features': { path: '/deprecated-features' },
  'list deprecated_features_in_use': { path: '/deprecated-features/used' },
  'list shovels': { path: '/shovels', byVhost: true },
  'shovels list_all': { path: '/shovels' },
  'list upstreams': { path: '/parameters/federation-upstream' },
  'list links': { path: '/federation-links' },
  'show overview': {
    path: '/overview',
    columns: ['rabbitmq_version', 'cluster_name', 'queue_totals.messages', 'object_totals.queues'],
  },
  'show churn': { path: '/overview', part: 'churn_rates' },
  'show memory_breakdown_in_bytes': { path: '/nodes/:node/memory', required: ['node'], part: 'memory' },
  'show memory_breakdown_in_percent': { path: '/nodes/:node/memory/relative', required: ['node'], part: 'memory' },
  'show queue': { path: '/queues/:vhost/:name', required: ['name'] },
};

function listing({ path, byVhost, required, filter, type, part, columns: usual = [] }: Source): Action {
  return {
    required,
    optional: { ...(filter && { [filter]: undefined }), columns: undefined, page: undefined, page_size: undefined },
    takesWords: true,
    async run({ api, printer, fields, vhost, words, order }) {
      const named = fields.columns?.split(',') ?? words;
      const columns = named.length === 0 && !printer.showsAllFields ? usual : named;
      const paging = (fields.page ?? fields.page_size) && {
        page: fields.page ?? '1',
        page_size: fields.page_size ?? '100',
      };
      const query = new URLSearchParams({
        ...order,
        ...paging,
        ...(columns.length > 0 && { columns: [...columns, type ? 'type' : []].flat().join() }),
      });
      const scope = byVhost && vhost !== undefined ? '/:vhost' : '';
      const answer = await api.get<Record<string, object[]>>(`${fillPath(path + scope, fields)}?${query}`);
      const fits = (item: object): boolean =>
        (!filter || [undefined, Reflect.get(item, filter)].includes(fields[filter])) &&
        (!type || Reflect.get(item, 'type') === type);
      const shown = paging ? 'items' : part;
      printer.list([(shown ? answer[shown] : answer) ?? []].flat().filter(fits), columns);
    },
  };
}

export const LIST_ACTIONS: Readonly<Record<string, Action>> = Object.fromEntries(
  Object.entries(SOURCES).map(([name, source]) => [name, listing(source)]),
);
