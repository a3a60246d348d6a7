import type { Message } from '../../model/message.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';
import { type RouteResult, route } from './route.ts';
import { routingKeysOf } from './routing-keys.ts';

/** A route weighs this, and one more for each of its queues. The most is about 40 MB. */
const ROUTE_WEIGHT = 40;
const MOST_WEIGHT = 5_000_000;

/** What an address, the bytes of an exchange's name and a routing key, stood for in one version of the topology. */
export interface Route {
  /** One character for each byte. */
  readonly address: string;
  readonly topologyVersion: number;
  readonly exchange: Exchange;
  readonly routingKey: string;
  targets: RouteResult | undefined;
}

/** Finds routes by the address's bytes, since decoding them into strings costs a third of a small publish. */
export class RouteCache {
  private readonly byHash = new Map<number, Route>();
  private weight = 0;
  private version = 0;
  private readonly topology: Topology;

  constructor(topology: Topology) {
    this.topology = topology;
  }

  /** Undefined if the exchange does not exist. `likely` is the publisher's last route. */
  find(message: Message, likely: Route | undefined): Route | undefined {
    const topologyVersion = this.topology.version;
    if (likely?.topologyVersion === topologyVersion && hasAddress(message, likely.address)) return likely;
    if (this.version !== topologyVersion || this.weight > MOST_WEIGHT) {
      this.version = topologyVersion;
      this.weight = 0;
      this.byHash.clear();
    }
    const hash = hashOfAddress(message);
    const known = this.byHash.get(hash);
    if (known && hasAddress(message, known.address)) return known;

    const exchange = this.topology.exchanges.get(message.exchange);
    if (!exchange) return undefined;
    const address = message.addressBytes.toString('latin1', message.addressStart, message.addressEnd);
    const found = { address, topologyVersion, exchange, routingKey: message.routingKey, targets: undefined };
    this.byHash.set(hash, found);
    this.weight += ROUTE_WEIGHT;
    return found;
  }

  targetsOf(found: Route, message: Message): RouteResult {
    if (message.hasCopyKeys) return route(this.topology, found.exchange, routingKeysOf(message), message);
    if (found.targets) return found.targets;
    const targets = route(this.topology, found.exchange, [found.routingKey], message);
    if (targets.readsMessage) return targets;
    found.targets = targets;
    this.weight += targets.queues.length;
    return targets;
  }
}

function hasAddress({ addressBytes, addressStart, addressEnd }: Message, address: string): boolean {
  if (addressEnd - addressStart !== address.length) return false;
  // From the end, where keys differ.
  for (let index = address.length - 1; index >= 0; index--) {
    if (addressBytes[addressStart + index] !== address.charCodeAt(index)) return false;
  }
  return true;
}

/** FNV-1a, cut to the integers that V8 keeps unboxed. */
function hashOfAddress({ addressBytes, addressStart, addressEnd }: Message): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = addressStart; at < addressEnd; at++) hash = Math.imul(hash ^ (addressBytes[at] as number), 0x0100_0193);
  return hash >> 2;
}
