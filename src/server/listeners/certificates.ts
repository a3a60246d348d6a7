import type { ServerOptions } from 'node:http';
import { createServer as createHttpsServer, type Server as HttpsServer } from 'node:https';
import { createServer, type Server, type TLSSocket, type TlsOptions } from 'node:tls';
import type { Logger } from '../../base/logger.ts';
import type { CertificateFacts } from '../../management/node-control.ts';
import type { TlsConfig } from '../config/server-config.ts';
import { causeOf } from '../operator-error.ts';
import { certificateFacts } from './certificate-facts.ts';
import { stampOf } from './revocation-lists.ts';
import { isChainTooLong, readTlsOptions } from './tls-options.ts';

/** One set of TLS files, and the servers that use it. */
export class Certificates {
  private readonly servers = new Set<Server>();
  private readonly keyPrefix: string;
  private readonly config: TlsConfig;
  private readonly log: Logger;
  private current: TlsOptions;
  private stamp: string;

  constructor(keyPrefix: string, config: TlsConfig | undefined, log: Logger) {
    this.keyPrefix = keyPrefix;
    this.config = config ?? {};
    this.log = log;
    this.stamp = this.readStamp();
    this.current = readTlsOptions(keyPrefix, config);
  }

  /** As last read with success. */
  get options(): TlsOptions {
    return this.current;
  }

  describe(): CertificateFacts[] {
    return certificateFacts(this.keyPrefix, this.current);
  }

  tlsServer(handshakeTimeoutMs: number, accept: (socket: TLSSocket) => void): Server {
    const handshakeTimeout = this.config.handshakeTimeoutMs ?? handshakeTimeoutMs;
    const server = createServer({ ...this.current, handshakeTimeout }, (socket) => {
      if (!socket.destroyed) accept(socket);
    });
    return this.watch(server);
  }

  httpsServer(options: ServerOptions = {}): HttpsServer {
    return this.watch(createHttpsServer({ ...options, ...this.current }));
  }

  /** Keeps the old files in use if the new ones are no good. */
  reload(): void {
    const setting = this.keyPrefix;
    this.stamp = this.readStamp();
    try {
      this.current = readTlsOptions(setting, this.config);
    } catch (error) {
      this.log.error({ setting, cause: causeOf(error) }, 'Keeping the old TLS certificates');
      return;
    }
    for (const server of this.servers) server.setSecureContext(this.current);
    this.log.info({ setting }, 'Reloaded the TLS certificates');
  }

  private readStamp(): string {
    const { certFile, keyFile, caFile, checkRevocation, crlFolders = [] } = this.config;
    const files = [certFile, keyFile, caFile].filter((path) => path !== undefined);
    return stampOf(files, checkRevocation ? crlFolders : []);
  }

  /** As in RabbitMQ, a renewed certificate or a new revocation list counts from the next connection on, without a signal. */
  private followFiles(): void {
    if (this.readStamp() !== this.stamp) this.reload();
  }

  private watch<S extends Server>(server: S): S {
    this.servers.add(server);
    server.on('close', () => this.servers.delete(server));
    server.prependListener('connection', () => this.followFiles());
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      // A load balancer's check connects and leaves.
      const level = error.code === 'ECONNRESET' && !socket.authorizationError ? 'debug' : 'warn';
      this.refuse(socket, level, socket.authorizationError ?? error.code ?? error.message);
    });
    server.prependListener('secureConnection', (socket) => {
      if (!socket.authorized) {
        // Where a certificate is optional, Node lets a bad one in as if there were none.
        if (socket.getPeerX509Certificate()) this.refuse(socket, 'warn', socket.authorizationError);
      } else if (this.config.maxDepth !== undefined && isChainTooLong(socket.getPeerCertificate(true), this.config)) {
        this.refuse(socket, 'warn', `the chain is longer than ${this.keyPrefix}.depth`);
      }
    });
    return server;
  }

  private refuse(socket: TLSSocket, level: 'debug' | 'warn', cause: Error | string): void {
    this.log[level]({ peer: socket.remoteAddress, cause }, 'TLS handshake failed');
    socket.destroy();
  }
}
