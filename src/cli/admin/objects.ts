/** Declaring and deleting, for each kind of object. */
import { isDeepStrictEqual } from 'node:util';
import type { Binding } from '../../management/api-types.ts';
import { integer, oneOf } from '../../server/config/values.ts';
import { fillPath } from '../ctl/api-client.ts';
import { parseObject, parseOption } from '../ctl/command.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { type Action, bodyOf, type Fields, type Invocation } from './action.ts';

interface Kind extends Pick<Action, 'required' | 'optional' | 'secondDefaults' | 'letters'> {
  /** Its `:names` are required fields, to declare and to delete. */
  readonly path: string;
  readonly body?: (fields: Fields) => object;
}

const count = (fields: Fields, name: string): number | undefined =>
  fields[name] === undefined ? undefined : parseOption(name, fields[name], integer(0, Number.MAX_SAFE_INTEGER));

const queueBody = (fields: Fields, more: object): object => ({
  ...bodyOf(fields),
  arguments: { ...more, ...parseObject(fields.arguments ?? '{}') },
});

const DECLARED = { durable: 'true', auto_delete: 'false', arguments: '{}' };

const policy = (route: string): Kind => ({
  path: `/${route}/:vhost/:name`,
  required: ['pattern', 'definition'],
  optional: { priority: '0', apply_to: undefined },
  body: (fields) => ({ ...bodyOf(fields), 'apply-to': fields.apply_to }),
});

/** A shovel or an upstream. `keys` gives the parameter's key for each field. */
function link(component: string, needed: readonly string[], keys: Fields): Kind {
  const typed = (text: string, key: string): unknown =>
    /(delay|count|hops|ttl|expires|predeclared|trust-user-id|nowait|properties)$/.test(key)
      ? bodyOf({ value: text }).value
      : text;
  const pairs = (fields: Fields): [string, unknown][] =>
    Object.entries(keys).flatMap(([name, key]) =>
      fields[name] === undefined ? [] : [[key, typed(fields[name], key)]],
    );
  return {
    path: `/parameters/${component}/:vhost/:name`,
    required: needed,
    letters: { name: 'n' },
    optional: Object.fromEntries(Object.keys(keys).map((name) => [name, undefined])),
    body: (fields) => ({ value: Object.fromEntries(pairs(fields)) }),
  };
}

const dashed = (...names: string[]): Fields =>
  Object.fromEntries(names.map((name) => [name, name.replaceAll('_', '-')]));

const KINDS: Readonly<Record<string, Kind>> = {
  queue: {
    path: '/queues/:vhost/:name',
    optional: { ...DECLARED, type: undefined, queue_type: undefined, node: undefined },
    secondDefaults: { type: 'classic' },
    body: (fields) => queueBody(fields, { 'x-queue-type': fields.queue_type ?? fields.type }),
  },
  stream: {
    path: '/queues/:vhost/:name',
    optional: {
      ...DECLARED,
      expiration: undefined,
      max_length_bytes: undefined,
      stream_max_segment_size_bytes: undefined,
    },
    body: (fields) =>
      queueBody(fields, {
        'x-queue-type': 'stream',
        'x-max-age': fields.expiration,
        'x-max-length-bytes': count(fields, 'max_length_bytes'),
        'x-stream-max-segment-size-bytes': count(fields, 'stream_max_segment_size_bytes'),
      }),
  },
  exchange: { path: '/exchanges/:vhost/:name', optional: { ...DECLARED, type: 'direct', internal: 'false' } },
  vhost: {
    path: '/vhosts/:name',
    optional: { description: undefined, default_queue_type: undefined, tracing: undefined },
  },
  user: {
    path: '/users/:name',
    optional: { password: undefined, password_hash: undefined, hashing_algorithm: undefined, tags: '' },
    body: ({ hashing_algorithm: algorithm, ...fields }) => ({
      ...fields,
      hashing_algorithm: algorithm?.toLowerCase().replace(/^(?=sha|md5)/, 'rabbit_password_hashing_'),
    }),
  },
  permission: { path: '/permissions/:vhost/:user', required: ['configure', 'write', 'read'] },
  parameter: { path: '/parameters/:component/:vhost/:name', required: ['value'] },
  global_parameter: { path: '/global-parameters/:name', required: ['value'] },
  policy: policy('policies'),
  operator_policy: policy('operator-policies'),
  vhost_limit: { path: '/vhost-limits/:vhost/:name', required: ['value'] },
  user_limit: { path: '/user-limits/:user/:name', required: ['value'] },
  shovel: link('shovel', ['source_uri', 'destination_uri'], {
    ...dashed('ack_mode', 'reconnect_delay'),
    source_uri: 'src-uri',
    source_queue: 'src-queue',
    source_exchange: 'src-exchange',
    source_exchange_routing_key: 'src-exchange-key',
    predeclared_source: 'src-predeclared',
    destination_uri: 'dest-uri',
    destination_queue: 'dest-queue',
    destination_exchange: 'dest-exchange',
    destination_exchange_routing_key: 'dest-exchange-key',
    predeclared_destination: 'dest-predeclared',
    publish_properties: 'dest-publish-properties',
  }),
  // rabbitmqadmin 2 sets trust-user-id unasked, which lets an upstream pose as any user here.
  upstream: link('federation-upstream', ['uri'], {
    ...dashed('uri', 'ack_mode', 'reconnect_delay', 'trust_user_id', 'prefetch_count', 'consumer_tag', 'queue_type'),
    ...dashed('max_hops', 'message_ttl', 'resource_cleanup_mode', 'channel_use_mode'),
    queue_name: 'queue',
    exchange_name: 'exchange',
    bind_using_nowait: 'bind-nowait',
    ttl: 'expires',
  }),
};

