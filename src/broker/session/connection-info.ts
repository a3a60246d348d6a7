import { decodeTable, encodeTable, type FieldTable } from '../../codec/field-table.ts';
import type { Principal } from '../auth/backend.ts';

export interface TlsDetails {
  readonly version: string;
  readonly cipher: string;
  /** Of the client's certificate, if it has shown one. */
  readonly subject: string | undefined;
  readonly issuer: string | undefined;
  readonly validity: string | undefined;
}

/** All that a handshake settles. It is plain JSON, so that a node can hand a connection to the vhost's owner. */
export interface ConnectionInfo {
  /** `peer:port -> host:port`, as in RabbitMQ. */
  readonly name: string;
  /** As the API names it. Absent for AMQP 0-9-1 over TCP or TLS. */
  readonly protocol?: string;
  /** On the way to another node: what that needs of a STOMP or MQTT client's first frame to answer it. */
  readonly handshake?: string;
  readonly principal: Principal;
  /** The principal's name. */
  readonly user: string;
  readonly vhost: string;
  readonly authMechanism: string;
  readonly tls: boolean;
  readonly tlsDetails?: TlsDetails | undefined;
  readonly host: string;
  readonly port: number;
  readonly peerHost: string;
  readonly peerPort: number;
  readonly channelMax: number;
  readonly frameMaxBytes: number;
  readonly heartbeatSeconds: number;
  /** By the wall clock. */
  readonly connectedAtMs: number;
  /** The encoded table in base64, which takes a tenth of the memory that it does decoded. */
  readonly clientProperties: string;
  /** It is an end of one of this broker's shovels or federation links, and the principal is the link's creator. */
  readonly isLink?: boolean;
}

/** The session that published or received a message. */
export interface Origin {
  readonly number: number;
  readonly info: ConnectionInfo;
}

/**
 * Takes over a paused socket whose client waits to be let into a vhost that is not loaded here. Resolves with false,
 * the socket untouched, if the vhost has come to this node meanwhile. An AmqpError refuses the client.
 */
export type Forwarder<Socket> = (socket: Socket, info: ConnectionInfo) => Promise<boolean>;

export const clientPropertiesOf = (info: Pick<ConnectionInfo, 'clientProperties'>): FieldTable =>
  decodeTable(Buffer.from(info.clientProperties, 'base64'));

/** For a client inside the broker's process, such as an HTTP request. */
export function localInfo(name: string, principal: Principal, vhost: string, connectedAtMs: number): ConnectionInfo {
  const noSocket = { tls: false, host: '', port: 0, peerHost: '', peerPort: 0 };
  const untuned = { channelMax: 0, frameMaxBytes: 0, heartbeatSeconds: 0 };
  const login = { principal, user: principal.name, authMechanism: '' };
  const clientProperties = encodeTable(new Map()).toString('base64');
  return { name, vhost, connectedAtMs, clientProperties, ...login, ...noSocket, ...untuned };
}
