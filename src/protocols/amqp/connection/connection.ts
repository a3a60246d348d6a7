import type { Authorizer, Caller } from '../../../broker/auth/authorizer.ts';
import type { Broker } from '../../../broker/broker.ts';
import { type ClientConnection, type ConnectionInfo, clientPropertiesOf } from '../../../broker/node/clients.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { textOf } from '../../../codec/field-values.ts';
import { FRAME_HEARTBEAT, FRAME_METHOD } from '../../../codec/frames.ts';
import { decodeMethod, type Method, methodCode, methodCodeOfFrame } from '../../../codec/methods.ts';
import { DecodeError } from '../../../codec/wire.ts';
import { AmqpError, connectionError } from '../../../model/errors.ts';
import { Channel } from '../channel/channel.ts';
import type { BlockedConsumer, ChannelHost } from '../channel/core.ts';
import { hasCapability } from './greeting.ts';
import { PendingFrames } from './pending-frames.ts';
import { Throttle } from './throttle.ts';
import type { Stage, Transport } from './transport.ts';

const PUBLISH = methodCode('basic.publish');
const CHANNEL_OPEN = methodCode('channel.open');
/** For a broker that is set to offer frames without limit. */
const LARGEST_FRAME_BYTES = 2 ** 30;

/** An open connection. It passes frames to their channels, and it alone turns a refusal into a close. */
export class Connection implements Stage, ClientConnection, ChannelHost {
  readonly session: ConnectionInfo;
  readonly vhost: Vhost;
  readonly caller: Caller;
  readonly transport: Transport;
  readonly throttle: Throttle;
  readonly frameMaxBytes: number;
  readonly hearsOfCancels: boolean;
  readonly channels = new Map<number, Channel>();
  readonly awaitingSocket = new Set<BlockedConsumer>();
  unfinishedBytes = 0;
  transactionBytes = 0;
  private lastChannel: Channel | undefined = undefined;
  private phase: 'open' | 'client is closing' | 'closed' = 'open';
  private readonly holds: PendingFrames;
  private readonly broker: Broker;

  constructor(transport: Transport, session: ConnectionInfo, vhost: Vhost, authorizer: Authorizer, broker: Broker) {
    const clientProperties = clientPropertiesOf(session);
    const hearsOfBlocking = hasCapability(clientProperties, 'connection.blocked');
    this.transport = transport;
    this.session = session;
    this.vhost = vhost;
    this.broker = broker;
    this.caller = { authorizer, connection: this };
    this.throttle = new Throttle(transport, broker.alarms, vhost, hearsOfBlocking);
    this.frameMaxBytes = session.frameMaxBytes || LARGEST_FRAME_BYTES;
    this.hearsOfCancels = hasCapability(clientProperties, 'consumer_cancel_notify');
    this.holds = new PendingFrames({
      handle: (type, channel, payload) => this.handle(type, channel, payload, 0, payload.length),
      setOverfull: (overfull) => (overfull ? transport.pause('held frames') : transport.resume('held frames')),
      allReleased: () => this.phase === 'client is closing' && this.confirmClose(),
    });
  }

  get state(): ClientConnection['state'] {
    return this.phase === 'open' ? this.throttle.state : 'closing';
  }

  get receivedBytes(): number {
    return this.transport.receivedBytes;
  }

  get sentBytes(): number {
    return this.transport.outbox.sentBytes;
  }

  begin(): void {
    const { transport, session } = this;
    const client = textOf(clientPropertiesOf(session).get('connection_name'));
    transport.stage = this;
    transport.reader.maxPayloadBytes = this.frameMaxBytes;
    transport.keepAlive(session.heartbeatSeconds, () => this.throttle.state === 'blocked');
    transport.send(0, 'connection.open-ok', { knownHosts: '' });
    transport.resume('handshake');
    this.broker.clients.add(this);
    this.vhost.context.log.info({ ...this.logFields(), client }, 'Connection opened');
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (this.phase !== 'open' || (this.holds.count > 0 && this.holds.keep(type, channel, bytes, start, end))) return;
    this.handle(type, channel, bytes, start, end);
  }

  onFault(error: unknown): void {
    this.refuse(error, undefined, 0);
  }

  onDrained(): void {
    for (const sleeper of this.awaitingSocket) {
      if (this.transport.outbox.isFull) return;
      this.awaitingSocket.delete(sleeper);
      sleeper.wake();
    }
  }

  onEnd(cause: string): void {
    this.vhost.context.log.warn({ ...this.logFields(), cause }, 'Connection lost');
    this.release();
  }

