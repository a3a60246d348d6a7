import type { TLSSocket } from 'node:tls';
import type { Login } from '../../../broker/auth/logins.ts';
import type { Broker } from '../../../broker/broker.ts';
import type { ConnectionInfo } from '../../../broker/node/clients.ts';
import { encodeTable } from '../../../codec/field-table.ts';
import { FRAME_HEARTBEAT, FRAME_METHOD, PROTOCOL_HEADER } from '../../../codec/frames.ts';
import { decodeMethod, type Method, type MethodName } from '../../../codec/methods.ts';
import { DecodeError } from '../../../codec/wire.ts';
import { connectionError } from '../../../model/errors.ts';
import { hasCapability, readProtocolHeader, serverProperties } from './greeting.ts';
import { claimOf } from './sasl.ts';
import type { Stage, Transport } from './transport.ts';

/** The specification's minimum, which amqplib before 0.10.7 asks for. */
const MIN_FRAME_BYTES = 4096;

type Identity = Pick<ConnectionInfo, 'user' | 'authMechanism' | 'clientProperties'>;
type Tuning = Pick<ConnectionInfo, 'channelMax' | 'frameMaxBytes' | 'heartbeatSeconds'>;
type Ends = Pick<ConnectionInfo, 'name' | 'host' | 'port' | 'peerHost' | 'peerPort' | 'tls'>;

/** From the protocol header to `connection.open`. It hands on the session with the transport paused. */
export class Handshake implements Stage {
  private expected: MethodName = 'connection.start-ok';
  private identity: Identity | undefined = undefined;
  private tuning: Tuning | undefined = undefined;
  private readonly ends: Ends;
  private readonly transport: Transport;
  private readonly broker: Broker;
  private readonly onOpen: (session: ConnectionInfo) => void;

  constructor(transport: Transport, broker: Broker, onOpen: (session: ConnectionInfo) => void) {
    this.transport = transport;
    this.broker = broker;
    this.onOpen = onOpen;
    this.ends = endsOf(transport);
  }

  begin(isTakenAway: (header: Buffer) => boolean): void {
    const { transport } = this;
    const { handshakeTimeoutMs, authMechanisms } = this.broker.context.settings;
    transport.stage = this;
    transport.after(handshakeTimeoutMs, () => transport.drop(`no handshake within ${handshakeTimeoutMs} ms`));
    readProtocolHeader(transport.socket, (isSupported, header) => {
      if (!isSupported && isTakenAway(header)) return;
      if (!isSupported) {
        this.log('the client does not speak AMQP 0-9-1');
        transport.outbox.add(PROTOCOL_HEADER);
        transport.end();
        return;
      }
      transport.send(0, 'connection.start', {
        versionMajor: 0,
        versionMinor: 9,
        serverProperties: serverProperties(this.broker.clusterName),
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
    this.log(error instanceof Error ? error.message : String(error));
    this.transport.beginClose();
  }

  onEnd(cause: string): void {
    this.broker.context.log.debug({ connection: this.ends.name, cause }, 'Socket closed during the handshake');
  }

  private logIn(method: Method<'connection.start-ok'>): void {
    const { transport, broker } = this;
    const { settings, tasks } = broker.context;
    const mechanism = settings.authMechanisms.find((offered) => offered === method.mechanism);
    if (!mechanism) throw new DecodeError(`the authentication mechanism '${method.mechanism}' is not offered`);
    const claim = claimOf(mechanism, method.response, transport.socket, settings);
    if (claim?.password === undefined) {
      const login = claim ? broker.logins.loginTrusted(claim.user, this.ends.peerHost) : { refusal: 'no certificate' };
      this.loggedIn(method, login, claim?.user);
      return;
    }
    transport.pause('handshake');
    broker.logins
      .withPassword(claim.user, claim.password, this.ends.peerHost)
      .then((login) => transport.stage === this && this.loggedIn(method, login, claim.user))
      .catch((error) => tasks.now(() => this.onFault(error)));
  }

  private loggedIn(method: Method<'connection.start-ok'>, login: Login, user: string | undefined): void {
    const { transport } = this;
    const { channelMax, frameMaxBytes, heartbeatSeconds } = this.broker.context.settings;
    if ('refusal' in login) {
      this.log(login.refusal, user);
      if (hasCapability(method.clientProperties, 'authentication_failure_close')) {
        const refusal = `Login was refused using authentication mechanism ${method.mechanism}`;
        transport.sendClose(0, connectionError('ACCESS_REFUSED', `${refusal}. For details see the broker logfile.`), 0);
      }
      transport.beginClose();
      return;
    }
    const clientProperties = encodeTable(method.clientProperties).toString('base64');
    this.identity = { user: login.user.name, authMechanism: method.mechanism, clientProperties };
    this.expected = 'connection.tune-ok';
    transport.send(0, 'connection.tune', { channelMax, frameMax: frameMaxBytes, heartbeat: heartbeatSeconds });
    transport.resume('handshake');
  }

  private tune({ channelMax, frameMax, heartbeat }: Method<'connection.tune-ok'>): void {
    const { settings } = this.broker.context;
    checkWithinOffer('channel_max', channelMax, settings.channelMax);
    checkWithinOffer('frame_max', frameMax, settings.frameMaxBytes);
    if (frameMax !== 0 && frameMax < MIN_FRAME_BYTES) {
      throw new DecodeError(`negotiated frame_max = ${frameMax} is lower than the minimum (${MIN_FRAME_BYTES})`);
    }
    this.tuning = { channelMax, frameMaxBytes: frameMax, heartbeatSeconds: heartbeat };
    this.expected = 'connection.open';
  }

  private open(vhost: string): void {
    const connectedAtMs = Math.floor(this.broker.context.networkClock.now());
    this.transport.pause('handshake');
    this.onOpen({ ...this.ends, ...(this.identity as Identity), ...(this.tuning as Tuning), vhost, connectedAtMs });
  }

  private log(cause: string, user?: string): void {
    this.broker.context.log.warn({ connection: this.ends.name, user, cause }, 'Connection refused');
  }
}

/** 0 stands for no limit. */
function checkWithinOffer(name: string, chosen: number, offered: number): void {
  if ((chosen || Infinity) <= (offered || Infinity)) return;
  throw new DecodeError(`negotiated ${name} = ${chosen} is higher than the maximum allowed value (${offered})`);
}

function endsOf({ socket }: Transport): Ends {
  const plain = (address = ''): string => address.replace(/^::ffff:(?=\d+\.)/, '');
  const shown = (host: string, port: number): string => (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
  const [host, port] = [plain(socket.localAddress), socket.localPort ?? 0];
  const [peerHost, peerPort] = [plain(socket.remoteAddress), socket.remotePort ?? 0];
  const name = `${shown(peerHost, peerPort)} -> ${shown(host, port)}`;
  return { name, host, port, peerHost, peerPort, tls: (socket as TLSSocket).encrypted === true };
}
