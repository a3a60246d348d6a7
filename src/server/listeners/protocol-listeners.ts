import type { RequestListener } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import type { Broker } from '../../broker/broker.ts';
import type { ProtocolPort } from '../config/protocol-ports.ts';
import type { ProtocolServers } from '../protocol-servers.ts';
import type { Certificates } from './certificates.ts';
import { closeClientsOn } from './disabled-plugin.ts';
import { Listeners } from './listeners.ts';
import { demandProxyHeader } from './proxy-protocol.ts';

export interface SecuredPort extends ProtocolPort {
  readonly certificates: Certificates | undefined;
  /** The number that the port got when it was first opened. A port that was asked for as 0 keeps it at a restart. */
  boundPort?: number;
}

const answerPlainRequest: RequestListener = (_request, response) => {
  response
    .writeHead(426, { upgrade: 'websocket', connection: 'close', 'content-type': 'text/plain' })
    .end('This port takes only WebSocket.\n');
};

/** The ports of STOMP and MQTT, which open and close one by one as plugins are enabled and disabled. */
export class ProtocolListeners {
  private readonly open = new Map<SecuredPort, Listeners>();
  private readonly broker: Broker;
  private readonly servers: ProtocolServers;

  constructor(broker: Broker, servers: ProtocolServers) {
    this.broker = broker;
    this.servers = servers;
  }

  get all(): Listeners[] {
    return [...this.open.values()];
  }

  /** Opens those that are not open, and then closes all others with their connections. If one fails, nothing changes. */
  async set(ports: readonly SecuredPort[]): Promise<void> {
    const added = ports.filter((port) => !this.open.has(port));
    try {
      for (const port of added) await this.listen(port);
    } catch (error) {
      for (const port of added) this.shut(port);
      throw error;
    }
    for (const port of this.open.keys()) if (!ports.includes(port)) this.shut(port);
  }

  private async listen(port: SecuredPort): Promise<void> {
    const { context } = this.broker;
    const listeners = new Listeners(context.log);
    const server = port.path === undefined ? await this.socketServer(port) : await this.webServer(port);
    if (port.proxyProtocol) demandProxyHeader(server, context);
    await listeners.open(port.protocol, server, { host: port.host, port: port.boundPort ?? port.port });
    port.boundPort = listeners.addresses[0]?.port;
    this.open.set(port, listeners);
  }

  private shut(port: SecuredPort): void {
    const listeners = this.open.get(port);
    if (!listeners) return;
    closeClientsOn(this.broker, listeners.sockets);
    listeners.close();
    this.open.delete(port);
  }

  private async socketServer({ speaks, certificates }: SecuredPort): Promise<Server> {
    const protocol = await this.servers.get(speaks);
    const accept = (socket: Socket): void => protocol.accept(socket);
    return certificates?.tlsServer(this.broker.context.settings.handshakeTimeoutMs, accept) ?? createServer(accept);
  }

  private async webServer({ speaks, path, certificates }: SecuredPort): Promise<Server> {
    const endpoint = await this.servers.webSocketEndpoint(speaks, path);
    const server = certificates?.httpsServer() ?? (await import('node:http')).createServer();
    // The WebSocket lifts this limit when it takes the socket.
    server.setTimeout(this.broker.context.settings.handshakeTimeoutMs);
    return server
      .on('request', answerPlainRequest)
      .on('upgrade', (request, socket, head) => endpoint.upgrade(request, socket, head));
  }
}
