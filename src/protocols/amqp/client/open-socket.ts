import { readFile } from 'node:fs/promises';
import { connect, isIP, type Socket } from 'node:net';
import type { AmqpUri } from '../../../model/links/amqp-uri.ts';

/** Starts to connect. The files are read each time, so a renewed certificate is used from the next connection on. */
export async function openSocket({ host = '', port, tls }: AmqpUri): Promise<Socket> {
  if (!tls) return connect({ host, port });
  const { connect: connectSecurely } = await import('node:tls');
  const { caFile, certificateFile, keyFile = certificateFile, serverName } = tls;
  const [ca, cert, key] = await Promise.all([caFile, certificateFile, keyFile].map((path) => path && readFile(path)));
  return connectSecurely({
    host,
    port,
    ca,
    cert,
    key,
    passphrase: tls.keyPassword,
    rejectUnauthorized: tls.verifiesPeer,
    ...(serverName === false
      ? { checkServerIdentity: () => undefined }
      : { servername: serverName ?? (isIP(host) ? undefined : host) }),
  });
}
