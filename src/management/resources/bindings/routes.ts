import { tableFromJson } from '../../../codec/field-values.ts';
import type { ResourceKind } from '../../../model/errors.ts';
import { found } from '../../api/errors.ts';
import { render } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { IN_VHOST, list, Reply, type Route, route } from '../../api/route.ts';
import { allOf } from '../../pacing.ts';
import * as inputs from '../../schemas/inputs.ts';
import * as schemas from '../../schemas/topology.ts';
import { exchangeInPath, exchangeName } from '../exchanges/routes.ts';
import { queueInPath } from '../queues/routes.ts';
import { BINDING_VIEW, bindingsFrom, bindingsTo, type NamedBinding, named, propertiesKey } from './view.ts';

const bindingList = (
  path: `/${string}`,
  summary: string,
  items: (call: RequestContext) => Iterable<NamedBinding>,
): Route => list(path, { summary, role: 'management', item: schemas.binding, items, view: () => BINDING_VIEW });

const allBindings = ({ vhosts }: RequestContext): Iterable<NamedBinding> =>
  allOf(vhosts, (vhost) => allOf(vhost.topology.exchanges.keys(), (source) => bindingsFrom(vhost, source)));

function routesBetween(destinationKind: ResourceKind): Route[] {
  const path = `/bindings/:vhost/e/:source/${destinationKind.charAt(0)}/:destination` as const;
  const ends = `an exchange to ${destinationKind === 'queue' ? 'a queue' : 'another'}`;
  const sourceOf = (call: RequestContext): string => exchangeName(call.param('source'));
  const destinationOf = (call: RequestContext): string =>
    destinationKind === 'queue' ? call.param('destination') : exchangeName(call.param('destination'));

  function between(call: RequestContext): NamedBinding[] {
    const { queues, exchanges } = call.vhost.topology;
    const destination = (destinationKind === 'queue' ? queues : exchanges).get(destinationOf(call));
    return [...bindingsTo(call.vhost, destination)].filter(({ source }) => source === sourceOf(call));
  }

  /** The key is escaped text already, and some clients do not escape it a second time. */
  function chosen(call: RequestContext): NamedBinding {
    const [key, candidates] = [call.param('key'), between(call)];
    return found(
      candidates.find((binding) => propertiesKey(binding) === key) ??
        candidates.find((binding) => binding.routingKey === key && binding.arguments.size === 0),
    );
  }

  return [
    bindingList(path, `List the bindings from ${ends}`, between),
    route(`POST ${path}`, {
      ...IN_VHOST,
      summary: `Bind ${ends}. The header Location ends in the binding's key`,
      body: inputs.binding,
      handle(call) {
        const { vhost, caller, body } = call;
        const destination = destinationOf(call);
        const rule = { routingKey: body.routing_key, arguments: tableFromJson(body.arguments) };
        const binding = vhost.bindings.bind(caller, { source: sourceOf(call), destinationKind, destination, ...rule });
        const location = [destination, propertiesKey(named(vhost, binding))].map(encodeURIComponent).join('/');
        return new Reply(201, undefined, { Location: location });
      },
    }),
    route(`GET ${path}/:key`, {
      ...IN_VHOST,
      summary: `Show a binding from ${ends}`,
      answer: schemas.binding,
      handle: (call) => render(BINDING_VIEW, chosen(call)),
    }),
    route(`DELETE ${path}/:key`, {
      ...IN_VHOST,
      summary: `Remove a binding from ${ends}`,
      handle(call) {
        call.vhost.bindings.unbind(call.caller, chosen(call));
      },
    }),
  ];
}

export const BINDING_ROUTES: readonly Route[] = [
  bindingList('/bindings', 'List bindings', allBindings),
  bindingList('/bindings/:vhost', 'List bindings', allBindings),
  bindingList('/queues/:vhost/:name/bindings', 'List the bindings to a queue', (call) =>
    bindingsTo(call.vhost, queueInPath(call)),
  ),
  bindingList('/exchanges/:vhost/:name/bindings/source', 'List the bindings from an exchange', (call) =>
    bindingsFrom(call.vhost, exchangeInPath(call).name),
  ),
  bindingList('/exchanges/:vhost/:name/bindings/destination', 'List the bindings to an exchange', (call) =>
    bindingsTo(call.vhost, exchangeInPath(call)),
  ),
  ...routesBetween('queue'),
  ...routesBetween('exchange'),
];
