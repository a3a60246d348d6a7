import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BrokerProcess } from '../support/broker-process.ts';
import { Connection } from './client/connection.ts';
import type { Endpoint } from './client/frame-socket.ts';

const HOST = '127.0.0.1';

async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Keeps trying while the port is closed, and resolves with the moment at which a connection opened. */
async function firstConnection(endpoint: Endpoint, giveUp: AbortSignal): Promise<number> {
  for (;;) {
    try {
      const connection = await new Connection(endpoint).open();
      const openedAtMs = performance.now();
      await connection.close();
      return openedAtMs;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ECONNREFUSED') throw error;
      await sleep(2, undefined, { signal: giveUp });
    }
  }
}

/** This checkout's broker, as built, in a process and a temporary folder of its own. */
export class LocalBroker {
  readonly endpoint = { url: new URL(`amqp://guest:guest@${HOST}`) };
  /** From the latest launch to the first open connection. */
  startupMs = Number.NaN;
  private readonly folder = mkdtempSync(join(tmpdir(), 'leveret-bench-'));
  private readonly dataDir = join(this.folder, 'data');
  private process: BrokerProcess | undefined;

  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** What the broker has logged as an error since its start, or written outside its log. */
  get complaints(): string[] {
    return (
      this.process?.output.filter((line) => !line.startsWith('{') || /"level":(50|60|"error"|"fatal")/.test(line)) ?? []
    );
  }

  async start(args: string[] = []): Promise<void> {
    const port = await freePort();
    this.endpoint.url.port = String(port);
    const failure = new AbortController();
    const launchedAtMs = performance.now();
    const [launch, connection] = await Promise.allSettled([
      BrokerProcess.start({ dataDir: this.dataDir, port, args }).catch((error) => failure.abort(error)),
      firstConnection(this.endpoint, failure.signal),
    ]);
    if (launch.status === 'fulfilled' && launch.value) this.process = launch.value;
    failure.signal.throwIfAborted();
    if (connection.status === 'rejected') throw connection.reason;
    this.startupMs = connection.value - launchedAtMs;
  }

  /** Starts it again with a TLS listener and a new certificate. */
  async restartWithTls(): Promise<Endpoint> {
    const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:${HOST}`;
    execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: this.folder, stdio: 'pipe' });
    const file = (name: string): string => join(this.folder, name);
    const port = await freePort();
    const config = [
      `listeners.ssl.default = ${HOST}:${port}`,
      `ssl_options.certfile = ${file('cert.pem')}`,
      `ssl_options.keyfile = ${file('key.pem')}`,
    ];
    writeFileSync(file('tls.conf'), config.join('\n'));
    await this.stop('SIGTERM');
    await this.start(['--config', file('tls.conf')]);
    return { url: new URL(`amqps://${HOST}:${port}`), ca: readFileSync(file('cert.pem')) };
  }

  urlOf(protocol: string): URL {
    return new URL(`${protocol}://${HOST}:${this.process?.portOf(protocol)}`);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    await this.process?.stop(signal);
  }

  async remove(): Promise<void> {
    await this.stop('SIGKILL');
    rmSync(this.folder, { recursive: true });
  }

  async httpGet(path: string): Promise<Response> {
    const headers = { authorization: `Basic ${btoa('guest:guest')}` };
    const response = await fetch(`http://${HOST}:${this.process?.managementPort}${path}`, { headers });
    if (!response.ok) throw new Error(`GET ${path} answered ${response.status}`);
    return response;
  }

  /** Counts blocks, since the store's file may be sparse. */
  diskUseMb(): number {
    const names = readdirSync(this.dataDir, { recursive: true, encoding: 'utf8' });
    return names.reduce((blocks, name) => blocks + statSync(join(this.dataDir, name)).blocks, 0) / 2048;
  }
}
