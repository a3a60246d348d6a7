import { randomUUID } from 'node:crypto';
import { NO_BYTES } from '../../base/bytes.ts';
import { exactJson } from '../../base/exact-json.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { EMPTY_TABLE, type Field, type FieldTable } from '../../codec/field-table.ts';
import { type JsonValue, longField, tableFromJson, tableToJson, textField } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { cutToShortString } from '../../codec/wire.ts';
import { REPLY_CODES } from '../../model/errors.ts';
import type { AmqpUri } from '../../model/links/amqp-uri.ts';
import { SHOVEL } from '../../model/links/components.ts';
import { INTERNAL_PURPOSE, SHOVEL_PURPOSE } from '../../model/links/hops.ts';
import type { ShovelEnd, ShovelSpec } from '../../model/links/shovel-spec.ts';
import { Message } from '../../model/message.ts';
import {
  type Endpoint,
  EndpointError,
  type QueueState,
  refusesArgument,
} from '../../protocols/amqp/client/endpoint.ts';
import { OFFSET_HEADER } from '../../queue/stream/offset-header.ts';
import type { Creator, Parameter } from '../../store/metadata/parameters.ts';
import type { Buffers } from '../links/buffers.ts';
import { type LinkPlan, type LinkRun, PATIENT_CONSUMER } from '../links/link-plan.ts';
import { LocalEndpoint } from '../links/local-endpoint.ts';
import { bufferName, prepended } from '../links/naming.ts';
import { declareAll } from './declarations.ts';
import { progressOf, storeProgress } from './progress.ts';
import { StreamPlace } from './stream-place.ts';

export interface ShovelDefinition {
  readonly name: string;
  readonly spec: ShovelSpec;
  /** A static shovel has none. */
  readonly parameter?: Parameter;
}

const LASTING = { durable: true, exclusive: false, autoDelete: false };

/** A queue that exists is used as it is. */
async function queueAt(endpoint: Endpoint, name: string, end: ShovelEnd): Promise<QueueState> {
  const found = await endpoint.findQueue(name);
  if (found) return found;
  if (end.isPredeclared) throw new EndpointError(`queue '${name}' has not been declared yet`);
  return endpoint.declareQueue({ ...LASTING, name, arguments: end.queueArguments });
}

function describeEnd(side: 'src' | 'dest', end: ShovelEnd): Record<string, JsonValue> {
  const { uris, protocol, queue, exchange, exchangeKey } = end;
  const facts = { uri: uris[0]?.display, protocol, queue, exchange, exchange_key: exchangeKey };
  return Object.fromEntries(
    Object.entries(facts).flatMap(([name, value]) => (value === undefined ? [] : [[`${side}_${name}`, value]])),
  );
}

export class ShovelPlan implements LinkPlan {
  readonly kind = 'shovel';
  readonly type: 'dynamic' | 'static';
  readonly name: string;
  readonly key: string;
  readonly label: string;
  readonly description: Record<string, JsonValue>;
  readonly creator: Creator | undefined;
  readonly sourceUris: readonly AmqpUri[];
  readonly destinationUris: readonly AmqpUri[];
  readonly reconnectDelayMs: number;
  readonly acksEarly: boolean;
  readonly dropsUnroutable = false;
  /** Infinity for a shovel that never ends, and until the queue's length has been read. */
  remaining: number;
  private readonly place: StreamPlace;
  /** Differs when the shovel is set to read another stream, or from another starting point. */
  private readonly sourceIdentity: string;
  private sourceQueue = '';
  private forwardHeader = EMPTY_TABLE;
  /** Holds the encoded exchange and routing key for all messages, if the shovel names both. */
  private readonly addressee: Message | undefined;
  private readonly parameter: Parameter | undefined;
  private readonly spec: ShovelSpec;
  private readonly vhost: Vhost;
  private readonly buffers: Buffers;
  private readonly clusterName: () => string;

