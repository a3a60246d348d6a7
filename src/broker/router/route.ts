import type { Message } from '../../model/message.ts';
import { REPLY_QUEUE } from '../../model/names.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import { delayMsOf } from '../delay/delay-headers.ts';
import { type Binding, Exchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';

/** Where a message goes. */
export class RouteResult {
  queues: Queue[] = [];
  /** The delayed exchanges that hold it until it is due. */
  delayedIn: Exchange[] | undefined = undefined;
  replyAddresses: string[] | undefined = undefined;
  /** More than the exchange and the key decided, so this holds for the one message only. */
  readsMessage = false;
  /** An exchange on the way names an alternate exchange that does not exist. */
  missedAlternate = false;

  get isEmpty(): boolean {
    return this.queues.length === 0 && !this.delayedIn && !this.replyAddresses;
  }
}

/** What happened at one exchange, for explaining a route. */
export interface Step {
  readonly exchange: Exchange;
  readonly via: 'publish' | 'binding' | 'alternate';
  /** Empty for the default exchange, whose bindings are implicit. */
  readonly matched: readonly Binding[];
  /** It holds the message, and routes it when it is due. */
  readonly delayed: boolean;
  /** Where it sent the message since nothing matched. That exchange may not exist. */
  readonly alternate: string | undefined;
}

/** Follows bindings and alternate exchanges, and visits each exchange once. It changes nothing. */
export function route(
  topology: Topology,
  start: Exchange,
  keys: readonly string[],
  message: Message,
  steps?: Step[],
): RouteResult {
  const targets = new RouteResult();
  // A map's iterator also visits what is added on the way, so this is the work list and the record of visits.
  const reached = new Map<Exchange, Step['via']>().set(start, 'publish');
  for (const [exchange, via] of reached) {
    const matched: Binding[] = [];
    const delayed = exchange.scheduler !== undefined && delayMsOf(message) > 0;
    targets.readsMessage ||= exchange.scheduler !== undefined || exchange.matcher.readsMessage;
    if (delayed) targets.delayedIn = [...(targets.delayedIn ?? []), exchange];
    else if (exchange.name === '') routeByName(topology, keys, targets);
    else for (const key of keys) exchange.matcher.match(key, message, matched);

    for (const { destination } of matched) {
      if (!(destination instanceof Exchange)) targets.queues.push(destination);
      else if (!reached.has(destination)) reached.set(destination, 'binding');
    }
    const isDeadEnd = matched.length === 0 && !delayed && exchange.name !== '';
    const alternate = isDeadEnd ? exchange.settings.alternateExchange : undefined;
    if (alternate !== undefined) {
      const next = topology.exchanges.get(alternate);
      if (!next) targets.missedAlternate = true;
      else if (!reached.has(next)) reached.set(next, 'alternate');
    }
    steps?.push({ exchange, via, matched: [...new Set(matched)], delayed, alternate });
  }
  // A copy in any case: an array that has been pushed to has room for 17, and the route cache keeps many.
  targets.queues = targets.queues.length > 1 ? [...new Set(targets.queues)] : targets.queues.slice();
  return targets;
}

function routeByName(topology: Topology, keys: readonly string[], targets: RouteResult): void {
  for (const key of keys) {
    const queue = topology.queues.get(key);
    if (queue) targets.queues.push(queue);
    else if (key.startsWith(`${REPLY_QUEUE}.`) && !targets.replyAddresses?.includes(key)) {
      targets.replyAddresses = [...(targets.replyAddresses ?? []), key];
    }
  }
}
