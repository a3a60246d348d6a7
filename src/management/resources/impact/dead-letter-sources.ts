import type { Binding } from '../../../broker/topology/exchange.ts';
import { Message } from '../../../model/message.ts';
import type { Queue } from '../../../queue/queue.ts';
import type { Matcher } from '../../../routing/matcher.ts';
import { matcherFor } from '../../../routing/matchers.ts';
import type { RequestContext } from '../../api/request-context.ts';

/** The names of the queues whose dead letters can come to `target`: by its name, or over one of its own bindings. */
export async function deadLetterSourcesOf({ vhost, pacer }: RequestContext, target: Queue): Promise<Set<string>> {
  const matchers = new Map<string, Matcher<Binding>>();
  await pacer.each(vhost.topology.bindingsTo(target), (binding) => {
    const { name, routingType, settings } = binding.source;
    const matcher = matchers.get(name) ?? matcherFor(routingType, settings);
    matchers.set(name, matcher);
    matcher.add(binding);
  });
  const anyMessage = Message.from('', '', {}, Buffer.alloc(0));

  function canReach(exchange: string, key: string | undefined): boolean {
    if (exchange === '') return key === target.name;
    const matcher = matchers.get(exchange);
    if (!matcher) return false;
    return key === undefined || matcher.readsMessage || [...matcher.match(new Set([key]), anyMessage)].length > 0;
  }

  const sources = new Set<string>();
  await pacer.each(vhost.topology.queues.values(), ({ name, settings }) => {
    const { deadLetterExchange: exchange, deadLetterRoutingKey: key } = settings;
    if (name !== target.name && exchange !== undefined && canReach(exchange, key)) sources.add(name);
  });
  return sources;
}
