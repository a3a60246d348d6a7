import { Multimap } from '../../base/multimap.ts';
import { decodeTable, type FieldTable } from '../../codec/field-table.ts';
import type { Traffic } from '../../model/traffic.ts';
import type { Queue } from '../../queue/classic/classic-queue.ts';
import type { Consumer } from '../../queue/consumers.ts';
import type { Principal } from '../auth/backend.ts';

/** All that a handshake settles. It is plain JSON, so that a node can hand a connection to the vhost's owner. */
export interface ConnectionInfo {
  /** `peer:port -> host:port`, as in RabbitMQ. */
  readonly name: string;
  readonly principal: Principal;
  /** The principal's name. */
  readonly user: string;
  readonly vhost: string;
  readonly authMechanism: string;
  readonly tls: boolean;
  readonly host: string;
  readonly port: number;
  readonly peerHost: string;
  readonly peerPort: number;
  readonly channelMax: number;
  readonly frameMaxBytes: number;
  readonly heartbeatSeconds: number;
  readonly connectedAtMs: number;
  /** The encoded table in base64, which takes a tenth of the memory that it does decoded. */
  readonly clientProperties: string;
}

export const clientPropertiesOf = (session: Pick<ConnectionInfo, 'clientProperties'>): FieldTable =>
  decodeTable(Buffer.from(session.clientProperties, 'base64'));

/**
 * Takes over a paused socket whose client waits for `connection.open-ok` from a vhost that is not loaded here.
 * Resolves with false, the socket untouched, if the vhost has come to this node meanwhile. An AmqpError refuses.
 */
export type Forwarder<Socket> = (socket: Socket, session: ConnectionInfo) => Promise<boolean>;

export interface ClientConnection {
  readonly session: ConnectionInfo;
  readonly state: 'running' | 'blocking' | 'blocked' | 'closing';
  readonly receivedBytes: number;
  readonly sentBytes: number;
  readonly channels: ReadonlyMap<number, ClientChannel>;
  /** Closes it with 320. Its deliveries are back in their queues when this returns. */
  close(reason: string): void;
  alarmsChanged(): void;
  /** The user's permissions may have changed. Consumers that may no longer read their queues are cancelled. */
  permissionsChanged(): void;
}

export interface ChannelStatus {
  readonly mode: 'plain' | 'confirm' | 'transactional';
  readonly prefetchCount: number;
  readonly globalPrefetchCount: number;
  readonly unackedCount: number;
  readonly unconfirmedCount: number;
  readonly uncommittedPublishCount: number;
  readonly uncommittedAckCount: number;
}

export interface ClientChannel {
  readonly number: number;
  readonly session: ConnectionInfo;
  readonly traffic: Traffic;
  readonly consumers: ReadonlyMap<string, ClientConsumer>;
  status(): ChannelStatus;
}

/** Every consumer of a queue is one of these. */
export interface ClientConsumer extends Consumer {
  readonly tag: string;
  readonly queue: Queue;
  readonly channel: Pick<ClientChannel, 'number' | 'session'>;
  readonly prefetchCount: number;
  readonly arguments: FieldTable;
}

export const consumersOf = (queue: Queue): ReadonlySet<ClientConsumer> => queue.consumers.all as Set<ClientConsumer>;

/** The open connections of this node. */
export class Clients {
  readonly all = new Set<ClientConnection>();
  /** Since the start. */
  readonly totals = { connectionsOpened: 0, connectionsClosed: 0, channelsOpened: 0, channelsClosed: 0 };
  private readonly byVhost = new Multimap<string, ClientConnection>();
  private readonly byUser = new Multimap<string, ClientConnection>();

  inVhost(vhost: string): ReadonlySet<ClientConnection> {
    return this.byVhost.get(vhost);
  }

  ofUser(user: string): ReadonlySet<ClientConnection> {
    return this.byUser.get(user);
  }

  add(connection: ClientConnection): void {
    this.all.add(connection);
    this.byVhost.add(connection.session.vhost, connection);
    this.byUser.add(connection.session.user, connection);
    this.totals.connectionsOpened++;
  }

  remove(connection: ClientConnection): void {
    if (!this.all.delete(connection)) return;
    this.byVhost.delete(connection.session.vhost, connection);
    this.byUser.delete(connection.session.user, connection);
    this.totals.connectionsClosed++;
  }
}

export function closeAll(connections: Iterable<ClientConnection>, reason: string): void {
  for (const connection of [...connections]) connection.close(reason);
}
