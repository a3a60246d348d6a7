// A link between nodes is a TLS session keyed by the cluster's secret, inside a connection to an AMQP port.
// Only a node that knows the secret can finish the handshake, so no certificate is needed.
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import {
  type ConnectionOptions,
  connect as connectTls,
  createSecureContext,
  createServer,
  type SecureContextOptions,
  type Server,
} from 'node:tls';
import { LINK_VERSION, type NodeAddress } from './registry.ts';

/** A node sends this where a client sends AMQP's header, so a cluster needs no port of its own. */
export const PEER_HEADER: Buffer = Buffer.from([...Buffer.from('LEVERET'), LINK_VERSION]);

export const HANDSHAKE_TIMEOUT_MS = 3000;
const KEEP_ALIVE_MS = 10_000;

/** No authority is trusted, so a certificate cannot stand in for the key. Node's pre-shared keys work only with SHA-256. */
const TLS: SecureContextOptions = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256', ca: [] };
const secureContext = createSecureContext(TLS);

/** What a node shows to a TLS listener that asks for a certificate. */
export type ClientCertificate = Pick<ConnectionOptions, 'cert' | 'key' | 'passphrase'>;

/** Each node is called with a key of its own, so a caller knows that it has reached the node that it meant. */
export const linkKey = (secret: Buffer, calledId: string): Buffer =>
  createHmac('sha256', secret).update(`link to ${calledId}`).digest();

/** Version 2 of the PROXY protocol, with the command for a connection that is the sender's own. */
const LOCAL_PROXY_HEADER = Buffer.from('\r\n\r\n\0\r\nQUIT\n\x20\0\0\0');

export function dial({ host, port, tls, proxyProtocol }: NodeAddress, certificate: ClientCertificate): Socket {
  const socket = tuned(connect({ host, port }));
  if (proxyProtocol) socket.write(LOCAL_PROXY_HEADER);
  // The link inside vouches for the other end, so the listener's certificate need not name the node's address.
  return tls ? tuned(connectTls({ socket, ...certificate, rejectUnauthorized: false })) : socket;
}

/** The caller's half of the handshake. The link closes with the socket, and the socket with the link. */
export async function openLink(socket: Socket, key: Buffer): Promise<Socket> {
  await new Promise<void>((resolve, reject) =>
    socket.write(PEER_HEADER, (error) => (error ? reject(socket.errored ?? error) : resolve())),
  );
  const link = connectTls({
    socket,
    secureContext,
    rejectUnauthorized: true,
    checkServerIdentity: () => undefined,
    pskCallback: () => ({ identity: 'leveret', psk: key }),
  });
  await once(ignoringErrors(link), 'secureConnect').catch((error: Error) => Promise.reject(handshakeFailure(error)));
  return link;
}

/** The called node's half. Emit `connection` on it with each socket that has sent the header. */
export function linkServer(key: Buffer, onLink: (link: Socket) => void, onFailure: (error: Error) => void): Server {
  const options = { ...TLS, handshakeTimeout: HANDSHAKE_TIMEOUT_MS, pskCallback: (): Buffer => key };
  return createServer(options, (link) => onLink(tuned(link))).on('tlsClientError', (error, link) => {
    link.destroy();
    onFailure(handshakeFailure(error));
  });
}

/** The read in progress reports a failure, from `socket.errored`. */
const ignoringErrors = (socket: Socket): Socket => socket.on('error', () => undefined);

const tuned = (socket: Socket): Socket => ignoringErrors(socket).setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);

/** OpenSSL's own messages do not say what an operator should look for. */
function handshakeFailure(cause: NodeJS.ErrnoException): Error {
  if (!cause.code?.startsWith('ERR_SSL')) return cause;
  return new Error("the other end is not the expected node, or does not know the cluster's secret", { cause });
}

export function writeMessage(socket: Socket, message: object): void {
  const json = Buffer.from(JSON.stringify(message));
  const length = Buffer.allocUnsafe(4);
  length.writeUInt32BE(json.length);
  socket.write(Buffer.concat([length, json]));
}

export async function readMessage<Message>(socket: Socket): Promise<Message> {
  const length = (await readBytes(socket, 4)).readUInt32BE();
  return JSON.parse((await readBytes(socket, length)).toString());
}

/** Takes no more than it is asked for, since the rest belongs to whoever gets the socket next. */
function readBytes(socket: Socket, count: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const attempt = (): void => {
      const bytes: Buffer | null = socket.read(count);
      if (bytes === null && socket.readable) return;
      socket.off('readable', attempt).off('end', attempt).off('close', attempt);
      if (bytes?.length === count) resolve(bytes);
      else reject(socket.errored ?? new Error('the connection was closed'));
    };
    socket.on('readable', attempt).on('end', attempt).on('close', attempt);
    attempt();
  });
}
