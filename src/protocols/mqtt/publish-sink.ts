import type { QoS } from 'mqtt-packet';
import { NO_BYTES } from '../../base/bytes.ts';
import { endOfTick } from '../../base/clock.ts';
import type { DeliverySink } from '../../broker/session/receivers.ts';
import type { Message, MqttAnnotation } from '../../model/message.ts';
import type { Queue } from '../../queue/queue.ts';
import { LastAddress } from '../transport/last-address.ts';
import type { ConnectionParts } from './connection-parts.ts';
import { hasPublishProperties, publishPropertiesOf } from './messages.ts';
import type { Outbound } from './outbound.ts';
import { encodeProperties, NO_PROPERTIES, publishBytes } from './packet-writer.ts';
import { MqttError } from './reasons.ts';
import type { TopicSubscription } from './session.ts';
import { dottedKey, faultOfTopic, matchesFilter, topicOfKey } from './topics.ts';

/** What the sinks of one connection share. */
export interface SinkOwner {
  readonly parts: ConnectionParts;
  readonly outbound: Outbound;
  readonly maxPacketBytes: number;
  /** Some subscription has an identifier, which each of its messages has to carry. */
  readonly hasIdentifiers: boolean;
}

/** What the subscriptions that a message matches make of it. */
interface DeliveryOptions {
  readonly qos: QoS;
  readonly retain: boolean;
  readonly identifiers: readonly number[];
}

const AT_MOST_ONCE: DeliveryOptions = { qos: 0, retain: false, identifiers: [] };
const AT_LEAST_ONCE: DeliveryOptions = { ...AT_MOST_ONCE, qos: 1 };

/** Keys whose topic is invalid, or which the exchange and MQTT's filters would match differently. */
const UNUSUAL_KEY = /^\$|^$|[/+#\0\uFFFD]/;

const readKey = ({ routingKey: key }: Message): { key: string; plainTopic: string; isUnusual: boolean } => ({
  key,
  plainTopic: topicOfKey(key),
  isUnusual: UNUSUAL_KEY.test(key),
});

/** Turns the messages of one queue into a client's PUBLISH packets. */
export class PublishSink implements DeliverySink {
  readonly consumerTag: string;
  readonly noAck: boolean;
  private readonly owner: SinkOwner;
  private readonly queue: Queue;
  /** The text of the shared subscription that the queue belongs to. */
  private readonly sharedText: string | undefined;
  private readonly lastAddress = new LastAddress(readKey);
  private readonly usualOptions: DeliveryOptions;
  /** Tags of deliveries that the client will not acknowledge. They are settled once the queue has finished dispatching. */
  private unanswerable: number[] = [];

  constructor(owner: SinkOwner, queue: Queue, consumerTag: string, noAck: boolean, sharedText: string | undefined) {
    this.owner = owner;
    this.queue = queue;
    this.consumerTag = consumerTag;
    this.noAck = noAck;
    this.sharedText = sharedText;
    this.usualOptions = noAck ? AT_MOST_ONCE : AT_LEAST_ONCE;
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    const { parts, outbound, maxPacketBytes, hasIdentifiers } = this.owner;
    const { key, plainTopic, isUnusual } = this.lastAddress.of(message);
    const annotation = message.annotations?.mqtt;
    // A dead letter may have got another key since it was published.
    const topic =
      annotation?.topic !== undefined && dottedKey(annotation.topic) === key ? annotation.topic : plainTopic;
    const options =
      annotation || isUnusual || hasIdentifiers
        ? this.optionsFor(topic, annotation ?? {}, isUnusual)
        : this.usualOptions;
    if (!options) {
      this.settleSoon(tag);
      return;
    }
    const qos = Math.min(options.qos, annotation?.token !== undefined ? 2 : message.persistent ? 1 : 0) as QoS;
    const properties = parts.writer.version === 5 ? this.propertiesOf(message, options) : NO_BYTES;
    const isShared = this.sharedText !== undefined;
    const delivery = { topic, qos, retain: options.retain, properties, message, tag, redelivered, isShared };
    if ((isUnusual && faultOfTopic(topic)) || (maxPacketBytes < Infinity && publishBytes(delivery) > maxPacketBytes)) {
      parts.session.vhost.drops.note('rejected', message, this.queue.name);
    } else if (qos > 0) {
      outbound.send(delivery);
      return;
    } else {
      parts.writer.publish(delivery, 0, false);
    }
    this.settleSoon(tag);
  }

  cancelled(): void {
    const { parts } = this.owner;
    const cause = `the queue '${this.queue.name}' has been deleted, or the user may no longer read it`;
    endOfTick(() => parts.fail(new MqttError('administrativeAction', cause)));
  }

  /** Undefined if the message is not for this client after all. */
  private optionsFor(topic: string, annotation: MqttAnnotation, isUnusual: boolean): DeliveryOptions | undefined {
    const { state, session } = this.owner.parts;
    const isRetained = annotation.retainedFor !== undefined;
    if (isRetained && (annotation.expiresAtMs ?? Infinity) <= session.vhost.clock.now()) return undefined;
    const matching = this.subscriptionsFor(annotation).filter(({ filter }) => matchesFilter(filter, topic));
    const wanted = matching.filter(({ noLocal }) => !noLocal || isRetained || annotation.publisher !== state.clientId);
    // Without any match it was queued before an UNSUBSCRIBE, or has come through a binding that an operator made.
    if (wanted.length === 0 && (matching.length > 0 || isUnusual || annotation.topic !== undefined)) return undefined;
    const wasSentAtQos2 =
      annotation.token !== undefined && state.hasUsedExactlyOnce && state.exactlyOnce.sent.has(annotation.token);
    return {
      qos: !this.noAck && (wasSentAtQos2 || wanted.some(({ qos }) => qos === 2)) ? 2 : this.usualOptions.qos,
      retain: isRetained || (annotation.retain === true && wanted.some(({ retainAsPublished }) => retainAsPublished)),
      identifiers: wanted.flatMap(({ identifier }) => identifier ?? []),
    };
  }

  private subscriptionsFor({ retainedFor }: MqttAnnotation): TopicSubscription[] {
    const { subscriptions } = this.owner.parts.state;
    const text = retainedFor ?? this.sharedText;
    if (text !== undefined) return [subscriptions.get(text) ?? []].flat();
    return [...subscriptions.values()].filter(({ group, qos }) => group === undefined && (qos === 0) === this.noAck);
  }

  private propertiesOf(message: Message, { identifiers }: DeliveryOptions): Buffer {
    if (identifiers.length === 0 && !hasPublishProperties(message)) return NO_PROPERTIES;
    const properties = publishPropertiesOf(message, this.owner.parts.session.vhost.clock.now());
    if (identifiers.length > 0) properties.subscriptionIdentifier = [...identifiers];
    return encodeProperties(properties);
  }

  private settleSoon(tag: number): void {
    if (!this.noAck && this.unanswerable.push(tag) === 1) endOfTick(this.settle.bind(this));
  }

  private settle(): void {
    const { session } = this.owner.parts;
    const tags = this.unanswerable;
    this.unanswerable = [];
    session.vhost.tasks.now(() => {
      for (const tag of tags) if (session.isOpen) session.settle(tag, false, 'ack');
    });
  }
}
