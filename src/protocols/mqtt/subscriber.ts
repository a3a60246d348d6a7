import type { ISubscribePacket, ISubscription, QoS } from 'mqtt-packet';
import { RouteResult } from '../../broker/router/route.ts';
import { EMPTY_TABLE } from '../../codec/field-table.ts';
import { AmqpError } from '../../model/errors.ts';
import type { Queue } from '../../queue/queue.ts';
import type { ConnectionParts } from './connection-parts.ts';
import { annotate } from './messages.ts';
import { Outbound } from './outbound.ts';
import { PublishSink, type SinkOwner } from './publish-sink.ts';
import { MqttError, REASON, reasonOf } from './reasons.ts';
import type { TopicSubscription } from './session.ts';
import { queueNameOf } from './session-queues.ts';
import { asTopicFilter, parseFilter } from './topics.ts';

/** A message with options is matched against each of its session's filters. */
const MAX_SUBSCRIPTIONS = 10_000;
/** Each SUBSCRIBE copies retained messages into a queue, so repeating one could otherwise fill the disk. */
const MAX_BACKLOG_IN_ALARM = 1000;

export interface SubscribeResult {
  /** For each filter, the QoS or a reason code. */
  readonly granted: number[];
  /** The filters whose retained messages are due, with their queues. */
  readonly retainedFor: Map<string, Queue>;
  /** As in RabbitMQ, a missing permission closes the connection after the SUBACK. */
  refusal?: AmqpError;
}

/** A client's subscriptions, as consumers of the queues that its session has. */
export class Subscriber implements SinkOwner {
  readonly parts: ConnectionParts;
  readonly outbound: Outbound;
  readonly maxPacketBytes: number;
  hasIdentifiers = false;
  hasNoLocal = false;
  private readonly sinks = new Map<string, PublishSink>();
  private sinksOpened = 0;

  constructor(parts: ConnectionParts, window: number, maxPacketBytes: number) {
    this.parts = parts;
    this.outbound = new Outbound(parts, window);
    this.maxPacketBytes = maxPacketBytes;
    parts.session.setPrefetch(window, false);
  }

  /** Takes up the subscriptions of a session that is present. Nothing is delivered before `wake`. */
  resume(): void {
    const { session, state, sessions } = this.parts;
    for (const [text, subscription] of state.subscriptions) {
      this.consume(sessions.queues.connect(session.client, state, subscription), text, subscription);
    }
    // What was queued or unanswered before an UNSUBSCRIBE is still owed.
    const unsubscribed = { group: undefined, filter: '', qos: 1 } as const;
    const queue = session.vhost.topology.queues.get(queueNameOf(state, unsubscribed));
    if (queue?.isStored) this.consume(queue, '', unsubscribed);
  }

  wake(): void {
    for (const subscription of this.parts.session.subscriptions.values()) subscription.wake();
  }

  subscribe({ subscriptions, properties }: ISubscribePacket): SubscribeResult {
    const identifier = properties?.subscriptionIdentifier;
    if (subscriptions.length === 0) throw new MqttError('protocolError', 'a SUBSCRIBE has no filter');
    if (identifier !== undefined && !(identifier > 0))
      throw new MqttError('protocolError', 'a subscription identifier is 0');
    const { session, state, sessions } = this.parts;
    const wanted = subscriptions.flatMap(({ topic, qos }) => {
      const parsed = parseFilter(topic);
      return parsed ? { ...parsed, qos } : [];
    });
    sessions.queues.askAhead(session.client, state.clientId, wanted);
    const result: SubscribeResult = { granted: [], retainedFor: new Map() };
    for (const request of subscriptions) {
      try {
        result.granted.push(this.subscribeTo(request, identifier, result));
      } catch (error) {
        if (!(error instanceof AmqpError)) throw error;
        const reason = reasonOf(error);
        result.granted.push(REASON[reason]);
        if (reason === 'notAuthorized') result.refusal ??= error;
        else this.logRefusal(request.topic, error);
      }
    }
    this.wake();
    return result;
  }

