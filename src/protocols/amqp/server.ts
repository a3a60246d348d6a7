import type { Socket } from 'node:net';
import { systemClock } from '../../base/clock.ts';
import type { User } from '../../broker/auth/users.ts';
import type { Broker } from '../../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../../broker/node/clients.ts';
import { methodCode } from '../../codec/methods.ts';
import { AmqpError, connectionError } from '../../model/errors.ts';
import { Connection } from './connection/connection.ts';
import { Handshake } from './connection/handshake.ts';
import { Flusher } from './connection/outbox.ts';
import { Transport } from './connection/transport.ts';

/** How long clients get to answer the close of a broker that stops. Real time, whatever clock a test has put in. */
const STOP_GRACE_MS = 1000;

type OtherProtocol = (socket: Socket, header: Buffer) => boolean;

/** Speaks AMQP on the sockets that it is given. */
export class AmqpServer {
  /** May take away a paused socket that began with a header other than AMQP's, as the nodes of a cluster do. */
  private readonly onOtherProtocol: OtherProtocol | undefined;
  private readonly transports = new Set<Transport>();
  private readonly flusher = new Flusher();
  private onEmpty: (() => void) | undefined = undefined;
  private readonly broker: Broker;
  private readonly forwarder: Forwarder<Socket> | undefined;

  constructor(broker: Broker, forwarder?: Forwarder<Socket>, onOtherProtocol?: OtherProtocol) {
    this.onOtherProtocol = onOtherProtocol;
    this.broker = broker;
    this.forwarder = forwarder;
  }

  /** Takes a client that has just connected. */
  accept(socket: Socket): void {
    const { settings, log } = this.broker.context;
    if (this.transports.size >= settings.maxConnections) {
      log.warn({ peer: socket.remoteAddress, limit: settings.maxConnections }, 'Connection refused: too many are open');
      socket.destroy();
      return;
    }
    const transport = this.track(socket);
    new Handshake(transport, this.broker, (session) => this.open(transport, session, this.forwarder)).begin(
      (header) => {
        if (!this.onOtherProtocol?.(socket, header)) return false;
        transport.cancelTimer();
        this.transports.delete(transport);
        return true;
      },
    );
  }

  /** Takes a client whose handshake another node has done, up to the answer to `connection.open`. */
  adopt(socket: Socket, session: ConnectionInfo): void {
    const transport = this.track(socket);
    transport.pause('handshake');
    transport.startReading();
    this.open(transport, session, undefined);
  }

  /** Closes every socket without a word, as a failing network would. */
  dropAll(): void {
    for (const transport of this.transports) transport.drop('dropped on request');
  }

  /** Call when the broker has closed its connections. Resolves when all sockets are closed too. */
  async close(): Promise<void> {
    for (const transport of this.transports) if (transport.stage instanceof Handshake) transport.drop('stopping');
    if (this.transports.size === 0) return;
    const timer = systemClock.at(systemClock.now() + STOP_GRACE_MS, () => this.dropAll());
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
    });
    timer.cancel();
  }

  private track(socket: Socket): Transport {
    const transport = new Transport(socket, this.broker.context, this.flusher);
    this.transports.add(transport);
    socket.once('close', () => {
      this.transports.delete(transport);
      if (this.transports.size === 0) this.onEmpty?.();
    });
    return transport;
  }

  private open(transport: Transport, session: ConnectionInfo, forwarder: Forwarder<Socket> | undefined): void {
    this.enter(transport, session, forwarder).catch((error) => {
      const refusal = error instanceof AmqpError ? error : connectionError('INTERNAL_ERROR', String(error));
      const { name, user, vhost } = session;
      this.broker.context.log.warn({ connection: name, user, vhost, cause: refusal.message }, 'Connection refused');
      transport.sendClose(0, refusal, methodCode('connection.open'));
      transport.beginClose();
    });
  }

  private async enter(
    transport: Transport,
    session: ConnectionInfo,
    forwarder: Forwarder<Socket> | undefined,
  ): Promise<void> {
    const { vhosts, clients } = this.broker;
    const isHere = (await vhosts.whenReady(session.vhost)) !== undefined;
    this.checkAccess(session);
    if (!isHere && forwarder && (await this.forward(transport, session, forwarder))) return;

    const user = this.checkAccess(session);
    const vhost = vhosts.get(session.vhost);
    if (!vhost) throw connectionError('INTERNAL_ERROR', `${accessRefusal(session)}: vhost '${session.vhost}' is down`);
    clients.checkConnectionLimits(user, vhost.spec);
    if (!transport.socket.destroyed) new Connection(transport, session, vhost, this.broker).begin();
  }

  private async forward(transport: Transport, session: ConnectionInfo, forwarder: Forwarder<Socket>): Promise<boolean> {
    let isForwarded = false;
    transport.cancelTimer();
    transport.stopReading();
    try {
      isForwarded = await forwarder(transport.socket, session);
    } finally {
      if (!isForwarded) transport.startReading();
    }
    return isForwarded;
  }

  private checkAccess(session: ConnectionInfo): User {
    const { vhosts, users, permissions } = this.broker;
    if (!vhosts.spec(session.vhost)) throw connectionError('NOT_ALLOWED', `vhost ${session.vhost} not found`);
    const user = users.get(session.user);
    if (user && permissions.get(session.user, session.vhost)) return user;
    throw connectionError('NOT_ALLOWED', accessRefusal(session));
  }
}

const accessRefusal = ({ vhost, user }: ConnectionInfo): string =>
  `access to vhost '${vhost}' refused for user '${user}'`;
