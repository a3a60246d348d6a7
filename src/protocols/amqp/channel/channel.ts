import { readUint8, readUint64 } from '../../../base/bytes.ts';
import type { ChannelStatus, ClientChannel, ClientConsumer, ConnectionInfo } from '../../../broker/node/clients.ts';
import type { Origin } from '../../../broker/router/firehose.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { FRAME_METHOD } from '../../../codec/frames.ts';
import {
  decodeMethod,
  type Method,
  type MethodFields,
  type MethodName,
  methodCode,
  methodCodeOfFrame,
} from '../../../codec/methods.ts';
import { connectionError, preconditionFailed } from '../../../model/errors.ts';
import { Traffic } from '../../../model/traffic.ts';
import type { Outbox } from '../connection/outbox.ts';
import { Consuming } from './consuming.ts';
import { ContentReader } from './content-reader.ts';
import { ContentWriter } from './content-writer.ts';
import type { ChannelCore, ChannelHost } from './core.ts';
import { Declaring } from './declaring.ts';
import type { Verdict } from './deliveries.ts';
import { Publishing } from './publishing.ts';
import { Transaction } from './transaction.ts';

const PUBLISH = methodCode('basic.publish');
const ACK = methodCode('basic.ack');
const CLOSE = methodCode('channel.close');
const CLOSE_OK = methodCode('channel.close-ok');
/** Its code, the delivery tag and the `multiple` flag. */
const ACK_BYTES = 13;

/** A channel's state, and which of its parts a frame is for. */
export class Channel implements ChannelCore, ClientChannel {
  readonly number: number;
  readonly connection: ChannelHost;
  readonly session: ConnectionInfo;
  readonly vhost: Vhost;
  readonly outbox: Outbox;
  readonly origin: Origin;
  readonly traffic = new Traffic();
  /** False once either side has begun to close it. */
  isOpen = true;
  /** The code of the method being handled. */
  methodInHand = 0;
  private transaction: Transaction | undefined = undefined;
  private readonly content: ContentReader;
  private readonly publishing: Publishing;
  private readonly consuming: Consuming;
  private readonly declaring = new Declaring(this);

  constructor(number: number, connection: ChannelHost) {
    this.number = number;
    this.connection = connection;
    this.session = connection.session;
    this.vhost = connection.vhost;
    this.outbox = connection.transport.outbox;
    this.origin = { connection: this.session.name, channel: number, user: this.session.user };
    const writer = new ContentWriter(this.outbox, number, connection.frameMaxBytes);
    this.content = new ContentReader(connection, this.vhost.context.settings.maxMessageBytes);
    this.publishing = new Publishing(this, writer);
    this.consuming = new Consuming(this, writer, this.publishing.publisher);
  }

  get consumers(): ReadonlyMap<string, ClientConsumer> {
    return this.consuming.consumers;
  }

  status(): ChannelStatus {
    const { prefetchCount, globalPrefetchCount, ledger } = this.consuming.deliveries;
    const { confirms } = this.publishing;
    return {
      mode: (confirms && 'confirm') ?? (this.transaction && 'transactional') ?? 'plain',
      prefetchCount,
      globalPrefetchCount,
      unackedCount: ledger.count,
      unconfirmedCount: confirms?.unconfirmedCount ?? 0,
      uncommittedPublishCount: this.transaction?.publishCount ?? 0,
      uncommittedAckCount: this.transaction?.settlementCount ?? 0,
    };
  }

  send<Name extends MethodName>(name: Name, fields: MethodFields<Name>): void {
    this.connection.transport.send(this.number, name, fields);
  }

  /** Publishes and acks are read in place. Every other method is decoded into an object first. */
  onFrame(type: number, bytes: Buffer, start: number, end: number): void {
    const { content } = this;
    const code = methodCodeOfFrame(type, bytes, start, end);
    if (!this.isOpen) {
      if (code === CLOSE) this.send('channel.close-ok', {});
      if (code === CLOSE_OK) this.connection.forget(this);
    } else if (type !== FRAME_METHOD) {
      const message = content.onContent(type, bytes, start, end);
      if (message) (this.transaction ?? this.publishing).publish(message, content.flags);
    } else if (content.expected !== FRAME_METHOD) {
      throw content.unexpected();
    } else if (code === PUBLISH) {
      this.methodInHand = code;
      content.onPublish(bytes, start, end);
      const resumed = this.connection.throttle.beforePublish();
      if (resumed) this.connection.hold(this, resumed);
    } else if (code === ACK && end - start === ACK_BYTES) {
      this.settle(readUint64(bytes, start + 4), (readUint8(bytes, start + 12) & 1) !== 0, 'ack');
    } else {
      this.methodInHand = code;
      this.handle(decodeMethod(bytes, start, end));
    }
  }

  permissionsChanged(): void {
    const { authorizer } = this.connection.caller;
    for (const consumer of this.consuming.consumers.values()) {
      if (!authorizer.allows('read', 'queue', consumer.queue.name)) this.consuming.cancelled(consumer);
    }
  }

  /** Gives back all that it holds. From now on it only waits for the close handshake to end. */
  shut(): void {
    this.publishing.confirms?.send();
    this.isOpen = false;
    this.content.discard();
    this.transaction?.rollback();
    this.consuming.stop();
  }

  private settle(tag: number, multiple: boolean, verdict: Verdict): void {
    (this.transaction ?? this.consuming.deliveries).settle(tag, multiple, verdict);
  }

  private handle(method: Method): void {
    const { consuming, declaring } = this;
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
        consuming.deliveries.settle(0, true, 'failed');
        break;
      case 'basic.get':
        consuming.get(declaring.queueName(method.queue), method.noAck);
        break;
      case 'basic.consume':
        consuming.consume(method, declaring.queueName(method.queue));
        break;
      case 'basic.cancel':
        consuming.cancel(method);
        break;
      case 'basic.qos':
        consuming.qos(method);
        break;
      default:
        if (!declaring.handle(method)) this.changeState(method);
    }
  }

  private changeState(method: Method): void {
    switch (method.name) {
      case 'confirm.select':
        if (this.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
        this.publishing.startConfirming();
        if (!method.noWait) this.send('confirm.select-ok', {});
        break;
      case 'tx.select':
        if (this.publishing.confirms) throw preconditionFailed('cannot switch from confirm to tx mode');
        this.transaction ??= new Transaction(this, this.publishing, this.consuming.deliveries);
        this.send('tx.select-ok', {});
        break;
      case 'tx.commit':
        this.openTransaction().commit();
        break;
      case 'tx.rollback':
        this.openTransaction().rollback();
        this.send('tx.rollback-ok', {});
        break;
      case 'channel.close':
        this.shut();
        this.connection.forget(this);
        this.send('channel.close-ok', {});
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
