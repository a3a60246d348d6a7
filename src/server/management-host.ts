import type { RequestListener, Server } from 'node:http';
import type { Logger } from '../base/logger.ts';
import type { Door } from '../management/http/environment.ts';
import type { Management } from '../management/management.ts';
import type { NodeControl } from '../management/node-control.ts';
import type { Certificates } from './certificates.ts';
import { listenForControl } from './control-socket.ts';
import { Listeners } from './listener.ts';
import { OperatorError } from './operator-error.ts';
import type { ServerConfig } from './server-config.ts';

/** The HTTP ports. What answers on them is loaded at the first request, since it costs more than the broker itself. */
export class ManagementHost {
  readonly listeners: Listeners;
  readonly #control: NodeControl;
  readonly #log: Logger;
  #management: Promise<Management> | undefined;

  constructor(control: NodeControl, log: Logger) {
    this.listeners = new Listeners(log);
    this.#control = control;
    this.#log = log;
  }

  async open(config: ServerConfig, certificates: Certificates | undefined): Promise<void> {
    const { host, managementPort, managementTlsPort, metricsPort, dataDir } = config;
    if (managementPort !== undefined) {
      const address = { host: host ?? config.managementHost, port: managementPort };
      await this.listeners.open('http', await this.#server('network'), address).catch((error) => {
        if (!(config.managementPortOptional && error instanceof OperatorError)) throw error;
        this.#log.warn({ cause: error.message }, 'Running without the console and the HTTP API; set --management-port');
      });
    }
    if (certificates && managementTlsPort !== undefined) {
      const server = certificates.httpsServer().on('request', this.#answer('network'));
      await this.listeners.open('https', server, { host: host ?? config.managementTlsHost, port: managementTlsPort });
    }
    if (metricsPort !== undefined) {
      const address = { host: host ?? config.metricsHost, port: metricsPort };
      await this.listeners.open('http/prometheus', await this.#server('metrics'), address);
    }
    if (config.controlSocket && dataDir !== undefined) {
      const server = await this.#server('local');
      this.listeners.add(server);
      await listenForControl(server, dataDir);
    }
  }

  async answerPeer(request: string): Promise<string> {
    return (await this.#load()).answerPeer(request);
  }

  async close(): Promise<void> {
    this.listeners.close();
    (await this.#management?.catch(() => undefined))?.close();
  }

  async #server(door: Door): Promise<Server> {
    const { createServer } = await import('node:http');
    return createServer(this.#answer(door));
  }

  #answer(door: Door): RequestListener {
    let listener: RequestListener | undefined;
    return async (request, response) => {
      try {
        listener ??= (await this.#load()).listener(door);
      } catch (error) {
        this.#log.error({ err: error }, 'Could not load the HTTP API');
        response.writeHead(500).end();
        return;
      }
      listener(request, response);
    };
  }

  #load(): Promise<Management> {
    this.#management ??= import('../management/management.ts').then(({ Management }) => new Management(this.#control));
    return this.#management;
  }
}
