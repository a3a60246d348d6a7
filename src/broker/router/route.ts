import type { Message } from '../../model/message.ts';
import { REPLY_QUEUE } from '../../model/names.ts';
import type { Queue } from '../../queue/queue.ts';
import { type Binding, Exchange, type HoldingExchange, type RememberingExchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';

/** Where a message goes. */
export class RouteResult {
  queues: readonly Queue[];
  /** The exchanges that keep it, to route it later. */
  heldBy: HoldingExchange[] | undefined = undefined;
  rememberedBy: RememberingExchange[] | undefined = undefined;
  replyAddresses: string[] | undefined = undefined;
  /** More than the exchange and the key decided, so this holds for the one message only. */
  readsMessage = false;
  /** An exchange on the way names an alternate exchange that does not exist. */
  missedAlternate = false;

  constructor(queues: readonly Queue[] = []) {
    this.queues = queues;
  }

  /** For a message that its first exchange keeps. */
  static heldBy(holder: HoldingExchange): RouteResult {
    const targets = new RouteResult();
    targets.heldBy = [holder];
    targets.readsMessage = true;
    return targets;
  }

  get isDelayed(): boolean {
    return this.heldBy?.some(({ reasonToHold }) => reasonToHold === 'delay') === true;
  }

  get isEmpty(): boolean {
    return this.queues.length === 0 && !this.heldBy && !this.replyAddresses;
  }

  /** Whether an exchange on the way keeps the message for later bindings. It may have no route all the same. */
  isKept(message: Message): boolean {
    return this.rememberedBy?.some((exchange) => exchange.keeps?.(message)) === true;
  }
}

/** What happened at one exchange, for explaining a route. */
export interface RouteStep {
  readonly exchange: Exchange;
  readonly via: 'publish' | 'binding' | 'alternate';
  /** Empty for the default exchange, whose bindings are implicit. */
  readonly matched: readonly Binding[];
  /** Why it does not pass the message on now. */
  readonly heldFor: HoldingExchange['reasonToHold'] | undefined;
  /** Where it sent the message since nothing matched. That exchange may not exist. */
  readonly alternate: string | undefined;
}

/** Follows bindings and alternate exchanges, and visits each exchange once. It changes nothing. */
export function route(
  topology: Topology,
  start: Exchange,
  keys: ReadonlySet<string>,
  message: Message,
  steps?: RouteStep[],
): RouteResult {
  const firstHolder = start.holderOf(message);
  if (firstHolder && !steps) return RouteResult.heldBy(firstHolder);
  const targets = new RouteResult();
  const queues = new Set<Queue>();
  // A map's iterator also visits what is added on the way, so this is the work list and the record of visits.
  const reached = new Map<Exchange, RouteStep['via']>().set(start, 'publish');
  for (const [exchange, via] of reached) {
    const holder = exchange === start ? firstHolder : exchange.holderOf(message);
    const isDefault = exchange.name === '';
    const matched = holder || isDefault ? [] : [...exchange.matcher.match(keys, message)];
    targets.readsMessage ||= exchange.readsMessage;
    if (isDefault) routeByName(topology, keys, queues, targets);
    if (holder) {
      targets.heldBy ??= [];
      targets.heldBy.push(holder);
    } else if (exchange.rememberer) {
      targets.rememberedBy ??= [];
      targets.rememberedBy.push(exchange.rememberer);
    }

    for (const { destination } of matched) {
      if (!(destination instanceof Exchange)) queues.add(destination);
      else if (!reached.has(destination)) reached.set(destination, 'binding');
    }
    const alternate = matched.length === 0 && !holder && !isDefault ? exchange.settings.alternateExchange : undefined;
    if (alternate !== undefined) {
      const next = topology.exchanges.get(alternate);
      if (!next) targets.missedAlternate = true;
      else if (!reached.has(next)) reached.set(next, 'alternate');
    }
    steps?.push({ exchange, via, matched, heldFor: holder?.reasonToHold, alternate });
  }
  targets.queues = [...queues];
  return targets;
}

function routeByName(topology: Topology, keys: ReadonlySet<string>, queues: Set<Queue>, targets: RouteResult): void {
  for (const key of keys) {
    const queue = topology.queues.get(key);
    if (queue) {
      queues.add(queue);
    } else if (key.startsWith(`${REPLY_QUEUE}.`)) {
      targets.replyAddresses ??= [];
      targets.replyAddresses.push(key);
    }
  }
}
