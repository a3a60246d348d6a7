import { readUint8, readUint64 } from '../../../base/bytes.ts';
import type { BindingRequest } from '../../../broker/topology/bindings.ts';
import type { ExchangeRequest, QueueRequest } from '../../../broker/topology/declaration-rules.ts';
import { EMPTY_TABLE } from '../../../codec/field-table.ts';
import { FRAME_METHOD } from '../../../codec/frames.ts';
import {
  decodeMethod,
  type Method,
  type MethodFields,
  type MethodName,
  methodCode,
  methodCodeOfFrame,
} from '../../../codec/methods.ts';
import { REPLY_CODES } from '../../../model/errors.ts';
import type { AmqpUri } from '../../../model/links/amqp-uri.ts';
import type { Message } from '../../../model/message.ts';
import type { ClientSocket } from '../../transport/client-socket.ts';
import { ContentReader } from '../channel/content-reader.ts';
import { ContentWriter } from '../channel/content-writer.ts';
import { ClientConnection, type ClientServices, type ConnectionListener } from './client-connection.ts';
import { asksForDelay, DelayingExchanges } from './delayed-returns.ts';
import {
  type ConsumeRequest,
  type Endpoint,
  EndpointError,
  type EndpointListener,
  type Publication,
  type QueueState,
} from './endpoint.ts';
import { type HandshakeResult, logIn } from './log-in.ts';
import { openSocket } from './open-socket.ts';
import { Unconfirmed } from './unconfirmed.ts';

const MESSAGE_CHANNEL = 1;
/** A refused declaration closes its channel, so declarations have their own. */
const TOPOLOGY_CHANNEL = 2;

const DELIVER = methodCode('basic.deliver');
const GET_OK = methodCode('basic.get-ok');
const RETURN = methodCode('basic.return');
/** The most that RabbitMQ can be set to take. */
const MOST_MESSAGE_BYTES = 512 * 1024 * 1024;
const CLOSE_WAIT_MS = 3000;
const GOODBYE = { replyCode: 200, replyText: 'Goodbye', classId: 0, methodId: 0 };
const USUAL = { ticket: 0, noWait: false } as const;
const PASSIVE = { ...USUAL, passive: true, durable: false, autoDelete: false, arguments: EMPTY_TABLE } as const;

export interface ClientOptions {
  /** What the broker shows as the connection's name. */
  readonly name: string;
  readonly services: ClientServices;
  readonly listener: EndpointListener;
  /** Drops the connection at once. */
  readonly signal?: AbortSignal;
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof EndpointError && error.replyCode === REPLY_CODES.NOT_FOUND) return undefined;
  throw error;
}

/** An AMQP 0-9-1 client that passes messages on as the bytes that they came in. */
export class AmqpClient implements Endpoint, ConnectionListener {
  clusterName = '';
  vhostName = '';
  haltsOnRefusal = false;
  blockedBy: string | undefined = undefined;
  private writer: ContentWriter | undefined = undefined;
  /** Undefined until it is open, and after `disconnect`. */
  private listener: EndpointListener | undefined = undefined;
  private isTopologyOpen = false;
  private lastDeclaration: Promise<unknown> = Promise.resolve();
  private consumerTag: string | undefined = undefined;
  /** Of the message that is being read. 0 for a return. */
  private deliveryTag = 0;
  private redelivered = false;
  private getOk: Method | undefined = undefined;
  private readonly connection: ClientConnection;
  private readonly content = new ContentReader({ unfinishedBytes: 0 }, MOST_MESSAGE_BYTES);
  private readonly unconfirmed = new Unconfirmed((publication) => this.onReturned(publication));
  private readonly delaying = new DelayingExchanges((name) =>
    this.declareExchange({ ...PASSIVE, name, type: 'direct', durable: true, internal: false }),
  );

  private constructor(socket: ClientSocket, { services, signal }: ClientOptions) {
    this.connection = new ClientConnection(socket, services, this);
    const drop = (): void => this.connection.end(new EndpointError('the connection was given up'));
    signal?.addEventListener('abort', drop);
    socket.once('close', () => signal?.removeEventListener('abort', drop));
    if (signal?.aborted) drop();
  }

  static async connect(uri: AmqpUri, options: ClientOptions): Promise<AmqpClient> {
    const socket = await openSocket(uri).catch((error: Error) => Promise.reject(new EndpointError(error.message)));
    return AmqpClient.open(socket, options, uri.connectTimeoutMs, (connection) => logIn(connection, uri, options.name));
  }

