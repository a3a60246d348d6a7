import { InvalidInput } from '../../base/input.ts';
import type { AmqpUri } from './amqp-uri.ts';
import { SHOVEL, UPSTREAM } from './components.ts';
import { parseShovel } from './shovel-spec.ts';
import { parseUpstream, parseUpstreamSet } from './upstream-spec.ts';

/** Throws an InvalidInput unless the value suits one of `LINK_COMPONENTS`. Returns the URIs in it. */
export function checkLinkParameter(component: string, name: string, value: unknown): AmqpUri[] {
  if (component === UPSTREAM) return parseUpstream(value).uri;
  if (component === SHOVEL) {
    const { source, destination } = parseShovel(value);
    return [...source.uris, ...destination.uris];
  }
  if (name === 'all') throw new InvalidInput("the set 'all' is built in, and holds every upstream");
  parseUpstreamSet(value);
  return [];
}
