/** Reads a shovel of `advanced.config`, by turning its Erlang terms into the keys of a shovel's parameter. */
import { z } from 'zod';
import { isAtom, isTuple, type Term } from '../../base/erlang-terms.ts';
import { InvalidInput } from '../../base/input.ts';
import { EMPTY_TABLE } from '../../codec/field-table.ts';
import { type JsonValue, tableFromJson } from '../../codec/field-values.ts';
import * as inputs from '../inputs.ts';
import { prefetchCount, reconnectSeconds } from './link-inputs.ts';
import { type Declaration, parseShovel, type StaticShovel } from './shovel-spec.ts';

const { shortString, flag } = inputs;

const unwrapped = (term: Term | undefined): unknown => (isAtom(term) ? term.atom : term);

/** In a property list, a bare atom stands for `{Atom, true}`. */
function propertyOf(member: Term): [name: string, value: unknown] | undefined {
  if (isAtom(member)) return [member.atom, true];
  const [name, value, more] = isTuple(member) ? member.tuple : [];
  return isAtom(name) && value !== undefined && more === undefined ? [name.atom, unwrapped(value)] : undefined;
}

function recordOf(term: unknown, context: z.RefinementCtx): unknown {
  const properties = Array.isArray(term) ? term.map(propertyOf) : [undefined];
  if (properties.every((property) => property !== undefined)) return Object.fromEntries(properties);
  context.addIssue(term === undefined ? 'is required' : 'expected a list of {key, value}');
  return z.NEVER;
}

const properties = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  z.preprocess(recordOf, z.strictObject(shape));

const partsOf = (term: Term): Term[] => (isTuple(term) ? term.tuple : []);

function fieldOf([type, value]: Term[]): JsonValue {
  const name = String(unwrapped(type));
  if (name === 'longstr' && typeof value === 'string') return value;
  if (name === 'bool' && isAtom(value)) return value.atom === 'true';
  if (/^((un)?signed)?(byte|short|int|long|float|double)$/.test(name) && typeof value === 'number') return value;
  if (name === 'array' && Array.isArray(value)) return value.map((member) => fieldOf(partsOf(member)));
  if (name === 'table' && Array.isArray(value)) return tableOf(value);
  throw new InvalidInput('an argument must be {Name, Type, Value}, and a longstr, bool, number, array or table');
}

const tableOf = (entries: Term[]): Record<string, JsonValue> =>
  Object.fromEntries(entries.map(partsOf).map(([name, ...field]) => [unwrapped(name), fieldOf(field)]));

const terms = z.array(z.custom<Term>());
const table = terms.transform((entries) => tableFromJson(tableOf(entries))).default(EMPTY_TABLE);
const name = shortString.default('');
const off = flag.default(false);
const COMMON = { arguments: table, ticket: z.unknown().optional(), nowait: off };
const LIFETIME = { ...COMMON, durable: off, auto_delete: off, passive: off };

/** The methods that a declaration may be, with the fields and the defaults of RabbitMQ's Erlang client. */
const METHODS = {
  'queue.declare': properties({ ...LIFETIME, queue: name, exclusive: off }).transform(
    ({ queue, auto_delete, ...rest }): Declaration => ({
      ...rest,
      kind: 'queue',
      name: queue,
      autoDelete: auto_delete,
    }),
  ),
  'exchange.declare': properties({
    ...LIFETIME,
    exchange: inputs.name,
    type: shortString.default('direct'),
    internal: off,
  }).transform(
    ({ exchange, auto_delete, ...rest }): Declaration => ({
      ...rest,
      kind: 'exchange',
      name: exchange,
      autoDelete: auto_delete,
    }),
  ),
  'queue.bind': properties({ ...COMMON, queue: name, exchange: inputs.name, routing_key: name }).transform(
    ({ queue, exchange, ...rest }) => binding('queue', { ...rest, source: exchange, destination: queue }),
  ),
  'exchange.bind': properties({
    ...COMMON,
    destination: inputs.name,
    source: inputs.name,
    routing_key: name,
  }).transform((fields) => binding('exchange', fields)),
};

