/** Definitions in the form that RabbitMQ exports and imports. */

import { allOf } from '../base/iterables.ts';
import { exportedNameOf } from '../broker/auth/link-creators.ts';
import type { Broker } from '../broker/broker.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import type { FieldTable } from '../codec/field-table.ts';
import { tableToJson, textOf } from '../codec/field-values.ts';
import { VhostNotServed } from '../model/errors.ts';
import { LINK_COMPONENTS } from '../model/links/components.ts';
import { INTERNAL_PURPOSE, SHOVEL_PURPOSE } from '../model/links/hops.ts';
import { RESERVED_PREFIX } from '../model/names.ts';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../model/product.ts';
import type { PolicyDefinition } from '../model/settings.ts';
import { argumentsOf, describeUser, describeVhost, parametersOf, policiesOf } from './conversions.ts';
import { IMPORTED_HASH_PARAMETER } from './file.ts';

const HEADING = {
  rabbit_version: RABBITMQ_VERSION,
  rabbitmq_version: RABBITMQ_VERSION,
  product_name: 'Leveret',
  product_version: PRODUCT_VERSION,
};

const SECTIONS = ['parameters', 'policies', 'queues', 'exchanges', 'bindings'] as const;

export interface ExportedContents extends Record<(typeof SECTIONS)[number], object[]> {
  readonly vhosts: string[];
}

/**
 * No import could declare a queue that belongs to a connection, or that the broker has named. An imported shovel makes a
 * new buffer, so a copy of its old one would fill up unread.
 */
const isLeftOut = (queue: { name: string; owner?: object | undefined; arguments: FieldTable }): boolean =>
  queue.owner !== undefined ||
  queue.name.startsWith(RESERVED_PREFIX) ||
  textOf(queue.arguments.get(INTERNAL_PURPOSE)) === SHOVEL_PURPOSE;

/**
 * RabbitMQ 4 refuses `ha-*` keys, and a policy with no key at all. Such a policy still outranks others, so it is
 * exported with a key that only states a default.
 */
function withoutMirroring(definition: PolicyDefinition): PolicyDefinition {
  const kept = Object.entries(definition).filter(([key]) => !key.startsWith('ha-'));
  return kept.length > 0 ? Object.fromEntries(kept) : { 'queue-leader-locator': 'client-local' };
}

export async function exportContents(vhosts: readonly Vhost[], namesVhosts: boolean): Promise<ExportedContents> {
  const out: ExportedContents = { vhosts: [], parameters: [], policies: [], queues: [], exchanges: [], bindings: [] };
  for (const each of vhosts) {
    const { queues, exchanges } = each.topology;
    const { pacer } = each.tasks;
    const vhost = namesVhosts ? each.name : undefined;
    out.vhosts.push(each.name);
    for (const parameter of parametersOf(each)) out.parameters.push({ ...parameter, vhost });
    for (const { creator, ...parameter } of LINK_COMPONENTS.flatMap((component) => each.parameters.of(component))) {
      // An import would otherwise give the link the operator's rights.
      out.parameters.push({ vhost, ...parameter, creator: creator && exportedNameOf(creator) });
    }
    for (const policy of policiesOf(each, false))
      out.policies.push({ ...policy, vhost, definition: withoutMirroring(policy.definition) });

    // Taken in one turn, so that no binding in the file lacks an end.
    const [allQueues, allExchanges] = [[...queues.values()], [...exchanges.values()]];
    const bindings = [...allOf(allExchanges, (exchange) => exchange.bindings.values())];
    await pacer.each(allQueues, (queue) => {
      const { name, durable, autoDelete } = queue;
      if (isLeftOut(queue)) return;
      const pause = queue.state === 'paused' && { paused: true };
      out.queues.push({ name, vhost, durable, auto_delete: autoDelete, arguments: argumentsOf(queue), ...pause });
    });
    await pacer.each(allExchanges, ({ name, type, durable, autoDelete, internal, arguments: given }) => {
      if (name === '' || name.startsWith(RESERVED_PREFIX)) return;
      out.exchanges.push({
        name,
        vhost,
        type,
        durable,
        auto_delete: autoDelete,
        internal,
        arguments: tableToJson(given),
      });
    });
    await pacer.each(bindings, ({ source, destination, destinationKind, routingKey, arguments: given }) => {
      if (destinationKind === 'queue' && isLeftOut(destination)) return;
      const ends = { source: source.name, destination: destination.name, destination_type: destinationKind };
      out.bindings.push({ ...ends, vhost, routing_key: routingKey, arguments: tableToJson(given) });
    });
  }
  return out;
}

/** Refuses while a vhost is not served, since a file that lacks one would look complete. */
export function exportAll(broker: Broker, shares: readonly ExportedContents[]): object {
  const { users, vhosts, permissions, globalParameters } = broker;
  const exported = new Set(shares.flatMap((share) => share.vhosts));
  const missing = vhosts.specs().find(({ name }) => !exported.has(name));
  if (missing) throw new VhostNotServed(missing.name);
  return {
    ...HEADING,
    users: users.all().map(describeUser),
    vhosts: vhosts.specs().map((spec) => ({ ...describeVhost(broker, spec), ...(spec.tracing && { tracing: true }) })),
    permissions: permissions.all(),
    topic_permissions: permissions.allForTopics(),
    global_parameters: globalParameters.values().filter(({ name }) => name !== IMPORTED_HASH_PARAMETER),
    ...Object.fromEntries(
      SECTIONS.map((section) => [section, ([] as object[]).concat(...shares.map((share) => share[section]))]),
    ),
  };
}

export async function exportOne(broker: Broker, vhost: Vhost): Promise<object> {
  const { vhosts, ...sections } = await exportContents([vhost], false);
  const { description, metadata } = describeVhost(broker, vhost.spec);
  return { ...HEADING, description, metadata, limits: vhost.spec.limits, ...sections };
}
