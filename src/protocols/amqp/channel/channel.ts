import { copyOf } from '../../../base/bytes.ts';
import { AnswerPending } from '../../../broker/auth/pending-answers.ts';
import type { Client } from '../../../broker/session/client.ts';
import type { Session, SessionListener } from '../../../broker/session/session.ts';
import type { Transaction } from '../../../broker/session/transaction.ts';
import { FRAME_METHOD } from '../../../codec/frames.ts';
import {
  decodeMethod,
  type Method,
  type MethodFields,
  type MethodName,
  methodCode,
  methodCodeOfFrame,
} from '../../../codec/methods.ts';
import { type AmqpError, connectionError, preconditionFailed } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import { GENERATED_TAG_PREFIX, generatedName, REPLY_QUEUE } from '../../../model/names.ts';
import type { Disposition } from '../../../queue/queue.ts';
import type { Transport } from '../connection/transport.ts';
import { ACK, ACK_BYTES, ackedTag, acksMultiple, isFollowedByAckOf } from './ack-frames.ts';
import { ContentReader } from './content-reader.ts';
import { ContentWriter } from './content-writer.ts';
import { Declaring } from './declaring.ts';
import { DeliverWriter, GetOkWriter } from './sinks.ts';

const PUBLISH = methodCode('basic.publish');
const CLOSE = methodCode('channel.close');
const CLOSE_OK = methodCode('channel.close-ok');

/** What a channel needs of its connection. */
export interface ChannelConnection {
  readonly client: Client;
  readonly transport: Transport;
  readonly frameMaxBytes: number;
  /** The client understands a `basic.cancel` from the broker. */
  readonly hearsOfCancels: boolean;
  /** The client has asked for `HALT_ON_REFUSAL`. */
  readonly haltsOnRefusal: boolean;
  /** Of the half-sent messages of all its channels. */
  unfinishedBytes: number;
  /**
   * The channel's next frames wait until the promise has ended and `then` has run. If the channel closes first, `then`
   * is not called. A rejection or a throw is a refusal of the method in hand.
   */
  hold<Result>(channel: Channel, until: Promise<Result>, then?: (result: Result) => void): void;
  /** Closes the channel for a reason that is none of its methods. */
  interrupt(channel: Channel, error: AmqpError): void;
  forget(channel: Channel): void;
}

/** Translates a channel's frames into calls of its session, and the session's answers into frames. */
export class Channel implements SessionListener {
  readonly number: number;
  /** It closes as soon as either side has begun to close the channel. */
  readonly session: Session;
  /** The code of the method being handled. */
  methodInHand = 0;
  private transaction: Transaction | undefined = undefined;
  /** How many acks wait for the one in the next frame. */
  private earlierAcks = 0;
  private readonly connection: ChannelConnection;
  private readonly content: ContentReader;
  private readonly writer: ContentWriter;
  private readonly declaring: Declaring;

  constructor(number: number, connection: ChannelConnection) {
    const { client, transport } = connection;
    this.number = number;
    this.connection = connection;
    this.writer = new ContentWriter(transport.outbox, number, connection.frameMaxBytes);
    this.content = new ContentReader(connection, client.vhost.context.settings.maxMessageBytes);
    this.declaring = new Declaring(client, this);
    this.session = client.openSession(number, this);
    const { defaultPrefetch } = client.vhost.context.settings;
    if (defaultPrefetch) this.session.setPrefetch(defaultPrefetch.count, defaultPrefetch.isGlobal);
  }

  send<Name extends MethodName>(name: Name, fields: MethodFields<Name>): void {
    this.connection.transport.send(this.number, name, fields);
  }

  /** Sends the method at once, or when the promise has ended. The channel's next frames wait for that. */
  sendAfter<Name extends MethodName>(until: Promise<void> | undefined, name: Name, fields: MethodFields<Name>): void {
    if (until) this.connection.hold(this, until, () => this.send(name, fields));
    else this.send(name, fields);
  }

