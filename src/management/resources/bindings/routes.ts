import { allOf } from '../../../base/iterables.ts';
import { tableFromJson } from '../../../codec/field-values.ts';
import * as entries from '../../../definitions/entries.ts';
import type { ResourceKind } from '../../../model/errors.ts';
import { render } from '../../api/listing.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse, type ApiRoute, checkPrecondition, IN_VHOST, list, route } from '../../api/route.ts';
import { exchangeInPath, exchangeName } from '../exchanges/routes.ts';
import { impact } from '../impact/schemas.ts';
import { impactOf } from '../impact/view.ts';
import { queueInPath } from '../queues/routes.ts';
import * as schemas from './schemas.ts';
import { BINDING_VIEW, bindingsFrom, bindingsTo, type NamedBinding, named, propertiesKey } from './view.ts';

const bindingList = (
  path: `/${string}`,
  summary: string,
  items: (context: RequestContext) => Iterable<NamedBinding>,
): ApiRoute => list(path, { summary, role: 'management', item: schemas.binding, items, view: () => BINDING_VIEW });

const allBindings = ({ vhosts }: RequestContext): Iterable<NamedBinding> =>
  allOf(vhosts, (vhost) => allOf(vhost.topology.exchanges.keys(), (source) => bindingsFrom(vhost, source)));

function routesBetween(destinationKind: ResourceKind): ApiRoute[] {
  const path = `/bindings/:vhost/e/:source/${destinationKind.charAt(0)}/:destination` as const;
  const ends = `an exchange to ${destinationKind === 'queue' ? 'a queue' : 'another'}`;
  const sourceOf = (context: RequestContext): string => exchangeName(context.param('source'));
  const destinationOf = (context: RequestContext): string =>
    destinationKind === 'queue' ? context.param('destination') : exchangeName(context.param('destination'));

  function between(context: RequestContext): NamedBinding[] {
    const { queues, exchanges } = context.vhost.topology;
    const destination = (destinationKind === 'queue' ? queues : exchanges).get(destinationOf(context));
    return [...bindingsTo(context.vhost, destination)].filter(({ source }) => source === sourceOf(context));
  }

  /** The key is escaped text already, and some clients do not escape it a second time. */
  function chosen(context: RequestContext): NamedBinding {
    const [key, candidates] = [context.param('key'), between(context)];
    return context.found(
      candidates.find((binding) => propertiesKey(binding) === key) ??
        candidates.find((binding) => binding.routingKey === key && binding.arguments.size === 0),
      `binding with the key '${key}'`,
    );
  }

  return [
    bindingList(path, `List the bindings from ${ends}`, between),
    route(`POST ${path}`, {
      ...IN_VHOST,
      summary: `Bind ${ends}. The header Location ends in the binding's key`,
      body: entries.binding,
      handle(context) {
        const { vhost, caller, body } = context;
        const destination = destinationOf(context);
        const rule = { routingKey: body.routing_key, arguments: tableFromJson(body.arguments) };
        const request = { source: sourceOf(context), destinationKind, destination, ...rule };
        if (context.request.headers['if-none-match']) {
          checkPrecondition(context, between(context).map(propertiesKey).includes(propertiesKey(request)));
        }
        const binding = vhost.bindings.bind(caller, request);
        context.audit('Binding added', { source: request.source, destination, routingKey: rule.routingKey });
        const location = [destination, propertiesKey(named(vhost, binding))].map(encodeURIComponent).join('/');
        return new ApiResponse(201, undefined, { Location: location });
      },
    }),
    route(`GET ${path}/:key`, {
      ...IN_VHOST,
      summary: `Show a binding from ${ends}`,
      answer: schemas.binding,
      handle: (context) => render(BINDING_VIEW, chosen(context)),
    }),
    route(`GET ${path}/:key/impact`, {
      ...IN_VHOST,
      summary: `Show what removing a binding from ${ends} would take along`,
      answer: impact,
      handle: (context) => impactOf(context, context.found(chosen(context).binding, 'binding that could be removed')),
    }),
    route(`DELETE ${path}/:key`, {
      ...IN_VHOST,
      summary: `Remove a binding from ${ends}`,
      handle(context) {
        const binding = chosen(context);
        context.vhost.bindings.unbind(context.caller, binding);
        const { source, destination, routingKey } = binding;
        context.audit('Binding removed', { source, destination, routingKey });
      },
    }),
  ];
}

export const BINDING_ROUTES: readonly ApiRoute[] = [
  bindingList('/bindings', 'List bindings', allBindings),
  bindingList('/bindings/:vhost', 'List bindings', allBindings),
  bindingList('/queues/:vhost/:name/bindings', 'List the bindings to a queue', (context) =>
    bindingsTo(context.vhost, queueInPath(context)),
  ),
  bindingList('/exchanges/:vhost/:name/bindings/source', 'List the bindings from an exchange', (context) =>
    bindingsFrom(context.vhost, exchangeInPath(context).name),
  ),
  bindingList('/exchanges/:vhost/:name/bindings/destination', 'List the bindings to an exchange', (context) =>
    bindingsTo(context.vhost, exchangeInPath(context)),
  ),
  ...routesBetween('queue'),
  ...routesBetween('exchange'),
];