  close(reason: string): void {
    this.refuse(connectionError('CONNECTION_FORCED', reason), undefined, 0);
  }

  alarmsChanged(): void {
    this.throttle.alarmsChanged();
  }

  permissionsChanged(): void {
    for (const channel of this.channels.values()) channel.permissionsChanged();
  }

  hold<Result>(channel: Channel, until: Promise<Result>, then?: (result: Result) => void): void {
    const { holds, transport, vhost } = this;
    const { number, methodInHand } = channel;
    const ticket = holds.hold(number);
    const goOn = (step: () => void): void => {
      if (!holds.isCurrent(number, ticket)) return;
      transport.nowMs = vhost.clock.now();
      try {
        step();
      } catch (error) {
        this.refuse(error, channel, methodInHand);
      }
      if (holds.isCurrent(number, ticket)) holds.release(number);
    };
    until.then(
      (result) => goOn(() => then?.(result)),
      (error) => goOn(() => this.refuse(error, channel, methodInHand)),
    );
  }

  interrupt(channel: Channel, error: AmqpError): void {
    this.refuse(error, channel, 0);
    this.holds.release(channel.number);
  }

  forget(channel: Channel): void {
    this.channels.delete(channel.number);
    this.lastChannel = undefined;
    this.broker.clients.totals.channelsClosed++;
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
      if (this.holds.count === 0) this.confirmClose();
    } else if (method.name === 'connection.update-secret') {
      this.transport.send(0, 'connection.update-secret-ok', {});
    } else if (method.name !== 'connection.blocked' && method.name !== 'connection.unblocked') {
      throw connectionError('CHANNEL_ERROR', 'unexpected method in connection state running');
    }
  }

  private openChannel(number: number): void {
    const { clients, admission } = this.broker;
    const { channelMax, principal } = this.session;
    if (channelMax > 0 && this.channels.size >= channelMax) {
      const cause = `number of channels opened (${this.channels.size}) has reached the negotiated channel_max`;
      throw connectionError('NOT_ALLOWED', `${cause} (${channelMax})`);
    }
    admission.checkChannelLimit(principal);
    this.channels.set(number, new Channel(number, this));
    clients.totals.channelsOpened++;
    this.transport.send(number, 'channel.open-ok', { channelId: Buffer.alloc(0) });
  }

  private confirmClose(): void {
    this.vhost.context.log.info(this.logFields(), 'Connection closed');
    this.release();
    this.transport.send(0, 'connection.close-ok', {});
    // The client closes the socket. Go's takes an end that comes with the `close-ok` for a failure.
    this.transport.beginClose();
  }

  private refuse(error: unknown, channel: Channel | undefined, failedMethodCode: number): void {
    if (this.phase === 'closed') return;
    const { log } = this.vhost.context;
    const refusal = this.asRefusal(error);
    if (refusal.scope === 'channel' && channel) {
      log.warn({ ...this.logFields(), channel: channel.number, cause: refusal.message }, 'Channel closed on an error');
      channel.shut();
      this.transport.sendClose(channel.number, refusal, failedMethodCode);
      return;
    }
    const isForced = refusal.replyCode === 320;
    log[isForced ? 'info' : 'warn']({ ...this.logFields(), cause: refusal.message }, 'Connection closed by the broker');
    const namesNoMethod = error instanceof DecodeError || (failedMethodCode === CHANNEL_OPEN && !channel);
    this.release();
    this.transport.sendClose(0, refusal, namesNoMethod ? 0 : failedMethodCode);
    this.transport.beginClose();
  }

  private asRefusal(error: unknown): AmqpError {
    if (error instanceof AmqpError) return error;
    if (error instanceof DecodeError) return connectionError('FRAME_ERROR', error.message);
    this.vhost.context.log.error({ ...this.logFields(), err: error }, 'A fault in serving a connection');
    return connectionError('INTERNAL_ERROR', 'see the log of the broker');
  }

  /** Gives back all that it holds. No channel may take what another one returns, so all stop first. */
  private release(): void {
    if (this.phase === 'closed') return;
    this.phase = 'closed';
    this.holds.clear();
    for (const channel of this.channels.values()) channel.isOpen = false;
    for (const channel of this.channels.values()) {
      channel.shut();
      this.forget(channel);
    }
    this.vhost.queues.removeAllOf(this);
    this.broker.clients.remove(this);
  }

  private logFields(): object {
    const { name, user, vhost } = this.session;
    return { connection: name, user, vhost };
  }
}
