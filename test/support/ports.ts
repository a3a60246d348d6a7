// Ports that stay a test's own while nothing listens on them. Port 0 does not give that: once it is closed, the kernel
// may hand its number to any listener or outgoing socket. The numbers here lie below those that the kernel picks.
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';

const FIRST_PORT = 16_384;
const FIRST_KERNEL_PORT = 32_768;
const BLOCK_SIZE = 64;

/** Undefined if the port is in use. */
async function listenOn(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return server;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    return undefined;
  }
}

/** A process owns a block of ports by listening on the first of them until it ends. */
async function* ownPorts(): AsyncGenerator<number, never> {
  for (let first = FIRST_PORT; first < FIRST_KERNEL_PORT; first += BLOCK_SIZE) {
    if (!(await listenOn(first))) continue;
    for (let port = first + 1; port < first + BLOCK_SIZE; port++) {
      // Another program may have it, or a broker that an interrupted run has left behind.
      const probe = await listenOn(port);
      if (!probe) continue;
      await once(probe.close(), 'close');
      yield port;
    }
  }
  throw new Error(`All ports from ${FIRST_PORT} to ${FIRST_KERNEL_PORT - 1} are taken`);
}

const ports = ownPorts();

/** A free port on loopback that no other caller gets, in any process, for as long as this process runs. */
export async function reservePort(): Promise<number> {
  return (await ports.next()).value;
}