  /** Returns the reason code. */
  unsubscribe(text: string): number {
    const { session, state, sessions } = this.parts;
    const subscription = state.subscriptions.get(text);
    if (!subscription) return REASON.noSubscriptionExisted;
    if (subscription.group !== undefined) this.cancel(queueNameOf(state, subscription));
    sessions.queues.unsubscribe(session.client, state, text);
    return REASON.success;
  }

  /** They go through the session's queue, which orders them, pages them and waits for the client as for any message. */
  async sendRetained(retainedFor: SubscribeResult['retainedFor']): Promise<void> {
    const { vhost, retained } = this.parts.sessions;
    for (const [filter, queue] of retainedFor) {
      const targets = new RouteResult([queue]);
      await retained.read(asTopicFilter(filter), (message) => {
        if (queue.isClosed || vhost.stopping) return false;
        // Waiting for the alarm to end is no way out: the client's acknowledgements are not read meanwhile.
        if (vhost.context.alarms.first && queue.readyCount >= MAX_BACKLOG_IN_ALARM) {
          throw new MqttError('quotaExceeded', 'no more retained messages can be queued during an alarm');
        }
        const token = message.annotations?.mqtt?.token && vhost.store.nextId();
        annotate(message, { retainedFor: filter, token });
        vhost.router.sendOwn(message, targets);
        return true;
      });
    }
  }

  private subscribeTo(request: ISubscription, identifier: number | undefined, result: SubscribeResult): number {
    const { session, state, sessions } = this.parts;
    const { topic: text, nl: noLocal, rap: retainAsPublished, rh: retainHandling = 0 } = request;
    const parsed = parseFilter(text);
    if (!parsed) return REASON.invalidFilter;
    const isShared = parsed.group !== undefined;
    if (isShared && noLocal) throw new MqttError('protocolError', 'a shared subscription cannot have No Local');
    const isNew = !state.subscriptions.has(text);
    if (isNew && state.subscriptions.size >= MAX_SUBSCRIPTIONS) return REASON.quotaExceeded;
    // What one member leaves unanswered goes to another, so a group cannot have a message exactly once.
    const qos = (isShared ? Math.min(request.qos, 1) : request.qos) as QoS;
    const subscription = { ...parsed, qos, noLocal, retainAsPublished, identifier };
    const queue = sessions.queues.subscribe(session.client, state, text, subscription);
    this.consume(queue, text, subscription);
    const wantsRetained = !isShared && (retainHandling === 0 || (retainHandling === 1 && isNew));
    if (wantsRetained && sessions.retained.mayHaveAny) result.retainedFor.set(text, queue);
    return qos;
  }

  private consume(queue: Queue, text: string, { group, qos, identifier, noLocal }: TopicSubscription): void {
    const noAck = qos === 0;
    this.hasIdentifiers ||= identifier !== undefined;
    this.hasNoLocal ||= noLocal === true;
    if (this.sinks.get(queue.name)?.noAck === noAck) return;
    this.cancel(queue.name);
    const tag = this.sinksOpened++ === 0 ? 'mqtt' : `mqtt-${this.sinksOpened}`;
    const sink = new PublishSink(this, queue, tag, noAck, group === undefined ? undefined : text);
    this.parts.session.subscribe(queue.name, { tag, noAck, exclusive: false, arguments: EMPTY_TABLE }, sink);
    this.sinks.set(queue.name, sink);
  }

  private cancel(queueName: string): void {
    const sink = this.sinks.get(queueName);
    if (sink) this.parts.session.cancel(sink.consumerTag);
    this.sinks.delete(queueName);
  }

  private logRefusal(filter: string, { message: cause }: Error): void {
    const { vhost, info } = this.parts.session;
    vhost.context.log.warn({ connection: info.name, filter, cause }, 'An MQTT subscription was refused');
  }
}