  holdUntil(until: Promise<void>, then: () => void): void {
    this.connection.hold(this, until, then);
  }

  /** Publishes and acks are read in place. Every other method is decoded into an object first. */
  onFrame(type: number, bytes: Buffer, start: number, end: number): void {
    const { content, session } = this;
    const code = methodCodeOfFrame(type, bytes, start, end);
    if (!session.isOpen) {
      if (code === CLOSE) this.send('channel.close-ok', {});
      if (code === CLOSE_OK) this.connection.forget(this);
    } else if (type !== FRAME_METHOD) {
      const message = content.onContent(type, bytes, start, end);
      if (message) this.publish(message, content.flags, 0);
    } else if (content.expected !== FRAME_METHOD) {
      throw content.unexpected();
    } else if (code === PUBLISH) {
      this.methodInHand = code;
      content.onPublish(bytes, start, end);
      const resumed = session.client.throttle.beforePublish();
      if (resumed) this.connection.hold(this, resumed);
    } else if (code === ACK && end - start === ACK_BYTES) {
      this.onAck(bytes, start);
    } else {
      this.methodInHand = code;
      this.onMethod(bytes, start, end, 0);
    }
  }

  confirmed(deliveryTag: number, count: number, refused: boolean): void {
    this.send(refused ? 'basic.nack' : 'basic.ack', { deliveryTag, multiple: count > 1, requeue: false });
  }

  returned(message: Message, reason: 'NO_ROUTE' | 'NO_CONSUMERS'): void {
    this.writer.returned(reason, message);
    this.connection.transport.countReply(message.size);
  }

  timedOut(error: AmqpError): void {
    this.connection.interrupt(this, error);
  }

  /** Gives back all that it holds. From now on it only waits for the close handshake to end. */
  shut(): void {
    this.content.discard();
    this.session.close();
  }

  /** Most consumers ack each message by itself and in order. Such acks are settled together if they come together. */
  private onAck(bytes: Buffer, start: number): void {
    const tag = ackedTag(bytes, start);
    if (this.transaction || acksMultiple(bytes, start)) {
      this.settle(tag, acksMultiple(bytes, start), 'ack');
    } else if (isFollowedByAckOf(tag + 1, bytes, start)) {
      this.earlierAcks++;
    } else {
      const firstTag = tag - this.earlierAcks;
      this.earlierAcks = 0;
      this.session.ackRun(firstTag, tag);
    }
  }

  /** `asked` counts the permissions that it has waited for. */
  private publish(message: Message, flags: number, asked: number): void {
    try {
      const outcome = (this.transaction ?? this.session).publish(message, flags);
      if (typeof outcome === 'object') this.connection.hold(this, outcome);
    } catch (error) {
      this.holdForAnswer(error, asked, this.publish.bind(this, message.detach(), flags));
    }
  }

  private onMethod(bytes: Buffer, start: number, end: number, asked: number): void {
    try {
      this.handle(decodeMethod(bytes, start, end));
    } catch (error) {
      this.holdForAnswer(error, asked, this.onMethod.bind(this, copyOf(bytes, start, end), 0, end - start));
    }
  }

  /** The callers bind `retry`, since a closure in them would cost an allocation for every message. */
  private holdForAnswer(error: unknown, asked: number, retry: (asked: number) => void): void {
    if (!(error instanceof AnswerPending)) throw error;
    this.connection.hold(this, error.wait(asked), () => retry(asked + 1));
  }

  private settle(tag: number, multiple: boolean, how: Disposition): void {
    (this.transaction ?? this.session).settle(tag, multiple, how);
  }

