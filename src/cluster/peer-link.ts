import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls, TLSSocket } from 'node:tls';
import type { NodeIdentity } from './registry.ts';

/** A node sends this where a client sends AMQP's header, so a cluster needs no port of its own. */
export const PEER_HEADER: Buffer = Buffer.from('LEVERET\x01', 'latin1');

const NONCE_BYTES = 32;
const PROOF_BYTES = 32;
const HANDSHAKE_TIMEOUT_MS = 3000;
const KEEP_ALIVE_MS = 10_000;

/** What a node shows to a TLS listener that asks for a certificate. */
export type ClientCertificate = Pick<ConnectionOptions, 'cert' | 'key' | 'passphrase'>;

/** The socket is not usable before `introduce` has resolved. */
export function dial({ address: { host, port, tls } }: NodeIdentity, certificate: ClientCertificate): Socket {
  // The proofs vouch for the other end and cover the TLS session, so a certificate need not name the node's address.
  return tls ? connectTls({ host, port, ...certificate, rejectUnauthorized: false }) : connect({ host, port });
}

/** The caller's half of a handshake in which both ends prove that they know the secret, and neither sends it. */
export function introduce(socket: Socket, secret: Buffer, calledId: string): Promise<void> {
  return handshake(socket, async () => {
    const nonce = randomBytes(NONCE_BYTES);
    socket.write(Buffer.concat([PEER_HEADER, nonce]));
    const nonces = Buffer.concat([nonce, await readBytes(socket, NONCE_BYTES)]);
    await expectProof(socket, proof(socket, secret, `called ${calledId}`, nonces));
    socket.write(proof(socket, secret, `calling ${calledId}`, nonces));
  });
}

/** The other half, after the header. */
export function admit(socket: Socket, secret: Buffer, ownId: string): Promise<void> {
  return handshake(socket, async () => {
    const nonce = randomBytes(NONCE_BYTES);
    const nonces = Buffer.concat([await readBytes(socket, NONCE_BYTES), nonce]);
    socket.write(Buffer.concat([nonce, proof(socket, secret, `called ${ownId}`, nonces)]));
    await expectProof(socket, proof(socket, secret, `calling ${ownId}`, nonces));
  });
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

async function handshake(socket: Socket, exchange: () => Promise<void>): Promise<void> {
  // The read in progress reports a failure.
  socket.on('error', () => undefined);
  socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
  const giveUp = (): Socket => socket.destroy(new Error(`no answer in ${HANDSHAKE_TIMEOUT_MS} ms`));
  const timeout = setTimeout(giveUp, HANDSHAKE_TIMEOUT_MS);
  await exchange().finally(() => clearTimeout(timeout));
}

function proof(socket: Socket, secret: Buffer, role: string, nonces: Buffer): Buffer {
  const hmac = createHmac('sha256', secret).update(role).update(nonces);
  if (socket instanceof TLSSocket) hmac.update(socket.exportKeyingMaterial(32, 'EXPORTER-leveret-peer', nonces));
  return hmac.digest();
}

async function expectProof(socket: Socket, expected: Buffer): Promise<void> {
  if (!timingSafeEqual(await readBytes(socket, PROOF_BYTES), expected)) {
    throw new Error("the other end is not the expected node, or does not know the cluster's secret");
  }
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