  constructor({ name, spec, parameter }: ShovelDefinition, vhost: Vhost, buffers: Buffers, clusterName: () => string) {
    const { source, destination, deleteAfter } = spec;
    this.parameter = parameter;
    this.spec = spec;
    this.vhost = vhost;
    this.buffers = buffers;
    this.clusterName = clusterName;
    this.type = parameter ? 'dynamic' : 'static';
    this.name = name;
    this.key = JSON.stringify([SHOVEL, name, source.exchange, source.exchangeKey]);
    this.label = `Shovel ${name}`;
    this.description = { name, type: this.type, ...describeEnd('src', source), ...describeEnd('dest', destination) };
    this.creator = parameter?.creator;
    this.sourceUris = source.uris;
    this.destinationUris = destination.uris;
    this.reconnectDelayMs = spec.reconnectDelayMs;
    this.acksEarly = spec.ackMode !== 'on-confirm';
    const places = source.uris.map(({ display }) => display).sort();
    this.sourceIdentity = exactJson([
      places,
      source.queue ?? this.key,
      tableToJson(spec.consumerArguments)[OFFSET_HEADER] ?? null,
    ]);
    const { source: storedSource = this.sourceIdentity, ...progress } = progressOf(vhost.parameters, name);
    // A static shovel may find the count of a dynamic one that had its name.
    this.remaining = (parameter && progress.remaining) ?? (typeof deleteAfter === 'number' ? deleteAfter : Infinity);
    const stored = storedSource === this.sourceIdentity ? progress : {};
    this.place = new StreamPlace(spec.consumerArguments, stored, vhost.context.networkClock);
    const { queue, exchange = queue && '', exchangeKey } = destination;
    const routingKey = queue ?? exchangeKey;
    this.addressee =
      exchange === undefined || routingKey === undefined ? undefined : Message.from(exchange, routingKey, {}, NO_BYTES);
  }

  async prepareSource(source: Endpoint, run: LinkRun): Promise<void> {
    const { spec } = this;
    const { queue, declarations } = spec.source;
    const lastDeclared = await declareAll(source, declarations);
    const { name, messageCount, endOffset } = await (queue === undefined
      ? this.bindBuffer(source, run)
      : queueAt(source, queue || lastDeclared, spec.source));
    this.sourceQueue = name;
    // A temporary queue is never a stream, and would not survive the refusal of an offset, which ends the connection.
    const isTemporary =
      name.startsWith('amq.') || declarations?.some((each) => each.kind === 'queue' && each.exclusive);
    this.place.attach(isTemporary || source instanceof LocalEndpoint, endOffset);
    if (spec.deleteAfter === 'queue-length') {
      if (this.remaining === Infinity) this.remaining = messageCount;
      // Another broker may have missed the last acknowledgements, and the repeats must not count twice.
      else if (!(source instanceof LocalEndpoint)) this.remaining = Math.max(this.remaining, messageCount);
    }
    this.saveProgress();
    // A crash must not forget where the shovel began.
    await this.vhost.definitions.saved();
  }

  async prepareDestination(destination: Endpoint): Promise<void> {
    const end = this.spec.destination;
    await declareAll(destination, end.declarations);
    if (end.queue) await queueAt(destination, end.queue, end);
    if (end.exchange && !(await destination.hasExchange(end.exchange))) {
      throw new EndpointError(`there is no exchange '${end.exchange}'`);
    }
  }

  async startReading(source: Endpoint, run: LinkRun): Promise<void> {
    if (this.remaining === 0) return;
    this.forwardHeader = this.forwardHeaderFor(run);
    const given = new Map([...PATIENT_CONSUMER, ...this.spec.consumerArguments]);
    const start = this.place.start(run.hasLostDestination);
    if (start) given.set(OFFSET_HEADER, start);
    const tag = cutToShortString(`shovel-${this.name}`);
    const prefetchCount = Math.min(this.spec.prefetchCount, this.remaining);
    await source.consume({ queue: this.sourceQueue, tag, prefetchCount, arguments: given }).catch((error) => {
      if (refusesArgument(error, OFFSET_HEADER) && this.place.noteRefusal()) run.retriesAtOnce = true;
      throw error;
    });
  }

