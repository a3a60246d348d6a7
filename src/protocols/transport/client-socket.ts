import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { type Credentials, isLoopback, type PeerInfo, plainAddress } from '../../broker/auth/backend.ts';
import type { ConnectionInfo, TlsDetails } from '../../broker/session/connection-info.ts';

/** A client's stream of bytes: a TCP or TLS socket, or a WebSocket. A write's buffer is reused after its callback. */
export interface ClientSocket extends Duplex {
  readonly remoteAddress?: string;
  readonly remotePort?: number;
  readonly localAddress?: string;
  readonly localPort?: number;
  readonly encrypted?: boolean;
  /** For a WebSocket, what its HTTP request has shown. */
  readonly upgrade?: { readonly peer: PeerInfo; readonly credentials: Credentials | undefined };
  setNoDelay(noDelay: boolean): unknown;
  /** Lifts a WebSocket's limit on what a client may send before its login. */
  loggedIn?(): void;
}

export const isTlsSocket = (socket: Duplex): socket is TLSSocket => 'getCipher' in socket;

/** Node gives a name's parts in lines, and from the root down. */
const inOneLine = (name: string | undefined): string | undefined => name?.split('\n').reverse().join(',');

function tlsDetailsOf(socket: ClientSocket): TlsDetails | undefined {
  if (!isTlsSocket(socket) || socket.destroyed) return undefined;
  const certificate = socket.getPeerX509Certificate();
  const period = certificate && [certificate.validFrom, certificate.validTo];
  return {
    version: socket.getProtocol()?.toLowerCase() ?? '',
    cipher: socket.getCipher().standardName,
    subject: inOneLine(certificate?.subject),
    issuer: inOneLine(certificate?.issuer),
    validity: period?.map((time) => new Date(time).toJSON()).join(' - '),
  };
}

export type SocketEnds = Pick<
  ConnectionInfo,
  'name' | 'host' | 'port' | 'peerHost' | 'peerPort' | 'tls' | 'tlsDetails'
>;

export function endsOf(socket: ClientSocket): SocketEnds {
  const shown = (host: string, port: number): string => (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
  const [host, port] = [plainAddress(socket.localAddress), socket.localPort ?? 0];
  const [peerHost, peerPort] = [plainAddress(socket.remoteAddress), socket.remotePort ?? 0];
  const name = `${shown(peerHost, peerPort)} -> ${shown(host, port)}`;
  return { name, host, port, peerHost, peerPort, tls: socket.encrypted === true, tlsDetails: tlsDetailsOf(socket) };
}

export function peerOf(socket: ClientSocket): PeerInfo {
  const host = plainAddress(socket.remoteAddress);
  return socket.upgrade?.peer ?? { host, isLocal: isLoopback(host) };
}

/** As RabbitMQ's API names a protocol on this socket. */
export const protocolOn = (socket: ClientSocket, protocol: string): string =>
  socket.upgrade ? `Web ${protocol}` : protocol;
