import type { FieldTable } from '../codec/field-table.ts';
import type { ExchangeSettings, RoutingType } from '../model/exchange-settings.ts';
import { ConsistentHashMatcher, hashWeight } from './consistent-hash.ts';
import { DirectMatcher } from './direct.ts';
import { FanoutMatcher } from './fanout.ts';
import { HeadersMatcher, headersMode } from './headers.ts';
import type { BindingRule, Matcher } from './matcher.ts';
import { ModulusHashMatcher, RandomMatcher } from './one-of.ts';
import { TopicMatcher } from './topic.ts';

export function matcherFor<Binding extends BindingRule>(
  type: RoutingType,
  settings: ExchangeSettings,
): Matcher<Binding> {
  switch (type) {
    case 'direct':
      return new DirectMatcher();
    case 'fanout':
      return new FanoutMatcher();
    case 'topic':
      return new TopicMatcher();
    case 'headers':
      return new HeadersMatcher();
    case 'x-consistent-hash':
      return new ConsistentHashMatcher(settings);
    // All the queues of a vhost are on one node, and so local.
    case 'x-random':
    case 'x-local-random':
      return new RandomMatcher();
    case 'x-modulus-hash':
      return new ModulusHashMatcher();
  }
}

/** Throws a 406 if an exchange of this type cannot take such a binding. */
export function checkBinding(type: RoutingType, routingKey: string, given: FieldTable): void {
  if (type === 'headers') headersMode(given);
  if (type === 'x-consistent-hash') hashWeight(routingKey);
}
