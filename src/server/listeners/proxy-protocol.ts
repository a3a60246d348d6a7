/**
 * The PROXY protocol as a step in front of any server: plain, TLS or HTTP. The server sees a socket only after its header,
 * and the socket then reports the client's addresses as its own, so no protocol needs to know of the proxy.
 */
import type { Server, Socket } from 'node:net';
import type { Clock } from '../../base/clock.ts';
import type { Logger } from '../../base/logger.ts';
import { isLoopback, plainAddress } from '../../broker/auth/backend.ts';
import { causeOf } from '../operator-error.ts';
import { type ProxiedEnds, parseProxyHeader } from './proxy-header.ts';

interface Context {
  readonly networkClock: Clock;
  readonly log: Logger;
  readonly settings: { readonly handshakeTimeoutMs: number };
}

/** Call it when the server has its handlers, and before it listens. */
export function demandProxyHeader<S extends Server>(server: S, context: Context): S {
  const handlers = server.listeners('connection');
  /** TLS makes a second socket, which shares with the first only the connection that the system sees. */
  const endsByConnection = new Map<string, ProxiedEnds>();
  server.removeAllListeners('connection').on('connection', (socket) => {
    const connection = connectionOf(socket);
    readHeader(socket, context, (named) => {
      const ends = named && asSeenFromHere(named, socket);
      if (ends) {
        endsByConnection.set(connection, ends);
        socket.once('close', () => endsByConnection.get(connection) === ends && endsByConnection.delete(connection));
        report(socket, ends);
      }
      for (const handler of handlers) handler.call(server, socket);
    });
  });
  return server.prependListener('secureConnection', (socket: Socket) => {
    const ends = endsByConnection.get(connectionOf(socket));
    if (ends) report(socket, ends);
  });
}

const connectionOf = ({ remoteAddress, remotePort, localAddress }: Socket): string =>
  `${remoteAddress} ${remotePort} ${localAddress}`;

/** A loopback address in the header means the proxy's machine, which need not be this one. */
function asSeenFromHere(ends: ProxiedEnds, { remoteAddress = '' }: Socket): ProxiedEnds {
  return isLoopback(plainAddress(ends.remoteAddress)) && !isLoopback(plainAddress(remoteAddress))
    ? { ...ends, remoteAddress }
    : ends;
}

function report(socket: Socket, ends: ProxiedEnds): void {
  for (const [name, value] of Object.entries(ends)) Object.defineProperty(socket, name, { value });
}

/** Leaves what follows the header in the socket. A socket without a good header is closed. */
function readHeader(socket: Socket, context: Context, onHeader: (ends: ProxiedEnds | undefined) => void): void {
  const { networkClock, log, settings } = context;
  const refuse = (cause: string): void => {
    log.warn({ peer: socket.remoteAddress, cause }, 'Connection refused');
    socket.destroy();
  };
  const timer = networkClock.at(networkClock.now() + settings.handshakeTimeoutMs, () =>
    refuse(`no PROXY header within ${settings.handshakeTimeoutMs} ms`),
  );
  const chunks: Buffer[] = [];
  let missingBytes = 1;
  const onReadable = (): void => {
    for (let chunk: Buffer | null = socket.read(); chunk; chunk = socket.read()) {
      chunks.push(chunk);
      missingBytes -= chunk.length;
    }
    if (missingBytes > 0) return;
    const bytes = Buffer.concat(chunks);
    let header: ReturnType<typeof parseProxyHeader>;
    try {
      header = parseProxyHeader(bytes);
    } catch (error) {
      refuse(causeOf(error));
      return;
    }
    if (typeof header === 'number') {
      missingBytes = header - bytes.length;
      return;
    }
    timer.cancel();
    chunks.length = 0;
    socket.off('readable', onReadable).unshift(bytes.subarray(header.sizeBytes));
    onHeader(header.ends);
  };
  // A load balancer's check connects and leaves, often with a reset.
  socket.on('error', () => undefined).once('close', () => timer.cancel());
  socket.on('readable', onReadable);
}