  convert(message: Message): Message {
    const { addressee, spec } = this;
    if (this.place.awaitsFirstDelivery) {
      this.place.noteFirstDelivery(message);
      this.saveProgress();
    }
    const { exchange, exchangeKey } = spec.destination;
    if (addressee) {
      message.addressBytes = addressee.addressBytes;
      message.addressStart = addressee.addressStart;
      message.addressEnd = addressee.addressEnd;
    } else if (exchange !== undefined || exchangeKey !== undefined) {
      message.setAddress(exchange ?? message.exchange, exchangeKey ?? message.routingKey);
    }
    const { addsForwardHeaders, addsTimestampHeader, publishProperties } = spec;
    // On the default exchange, `CC` would put copies into other queues, and perhaps back into the source.
    const copyKeys = spec.destination.queue ? headerOf(message, 'CC') : undefined;
    if (!addsForwardHeaders && !addsTimestampHeader && !publishProperties && !copyKeys) return message;
    const headers = new Map<string, Field | null>();
    if (copyKeys) headers.set('CC', null).set('x-original-cc', copyKeys);
    if (addsForwardHeaders) headers.set('x-shovelled', prepended(this.forwardHeader, headerOf(message, 'x-shovelled')));
    if (addsTimestampHeader) {
      headers.set('x-shovelled-timestamp', longField(Math.floor(this.vhost.context.networkClock.wallNow() / 1000)));
    }
    return message.edited({ ...publishProperties, headers: headers.size > 0 ? headers : undefined });
  }

  moved(count: number, last: Message): void {
    this.place.noteMoved(last);
    this.remaining -= count;
    this.saveProgress();
  }

  finish(): void {
    this.vhost.parameters.delete(SHOVEL, this.name);
  }

  /** Progress shares the acknowledgements' commit, so that a restart neither skips messages nor moves more than it should. */
  private saveProgress(): void {
    const { remaining, name, vhost } = this;
    // A shovel that has been replaced or deleted still acknowledges its last messages.
    if (this.parameter && vhost.parameters.get(SHOVEL, name) !== this.parameter) return;
    const { stored } = this.place;
    const place = stored && { ...stored, source: this.sourceIdentity };
    storeProgress(vhost.parameters, name, { ...(remaining !== Infinity && { remaining }), ...place });
  }

  /** With `on-confirm` the queue outlives the connection, so that nothing is lost while the shovel is away. */
  private async bindBuffer(source: Endpoint, run: LinkRun): Promise<QueueState> {
    const { exchange = '', exchangeKey: routingKey = '', queueArguments } = this.spec.source;
    const temporary = { name: '', durable: false, exclusive: true, autoDelete: false, arguments: queueArguments };
    const lasting = async (): Promise<QueueState> => {
      const usualName = bufferName(`shovel: ${this.name} -> ${this.clusterName()} ${randomUUID().slice(0, 8)}`);
      const name = await this.buffers.register(this, source, run.sourceUri, usualName, false);
      const marked = new Map(queueArguments).set(INTERNAL_PURPOSE, textField(SHOVEL_PURPOSE));
      return queueAt(source, name, { ...this.spec.source, queueArguments: marked, isPredeclared: false }).catch(
        (error) => {
          // A user that was set up for RabbitMQ's shovel may be allowed no other queue than a temporary one.
          if (error.replyCode !== REPLY_CODES.ACCESS_REFUSED) throw error;
          this.buffers.unregister(this, run.sourceUri);
          return source.declareQueue(temporary);
        },
      );
    };
    // A buffer from the time of another `ack-mode` is still bound, and would grow for ever if nothing read it.
    const queue = await (this.acksEarly && !this.buffers.has(this) ? source.declareQueue(temporary) : lasting());
    await source.bind({
      source: exchange,
      destinationKind: 'queue',
      destination: queue.name,
      routingKey,
      arguments: EMPTY_TABLE,
    });
    return queue;
  }

  private forwardHeaderFor({ sourceUri, destinationUri }: LinkRun): FieldTable {
    const ends = Object.entries(this.description).filter(([name]) => /_(queue|exchange)/.test(name));
    return tableFromJson({
      'shovelled-by': this.clusterName(),
      'shovel-type': this.type,
      'shovel-name': this.name,
      'shovel-vhost': this.vhost.name,
      'src-uri': sourceUri.display,
      'dest-uri': destinationUri.display,
      ...Object.fromEntries(ends.map(([name, value]) => [name.replaceAll('_', '-'), value])),
    });
  }
}
