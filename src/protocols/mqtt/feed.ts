import type { QoS } from 'mqtt-packet';
import { NO_BYTES } from '../../base/bytes.ts';
import { endOfTick } from '../../base/clock.ts';
import type { DeliverySink } from '../../broker/session/receivers.ts';
import type { Message, MqttAnnotation } from '../../model/message.ts';
import type { Queue } from '../../queue/queue.ts';
import { LastAddress } from '../transport/last-address.ts';
import type { MqttLink } from './link.ts';
import { hasPublishProperties, publishPropertiesOf } from './messages.ts';
import type { Outbound } from './outbound.ts';
import { encodeProperties, NO_PROPERTIES, publishBytes } from './packet-writer.ts';
import { MqttError } from './reasons.ts';
import type { TopicSubscription } from './session.ts';
import { dottedKey, faultOfTopic, matchesFilter, topicOfKey } from './topics.ts';

/** What the feeds of one connection share. */
export interface FeedOutlet {
  readonly link: MqttLink;
  readonly outbound: Outbound;
  readonly maxPacketBytes: number;
  /** Some subscription has an identifier, which each of its messages has to carry. */
  readonly hasIdentifiers: boolean;
}

/** What the subscriptions that a message matches make of it. */
interface Grant {
  readonly qos: QoS;
  readonly retain: boolean;
  readonly identifiers: readonly number[];
}

/** The exchange matches such a key otherwise than MQTT matches its topic, or it is no valid topic. */
const UNUSUAL_KEY = /^\$|^$|[/+#\0\uFFFD]/;

const readKey = ({ routingKey: key }: Message): { key: string; plainTopic: string; isUnusual: boolean } => ({
  key,
  plainTopic: topicOfKey(key),
  isUnusual: UNUSUAL_KEY.test(key),
});

/** Turns the messages of one queue into a client's PUBLISH packets. */
export class Feed implements DeliverySink {
  readonly consumerTag: string;
  readonly noAck: boolean;
  private readonly outlet: FeedOutlet;
  private readonly queue: Queue;
  /** The text of the shared subscription that the queue belongs to. */
  private readonly sharedText: string | undefined;
  private readonly lastAddress = new LastAddress(readKey);
  private readonly usualGrant: Grant;
  /** Deliveries that the client will not answer. They are settled as soon as the queue is no longer at work. */
  private unanswerable: number[] = [];

  constructor(outlet: FeedOutlet, queue: Queue, consumerTag: string, noAck: boolean, sharedText: string | undefined) {
    this.outlet = outlet;
    this.queue = queue;
    this.consumerTag = consumerTag;
    this.noAck = noAck;
    this.sharedText = sharedText;
    this.usualGrant = noAck ? AT_MOST_ONCE : AT_LEAST_ONCE;
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    const { link, outbound, maxPacketBytes, hasIdentifiers } = this.outlet;
    const { key, plainTopic, isUnusual } = this.lastAddress.of(message);
    const note = message.annotations?.mqtt;
    // A dead letter may have got another key since it was published.
    const topic = note?.topic !== undefined && dottedKey(note.topic) === key ? note.topic : plainTopic;
    const grant = note || isUnusual || hasIdentifiers ? this.grantFor(topic, note ?? {}, isUnusual) : this.usualGrant;
    if (!grant) {
      this.settleSoon(tag);
      return;
    }
    const qos = Math.min(grant.qos, note?.token !== undefined ? 2 : message.persistent ? 1 : 0) as QoS;
    const properties = link.writer.version === 5 ? this.propertiesOf(message, grant) : NO_BYTES;
    const isShared = this.sharedText !== undefined;
    const delivery = { topic, qos, retain: grant.retain, properties, message, tag, redelivered, isShared };
    if ((isUnusual && faultOfTopic(topic)) || (maxPacketBytes < Infinity && publishBytes(delivery) > maxPacketBytes)) {
      link.session.vhost.drops.note('rejected', message, this.queue.name);
    } else if (qos > 0) {
      outbound.send(delivery);
      return;
    } else {
      link.writer.publish(delivery, 0, false);
    }
    this.settleSoon(tag);
  }

  cancelled(): void {
    const { link } = this.outlet;
    const cause = `the queue '${this.queue.name}' has been deleted, or the user may no longer read it`;
    endOfTick(() => link.fail(new MqttError('administrativeAction', cause)));
  }

  /** Undefined if the message is not for this client after all. */
  private grantFor(topic: string, note: MqttAnnotation, isUnusual: boolean): Grant | undefined {
    const { state, session } = this.outlet.link;
    const isRetained = note.retainedFor !== undefined;
    if (isRetained && (note.expiresAtMs ?? Infinity) <= session.vhost.clock.now()) return undefined;
    const matching = this.subscriptionsFor(note).filter(({ filter }) => matchesFilter(filter, topic));
    const wanted = matching.filter(({ noLocal }) => !noLocal || isRetained || note.publisher !== state.clientId);
    // Without any match it was queued before an UNSUBSCRIBE, or has come through a binding that an operator made.
    if (wanted.length === 0 && (matching.length > 0 || isUnusual || note.topic !== undefined)) return undefined;
    const wasSentAtQos2 =
      note.token !== undefined && state.hasUsedExactlyOnce && state.exactlyOnce.sent.has(note.token);
    return {
      qos: !this.noAck && (wasSentAtQos2 || wanted.some(({ qos }) => qos === 2)) ? 2 : this.usualGrant.qos,
      retain: isRetained || (note.retain === true && wanted.some(({ retainAsPublished }) => retainAsPublished)),
      identifiers: wanted.flatMap(({ identifier }) => identifier ?? []),
    };
  }

  private subscriptionsFor({ retainedFor }: MqttAnnotation): TopicSubscription[] {
    const { subscriptions } = this.outlet.link.state;
    const text = retainedFor ?? this.sharedText;
    if (text !== undefined) return [subscriptions.get(text) ?? []].flat();
    return [...subscriptions.values()].filter(({ group, qos }) => group === undefined && (qos === 0) === this.noAck);
  }

  private propertiesOf(message: Message, { identifiers }: Grant): Buffer {
    if (identifiers.length === 0 && !hasPublishProperties(message)) return NO_PROPERTIES;
    const properties = publishPropertiesOf(message, this.outlet.link.session.vhost.clock.now());
    if (identifiers.length > 0) properties.subscriptionIdentifier = [...identifiers];
    return encodeProperties(properties);
  }

  private settleSoon(tag: number): void {
    if (!this.noAck && this.unanswerable.push(tag) === 1) endOfTick(this.settle.bind(this));
  }

  private settle(): void {
    const { session } = this.outlet.link;
    const tags = this.unanswerable;
    this.unanswerable = [];
    session.vhost.tasks.now(() => {
      for (const tag of tags) if (session.isOpen) session.settle(tag, false, 'ack');
    });
  }
}

const AT_MOST_ONCE: Grant = { qos: 0, retain: false, identifiers: [] };
const AT_LEAST_ONCE: Grant = { ...AT_MOST_ONCE, qos: 1 };
