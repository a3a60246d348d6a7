import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { connect, type Server } from 'node:net';
import { controlSocketPath } from '../config/data-dir.ts';
import { causeOf, OperatorError } from '../operator-error.ts';

/** Whoever can open the socket needs no login, so only the folder's owner can. */
export async function listenForControl(server: Server, dataDir: string): Promise<void> {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    const path = controlSocketPath(dataDir);
    // A broker in memory or on PostgreSQL holds no lock on the folder.
    if (existsSync(path) && (await isAnswered(path))) throw new Error('another broker uses that folder');
    rmSync(path, { force: true });
    await once(server.listen(path), 'listening');
    chmodSync(path, 0o600);
  } catch (cause) {
    throw new OperatorError(`cannot open the socket for leveretctl in ${dataDir}: ${causeOf(cause)}`, { cause });
  }
}

function isAnswered(path: string): Promise<boolean> {
  const socket = connect(path);
  return new Promise<boolean>((resolve) => {
    socket.on('connect', () => resolve(true)).on('error', () => resolve(false));
  }).finally(() => socket.destroy());
}
