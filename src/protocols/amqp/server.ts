import { Socket } from 'node:net';
import type { Broker } from '../../broker/broker.ts';
import type { ConnectionInfo, Forwarder } from '../../broker/session/connection-info.ts';
import { methodCode } from '../../codec/methods.ts';
import { AmqpError, connectionError } from '../../model/errors.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { type Opener, ProtocolServer } from '../transport/protocol-server.ts';
import { Connection } from './connection/connection.ts';
import { readProtocolHeader } from './connection/greeting.ts';
import { Handshake } from './connection/handshake.ts';
import { Transport } from './connection/transport.ts';

/** At `connection_max`, this many more sockets may each take this long to show that they come from another node. */
const MAX_SPARE_SOCKETS = 1024;
const SPARE_SOCKET_MS = 1000;

/** The other nodes of a cluster, which reach this one on its AMQP port. */
export interface ClusterLinks {
  readonly forward: Forwarder<ClientSocket>;
  /** Is offered a paused socket that began with a header other than AMQP's, and returns whether it took it. */
  accept(socket: Socket, header: Buffer): boolean;
}

/** Speaks AMQP on the sockets that it is given. */
export class AmqpServer extends ProtocolServer {
  private readonly cluster: ClusterLinks | undefined;

  constructor(broker: Broker, cluster?: ClusterLinks) {
    super(broker, cluster?.forward);
    this.cluster = cluster;
  }

  override accept(socket: ClientSocket): void {
    const { logins, clusterName, context } = this.broker;
    const transport = new Transport(socket, context, this.flusher);
    if (!this.track(transport)) {
      this.turnAway(transport);
      return;
    }
    new Handshake(transport, context.settings, logins, context.log, (negotiated) => {
      const info = { ...negotiated, connectedAtMs: Math.floor(context.networkClock.wallNow()) };
      this.open(transport, info, () => info);
    }).begin(clusterName, (header) => this.handOver(transport, header));
  }

  /** The other node has done the handshake up to the answer to `connection.open`. */
  override adopt(socket: ClientSocket, info: ConnectionInfo): void {
    const transport = new Transport(socket, this.broker.context, this.flusher);
    this.track(transport, true);
    transport.pause('handshake');
    transport.startReading();
    this.open(transport, info, undefined);
  }

  /** A node that is full must still answer the other nodes, and only the header tells them from clients. */
  private turnAway(transport: Transport): void {
    const drop = (): void => this.dropAtLimit(transport);
    if (!this.cluster || this.spareSockets > MAX_SPARE_SOCKETS) {
      drop();
      return;
    }
    transport.after(SPARE_SOCKET_MS, drop);
    readProtocolHeader(transport.socket, (isAmqp, header) => {
      if (isAmqp || !this.handOver(transport, header)) drop();
    });
  }

  private handOver(transport: Transport, header: Buffer): boolean {
    const { socket } = transport;
    if (!(socket instanceof Socket && this.cluster?.accept(socket, header))) return false;
    transport.cancelTimer();
    this.forget(transport);
    return true;
  }

  private open(transport: Transport, info: ConnectionInfo, forwarded: (() => ConnectionInfo) | undefined): void {
    const open: Opener = (vhost, authorizer) => new Connection(transport, info, vhost, authorizer, this.broker).begin();
    this.admit(transport, info, open, forwarded).catch((error) => this.refuse(transport, info, error));
  }

  private refuse(transport: Transport, { name, user, vhost }: ConnectionInfo, error: unknown): void {
    const refusal = error instanceof AmqpError ? error : connectionError('INTERNAL_ERROR', String(error));
    this.broker.context.log.warn({ connection: name, user, vhost, cause: refusal.message }, 'Connection refused');
    transport.sendClose(0, refusal, methodCode('connection.open'));
    transport.beginClose();
  }
}
