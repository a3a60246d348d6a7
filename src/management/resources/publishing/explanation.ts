import type { Authorizer } from '../../../broker/auth/authorizer.ts';
import { type RouteStep, route } from '../../../broker/router/route.ts';
import { keysInHeader } from '../../../broker/router/routing-keys.ts';
import type { Exchange } from '../../../broker/topology/exchange.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { tableToJson } from '../../../codec/field-values.ts';
import type { Message } from '../../../model/message.ts';
import type { ExplainStep, Explanation } from '../../api-types.ts';

function whyNoMatch({ exchange, heldFor }: RouteStep, message: Message): string {
  const { routingKey } = message;
  if (heldFor === 'duplicate') return 'It knows the key in x-deduplication-header, and drops the message.';
  if (heldFor) return 'It holds the message for its x-delay, and routes it when it is due.';
  if (exchange.name === '') return `No queue is named '${routingKey}'.`;
  if (exchange.rememberer?.keeps?.(message)) return 'It has no bindings, and keeps the message for those to come.';
  if (exchange.bindings.size === 0) return 'It has no bindings.';
  if (exchange.routingType === 'headers') return "No binding's arguments match the headers.";
  return `No binding matches the routing key '${routingKey}'.`;
}

/** Runs the router, and tells of it as far as the user may read the queues and exchanges on the way. */
export function explain(vhost: Vhost, authorizer: Authorizer, start: Exchange, message: Message): Explanation {
  const steps: RouteStep[] = [];
  const keys = new Set([message.routingKey, ...keysInHeader(message, 'CC'), ...keysInHeader(message, 'BCC')]);
  const targets = route(vhost.topology, start, keys, message, steps);
  const queues = targets.queues.map(({ name }) => name).filter((name) => authorizer.allows('read', 'queue', name));

  function describe(step: RouteStep): ExplainStep[] {
    const { exchange, via } = step;
    const byName = exchange.name === '' ? [...keys].filter((key) => vhost.topology.queues.has(key)) : [];
    const matched: ExplainStep['matched'] = [
      ...byName.map((key) => ({
        destination: key,
        destination_type: 'queue' as const,
        routing_key: key,
        arguments: {},
      })),
      ...step.matched.map((binding) => ({
        destination: binding.destination.name,
        destination_type: binding.destinationKind,
        routing_key: binding.routingKey,
        arguments: tableToJson(binding.arguments),
      })),
    ];
    const alternate =
      step.alternate !== undefined && authorizer.allows('read', 'exchange', step.alternate)
        ? step.alternate
        : undefined;
    const own: ExplainStep = {
      exchange: exchange.name,
      type: exchange.type,
      via,
      matched: matched.filter((each) => authorizer.allows('read', each.destination_type, each.destination)),
      alternate_exchange: alternate,
      reason: matched.length === 0 ? whyNoMatch(step, message) : undefined,
    };
    if (alternate === undefined || vhost.topology.exchanges.has(alternate)) return [own];
    return [
      own,
      { exchange: alternate, via: 'alternate', matched: [], reason: 'This alternate exchange does not exist.' },
    ];
  }

  return {
    queues,
    hidden: targets.queues.length - queues.length,
    delayed: targets.isDelayed,
    internal: start.internal,
    steps: steps.filter(({ exchange }) => authorizer.allows('read', 'exchange', exchange.name)).flatMap(describe),
  };
}
