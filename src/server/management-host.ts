import type { RequestListener, Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Clock } from '../base/clock.ts';
import type { Logger } from '../base/logger.ts';
import type { ListenerKind } from '../management/http/context.ts';
import { loadManagement } from '../management/load.ts';
import type { Management } from '../management/management.ts';
import type { ListenerAddress, NodeControl } from '../management/node-control.ts';
import { Statistics } from '../management/stats/statistics.ts';
import type { WebSocketEndpoint } from '../protocols/websocket/endpoint.ts';
import type { ServerConfig } from './config/server-config.ts';
import type { Certificates } from './listeners/certificates.ts';
import { listenForControl } from './listeners/control-socket.ts';
import { Listeners } from './listeners/listeners.ts';
import { OperatorError } from './operator-error.ts';

export interface HttpCertificates {
  readonly management: Certificates | undefined;
  readonly metrics: Certificates | undefined;
}

/** Runs the loading of the HTTP API, so that the process can get ready for that and go back afterwards. */
export type AroundLoading = (load: () => Promise<Management>) => Promise<Management>;

/** The HTTP ports. What answers on them is loaded at the first request, since it costs more than the broker itself. */
export class ManagementHost {
  readonly listeners: Listeners;
  readonly statistics: Statistics;
  takesWebAmqp = false;
  readonly webAmqpSockets = new Set<Socket>();
  private readonly control: NodeControl;
  private readonly log: Logger;
  private readonly webAmqp: () => Promise<WebSocketEndpoint>;
  private readonly aroundLoading: AroundLoading;
  private management: Promise<Management> | undefined;

  constructor(
    control: NodeControl,
    clock: Clock,
    log: Logger,
    webAmqp: () => Promise<WebSocketEndpoint>,
    aroundLoading: AroundLoading = (load) => load(),
  ) {
    this.statistics = new Statistics(control, clock);
    this.listeners = new Listeners(log);
    this.control = control;
    this.log = log;
    this.webAmqp = webAmqp;
    this.aroundLoading = aroundLoading;
  }

  /** A management port is listed a second time while it takes AMQP over WebSocket. */
  get addresses(): ListenerAddress[] {
    return this.listeners.addresses.flatMap((address) => {
      const { protocol } = address;
      const isShared = this.takesWebAmqp && (protocol === 'http' || protocol === 'https');
      return isShared ? [address, { ...address, protocol: `${protocol}/web-amqp` as const }] : address;
    });
  }

  async open(config: ServerConfig, certificates: HttpCertificates): Promise<void> {
    const { host, managementTlsPort, metricsTlsPort, dataDir } = config;
    await this.openPlainPorts(config);
    if (certificates.management && managementTlsPort !== undefined) {
      const server = await this.managementServer(certificates.management);
      await this.listeners.open('https', server, { host: host ?? config.managementTlsHost, port: managementTlsPort });
    }
    // Whoever opens the console, here or on another node, finds the last minutes in its charts.
    if (this.isOpen('http') || this.isOpen('https') || this.control.peers) this.statistics.startSampling();
    if (certificates.metrics && metricsTlsPort !== undefined) {
      const server = certificates.metrics.httpsServer().on('request', this.answer('metrics'));
      await this.listeners.open('https/prometheus', server, {
        host: host ?? config.metricsTlsHost,
        port: metricsTlsPort,
      });
    }
    if (config.controlSocket && dataDir !== undefined) {
      const server = await this.server('local');
      this.listeners.add(server);
      await listenForControl(server, dataDir);
    }
  }

  /** Leaves a port that is open as it is. */
  async openPlainPorts({ host, managementPort, metricsPort, ...config }: ServerConfig): Promise<void> {
    if (managementPort !== undefined && !this.isOpen('http')) {
      const address = { host: host ?? config.managementHost, port: managementPort };
      await this.listeners.open('http', await this.managementServer(undefined), address).catch((error) => {
        if (!(config.managementPortOptional && error instanceof OperatorError)) throw error;
        this.log.warn({ cause: error.message }, 'Running without the console and the HTTP API; set --management-port');
      });
    }
    if (metricsPort !== undefined && !this.isOpen('http/prometheus')) {
      const address = { host: host ?? config.metricsHost, port: metricsPort };
      await this.listeners.open('http/prometheus', await this.server('metrics'), address);
    }
  }

  async answerPeer(request: string, left: AbortSignal): Promise<string> {
    return (await this.load()).answerPeer(request, left);
  }

  close(): void {
    this.listeners.close();
    this.statistics.stop();
  }

  private isOpen(wanted: string): boolean {
    return this.listeners.addresses.some(({ protocol }) => protocol === wanted);
  }

  private async managementServer(certificates: Certificates | undefined): Promise<Server> {
    const { createServer } = await import('node:http');
    const { requestClassFor } = await import('./listeners/web-socket-requests.ts');
    const options = { IncomingMessage: requestClassFor(() => this.takesWebAmqp && this.control.isRunning()) };
    const server = certificates?.httpsServer(options) ?? createServer(options);
    return server.on('request', this.answer('network')).on('upgrade', (request, socket, head) => {
      // The socket has lost the HTTP server's listener for errors, and the endpoint may have yet to be loaded.
      socket.on('error', () => undefined);
      this.webAmqpSockets.add(request.socket);
      socket.once('close', () => this.webAmqpSockets.delete(request.socket));
      this.webAmqp().then(
        (endpoint) => endpoint.upgrade(request, socket, head),
        () => socket.destroy(),
      );
    });
  }

  private async server(kind: ListenerKind): Promise<Server> {
    const { createServer } = await import('node:http');
    return createServer(this.answer(kind));
  }

  private answer(kind: ListenerKind): RequestListener {
    let listener: RequestListener | undefined;
    return async (request, response) => {
      try {
        listener ??= (await this.load()).listener(kind);
      } catch (error) {
        this.log.error({ err: error }, 'Could not load the HTTP API');
        response.writeHead(500).end();
        return;
      }
      listener(request, response);
    };
  }

  private load(): Promise<Management> {
    this.statistics.startSampling();
    const node = { control: this.control, statistics: this.statistics };
    this.management ??= this.aroundLoading(() => loadManagement(node));
    return this.management;
  }
}
