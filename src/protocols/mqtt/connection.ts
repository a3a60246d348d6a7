import type { IConnackPacket, IConnectPacket, IDisconnectPacket, ISubscribePacket, Packet } from 'mqtt-packet';
import type { Authorizer } from '../../broker/auth/authorizer.ts';
import { ClientAuthorizer } from '../../broker/auth/client-authorizer.ts';
import { SHUTDOWN_REASON } from '../../broker/broker.ts';
import type { Client } from '../../broker/session/client.ts';
import type { ConnectionInfo } from '../../broker/session/connection-info.ts';
import { OrderedReplies } from '../../broker/session/ordered-replies.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { DecodeError } from '../../codec/wire.ts';
import { AmqpError } from '../../model/errors.ts';
import type { MqttSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import type { ProtocolServer } from '../transport/protocol-server.ts';
import { SessionConnection } from '../transport/session-connection.ts';
import {
  assignClientId,
  checkClientId,
  checkConnect,
  clientIdOf,
  connectRequestOf,
  handshakeOf,
  loginOf,
  sessionExpiryOf,
} from './connect.ts';
import type { ConnectionParts } from './connection-parts.ts';
import { Inbound, MAX_TOPIC_ALIASES } from './inbound.ts';
import { decodePacket, MAX_CONTROL_BYTES, PacketReader, type PacketSink } from './packet-reader.ts';
import { PacketWriter } from './packet-writer.ts';
import { connackCodeBefore5, MqttError, REASON, reasonOf } from './reasons.ts';
import { Subscriber } from './subscriber.ts';
import type { VhostSessions } from './vhost-sessions.ts';
import { willOf } from './wills.ts';

export interface MqttHost extends ProtocolServer {
  readonly settings: MqttSettings;
  sessionsOf(vhost: Vhost): Promise<VhostSessions>;
}

interface OpenParts extends ConnectionParts {
  readonly inbound: Inbound;
  readonly subscriber: Subscriber;
}

/** One MQTT client, from its CONNECT to its close. */
export class MqttConnection extends SessionConnection implements PacketSink {
  protected readonly protocolName = 'mqtt';
  protected readonly reader: PacketReader;
  private readonly writer = new PacketWriter(this.outbox);
  /** Kept until it has been answered. */
  private connect: IConnectPacket | undefined = undefined;
  private parts: OpenParts | undefined = undefined;
  private answers: OrderedReplies<number> | undefined = undefined;
  private clientMaxPacketBytes = Infinity;
  private readonly host: MqttHost;

  constructor(socket: ClientSocket, host: MqttHost) {
    super(socket, host);
    this.host = host;
    this.reader = new PacketReader(this, host.settings.maxConnectBytes);
  }

  onPacket(packet: Packet): boolean {
    const { parts } = this;
    if (this.isClosing) return true;
    if (parts && packet.cmd === 'publish' && !this.mayPublish(parts.session.client)) return false;
    if (parts) this.run(packet, parts, 0);
    else this.greet(packet as IConnectPacket);
    return true;
  }

  takenOver(): void {
    this.fail(new MqttError('sessionTakenOver', 'another connection has taken over the client identifier'));
  }

  protected override restore(handshake: string): void {
    this.greeted(decodePacket(Buffer.from(handshake, 'base64'), undefined) as IConnectPacket);
  }

  protected override authorizerFor(info: ConnectionInfo, ofUser: Authorizer): Authorizer {
    return new ClientAuthorizer(ofUser, clientIdOf(info));
  }

  protected override open(session: Session): void {
    this.hold(this.host.sessionsOf(session.vhost), (sessions) => this.openWhenAnswered(session, sessions, 0));
  }

  protected override isRefusal(error: unknown): error is Error {
    return error instanceof MqttError || error instanceof AmqpError || error instanceof DecodeError;
  }

  protected override silenceError(limitMs: number): Error {
    return new MqttError('keepAliveTimeout', `nothing has come from the client for ${limitMs} ms`);
  }

  protected override sendRefusal(error: Error, wasOpen: boolean): void {
    const reason = error.message.endsWith(SHUTDOWN_REASON) ? 'shuttingDown' : reasonOf(error);
    if (this.writer.version !== 5) {
      const isAnswered = !wasOpen && (this.connect !== undefined || reason === 'unsupportedVersion');
      const returnCode = isAnswered ? connackCodeBefore5(reason) : undefined;
      if (returnCode) this.send({ cmd: 'connack', sessionPresent: false, returnCode });
      return;
    }
    const reasonString = error.message.replaceAll('\0', '').slice(0, 500);
    const properties = 4 * reasonString.length + 16 < this.clientMaxPacketBytes ? { reasonString } : undefined;
    if (wasOpen) {
      this.send({ cmd: 'disconnect', reasonCode: REASON[reason], properties });
      return;
    }
    const isOfConnack = !['shuttingDown', 'administrativeAction', 'sessionTakenOver'].includes(reason);
    this.send({
      cmd: 'connack',
      sessionPresent: false,
      reasonCode: REASON[isOfConnack ? reason : 'serverUnavailable'],
      properties,
    });
  }

  protected override release(client: Client): void {
    const { parts } = this;
    client.end();
    if (!parts) return;
    const unansweredIds = parts.subscriber.outbound.unansweredIds();
    if (unansweredIds.length > 0) parts.state.unansweredIds = [...unansweredIds, ...(parts.state.unansweredIds ?? [])];
    parts.sessions.disconnected(parts.state);
  }

  /** `asked` counts the permissions that the packet has waited for. */
  private run(packet: Packet, parts: OpenParts, asked: number): void {
    try {
      if (packet.cmd === 'publish') {
        const reading = parts.inbound.publish(packet, parts.subscriber.hasNoLocal);
        if (reading) this.hold(reading);
      } else {
        this.control(packet, parts);
      }
    } catch (error) {
      this.holdForAnswer(error, asked, this.run.bind(this, packet, parts));
    }
  }

  private greeted(connect: IConnectPacket): void {
    this.connect = connect;
    this.reader.version = connect.protocolVersion ?? 4;
    this.reader.isBridge = 'bridgeMode' in connect;
    this.writer.version = this.reader.version;
    this.clientMaxPacketBytes = connect.properties?.maximumPacketSize || Infinity;
  }

  private greet(connect: IConnectPacket): void {
    const { settings, broker } = this.host;
    this.greeted(connect);
    checkConnect(connect);
    checkClientId(connect, this.socket, settings, broker);
    const clientId = connect.clientId || assignClientId();
    const { credentials, vhost } = loginOf(connect, this.socket, settings, broker);
    const refused = (): Error => new MqttError('badLogin', 'the login was refused; see the log of the broker');
    const handshake = (): string => handshakeOf(connect, clientId);
    this.logIn(credentials, refused, (principal) => {
      if (!broker.vhosts.spec(vhost)) throw new MqttError('badLogin', `vhost ${vhost} not found`);
      this.enter(connectRequestOf(connect, clientId, vhost), principal, credentials, handshake);
    });
  }

  private openWhenAnswered(session: Session, sessions: VhostSessions, asked: number): void {
    try {
      sessions.askAhead(session.client, clientIdOf(session.info), this.connect?.clean === true);
    } catch (error) {
      this.holdForAnswer(error, asked, this.openWhenAnswered.bind(this, session, sessions));
      return;
    }
    this.openSession(session, sessions);
  }

  private openSession(session: Session, sessions: VhostSessions): void {
    const connect = this.connect as IConnectPacket;
    const { settings } = this.host;
    const clientId = clientIdOf(session.info);
    const expirySeconds = Math.min(sessionExpiryOf(connect), settings.maxSessionExpirySeconds);
    const will = willOf(connect);
    const { session: state, isPresent } = sessions.open(session.client, {
      clientId,
      isCleanStart: connect.clean === true,
      expirySeconds,
    });
    const parts: ConnectionParts = {
      session,
      state,
      sessions,
      writer: this.writer,
      answer: this.answer.bind(this),
      fail: this.fail.bind(this),
    };
    const window = Math.min(settings.prefetch, connect.properties?.receiveMaximum ?? Infinity);
    const subscriber = new Subscriber(parts, window, this.clientMaxPacketBytes);
    this.parts = Object.assign(parts, { inbound: new Inbound(parts), subscriber });
    state.connection = this;
    subscriber.resume();
    state.will = will;
    // After a clean start, the CONNACK also waits until the old session has been erased from the disk.
    this.hold(state.isStored || sessions.hasUnsavedEnd ? session.vhost.whenDurable() : Promise.resolve(), () => {
      this.accept(connect, clientId, expirySeconds, isPresent);
      subscriber.outbound.resume();
      subscriber.wake();
    });
  }

  private accept(connect: IConnectPacket, clientId: string, expirySeconds: number, isPresent: boolean): void {
    const maximumPacketSize =
      this.host.settings.maxPacketBytes ?? this.context.settings.maxMessageBytes + MAX_CONTROL_BYTES;
    const properties: IConnackPacket['properties'] = { maximumPacketSize, topicAliasMaximum: MAX_TOPIC_ALIASES };
    if (connect.clientId === '') properties.assignedClientIdentifier = clientId;
    if (expirySeconds !== sessionExpiryOf(connect)) properties.sessionExpiryInterval = expirySeconds;
    // Version 3.1 has no such flag.
    const sessionPresent = isPresent && connect.protocolVersion !== 3;
    this.send({ cmd: 'connack', sessionPresent, returnCode: 0, reasonCode: 0, properties });
    this.reader.maxPacketBytes = maximumPacketSize;
    this.connect = undefined;
    this.opened((connect.keepalive ?? 0) * 1500);
  }

  private control(packet: Packet, parts: OpenParts): void {
    const { outbound } = parts.subscriber;
    const packetId = packet.messageId as number;
    switch (packet.cmd) {
      case 'puback':
        outbound.acknowledged(packetId);
        break;
      case 'pubrec':
        outbound.received(packetId, (packet.reasonCode ?? 0) >= REASON.unspecified);
        break;
      case 'pubrel':
        parts.inbound.release(packetId);
        break;
      case 'pubcomp':
        outbound.completed(packetId);
        break;
      case 'subscribe':
        this.subscribe(packet, parts);
        break;
      case 'unsubscribe':
        this.unsubscribe(packet.unsubscriptions, packetId, parts);
        break;
      case 'pingreq':
        this.send({ cmd: 'pingresp' });
        break;
      case 'disconnect':
        this.disconnect(packet, parts);
        break;
      default:
        throw new MqttError('protocolError', `a client may not send ${packet.cmd.toUpperCase()}`);
    }
  }

  private subscribe(packet: ISubscribePacket, parts: OpenParts): void {
    const { granted, retainedFor, refusal } = parts.subscriber.subscribe(packet);
    const codes = this.writer.version === 5 ? granted : granted.map((code) => Math.min(code, REASON.unspecified));
    this.onceSaved(parts, () => {
      this.send({ cmd: 'suback', messageId: packet.messageId, granted: codes });
      if (refusal && this.host.settings.closesOnRefusal) throw refusal;
      if (retainedFor.size > 0) this.hold(parts.subscriber.sendRetained(retainedFor));
    });
  }

  private unsubscribe(filters: string[], messageId: number, parts: OpenParts): void {
    if (filters.length === 0) throw new MqttError('protocolError', 'an UNSUBSCRIBE has no filter');
    const granted = filters.map((filter) => parts.subscriber.unsubscribe(filter));
    this.onceSaved(parts, () => this.send({ cmd: 'unsuback', messageId, granted }));
  }

  private onceSaved({ state, session }: OpenParts, answer: () => void): void {
    if (state.isStored) this.hold(session.vhost.whenDurable(), answer);
    else answer();
  }

  private disconnect({ reasonCode = 0, properties }: IDisconnectPacket, { state }: OpenParts): void {
    const expirySeconds = properties?.sessionExpiryInterval;
    if (expirySeconds !== undefined) {
      if (expirySeconds > 0 && state.expirySeconds === 0) {
        throw new MqttError('protocolError', 'a session that was to end with its connection cannot be kept');
      }
      state.expirySeconds = Math.min(expirySeconds, this.host.settings.maxSessionExpirySeconds);
    }
    if (reasonCode === REASON.success) state.will = undefined;
    this.disconnected();
    this.end();
  }

  private answer(answer: number, awaitsCommit: boolean): void {
    this.answers ??= new OrderedReplies((this.client as Client).vhost.store.committer, this.sendAnswer.bind(this));
    this.answers.add(answer, awaitsCommit);
  }

  private sendAnswer(answer: number): void {
    if (this.isClosing) return;
    this.writer.answer(answer);
    this.countReply(4);
  }

  private send(packet: Packet): void {
    this.countReply(this.writer.packet(packet));
  }
}
