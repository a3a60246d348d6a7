import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Logger } from '../../base/logger.ts';
import type { ListenerAddress } from '../../management/node-control.ts';
import { type Address, formatAddress } from '../config/server-config.ts';
import { causeOf, OperatorError } from '../operator-error.ts';

type Protocol = ListenerAddress['protocol'];

const LISTEN_BACKLOG = 4096;

/** Testcontainers waits for RabbitMQ's words for the first two. */
const LOG_NAMES: Partial<Record<Protocol, string>> = {
  amqp: 'TCP',
  'amqp/ssl': 'TLS (SSL)',
  stomp: 'STOMP TCP',
  mqtt: 'MQTT TCP',
  http: 'HTTP',
  https: 'HTTPS',
  'http/prometheus': 'metrics',
  'https/prometheus': 'TLS metrics',
};

/** Ports that open and close together, and the sockets that came in through them. */
export class Listeners {
  readonly addresses: ListenerAddress[] = [];
  readonly sockets = new Set<Socket>();
  private readonly servers: Server[] = [];
  private readonly log: Logger;

  constructor(log: Logger) {
    this.log = log;
  }

  async open(protocol: Protocol, server: Server, wanted: Address): Promise<void> {
    this.add(server);
    try {
      await once(server.listen({ ...wanted, backlog: LISTEN_BACKLOG, exclusive: true }), 'listening');
    } catch (cause) {
      throw new OperatorError(`cannot listen on ${formatAddress(wanted)}: ${causeOf(cause)}`, { cause });
    }
    server.on('error', (error) => this.log.warn({ protocol, cause: causeOf(error) }, 'Could not accept a connection'));
    const { address: host, port } = server.address() as AddressInfo;
    this.addresses.push({ protocol, host, port });
    this.log.info(
      { protocol, port },
      `started ${LOG_NAMES[protocol] ?? protocol} listener on ${formatAddress({ host, port })}`,
    );
  }

  /** For a server that the caller makes listen. */
  add(server: Server): void {
    this.servers.push(server);
    server.on('connection', (socket) => {
      this.sockets.add(socket);
      socket.on('close', () => this.sockets.delete(socket));
    });
  }

  stopAccepting(): void {
    this.addresses.length = 0;
    for (const server of this.servers.splice(0)) server.close();
  }

  close(): void {
    this.stopAccepting();
    for (const socket of this.sockets) socket.destroy();
  }
}
