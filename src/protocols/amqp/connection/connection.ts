import type { Authorizer } from '../../../broker/auth/authorizer.ts';
import type { Broker } from '../../../broker/broker.ts';
import type { Client, ClientOutput, ClientTransport } from '../../../broker/session/client.ts';
import { type ConnectionInfo, clientPropertiesOf } from '../../../broker/session/connection-info.ts';
import type { ThrottleReason } from '../../../broker/session/throttle.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { textOf } from '../../../codec/field-values.ts';
import { FRAME_HEARTBEAT, FRAME_METHOD } from '../../../codec/frames.ts';
import { decodeMethod, type Method, methodCode, methodCodeOfFrame } from '../../../codec/methods.ts';
import { cutToShortString, DecodeError } from '../../../codec/wire.ts';
import { AmqpError, connectionError, REPLY_CODES } from '../../../model/errors.ts';
import { Channel, type ChannelConnection } from '../channel/channel.ts';
import { HALT_ON_REFUSAL, hasCapability } from './greeting.ts';
import { PendingFrames } from './pending-frames.ts';
import type { Stage, Transport } from './transport.ts';

const PUBLISH = methodCode('basic.publish');
const CHANNEL_OPEN = methodCode('channel.open');
const UPDATE_SECRET = methodCode('connection.update-secret');
/** For a broker that is set to offer frames without limit. */
const LARGEST_FRAME_BYTES = 2 ** 30;

/** An open connection. It passes frames to their channels, and it alone turns a refusal into a close. */
export class Connection implements Stage, ClientTransport, ChannelConnection {
  readonly client: Client;
  readonly transport: Transport;
  readonly output: ClientOutput;
  readonly frameMaxBytes: number;
  readonly hearsOfCancels: boolean;
  readonly haltsOnRefusal: boolean;
  readonly renewsTokens = true;
  unfinishedBytes = 0;
  private readonly hearsOfBlocking: boolean;
  private readonly channels = new Map<number, Channel>();
  private lastChannel: Channel | undefined = undefined;
  private phase: 'open' | 'client is closing' | 'closed' = 'open';
  private readonly pendingFrames: PendingFrames;
  private readonly broker: Broker;

  constructor(transport: Transport, info: ConnectionInfo, vhost: Vhost, authorizer: Authorizer, broker: Broker) {
    const clientProperties = clientPropertiesOf(info);
    this.transport = transport;
    this.output = transport.outbox;
    this.broker = broker;
    this.frameMaxBytes = info.frameMaxBytes || LARGEST_FRAME_BYTES;
    this.hearsOfCancels = hasCapability(clientProperties, 'consumer_cancel_notify');
    this.haltsOnRefusal = hasCapability(clientProperties, HALT_ON_REFUSAL);
    this.hearsOfBlocking = hasCapability(clientProperties, 'connection.blocked');
    this.pendingFrames = new PendingFrames({
      handle: (type, channel, payload) => this.handle(type, channel, payload, 0, payload.length),
      holdForTurn: (channel) => this.holdForTurn(channel),
      setOverfull: (overfull) => (overfull ? transport.pause('held frames') : transport.resume('held frames')),
      allReleased: () => this.isClosing && this.confirmClose(),
    });
    this.client = broker.clients.open(info, vhost, authorizer, this);
  }

  get isClosing(): boolean {
    return this.phase === 'client is closing';
  }

  get receivedBytes(): number {
    return this.transport.receivedBytes;
  }

  begin(): void {
    const { transport } = this;
    const { info, throttle } = this.client;
    const client = textOf(clientPropertiesOf(info).get('connection_name'));
    transport.stage = this;
    transport.reader.maxPayloadBytes = this.frameMaxBytes;
    transport.keepAlive(info.heartbeatSeconds, () => throttle.state === 'blocked');
    transport.send(0, 'connection.open-ok', { knownHosts: '' });
    transport.resume('handshake');
    this.broker.context.log.info({ ...this.logFields(), client }, 'Connection opened');
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (
      this.phase !== 'open' ||
      (this.pendingFrames.count > 0 && this.pendingFrames.keep(type, channel, bytes, start, end))
    )
      return;
    this.handle(type, channel, bytes, start, end);
  }

  onFault(error: unknown): void {
    this.refuse(error, undefined, 0);
  }

  onDrained(): void {
    this.client.drained();
  }

  onEnd(cause: string): void {
    this.broker.context.log.warn({ ...this.logFields(), cause }, 'Connection lost');
    this.release();
  }

  close(reason: string): void {
    this.refuse(connectionError('CONNECTION_FORCED', reason), undefined, 0);
  }

  pause(reason: ThrottleReason): void {
    this.transport.pause(reason);
  }

  resume(reason: ThrottleReason): void {
    this.transport.resume(reason);
  }

  blocked(reason: string | undefined): void {
    if (!this.hearsOfBlocking) return;
    if (reason === undefined) this.transport.send(0, 'connection.unblocked', {});
    else this.transport.send(0, 'connection.blocked', { reason: cutToShortString(reason) });
  }

  hold<Result>(channel: Channel, until: Promise<Result>, then?: (result: Result) => void): void {
    const { pendingFrames } = this;
    const { number, methodInHand } = channel;
    const ticket = pendingFrames.hold(number);
    const goOn = (step: () => void): void => {
      if (!pendingFrames.isCurrent(number, ticket)) return;
      try {
        step();
      } catch (error) {
        this.refuse(error, channel, methodInHand);
      }
      if (pendingFrames.isCurrent(number, ticket)) pendingFrames.release(number);
    };
    until.then(
      (result) => goOn(() => then?.(result)),
      (error) => goOn(() => this.refuse(error, channel, methodInHand)),
    );
  }

