import type { Socket } from 'node:net';
import { systemClock } from '../../base/clock.ts';
import type { Broker } from '../../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../../broker/session/connection-info.ts';
import { methodCode } from '../../codec/methods.ts';
import { AmqpError, connectionError } from '../../model/errors.ts';
import { Connection } from './connection/connection.ts';
import { readProtocolHeader } from './connection/greeting.ts';
import { Handshake } from './connection/handshake.ts';
import { Flusher } from './connection/outbox.ts';
import { Transport } from './connection/transport.ts';

/** How long clients get to answer the close of a broker that stops. Real time, whatever clock a test has put in. */
const STOP_GRACE_MS = 1000;

/** At `connection_max`, this many more sockets may each take this long to show that they come from another node. */
const MAX_SPARE_SOCKETS = 1024;
const SPARE_SOCKET_MS = 1000;

/** The other nodes of a cluster, which reach this one on its AMQP port. */
export interface ClusterLinks {
  readonly forward: Forwarder<Socket>;
  /** Is offered a paused socket that began with a header other than AMQP's, and returns whether it took it. */
  accept(socket: Socket, header: Buffer): boolean;
}

/** Speaks AMQP on the sockets that it is given. */
export class AmqpServer {
  private readonly transports = new Set<Transport>();
  /** Those of the transports that count towards `connection_max`. */
  private readonly counted = new Set<Transport>();
  private readonly flusher = new Flusher();
  private onEmpty: (() => void) | undefined = undefined;
  private readonly broker: Broker;
  private readonly cluster: ClusterLinks | undefined;

  constructor(broker: Broker, cluster?: ClusterLinks) {
    this.broker = broker;
    this.cluster = cluster;
  }

  /** Takes a client that has just connected. */
  accept(socket: Socket): void {
    const { logins, clusterName, context } = this.broker;
    const transport = this.track(socket);
    if (!this.count(transport)) {
      this.turnAway(transport);
      return;
    }
    new Handshake(transport, context.settings, logins, context.log, (negotiated) => {
      const info = { ...negotiated, connectedAtMs: Math.floor(context.networkClock.wallNow()) };
      this.open(transport, info, this.cluster?.forward);
    }).begin(clusterName, (header) => this.handOver(transport, header));
  }

  /** Takes a client whose handshake another node has done, up to the answer to `connection.open`. */
  adopt(socket: Socket, info: ConnectionInfo): void {
    const transport = this.track(socket);
    transport.pause('handshake');
    transport.startReading();
    if (this.count(transport)) {
      this.open(transport, info, undefined);
      return;
    }
    const cause = `node connection limit (${this.broker.context.settings.maxConnections}) is reached`;
    this.refuse(transport, info, connectionError('NOT_ALLOWED', `connection refused: ${cause}`));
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
    socket.once('close', () => this.forget(transport));
    return transport;
  }

  private count(transport: Transport): boolean {
    if (!this.broker.admission.reserveSocket()) return false;
    this.counted.add(transport);
    return true;
  }

  private forget(transport: Transport): void {
    if (this.counted.delete(transport)) this.broker.admission.releaseSocket();
    this.transports.delete(transport);
    if (this.transports.size === 0) this.onEmpty?.();
  }

  /** A node that is full must still answer the other nodes, and only the header tells them from clients. */
  private turnAway(transport: Transport): void {
    const { settings, log } = this.broker.context;
    const { socket } = transport;
    const drop = (): void => {
      log.warn({ peer: socket.remoteAddress, limit: settings.maxConnections }, 'Connection refused: too many are open');
      socket.destroy();
    };
    if (!this.cluster || this.transports.size - this.counted.size > MAX_SPARE_SOCKETS) {
      drop();
      return;
    }
    transport.after(SPARE_SOCKET_MS, drop);
    readProtocolHeader(socket, (isAmqp, header) => {
      if (isAmqp || !this.handOver(transport, header)) drop();
    });
  }

  private handOver(transport: Transport, header: Buffer): boolean {
    if (!this.cluster?.accept(transport.socket, header)) return false;
    transport.cancelTimer();
    this.forget(transport);
    return true;
  }

  private open(transport: Transport, info: ConnectionInfo, forwarder: Forwarder<Socket> | undefined): void {
    const { broker } = this;
    broker.admission
      .admit(
        info,
        (vhost, authorizer) => {
          if (!transport.socket.destroyed) new Connection(transport, info, vhost, authorizer, broker).begin();
        },
        forwarder && (() => this.forward(transport, info, forwarder)),
      )
      .catch((error) => this.refuse(transport, info, error));
  }

  private refuse(transport: Transport, { name, user, vhost }: ConnectionInfo, error: unknown): void {
    const refusal = error instanceof AmqpError ? error : connectionError('INTERNAL_ERROR', String(error));
    this.broker.context.log.warn({ connection: name, user, vhost, cause: refusal.message }, 'Connection refused');
    transport.sendClose(0, refusal, methodCode('connection.open'));
    transport.beginClose();
  }

  private async forward(transport: Transport, info: ConnectionInfo, forwarder: Forwarder<Socket>): Promise<boolean> {
    let isForwarded = false;
    transport.cancelTimer();
    transport.stopReading();
    try {
      isForwarded = await forwarder(transport.socket, info);
    } finally {
      if (!isForwarded) transport.startReading();
    }
    return isForwarded;
  }
}
