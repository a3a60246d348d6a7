import {
  type Attributes,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import type { Death, Delivery, MessageObserver, Settlement } from '../../broker/router/observers.ts';
import { PendingDeliveries } from '../../broker/router/pending-deliveries.ts';
import type { Origin } from '../../broker/session/connection-info.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { textOf } from '../../codec/field-values.ts';
import { headerOf, propertyOf } from '../../codec/properties.ts';
import type { Message } from '../../model/message.ts';
import type { DropReason } from '../../model/reasons.ts';
import type { Queue } from '../../queue/queue.ts';

const SAMPLED = 1;
const OUTCOMES: Record<Settlement, string> = {
  ack: 'acked',
  reject: 'rejected',
  returned: 'requeued',
  failed: 'requeued',
  released: 'requeued',
  lost: 'channel_closed',
  removed: 'removed',
};

/** Gives a message with a sampled `traceparent` a span for its time in a delay, in a queue and with a consumer. */
export class MessageSpans implements MessageObserver {
  private readonly propagator = new W3CTraceContextPropagator();
  private readonly unacked = new PendingDeliveries<Span>();
  private readonly tracer: Tracer;
  private readonly vhost: Pick<Vhost, 'name' | 'clock'>;

  constructor(tracer: Tracer, vhost: Pick<Vhost, 'name' | 'clock'>) {
    this.tracer = tracer;
    this.vhost = vhost;
  }

  released(message: Message, exchange: string, heldMs: number): void {
    this.end(this.start(message, 'delay', exchange, heldMs), 'released', false);
  }

  delivered(message: Message, { queue, origin, tag, consumerTag, noAck, redelivered, queuedMs }: Delivery): void {
    const wait = this.start(message, 'wait', queue.name, queuedMs, { 'leveret.redelivered': redelivered });
    if (!wait) return;
    this.end(wait, 'delivered', false);
    if (noAck || this.unacked.isFull) return;
    const span = this.start(message, 'deliver', queue.name, 0, {
      'messaging.rabbitmq.message.delivery_tag': tag,
      'messaging.client.id': origin.info.name,
      'leveret.consumer_tag': consumerTag,
    });
    if (span) this.unacked.add(origin, tag, span);
  }

  settling(_queue: Queue, origin: Origin, tag: number, how: Settlement): void {
    this.end(this.unacked.take(origin, tag), OUTCOMES[how], how !== 'ack' && how !== 'released');
  }

  /** A message that a consumer has rejected gets no span here, since `settling` has ended its last one. */
  died(message: Message, { queue, reason, queuedMs }: Death): void {
    if (reason === 'expired' || reason === 'maxlen')
      this.end(this.start(message, 'wait', queue.name, queuedMs), reason, true);
  }

  dropped(message: Message, reason: DropReason, queue: string | undefined): void {
    this.end(this.start(message, 'drop', queue ?? message.exchange, 0), reason, reason !== 'duplicate');
  }

  private start(
    message: Message,
    operation: string,
    destination: string,
    agoMs: number,
    more?: Attributes,
  ): Span | undefined {
    const traceparent = textOf(headerOf(message, 'traceparent'));
    if (traceparent === undefined) return undefined;
    const carrier = { traceparent, tracestate: textOf(headerOf(message, 'tracestate')) };
    const parent = this.propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);
    if (!((trace.getSpanContext(parent)?.traceFlags ?? 0) & SAMPLED)) return undefined;
    const name = destination || 'amq.default';
    const attributes: Attributes = {
      'messaging.system': 'rabbitmq',
      'messaging.operation.name': operation,
      'messaging.destination.name': name,
      'messaging.rabbitmq.destination.routing_key': message.routingKey,
      'messaging.message.id': propertyOf(message, 'messageId'),
      'messaging.message.conversation_id': propertyOf(message, 'correlationId'),
      'messaging.message.body.size': message.bodySize,
      'leveret.vhost': this.vhost.name,
      ...more,
    };
    const startTime = this.vhost.clock.wallNow() - Math.max(0, agoMs);
    return this.tracer.startSpan(`${operation} ${name}`, { startTime, attributes }, parent);
  }

  private end(span: Span | undefined, outcome: string, isError: boolean): void {
    if (!span) return;
    span.setAttribute('leveret.outcome', outcome);
    if (isError) span.setAttribute('error.type', outcome).setStatus({ code: SpanStatusCode.ERROR });
    span.end(this.vhost.clock.wallNow());
  }
}