  /** `handshake` brings the socket to where the broker sends `connection.open-ok`. */
  static async open(
    socket: ClientSocket,
    options: ClientOptions,
    timeoutMs: number,
    handshake: (connection: ClientConnection) => Promise<HandshakeResult>,
  ): Promise<AmqpClient> {
    const client = new AmqpClient(socket, options);
    const { connection } = client;
    connection.setDeadline(timeoutMs, `no answer within ${timeoutMs / 1000} seconds`);
    try {
      const { frameMaxBytes, heartbeatSeconds, ...identity } = await handshake(connection);
      await connection.expect(0, 'connection.open-ok');
      await connection.call(MESSAGE_CHANNEL, 'channel.open', { outOfBand: '' });
      if (connection.error) throw connection.error;
      connection.keepAlive(heartbeatSeconds);
      client.writer = new ContentWriter(connection.outbox, MESSAGE_CHANNEL, frameMaxBytes);
      client.listener = options.listener;
      return Object.assign(client, identity);
    } catch (error) {
      connection.end(error as EndpointError);
      throw error;
    }
  }

  get isFull(): boolean {
    return this.connection.outbox.isFull || this.blockedBy !== undefined;
  }

  findQueue(queue: string): Promise<QueueState | undefined> {
    return this.declare('queue.declare', { ...PASSIVE, queue, exclusive: false }).then(queueState, unlessMissing);
  }

  declareQueue(request: QueueRequest): Promise<QueueState> {
    return this.declare('queue.declare', { ...PASSIVE, ...request, queue: request.name, passive: false }).then(
      queueState,
    );
  }

  async deleteQueue(queue: string): Promise<void> {
    await this.declare('queue.delete', { ...USUAL, queue, ifUnused: false, ifEmpty: false });
  }

  async hasExchange(exchange: string): Promise<boolean> {
    const fields = { ...PASSIVE, exchange, type: '', internal: false };
    return (await this.declare('exchange.declare', fields).catch(unlessMissing)) !== undefined;
  }

  async declareExchange({
    name,
    type,
    durable,
    autoDelete,
    internal,
    arguments: given,
  }: ExchangeRequest): Promise<void> {
    const fields = { exchange: name, type, durable, autoDelete, internal, arguments: given };
    await this.declare('exchange.declare', { ...USUAL, ...fields, passive: false });
  }

  async deleteExchange(exchange: string): Promise<void> {
    await this.declare('exchange.delete', { ...USUAL, exchange, ifUnused: false });
  }

  async bind(request: BindingRequest): Promise<void> {
    await this.declare(`${request.destinationKind}.bind`, bindingFields(request));
  }

  async unbind(request: BindingRequest): Promise<void> {
    await this.declare(`${request.destinationKind}.unbind`, bindingFields(request));
  }

  async consume({ queue, tag: consumerTag, prefetchCount, arguments: given }: ConsumeRequest): Promise<void> {
    const { connection } = this;
    const flags = { noLocal: false, noAck: false, exclusive: false };
    this.consumerTag = consumerTag;
    await Promise.all([
      connection.call(MESSAGE_CHANNEL, 'basic.qos', { prefetchSize: 0, prefetchCount, global: false }),
      connection.call(MESSAGE_CHANNEL, 'basic.consume', { ...USUAL, ...flags, queue, consumerTag, arguments: given }),
    ]);
  }

  async cancel(): Promise<void> {
    const { consumerTag } = this;
    this.consumerTag = undefined;
    if (consumerTag === undefined) return;
    // The listener hears if the connection ends first.
    await this.connection.call(MESSAGE_CHANNEL, 'basic.cancel', { consumerTag, noWait: false }).catch(() => undefined);
  }

  /** Resolves with whether there was a message. The listener is given it as a delivery. */
  async get(queue: string): Promise<boolean> {
    const { name }: Method = await this.connection.call(MESSAGE_CHANNEL, 'basic.get', {
      ticket: 0,
      queue,
      noAck: false,
    });
    return name === 'basic.get-ok';
  }

  setReading(isReading: boolean): void {
    this.connection.setReading(isReading);
  }

  ackThrough(deliveryTag: number): void {
    this.connection.send(MESSAGE_CHANNEL, 'basic.ack', { deliveryTag, multiple: true });
  }

  async resumePublishing(): Promise<void> {
    await this.connection.call(MESSAGE_CHANNEL, 'confirm.select', { noWait: false });
  }

  publish(publication: Publication): void {
    this.unconfirmed.add(publication);
    this.writer?.publishMandatory(publication.message);
  }