const namesIn = (path: string): string[] => [...path.matchAll(/:(\w+)/g)].map(([, name = '']) => name);

/** One request on the object that the fields name. */
export function request(method: string, path: string, done: string): Action {
  return {
    required: namesIn(path),
    optional: { idempotently: undefined },
    async run({ api, printer, fields }) {
      await api.send(method, fillPath(path, fields), { allowMissing: fields.idempotently === 'true' });
      printer.note(done);
    },
  };
}

function declaration(kind: string, { path, required = [], body = bodyOf, ...rest }: Kind): Action {
  return {
    ...rest,
    required: [...namesIn(path), ...required],
    async run({ api, printer, fields }) {
      await api.send('PUT', fillPath(path, fields), { body: body(fields) });
      printer.note(`${kind} declared`);
    },
  };
}

function bindingsPath(fields: Fields): string {
  const letter = parseOption('destination_type', fields.destination_type ?? '', oneOf({ queue: 'q', exchange: 'e' }));
  return fillPath(`/bindings/:vhost/e/:source/${letter}/:destination`, fields);
}

/** The first syntax names a binding by `properties_key`, and the second by its routing key and arguments. */
async function deleteBinding({ api, printer, fields }: Invocation): Promise<void> {
  const { routing_key, arguments: table, properties_key } = bodyOf(fields);
  const found = (await api.get<Binding[]>(bindingsPath(fields))).find((binding) =>
    properties_key === undefined
      ? binding.routing_key === routing_key && isDeepStrictEqual(binding.arguments, table)
      : binding.properties_key === properties_key,
  );
  if (!found && fields.idempotently !== 'true') throw new CtlFailure('refused', 'Not found: there is no such binding');
  if (found) await api.send('DELETE', bindingsPath(fields) + fillPath('/:key', { key: found.properties_key }));
  printer.note('binding deleted');
}

const BINDING = {
  required: ['source', 'destination'],
  optional: { destination_type: 'queue', routing_key: '', arguments: '{}' },
};

export const OBJECT_ACTIONS: Readonly<Record<string, Action>> = {
  ...Object.fromEntries(
    Object.entries(KINDS).flatMap(([name, kind]) => [
      [`declare ${name}`, declaration(name, kind)],
      [`delete ${name}`, request('DELETE', kind.path, `${name} deleted`)],
    ]),
  ),
  'declare binding': {
    ...BINDING,
    async run({ api, printer, fields }) {
      await api.send('POST', bindingsPath(fields), { body: bodyOf(fields) });
      printer.note('binding declared');
    },
  },
  'delete binding': {
    ...BINDING,
    optional: { ...BINDING.optional, properties_key: undefined, idempotently: undefined },
    run: deleteBinding,
  },
};
