import { crc32 } from 'node:zlib';
import { fingerprint } from '../codec/field-values.ts';
import { propertyOf } from '../codec/properties.ts';
import { preconditionFailed } from '../model/errors.ts';
import type { ExchangeSettings } from '../model/exchange-settings.ts';
import type { Message } from '../model/message.ts';
import type { BindingRule, Matcher } from './matcher.ts';

const PROPERTIES = { correlation_id: 'correlationId', message_id: 'messageId', timestamp: 'timestamp' } as const;

export function hashWeight(routingKey: string): number {
  const weight = /^\+?\d+$/.test(routingKey) ? Number(routingKey) : 0;
  if (weight > 0) return weight;
  throw preconditionFailed(`The binding key must be an integer greater than 0: "${routingKey}"`);
}

/** Spreads 32 bits evenly over the numbers between 0 and 1. Changing it would move every key. */
function scatter(bits: number): number {
  let mixed = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (((mixed ^ (mixed >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}

/**
 * Weighted rendezvous hashing: each destination draws a score from the key and its own name, and the highest
 * wins. There is no ring to store, and a destination that comes or goes moves no key but its own.
 */
export class ConsistentHashMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage: boolean;
  /** Of a destination's bindings, the first counts. */
  private readonly destinations = new Map<string, { readonly seed: number; bindings: Binding[] }>();
  private readonly settings: ExchangeSettings;

  constructor(settings: ExchangeSettings) {
    this.settings = settings;
    this.readsMessage = settings.hashHeader !== undefined || settings.hashProperty !== undefined;
  }

  add(binding: Binding): void {
    const { destinationKey } = binding;
    const destination = this.destinations.get(destinationKey) ?? {
      seed: scatter(crc32(destinationKey)) * 2 ** 32,
      bindings: [],
    };
    this.destinations.set(destinationKey, destination);
    destination.bindings.push(binding);
  }

  remove(binding: Binding): void {
    const destination = this.destinations.get(binding.destinationKey);
    if (!destination) return;
    destination.bindings = destination.bindings.filter((other) => other !== binding);
    if (destination.bindings.length === 0) this.destinations.delete(binding.destinationKey);
  }

  /** As in RabbitMQ, only the first key counts: `CC` keys do not. */
  match([routingKey = '']: ReadonlySet<string>, message: Message): Iterable<Binding> {
    const hash = crc32(this.hashedText(routingKey, message));
    let winner: Binding | undefined;
    let highest = 0;
    for (const { seed, bindings } of this.destinations.values()) {
      const binding = bindings[0] as Binding;
      const score = -Number(binding.routingKey) / Math.log(scatter(hash ^ seed));
      if (score <= highest) continue;
      highest = score;
      winner = binding;
    }
    return winner ? [winner] : [];
  }

  private hashedText(routingKey: string, message: Message): string {
    const { hashHeader, hashProperty } = this.settings;
    if (hashProperty !== undefined) return String(propertyOf(message, PROPERTIES[hashProperty]));
    if (hashHeader === undefined) return routingKey;
    const field = message.headers.get(hashHeader);
    return field ? fingerprint(field) : '';
  }
}
