import type { Logger } from '../../../base/logger.ts';
import type { Login } from '../../../broker/auth/backend.ts';
import { nameInLog } from '../../../broker/auth/backend.ts';
import type { Logins } from '../../../broker/auth/logins.ts';
import type { ConnectionInfo } from '../../../broker/session/connection-info.ts';
import { encodeTable } from '../../../codec/field-table.ts';
import { FRAME_HEARTBEAT, FRAME_METHOD, PROTOCOL_HEADER } from '../../../codec/frames.ts';
import { decodeMethod, type Method, type MethodName } from '../../../codec/methods.ts';
import { DecodeError } from '../../../codec/wire.ts';
import type { BrokerSettings } from '../../../model/broker-settings.ts';
import { connectionError } from '../../../model/errors.ts';
import { endsOf, peerOf, protocolOn, type SocketEnds } from '../../transport/client-socket.ts';
import { hasCapability, readProtocolHeader, serverProperties } from './greeting.ts';
import { credentialsOf } from './sasl.ts';
import type { Stage, Transport } from './transport.ts';

/** The specification's minimum, which amqplib before 0.10.7 asks for. */
const MIN_FRAME_BYTES = 4096;

type Identity = Pick<ConnectionInfo, 'principal' | 'user' | 'authMechanism' | 'clientProperties'>;
type Tuning = Pick<ConnectionInfo, 'channelMax' | 'frameMaxBytes' | 'heartbeatSeconds'>;

/** All that the client has settled when it sends `connection.open`. */
export type Negotiated = Omit<ConnectionInfo, 'connectedAtMs'>;

/** Speaks AMQP from the protocol header to `connection.open`, and then calls `onOpen` with the transport paused. */
export class Handshake implements Stage {
  readonly isHandshake = true;
  private expected: MethodName = 'connection.start-ok';
  private identity: Identity | undefined = undefined;
  private tuning: Tuning | undefined = undefined;
  private readonly ends: SocketEnds;
  private readonly transport: Transport;
  private readonly settings: BrokerSettings;
  private readonly logins: Logins;
  private readonly log: Logger;
  private readonly onOpen: (negotiated: Negotiated) => void;

  constructor(
    transport: Transport,
    settings: BrokerSettings,
    logins: Logins,
    log: Logger,
    onOpen: (negotiated: Negotiated) => void,
  ) {
    this.transport = transport;
    this.settings = settings;
    this.logins = logins;
    this.log = log;
    this.onOpen = onOpen;
    this.ends = endsOf(transport.socket);
  }

  /** `isTakenAway` is asked about a header that is not AMQP's, and may take the socket for another protocol. */
  begin(clusterName: string, isTakenAway: (header: Buffer) => boolean): void {
    const { transport } = this;
    const { handshakeTimeoutMs, authMechanisms } = this.settings;
    transport.stage = this;
    transport.after(handshakeTimeoutMs, () => transport.drop(`no handshake within ${handshakeTimeoutMs} ms`));
    readProtocolHeader(transport.socket, (isSupported, header) => {
      if (!isSupported && isTakenAway(header)) return;
      if (!isSupported) {
        this.logRefusal('the client does not speak AMQP 0-9-1');
        transport.outbox.add(PROTOCOL_HEADER);
        transport.end();
        return;
      }
      transport.send(0, 'connection.start', {
        versionMajor: 0,
        versionMinor: 9,
        serverProperties: serverProperties(clusterName),
        mechanisms: Buffer.from(authMechanisms.join(' ')),
        locales: Buffer.from('en_US'),
      });
      transport.startReading();
    });
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (type === FRAME_HEARTBEAT && channel === 0) return;
    if (type !== FRAME_METHOD || channel !== 0) throw new DecodeError(`expected ${this.expected} on channel 0`);
    const method = decodeMethod(bytes, start, end);
    if (method.name === 'connection.close') {
      this.transport.send(0, 'connection.close-ok', {});
      this.transport.end();
    } else if (method.name !== this.expected) {
      throw new DecodeError(`expected ${this.expected}, got ${method.name}`);
    } else if (method.name === 'connection.start-ok') {
      this.logIn(method);
    } else if (method.name === 'connection.tune-ok') {
      this.tune(method);
    } else if (method.name === 'connection.open') {
      this.open(method.virtualHost);
    }
  }

