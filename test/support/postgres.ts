// A PostgreSQL server of the test's own, on loopback, from Debian's package or from the PATH.
import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import pg from 'pg';
import { reservePort } from './ports.ts';

const DEBIAN = '/usr/lib/postgresql';
const PROGRAMS = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []).reverse(),
  ...(process.env.PATH ?? '').split(delimiter),
].find((folder) => existsSync(join(folder, 'postgres')));

export const hasPostgres = PROGRAMS !== undefined;

/** PostgreSQL refuses to run as root. */
export const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;
const AS_OWNER = { ...NOBODY, cwd: tmpdir() };

const run = (program: string, args: string[]) => promisify(execFile)(join(PROGRAMS ?? '', program), args, AS_OWNER);

export async function sql(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

export class Postgres {
  readonly port: number;
  readonly folder = mkdtempSync(join(tmpdir(), 'leveret-postgres-'));
  #running: { child: ChildProcess; exit: Promise<unknown> } | undefined;
  #databases = 0;

  constructor(port: number) {
    this.port = port;
    if (NOBODY) chownSync(this.folder, NOBODY.uid, NOBODY.gid);
  }

  /** The server trusts loopback. The password is there for the tests that look for it in logs. */
  url(database = 'postgres') {
    return `postgres://leveret:hunter2@127.0.0.1:${this.port}/${database}`;
  }

  /** The URL of a new, empty database. */
  async newDatabase() {
    const name = `test${++this.#databases}`;
    await sql(this.url(), `create database ${name}`);
    return this.url(name);
  }

  start(): Promise<void> {
    const settings = ['listen_addresses=127.0.0.1', `port=${this.port}`, 'unix_socket_directories=', 'lc_messages=C'];
    const args = ['-D', this.folder, ...settings.flatMap((setting) => ['-c', setting])];
    const child = spawn(join(PROGRAMS ?? '', 'postgres'), args, { ...AS_OWNER, stdio: ['ignore', 'ignore', 'pipe'] });
    const exit = once(child, 'close');
    this.#running = { child, exit };
    return new Promise((resolve, reject) => {
      const log: string[] = [];
      createInterface(child.stderr).on('line', (line) => {
        if (log.length < 20) log.push(line);
        if (line.includes('is ready to accept')) resolve();
      });
      exit.then(() => reject(new Error(`PostgreSQL did not start:\n${log.join('\n')}`)), reject);
    });
  }

  /** Stops without a checkpoint, as a crash does. */
  async stop() {
    this.#running?.child.kill('SIGQUIT');
    await this.#running?.exit;
  }

  /** Starts a standby that has every commit of this server before the commit is answered. */
  async startSynchronousStandby() {
    const standby = new Postgres(await reservePort());
    await run('pg_basebackup', ['-d', this.url(), '-D', standby.folder, '-R', '--checkpoint=fast', '--no-sync']);
    await standby.start();
    await sql(this.url(), "alter system set synchronous_standby_names = '*'");
    await sql(this.url(), 'select pg_reload_conf()');
    while ((await sql(this.url(), "select from pg_stat_replication where sync_state = 'sync'")).length === 0);
    return standby;
  }

  async promote() {
    await sql(this.url(), 'select pg_promote()');
  }

  async dispose() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** An archive of what `initdb` made for this process's first server. Unpacking it is much quicker. */
let emptyData: Buffer | undefined;

async function initialize(folder: string) {
  if (emptyData) return void execFileSync('tar', ['-x', '-C', folder], { ...AS_OWNER, input: emptyData });
  const options = ['-U', 'leveret', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  await run('initdb', ['-D', folder, ...options]);
  emptyData = execFileSync('tar', ['-c', '-C', folder, '.'], { maxBuffer: Number.POSITIVE_INFINITY });
}

export async function startPostgres() {
  const server = new Postgres(await reservePort());
  await initialize(server.folder);
  await server.start();
  return server;
}