function binding(
  destinationKind: 'queue' | 'exchange',
  fields: { source: string; destination: string; routing_key: string; arguments: Declaration['arguments'] },
): Declaration {
  return { ...fields, kind: 'binding', destinationKind, routingKey: fields.routing_key };
}

function declarationOf(term: Term): Declaration {
  const [method = '', fields] = propertyOf(term) ?? [];
  if (!Object.hasOwn(METHODS, method)) {
    throw new InvalidInput(`a declaration must be one of ${Object.keys(METHODS).join(', ')}`);
  }
  return inputs.validate(METHODS[method as keyof typeof METHODS], fields === true ? [] : fields, `${method}: `);
}

const END = {
  protocol: z.string().default('amqp091'),
  uris: z.array(z.string()),
  declarations: terms.transform((list) => list.map(declarationOf)).default([]),
};
const READING = { queue: shortString, prefetch_count: prefetchCount.optional() };
const PUBLISHING = {
  publish_fields: properties({ exchange: shortString.optional(), routing_key: shortString.optional() }).optional(),
  publish_properties: z.preprocess(recordOf, z.unknown()).optional(),
  add_forward_headers: off,
  add_timestamp_header: off,
};
const GENERAL = {
  ack_mode: z.enum(['on_confirm', 'on_publish', 'no_ack']).optional(),
  reconnect_delay: reconnectSeconds.optional(),
};

const current = properties({
  ...GENERAL,
  source: properties({
    ...END,
    ...READING,
    consumer_args: table,
    delete_after: z.literal('never', 'expected never, since a static shovel cannot delete itself').optional(),
  }),
  destination: properties({ ...END, ...PUBLISHING }),
});

const oldEnd = properties({
  ...END,
  uris: z.never().optional(),
  broker: z.string().optional(),
  brokers: END.uris.optional(),
}).transform(({ broker, brokers, ...rest }) => ({ ...rest, uris: brokers ?? (broker === undefined ? [] : [broker]) }));

/** The form from before RabbitMQ 3.7, which 4.2 still reads. */
const old = properties({ ...GENERAL, ...READING, ...PUBLISHING, sources: oldEnd, destinations: oldEnd }).transform(
  ({ sources, destinations, ...rest }): z.output<typeof current> => ({
    ...rest,
    source: { ...rest, ...sources, consumer_args: EMPTY_TABLE },
    destination: { ...rest, ...destinations },
  }),
);

/** Throws an InvalidInput that names the key at fault. */
export function parseStaticShovel(shovelName: string, term: Term): StaticShovel {
  const has = (list: unknown, test: (name: string, value: unknown) => boolean): boolean =>
    Array.isArray(list) && list.map(propertyOf).some((property) => property && test(...property));
  if (has(term, (_end, keys) => has(keys, (key, value) => key === 'protocol' && value === 'amqp10'))) {
    throw new InvalidInput('Leveret has no AMQP 1.0');
  }
  const { source, destination, ...general } = inputs.validate(
    has(term, (key) => key === 'sources') ? old : current,
    term,
  );
  if (source.queue === '' && !source.declarations.some(({ kind }) => kind === 'queue')) {
    throw new InvalidInput('source.queue: an empty name stands for the last queue.declare, and there is none');
  }
  const spec = parseShovel({
    'src-protocol': source.protocol,
    'src-uri': source.uris,
    'src-queue': source.queue || shovelName,
    'src-predeclared': true,
    'src-prefetch-count': source.prefetch_count,
    'dest-protocol': destination.protocol,
    'dest-uri': destination.uris,
    'dest-exchange': destination.publish_fields?.exchange,
    'dest-exchange-key': destination.publish_fields?.routing_key,
    'dest-publish-properties': destination.publish_properties,
    'dest-add-forward-headers': destination.add_forward_headers,
    'dest-add-timestamp-header': destination.add_timestamp_header,
    'ack-mode': general.ack_mode?.replace('_', '-'),
    'reconnect-delay': general.reconnect_delay,
  });
  return {
    name: shovelName,
    spec: {
      ...spec,
      source: { ...spec.source, queue: source.queue, declarations: source.declarations },
      destination: { ...spec.destination, declarations: destination.declarations },
      consumerArguments: source.consumer_args,
    },
  };
}