  /** As in RabbitMQ, a peer that is not yet known to be a client is told nothing. The log has the cause. */
  onFault(error: unknown): void {
    this.logRefusal(error instanceof Error ? error.message : String(error));
    this.transport.beginClose();
  }

  onEnd(cause: string): void {
    this.log.debug({ connection: this.ends.name, cause }, 'Socket closed during the handshake');
  }

  private logIn(method: Method<'connection.start-ok'>): void {
    const { transport, settings } = this;
    const mechanism = settings.authMechanisms.find((offered) => offered === method.mechanism);
    if (!mechanism) throw new DecodeError(`the authentication mechanism '${method.mechanism}' is not offered`);
    const credentials = credentialsOf(mechanism, method.response, transport.socket, settings);
    if (!credentials) {
      this.loggedIn(method, { refusal: `no certificate with a ${settings.certificateLoginFrom}` }, undefined);
      return;
    }
    transport.pause('handshake');
    this.logins
      .logIn(credentials, peerOf(transport.socket))
      .then((login) => transport.stage === this && this.loggedIn(method, login, nameInLog(credentials.username)))
      .catch((error) => this.onFault(error));
  }

  private loggedIn(method: Method<'connection.start-ok'>, login: Login, user: string | undefined): void {
    const { transport } = this;
    const { channelMax, frameMaxBytes, heartbeatSeconds } = this.settings;
    if ('refusal' in login) {
      this.logRefusal(login.refusal, user);
      if (hasCapability(method.clientProperties, 'authentication_failure_close')) {
        const refusal = `Login was refused using authentication mechanism ${method.mechanism}`;
        transport.sendClose(0, connectionError('ACCESS_REFUSED', `${refusal}. For details see the broker logfile.`), 0);
      }
      transport.beginClose();
      return;
    }
    const clientProperties = encodeTable(method.clientProperties).toString('base64');
    const { principal } = login;
    this.identity = { principal, user: principal.name, authMechanism: method.mechanism, clientProperties };
    this.expected = 'connection.tune-ok';
    transport.send(0, 'connection.tune', { channelMax, frameMax: frameMaxBytes, heartbeat: heartbeatSeconds });
    transport.resume('handshake');
  }

  private tune({ channelMax, frameMax, heartbeat }: Method<'connection.tune-ok'>): void {
    const { settings } = this;
    checkWithinOffer('channel_max', channelMax, settings.channelMax);
    checkWithinOffer('frame_max', frameMax, settings.frameMaxBytes);
    if (frameMax !== 0 && frameMax < MIN_FRAME_BYTES) {
      throw new DecodeError(`negotiated frame_max = ${frameMax} is lower than the minimum (${MIN_FRAME_BYTES})`);
    }
    this.tuning = { channelMax, frameMaxBytes: frameMax, heartbeatSeconds: heartbeat };
    this.expected = 'connection.open';
  }

  private open(vhost: string): void {
    this.transport.pause('handshake');
    const { socket } = this.transport;
    const protocol = socket.upgrade && { protocol: protocolOn(socket, 'AMQP 0-9-1') };
    this.onOpen({ ...this.ends, ...protocol, ...(this.identity as Identity), ...(this.tuning as Tuning), vhost });
  }

  private logRefusal(cause: string, user?: string): void {
    this.log.warn({ connection: this.ends.name, user, cause }, 'Connection refused');
  }
}

/** 0 stands for no limit. */
function checkWithinOffer(name: string, chosen: number, offered: number): void {
  if ((chosen || Infinity) <= (offered || Infinity)) return;
  throw new DecodeError(`negotiated ${name} = ${chosen} is higher than the maximum allowed value (${offered})`);
}