  private handle(method: Method): void {
    const { session } = this;
    switch (method.name) {
      case 'basic.nack':
        this.settle(method.deliveryTag, method.multiple, method.requeue ? 'returned' : 'reject');
        break;
      case 'basic.reject':
        this.settle(method.deliveryTag, false, method.requeue ? 'failed' : 'reject');
        break;
      case 'basic.recover':
      case 'basic.recover-async':
        if (!method.requeue) throw connectionError('NOT_IMPLEMENTED', 'requeue=false');
        if (method.name === 'basic.recover') this.send('basic.recover-ok', {});
        session.settle(0, true, 'failed');
        break;
      case 'basic.get':
        this.get(method);
        break;
      case 'basic.consume':
        this.consume(method);
        break;
      case 'basic.cancel':
        session.cancel(method.consumerTag);
        if (!method.noWait) this.send('basic.cancel-ok', { consumerTag: method.consumerTag });
        break;
      case 'basic.qos':
        if (method.prefetchSize > 0)
          throw connectionError('NOT_IMPLEMENTED', `prefetch_size!=0 (${method.prefetchSize})`);
        this.send('basic.qos-ok', {});
        session.setPrefetch(method.prefetchCount, method.global);
        break;
      default:
        if (!this.declaring.handle(method)) this.changeState(method);
    }
  }

  private get({ queue, noAck }: Method<'basic.get'>): void {
    const sink = new GetOkWriter(this.writer, this.connection.transport);
    const result = this.session.get(this.declaring.queueName(queue), noAck, sink);
    const answer = (delivered: boolean): void => {
      if (!delivered) this.send('basic.get-empty', { clusterId: '' });
    };
    if (typeof result === 'boolean') answer(result);
    else this.connection.hold(this, result, answer);
  }

  private consume({ queue, consumerTag, noAck, exclusive, noWait, arguments: given }: Method<'basic.consume'>): void {
    const { session } = this;
    const queueName = this.declaring.queueName(queue);
    const tag = consumerTag || generatedName(GENERATED_TAG_PREFIX);
    const options = { tag, noAck, exclusive, arguments: given };
    const sink = new DeliverWriter(this.writer, tag, () => {
      if (this.connection.hearsOfCancels) this.send('basic.cancel', { consumerTag: tag, noWait: true });
    });
    if (queueName === REPLY_QUEUE) session.subscribeToReplies(options, sink);
    else session.subscribe(queueName, options, sink);
    if (!noWait) this.send('basic.consume-ok', { consumerTag: tag });
    session.subscriptions.get(tag)?.wake();
  }

  private changeState(method: Method): void {
    switch (method.name) {
      case 'confirm.select':
        if (this.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
        this.session.startConfirming(this.connection.haltsOnRefusal);
        if (!method.noWait) this.send('confirm.select-ok', {});
        break;
      case 'tx.select':
        if (this.session.isConfirming) throw preconditionFailed('cannot switch from confirm to tx mode');
        this.transaction ??= this.session.startTransaction();
        this.send('tx.select-ok', {});
        break;
      case 'tx.commit':
        this.sendAfter(this.openTransaction().commit(), 'tx.commit-ok', {});
        break;
      case 'tx.rollback':
        this.openTransaction().rollback();
        this.send('tx.rollback-ok', {});
        break;
      case 'channel.close':
        this.shut();
        this.connection.forget(this);
        this.sendAfter(this.session.client.throttle.nextTurn(), 'channel.close-ok', {});
        break;
      case 'channel.flow':
        if (!method.active) throw connectionError('NOT_IMPLEMENTED', 'active=false');
        this.send('channel.flow-ok', { active: true });
        break;
      case 'access.request':
        this.send('access.request-ok', { ticket: 1 });
        break;
      case 'channel.open':
        throw connectionError('CHANNEL_ERROR', "second 'channel.open' seen");
      // Some clients answer a `basic.cancel` from the broker, though it asks for no answer.
      case 'basic.cancel-ok':
        break;
      default:
        throw connectionError('COMMAND_INVALID', 'unimplemented method');
    }
  }

  private openTransaction(): Transaction {
    if (!this.transaction) throw preconditionFailed('channel is not transactional');
    return this.transaction;
  }
}
