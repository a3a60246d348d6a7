// How the two files beside this one were made, by Leveret 0.1.0: `npx tsx write.ts <folder>`, with pg_dump on the PATH.
// They are never made again. This is the model for the data set of a later format, and it replaces no file.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { ManualClock } from '../../../src/base/manual-clock.ts';
import type { Broker } from '../../../src/broker/broker.ts';
import type { Vhost } from '../../../src/broker/vhost/vhost.ts';
import { launch } from '../../../src/server/launch.ts';
import { startPostgres } from '../../support/postgres.ts';
import { beginUnfinishedWork, declareAll, publishAll } from './contents.ts';

const START_MS = 1_700_000_000_000;

/** Leaves a broker running, with its store as a crash in the middle of its work would leave it. */
async function fill(store: { dataDir: string } | { store: string }) {
  let isStalled = false;
  const stallReads = ({ engine }: Broker) => {
    const open = engine.keyspace.bind(engine);
    engine.keyspace = (id) => {
      const keyspace = open(id);
      const read = <T>(start: () => Promise<T>) => (isStalled && id !== 0 ? new Promise<T>(() => {}) : start());
      return {
        commit: (writes) => keyspace.commit(writes),
        get: (key) => read(() => keyspace.get(key)),
        range: (range) => read(() => keyspace.range(range)),
        keys: (range) => read(() => keyspace.keys(range)),
      };
    };
  };
  const messageClock = new ManualClock(START_MS);
  // With no cache every page leaves memory, so transient ones are spilled, and a message must be read to leave.
  const config = { host: '127.0.0.1', port: 0, managementPort: 0, nodeName: 'leveret@one', messageCacheBytes: 1 };
  const server = await launch({ ...config, ...store }, { messageClock, onBroker: stallReads });
  const { vhosts } = server.broker;

  await declareAll(server);
  await publishAll(server);
  await server.idle();
  messageClock.advance(1000);
  await server.idle();

  const { store: vhostStore } = vhosts.get('/') as Vhost;
  await beginUnfinishedWork(server, () => {
    isStalled = true;
    vhostStore.garbage.add = () => {};
  });
  await vhostStore.committer.flush();
  await vhosts.unload(vhosts.get('shop') as Vhost, 'a clean stop');
  await vhosts.delete('deleted');
  return server;
}

async function lmdbFile() {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-'));
  const server = await fill({ dataDir: join(folder, 'live') });
  await server.node.backup(join(folder, 'copy'));
  const file = gzipSync(readFileSync(join(folder, 'copy', 'data.mdb')), { level: 9 });
  rmSync(folder, { recursive: true });
  return file;
}

async function postgresDump() {
  const postgres = await startPostgres();
  try {
    await fill({ store: postgres.url() });
    const options = ['--schema=leveret', '--column-inserts', '--no-owner', '--no-privileges'];
    const dump = execFileSync('pg_dump', [...options, postgres.url()], { encoding: 'utf8' });
    // What is left restores without psql, and on any version of PostgreSQL.
    const statements = dump.split('\n').filter((line) => !/^($|--|\\|SET |SELECT pg_catalog\.set_config)/.test(line));
    return `${statements.join('\n')}\n`;
  } finally {
    await postgres.dispose();
  }
}

const [folder] = process.argv.slice(2);
if (folder === undefined) throw new Error('Name the folder to write to');
writeFileSync(join(folder, 'data.mdb.gz'), await lmdbFile(), { flag: 'wx' });
writeFileSync(join(folder, 'postgres.sql'), await postgresDump(), { flag: 'wx' });
// The stalled brokers cannot be closed.
process.exit(0);
