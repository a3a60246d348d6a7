import type { Authorizer } from '../../../broker/auth/authorizer.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';

/** Where something happened to a message. */
interface Place {
  readonly queue?: string | undefined;
  readonly exchange: string;
  readonly routingKey: string;
}

/** An exchange that has been deleted counts as one, since it may have been. */
const isTopicExchange = ({ topology }: Vhost, name: string): boolean =>
  name !== '' && (topology.exchanges.get(name)?.routingType ?? 'topic') === 'topic';

/** A user learns of a drop or an event if they may read its queue, or without a queue its exchange, and its topic. */
export const mayLearnOf = (vhost: Vhost, authorizer: Authorizer, { queue, exchange, routingKey }: Place): boolean =>
  authorizer.allows('read', queue === undefined ? 'exchange' : 'queue', queue ?? exchange) &&
  (!isTopicExchange(vhost, exchange) || authorizer.allowsTopic('read', exchange, routingKey));
