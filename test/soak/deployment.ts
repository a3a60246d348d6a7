import { appendFileSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { anonymousMemoryMb } from '../bench/process-stats.ts';
import type { Random } from '../crash/random.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { type Postgres, sql, startPostgres } from '../support/postgres.ts';
import type { Issuer } from './issuer.ts';

export const STORES = ['lmdb', 'cluster'] as const;
export type Store = (typeof STORES)[number];

const MQTT_PORT_OFFSET = 5;
const LONGEST_DOWNTIME_MS = 6000;
const OWNER_OF_DEFAULT_VHOST = 'select name from leveret.leases join leveret.nodes on id = holder where keyspace = 1';

/** One broker on LMDB, or three on a PostgreSQL of their own. Their data and their logs are in `folder`. */
export class Deployment {
  readonly nodes: BrokerProcess[] = [];
  /** How often each warning and error was logged. */
  readonly complaints = new Map<string, number>();
  readonly #folder: string;
  #postgres: Postgres | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async start(store: Store, firstPort: number, issuer: Issuer) {
    const config = join(this.#folder, 'rabbitmq.conf');
    const settings = [
      'auth_backends.1 = oauth2',
      'auth_oauth2.resource_server_id = mq',
      `auth_oauth2.issuer = ${issuer.url}`,
      'auth_backends.2 = internal',
      // The backlog must not fit, so that pages are read from the store.
      'leveret.message_cache_size = 4MiB',
    ];
    mkdirSync(this.#folder, { recursive: true });
    writeFileSync(config, settings.join('\n'));
    if (store === 'cluster') this.#postgres = await startPostgres();
    const storeArgs = this.#postgres ? ['--store', this.#postgres.url()] : [];
    for (let index = 0; index < (this.#postgres ? 3 : 1); index++) {
      const port = firstPort + index;
      const args = ['--config', config, '--mqtt-port', String(port + MQTT_PORT_OFFSET), ...storeArgs];
      const env = { RABBITMQ_NODENAME: `node${index}` };
      this.nodes.push(await BrokerProcess.start({ dataDir: join(this.#folder, `node${index}`), port, args, env }));
    }
  }

  get mqttPorts() {
    return this.nodes.map((node) => node.port + MQTT_PORT_OFFSET);
  }

  /** Kills a node, mostly the one that does the work, and starts it again. Gives its number. */
  async killAndRestart(random: Random) {
    const [owner] = this.#postgres && !random.oneIn(3) ? await sql(this.#postgres.url(), OWNER_OF_DEFAULT_VHOST) : [];
    const index = owner ? Number(owner.name.at(-1)) : random.below(this.nodes.length);
    const { code, signal } = await this.nodes[index].stop('SIGKILL');
    this.#keepLog(index);
    if (signal !== 'SIGKILL') throw new Error(`node${index} had ended by itself, with ${code ?? signal}`);
    await setTimeout(random.below(LONGEST_DOWNTIME_MS));
    await this.nodes[index].start();
    return index;
  }

  /** Of all nodes together. */
  memoryMb() {
    return this.nodes.reduce((sum, node) => sum + anonymousMemoryMb(node.pid as number), 0);
  }

  async diskMb() {
    if (this.#postgres) {
      const [{ bytes }] = await sql(this.#postgres.url(), 'select pg_database_size(current_database()) as bytes');
      return Number(bytes) / 2 ** 20;
    }
    const { dataDir } = this.nodes[0];
    const sizeOf = (name: string) => statSync(join(dataDir, name), { throwIfNoEntry: false })?.size ?? 0;
    const names = readdirSync(dataDir).filter((name) => name.startsWith('data.'));
    return names.reduce((sum, name) => sum + sizeOf(name), 0) / 2 ** 20;
  }

  /** Gives the exit code of each node. */
  async stop() {
    const exits = await Promise.all(this.nodes.map((node) => node.stop()));
    for (const index of this.nodes.keys()) this.#keepLog(index);
    await this.#postgres?.dispose();
    return exits.map(({ code }) => code);
  }

  #keepLog(index: number) {
    const lines = this.nodes[index].output.splice(0);
    appendFileSync(join(this.#folder, `node${index}.log`), `${lines.join('\n')}\n`);
    for (const line of lines) {
      const { level, msg } = line.startsWith('{') ? JSON.parse(line) : { level: 'stderr', msg: line };
      const complaint = `${level}: ${msg.replaceAll(/\d+/g, 'N')}`;
      if (level !== 'info') this.complaints.set(complaint, (this.complaints.get(complaint) ?? 0) + 1);
    }
  }
}
