import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { reservePort } from './ports.ts';

const COMMAND = fileURLToPath(new URL('../../bin/leveret.js', import.meta.url));
const READY = 'Server startup complete';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface ProcessOptions {
  /** By default a temporary folder, which `dispose` removes. */
  dataDir?: string;
  /** By default reserved ones. */
  port?: number;
  managementPort?: number;
  /** Further arguments of `leveret serve`. */
  args?: string[];
  env?: Record<string, string>;
  /** Gives, at each start, a command that becomes the broker's process, such as a tracer. */
  launcher?: () => string[];
}

/** The process ended before it was ready. */
export class StartFailure extends Error {
  readonly exit: Exit;
  readonly output: string[];

  constructor(exit: Exit, output: string[]) {
    super(`The broker ended with ${exit.code ?? exit.signal} before it was ready:\n${output.join('\n')}`);
    this.exit = exit;
    this.output = output;
  }
}

/** The real `leveret serve`, from dist/, on loopback. It keeps its two ports and its data folder across restarts. */
export class BrokerProcess {
  readonly dataDir: string;
  readonly port: number;
  readonly managementPort: number;
  /** The lines of stdout and stderr since the last start. */
  output: string[] = [];

  readonly #options: ProcessOptions;
  #running: { child: ChildProcess; exit: Promise<Exit> } | undefined;

  private constructor(dataDir: string, port: number, managementPort: number, options: ProcessOptions) {
    this.dataDir = dataDir;
    this.port = port;
    this.managementPort = managementPort;
    this.#options = options;
  }

  static async start(options: ProcessOptions = {}): Promise<BrokerProcess> {
    const {
      dataDir = await mkdtemp(join(tmpdir(), 'leveret-process-')),
      port = await reservePort(),
      managementPort = await reservePort(),
    } = options;
    const broker = new BrokerProcess(dataDir, port, managementPort, options);
    try {
      await broker.start();
    } catch (error) {
      await broker.dispose();
      throw error;
    }
    return broker;
  }

  get url(): string {
    return `amqp://guest:guest@127.0.0.1:${this.port}`;
  }

  get pid(): number | undefined {
    return this.#running?.child.pid;
  }

  /** The port of its first listener for a protocol, as the API names that. */
  portOf(protocol: string): number {
    return JSON.parse(this.output.find((line) => line.includes(`"protocol":"${protocol}"`)) as string).port;
  }

  /** Starts it again after `stop`. Resolves at the ready line, or rejects with a `StartFailure`. */
  start(): Promise<void> {
    const place = ['--host', '127.0.0.1', '--port', String(this.port), '--data-dir', this.dataDir];
    const args = [
      COMMAND,
      'serve',
      ...place,
      '--management-port',
      String(this.managementPort),
      ...(this.#options.args ?? []),
    ];
    const env = { ...process.env, ...this.#options.env };
    const [program, ...rest] = [...(this.#options.launcher?.() ?? []), process.execPath, ...args];
    const child = spawn(program as string, rest, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    const exit = once(child, 'close').then(([code, signal]): Exit => ({ code, signal }));
    const output: string[] = [];
    this.#running = { child, exit };
    this.output = output;

    return new Promise((resolve, reject) => {
      createInterface(child.stderr).on('line', (line) => output.push(line));
      createInterface(child.stdout).on('line', (line) => {
        output.push(line);
        if (line.includes(READY)) resolve();
      });
      exit.then((how) => reject(new StartFailure(how, output)), reject);
    });
  }

  /** Sends a signal and does not wait. */
  signal(signal: NodeJS.Signals): void {
    this.#running?.child.kill(signal);
  }

  /** Sends a signal and waits for the process to end. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Exit> {
    if (!this.#running) throw new Error('The broker was never started');
    this.signal(signal);
    return this.#running.exit;
  }

  async restart(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    await this.stop(signal);
    await this.start();
  }

  async dispose(): Promise<void> {
    await this.stop('SIGKILL');
    if (!this.#options.dataDir) await rm(this.dataDir, { recursive: true, force: true });
  }
}