  async disconnect(): Promise<boolean> {
    const { connection } = this;
    this.listener = undefined;
    connection.setReading(true);
    connection.setDeadline(CLOSE_WAIT_MS, 'the broker did not answer the close');
    try {
      // RabbitMQ may drop what a channel has not yet handled when its connection closes.
      await connection.call(MESSAGE_CHANNEL, 'channel.close', GOODBYE);
      await connection.call(0, 'connection.close', GOODBYE);
      return true;
    } catch {
      return false;
    } finally {
      connection.end(new EndpointError('the connection is closed'));
    }
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (type !== FRAME_METHOD) {
      const message = this.content.onContent(type, bytes, start, end);
      if (message) this.onMessage(message);
      return;
    }
    const code = methodCodeOfFrame(type, bytes, start, end);
    if (code === DELIVER) {
      this.beginDelivery(bytes, start + 5 + readUint8(bytes, start + 4), end);
    } else if (code === GET_OK) {
      this.getOk = decodeMethod(bytes, start, end);
      this.beginDelivery(bytes, start + 4, end - 4);
    } else if (code === RETURN) {
      this.deliveryTag = 0;
      this.content.begin(bytes, start + 7 + readUint8(bytes, start + 6), end);
    } else {
      this.onMethod(channel, decodeMethod(bytes, start, end));
    }
  }

  onDrained(): void {
    this.listener?.changed?.();
  }

  onEnd(error: EndpointError): void {
    const { listener } = this;
    this.listener = undefined;
    listener?.failed(error);
  }

  private beginDelivery(bytes: Buffer, tagAt: number, addressEnd: number): void {
    this.content.begin(bytes, tagAt + 9, addressEnd);
    this.deliveryTag = readUint64(bytes, tagAt);
    this.redelivered = readUint8(bytes, tagAt + 8) !== 0;
  }

  private onMessage(message: Message): void {
    const { deliveryTag, getOk } = this;
    if (deliveryTag === 0) this.unconfirmed.noteReturn(message);
    else this.listener?.delivered?.(deliveryTag, this.redelivered, message);
    this.getOk = undefined;
    if (getOk) this.connection.onReply(MESSAGE_CHANNEL, getOk);
  }

  private onReturned(publication: Publication): void {
    const { message } = publication;
    // Leveret, which is the broker that halts, does not return a message that it has delayed.
    if (this.haltsOnRefusal || !asksForDelay(message)) {
      publication.state = 'unroutable';
      return;
    }
    void this.delaying.has(message.exchange).then((isKept) => {
      publication.state = isKept ? 'confirmed' : 'unroutable';
      this.listener?.changed?.();
    });
  }

  private onMethod(channel: number, method: Method): void {
    const { connection } = this;
    switch (method.name) {
      case 'basic.ack':
      case 'basic.nack':
        this.unconfirmed.answer(
          method.deliveryTag,
          method.multiple,
          method.name === 'basic.ack' ? 'confirmed' : 'refused',
        );
        this.listener?.changed?.();
        break;
      case 'connection.blocked':
      case 'connection.unblocked':
        this.blockedBy = method.name === 'connection.blocked' ? method.reason : undefined;
        this.listener?.changed?.();
        break;
      case 'basic.cancel':
        this.giveUp(new EndpointError('the broker cancelled the consumer, as it does when a queue is deleted'));
        break;
      case 'channel.close': {
        const error = new EndpointError(method.replyText, method.replyCode);
        connection.send(channel, 'channel.close-ok', {});
        connection.refuseCalls(channel, error);
        if (channel === TOPOLOGY_CHANNEL) this.isTopologyOpen = false;
        else this.giveUp(error);
        break;
      }
      case 'connection.close':
        connection.send(0, 'connection.close-ok', {});
        connection.end(new EndpointError(method.replyText, method.replyCode));
        break;
      default:
        connection.onReply(channel, method);
    }
  }

  /** Says goodbye first, so that the broker does not log a lost connection. */
  private giveUp(error: EndpointError): void {
    this.connection.send(0, 'connection.close', GOODBYE);
    this.connection.end(error);
  }

  /** Declarations go one at a time, since a refusal closes their channel and would fail the later ones too. */
  private declare<Name extends MethodName>(
    name: Name,
    fields: MethodFields<Name>,
  ): Promise<Method<`${Name}-ok` & MethodName>> {
    const reply = this.lastDeclaration.then(async () => {
      if (!this.isTopologyOpen) await this.connection.call(TOPOLOGY_CHANNEL, 'channel.open', { outOfBand: '' });
      this.isTopologyOpen = true;
      return this.connection.call(TOPOLOGY_CHANNEL, name, fields);
    });
    this.lastDeclaration = reply.catch(() => undefined);
    return reply;
  }
}

const queueState = ({ queue, messageCount }: Method<'queue.declare-ok'>): QueueState => ({ name: queue, messageCount });

const bindingFields = (request: BindingRequest): MethodFields<'queue.bind'> & MethodFields<'exchange.bind'> => ({
  ...USUAL,
  ...request,
  queue: request.destination,
  exchange: request.source,
});