  interrupt(channel: Channel, error: AmqpError): void {
    this.refuse(error, channel, 0);
    this.pendingFrames.release(channel.number);
  }

  forget(channel: Channel): void {
    this.channels.delete(channel.number);
    this.lastChannel = undefined;
  }

  /** A pause of the socket does not stop the frames that were held. */
  private holdForTurn(number: number): boolean {
    const turn = this.client.throttle.nextTurn();
    const channel = this.channels.get(number);
    if (!turn || !channel) return false;
    this.hold(channel, turn);
    return true;
  }

  private handle(type: number, number: number, bytes: Buffer, start: number, end: number): void {
    const channel = this.lastChannel?.number === number ? this.lastChannel : this.channels.get(number);
    this.lastChannel = channel;
    try {
      if (type === FRAME_HEARTBEAT) {
        if (number !== 0) throw connectionError('UNEXPECTED_FRAME', `a heartbeat on channel ${number}`);
      } else if (channel) {
        channel.onFrame(type, bytes, start, end);
      } else {
        this.outsideChannels(number, type === FRAME_METHOD ? decodeMethod(bytes, start, end) : undefined);
      }
    } catch (error) {
      const code = methodCodeOfFrame(type, bytes, start, end);
      const isOfContent = code === 0 && error instanceof AmqpError && error.scope === 'channel';
      this.refuse(error, channel, isOfContent ? PUBLISH : code);
    }
  }

  private outsideChannels(number: number, method: Method | undefined): void {
    if (number !== 0) {
      if (method?.name === 'channel.open') this.openChannel(number);
      // The answer to a close that crossed the client's own.
      else if (method?.name !== 'channel.close-ok') throw connectionError('CHANNEL_ERROR', "expected 'channel.open'");
    } else if (!method) {
      throw connectionError('UNEXPECTED_FRAME', 'a content frame on channel 0');
    } else if (method.name === 'connection.close') {
      this.phase = 'client is closing';
      if (this.pendingFrames.count === 0) this.confirmClose();
    } else if (method.name === 'connection.update-secret') {
      this.updateSecret(method.newSecret);
    } else if (method.name !== 'connection.blocked' && method.name !== 'connection.unblocked') {
      throw connectionError('CHANNEL_ERROR', 'unexpected method in connection state running');
    }
  }

  /** As in RabbitMQ, a login that does not expire has no use for a new secret. Later frames wait for the new rights. */
  private updateSecret(secret: Buffer): void {
    const { transport, client } = this;
    const renewal =
      client.principal.expiresAtMs === undefined ? undefined : this.broker.admission.renew(client, secret);
    transport.pause('new secret');
    Promise.resolve(renewal).then(
      () => {
        if (this.phase !== 'closed') transport.send(0, 'connection.update-secret-ok', {});
        transport.resume('new secret');
      },
      (error) => this.refuse(error, undefined, UPDATE_SECRET),
    );
  }

  private openChannel(number: number): void {
    const { channelMax, principal } = this.client.info;
    if (channelMax > 0 && this.channels.size >= channelMax) {
      const cause = `number of channels opened (${this.channels.size}) has reached the negotiated channel_max`;
      throw connectionError('NOT_ALLOWED', `${cause} (${channelMax})`);
    }
    this.broker.admission.checkChannelLimit(principal);
    this.channels.set(number, new Channel(number, this));
    this.transport.send(number, 'channel.open-ok', { channelId: Buffer.alloc(0) });
  }

  private confirmClose(): void {
    this.broker.context.log.info(this.logFields(), 'Connection closed');
    this.release(() => {
      this.transport.send(0, 'connection.close-ok', {});
      // The client closes the socket. Go's takes an end that comes with the `close-ok` for a failure.
      this.transport.beginClose();
    });
  }

  private refuse(error: unknown, channel: Channel | undefined, failedMethodCode: number): void {
    if (this.phase === 'closed') return;
    const { log } = this.broker.context;
    const refusal = this.asRefusal(error);
    if (refusal.scope === 'channel' && channel) {
      log.warn({ ...this.logFields(), channel: channel.number, cause: refusal.message }, 'Channel closed on an error');
      channel.shut();
      this.transport.sendClose(channel.number, refusal, failedMethodCode);
      return;
    }
    const isForced = refusal.replyCode === REPLY_CODES.CONNECTION_FORCED;
    log[isForced ? 'info' : 'warn']({ ...this.logFields(), cause: refusal.message }, 'Connection closed by the broker');
    const namesNoMethod = error instanceof DecodeError || (failedMethodCode === CHANNEL_OPEN && !channel);
    this.release();
    this.transport.sendClose(0, refusal, namesNoMethod ? 0 : failedMethodCode);
    this.transport.beginClose();
  }

  private asRefusal(error: unknown): AmqpError {
    if (error instanceof AmqpError) return error;
    if (error instanceof DecodeError) return connectionError('FRAME_ERROR', error.message);
    this.broker.context.log.error({ ...this.logFields(), err: error }, 'A fault in serving a connection');
    return connectionError('INTERNAL_ERROR', 'see the log of the broker');
  }

  private release(whenDone?: () => void): void {
    this.phase = 'closed';
    this.pendingFrames.clear();
    this.client.end(whenDone);
    this.channels.clear();
    this.lastChannel = undefined;
  }

  private logFields(): object {
    const { name, user, vhost } = this.client.info;
    return { connection: name, user, vhost };
  }
}
