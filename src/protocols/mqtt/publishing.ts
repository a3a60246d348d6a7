import type { IPublishPacket } from 'mqtt-packet';
import { AWAITS_COMMIT, type Outcome, REFUSED } from '../../broker/router/outcome.ts';
import { checkSize } from '../../broker/session/publish-checks.ts';
import type { Session } from '../../broker/session/session.ts';
import type { RetainedMessages } from '../../broker/vhost/retained.ts';
import { annotate, messageOf, setProperties, type TopicAddress } from './messages.ts';

/**
 * Routes a client's message or its will, and retains it in the same commit. `publisher` is the client identifier of a
 * session that has subscribed with No Local. There is a promise only where `Session.publish` has one.
 */
export function publishPacket(
  session: Session,
  retained: RetainedMessages,
  address: TopicAddress,
  { qos, retain, payload, properties }: IPublishPacket,
  publisher: string | undefined,
): Outcome | Promise<Outcome> {
  const { store, clock, context } = session.vhost;
  const message = messageOf(address, qos, payload as Buffer);
  if (properties) setProperties(message, properties, clock.now());
  if (qos === 2) annotate(message, { token: store.nextId() });
  if (publisher !== undefined) annotate(message, { publisher });
  if (retain) {
    context.features.use('mqtt');
    annotate(message, { retain });
  }
  checkSize(message, context.settings);
  const outcome = session.publish(message, 0);
  if (!retain || typeof outcome !== 'number' || outcome & REFUSED) return outcome;
  retained.set(address.topic, message);
  return outcome | AWAITS_COMMIT;
}
