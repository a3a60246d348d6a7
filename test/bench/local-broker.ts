import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Connection, STALL_MS } from './client/connection.ts';

const COMMAND = fileURLToPath(new URL('../../bin/leveret.js', import.meta.url));
const HOST = '127.0.0.1';

async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** This checkout's broker, as built, in a process and a temporary data folder of its own. */
export class LocalBroker {
  readonly url = new URL(`amqp://guest:guest@${HOST}`);
  /** From the latest launch to the first open connection. */
  startupMs = Number.NaN;
  private readonly dataDir = mkdtempSync(join(tmpdir(), 'leveret-bench-'));
  private child: ChildProcess | undefined;
  private managementPort: number | undefined;
  private lastLogLine = '';

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async start(): Promise<void> {
    this.url.port = String(await freePort());
    this.managementPort = undefined;
    const flags = ['--host', HOST, '--port', this.url.port, '--data-dir', this.dataDir, '--management-port', '0'];
    const launchedAt = performance.now();
    const child = spawn(process.execPath, [COMMAND, 'serve', ...flags], { stdio: ['ignore', 'pipe', 'inherit'] });
    this.child = child;
    this.readLog(child.stdout);
    const waitFor = async (condition: () => boolean | Promise<boolean>): Promise<void> => {
      while (!(await condition())) {
        if (!this.isRunning || performance.now() - launchedAt > STALL_MS) {
          throw new Error(`${COMMAND} did not start. Is the project built? ${this.lastLogLine}`);
        }
        await sleep(2);
      }
    };
    await waitFor(() => this.acceptsConnections());
    this.startupMs = performance.now() - launchedAt;
    await waitFor(() => this.managementPort !== undefined);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    if (!this.child || !this.isRunning) return;
    this.child.kill(signal);
    await once(this.child, 'exit', { signal: AbortSignal.timeout(STALL_MS) });
  }

  async remove(): Promise<void> {
    await this.stop('SIGKILL');
    rmSync(this.dataDir, { recursive: true });
  }

  async httpGet(path: string): Promise<Response> {
    const headers = { authorization: `Basic ${btoa(`${this.url.username}:${this.url.password}`)}` };
    const response = await fetch(`http://${HOST}:${this.managementPort}${path}`, { headers });
    if (!response.ok) throw new Error(`GET ${path} answered ${response.status}`);
    return response;
  }

  /** Counts blocks, since the store's file may be sparse. */
  diskUseMb(): number {
    const names = readdirSync(this.dataDir, { recursive: true, encoding: 'utf8' });
    return names.reduce((blocks, name) => blocks + statSync(join(this.dataDir, name)).blocks, 0) / 2048;
  }

  private get isRunning(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  private readLog(log: Readable): void {
    createInterface(log).on('line', (line) => {
      this.lastLogLine = line;
      if (line.includes('Server startup complete')) this.managementPort = Number(JSON.parse(line).managementPort);
    });
  }

  private async acceptsConnections(): Promise<boolean> {
    try {
      await (await new Connection(this.url, () => {}).open()).close();
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ECONNREFUSED') return false;
      throw error;
    }
  }
}
