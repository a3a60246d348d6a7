import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { Client } from 'ldapts';
import type { Clock } from '../../base/clock.ts';
import { AUTH_DEFAULTS, type LdapConfig } from '../config.ts';
import { errorText } from '../context.ts';

/** Opens connections to the first of the servers that works. */
export class Servers {
  /** In the order in which they are tried. A server that fails moves to the end. */
  private readonly hosts: Set<string>;
  private readonly config: LdapConfig;
  private readonly tls: ConnectionOptions;
  private readonly clock: Clock;
  private readonly shareMs: number;

  constructor(config: LdapConfig, tls: ConnectionOptions, clock: Clock, timeoutMs: number) {
    this.hosts = new Set(Object.values(config.servers ?? {}));
    this.config = config;
    this.tls = tls;
    this.clock = clock;
    this.shareMs = timeoutMs / this.hosts.size;
  }

  /**
   * The connection closes when the signal is aborted. `bind` is part of the try, since a server that hangs still accepts
   * connections. What it rejects with counts against the server, so it must resolve for a wrong password.
   */
  async open<Result>(signal: AbortSignal, bind: (client: Client) => Promise<Result>): Promise<Result> {
    const failures: string[] = [];
    for (const host of [...this.hosts]) {
      signal.throwIfAborted();
      try {
        return await this.tryServer(host, signal, bind);
      } catch (error) {
        this.hosts.delete(host);
        this.hosts.add(host);
        failures.push(`${host}: ${errorText(error)}`);
      }
    }
    throw new Error(failures.join(', '));
  }

  private tryServer<Result>(
    host: string,
    signal: AbortSignal,
    bind: (client: Client) => Promise<Result>,
  ): Promise<Result> {
    const { clock, shareMs, config } = this;
    const { port = AUTH_DEFAULTS.ldapPort, useTls, useStartTls } = config;
    const tls = { host, ...(!isIP(host) && { servername: host }), ...this.tls };
    const socket = useTls ? connectTls({ ...tls, port }) : connect({ host, port });
    socket.setNoDelay(true);
    const start = async (): Promise<Result> => {
      await once(socket, useTls ? 'secureConnect' : 'connect');
      const client = clientOn(socket);
      if (useStartTls) await client.startTLS(tls);
      return bind(client);
    };
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        timer.cancel();
        socket.destroy();
        reject(error);
      };
      const timer = clock.at(clock.now() + shareMs, () =>
        fail(new Error(`no answer within ${Math.round(shareMs)} ms`)),
      );
      signal.addEventListener('abort', () => fail(signal.reason));
      socket.on('error', fail);
      start()
        .then(resolve, fail)
        .finally(() => timer.cancel());
    });
  }
}

/** By itself the library would replace a lost connection with one that has neither STARTTLS nor the bind. */
function clientOn(socket: Socket): Client {
  const createConnection = (): Socket => {
    if (socket.readyState !== 'open') throw new Error('the server closed the connection');
    return socket;
  };
  return new Client({ url: 'ldap://connected', createConnection });
}
