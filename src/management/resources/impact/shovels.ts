import type { Destination } from '../../../broker/topology/exchange.ts';
import { Exchange } from '../../../broker/topology/exchange.ts';
import type { AmqpUri } from '../../../model/links/amqp-uri.ts';
import type { RequestContext } from '../../api/request-context.ts';

/** The names of the vhost's shovels that have one of these objects as an end, by a URI without a host. */
export async function shovelsUsing(
  { control, vhost }: RequestContext,
  objects: Iterable<Destination>,
): Promise<Set<string>> {
  const names = { queue: new Set<unknown>(), exchange: new Set<unknown>() };
  for (const object of objects) names[object instanceof Exchange ? 'exchange' : 'queue'].add(object.name);
  const isHere = (uri: AmqpUri): boolean => uri.host === undefined && (uri.vhost ?? '/') === vhost.name;

  const users = new Set<string>();
  for (const { plan } of (await control.services.linksOf(vhost))?.shovels.values() ?? []) {
    const usesAt = (side: 'src' | 'dest', uris: readonly AmqpUri[]): boolean =>
      uris.some(isHere) &&
      (names.queue.has(plan.description[`${side}_queue`]) || names.exchange.has(plan.description[`${side}_exchange`]));
    if (usesAt('src', plan.sourceUris) || usesAt('dest', plan.destinationUris)) users.add(plan.name);
  }
  return users;
}
