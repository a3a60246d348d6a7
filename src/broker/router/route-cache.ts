import { readUint8 } from '../../base/bytes.ts';
import type { Message } from '../../model/message.ts';
import type { Cached, MessageCache } from '../../store/messages/message-cache.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { Topology } from '../topology/topology.ts';
import { type RouteResult, route } from './route.ts';
import { routingKeysOf } from './routing-keys.ts';

const ROUTE_BYTES = 320;
const BYTES_PER_QUEUE = 8;
const MOST_BYTES = 40 * 1024 * 1024;
/** Beyond this many routes, an address is kept only when it comes again. Keys that are used once would fill the cache. */
const FREELY_KEPT_ROUTES = 16_384;
const SIGHTING_BITS = 2 ** 22;
/** More than the cache holds, and so few that a new address seldom finds its bit set. */
const MOST_SIGHTINGS = 2 ** 17;

/** What an address, the bytes of an exchange's name and a routing key, stood for in one version of the topology. */
export interface Route {
  /** One character for each byte. */
  readonly address: string;
  readonly hash: number;
  readonly topologyVersion: number;
  readonly exchange: Exchange;
  readonly routingKey: string;
  targets: RouteResult | undefined;
}

/** Finds routes by the address's bytes, since decoding them into strings costs a third of a small publish. */
export class RouteCache implements Cached {
  cachedBytes = 0;
  previous: Cached | undefined = undefined;
  next: Cached | undefined = undefined;
  private readonly byHash = new Map<number, Route>();
  /** A bit for the hash of each address that was not kept. */
  private sightings: Buffer | undefined = undefined;
  private sightingCount = 0;
  private bytes = 0;
  private version = 0;
  private readonly topology: Topology;
  private readonly budget: MessageCache;

  constructor(topology: Topology, budget: MessageCache) {
    this.topology = topology;
    this.budget = budget;
  }

  /** Undefined if the exchange does not exist. `likely` is the publisher's last route. */
  find(message: Message, likely: Route | undefined): Route | undefined {
    const topologyVersion = this.topology.version;
    if (likely?.topologyVersion === topologyVersion && hasAddress(message, likely.address)) return likely;
    if (this.version !== topologyVersion || this.bytes > MOST_BYTES) {
      this.version = topologyVersion;
      this.evict();
    }
    const hash = hashOfAddress(message);
    const known = this.byHash.get(hash);
    if (known && hasAddress(message, known.address)) return known;

    const exchange = this.topology.exchanges.get(message.exchange);
    if (!exchange) return undefined;
    const address = addressTextOf(message);
    const found = { address, hash, topologyVersion, exchange, routingKey: message.routingKey, targets: undefined };
    if (!this.admits(hash)) return found;
    this.byHash.set(hash, found);
    this.grow(ROUTE_BYTES + 2 * address.length);
    return found;
  }

  targetsOf(found: Route, message: Message): RouteResult {
    if (message.hasCopyKeys) return route(this.topology, found.exchange, routingKeysOf(message), message);
    if (found.targets) return found.targets;
    const targets = route(this.topology, found.exchange, new Set([found.routingKey]), message);
    if (targets.readsMessage) return targets;
    found.targets = targets;
    if (this.byHash.get(found.hash) === found) this.grow(targets.queues.length * BYTES_PER_QUEUE);
    return targets;
  }

  evict(): void {
    this.bytes = 0;
    this.byHash.clear();
    this.budget.release(this);
  }

  private admits(hash: number): boolean {
    if (this.byHash.size < FREELY_KEPT_ROUTES) return true;
    this.sightings ??= Buffer.alloc(SIGHTING_BITS / 8);
    const [at, bit] = [(hash & (SIGHTING_BITS - 1)) >> 3, 1 << (hash & 7)];
    const bits = readUint8(this.sightings, at);
    if (bits & bit) return true;
    this.sightings[at] = bits | bit;
    if (++this.sightingCount % MOST_SIGHTINGS === 0) this.sightings.fill(0);
    return false;
  }

  private grow(bytes: number): void {
    this.bytes += bytes;
    this.budget.hold(this, this.bytes);
  }
}

export const addressTextOf = ({ addressBytes, addressStart, addressEnd }: Message): string =>
  addressBytes.toString('latin1', addressStart, addressEnd);

export function hasAddress({ addressBytes, addressStart, addressEnd }: Message, address: string): boolean {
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
