import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BrokerProcess } from '../support/broker-process.ts';
import { reservePort } from '../support/ports.ts';
import { Connection } from './client/connection.ts';
import type { Endpoint } from './client/frame-socket.ts';

const HOST = '127.0.0.1';
/** With extra certificates, Node reads all of its own too before it runs a program, which takes longer than the start. */
const ENVIRONMENT = { NODE_EXTRA_CA_CERTS: '' };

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
    const [port, managementPort] = [await reservePort(), await reservePort()];
    this.endpoint.url.port = String(port);
    const failure = new AbortController();
    const launchedAtMs = performance.now();
    const [launch, connection] = await Promise.allSettled([
      BrokerProcess.start({ dataDir: this.dataDir, port, managementPort, args, env: ENVIRONMENT }).catch((error) =>
        failure.abort(error),
      ),
      firstConnection(this.endpoint, failure.signal),
    ]);
    if (launch.status === 'fulfilled' && launch.value) this.process = launch.value;
    failure.signal.throwIfAborted();
    if (connection.status === 'rejected') throw connection.reason;
    this.startupMs = connection.value - launchedAtMs;
  }

  /** Starts it again with these lines as its configuration. */
  async restartWith(config: readonly string[]): Promise<void> {
    const file = join(this.folder, 'leveret.conf');
    writeFileSync(file, config.join('\n'));
    await this.stop('SIGTERM');
    await this.start(['--config', file]);
  }

  /** Starts it again with a TLS listener and a new certificate. */
  async restartWithTls(): Promise<Endpoint> {
    const command = `req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:${HOST}`;
    execFileSync('openssl', `${command} -keyout key.pem -out cert.pem`.split(' '), { cwd: this.folder, stdio: 'pipe' });
    const file = (name: string): string => join(this.folder, name);
    const port = await reservePort();
    await this.restartWith([
      `listeners.ssl.default = ${HOST}:${port}`,
      `ssl_options.certfile = ${file('cert.pem')}`,
      `ssl_options.keyfile = ${file('key.pem')}`,
    ]);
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

  /** Resolves with the answer's bytes. Not `fetch`, whose first call would keep this process busy for long. */
  async http(method: string, path: string, json?: string): Promise<Buffer[]> {
    const headers = { 'content-type': 'application/json' };
    const options = { host: HOST, port: this.process?.managementPort, auth: 'guest:guest', method, path, headers };
    const [response] = (await once(request(options).end(json), 'response')) as [IncomingMessage];
    if (Number(response.statusCode) >= 300) throw new Error(`${method} ${path} answered ${response.statusCode}`);
    return response.toArray();
  }

  async getJson<Answer>(path: string): Promise<Answer> {
    return JSON.parse(Buffer.concat(await this.http('GET', path)).toString());
  }

  /** Counts blocks, since the store's file may be sparse. */
  diskUseMb(): number {
    const names = readdirSync(this.dataDir, { recursive: true, encoding: 'utf8' });
    return names.reduce((blocks, name) => blocks + statSync(join(this.dataDir, name)).blocks, 0) / 2048;
  }
}
