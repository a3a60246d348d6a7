// Makes the two files of a data set. It needs pg_dump on the PATH.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { RunningServer } from '../../src/server/launch.ts';
import { startPostgres } from '../support/postgres.ts';

export type Store = { dataDir: string } | { store: string };

/** Starts a broker on the store, fills it, and leaves it running. */
type Fill = (store: Store) => Promise<RunningServer>;

async function lmdbFile(fill: Fill) {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-'));
  const server = await fill({ dataDir: join(folder, 'live') });
  await server.node.backup(join(folder, 'copy'));
  const file = gzipSync(readFileSync(join(folder, 'copy', 'data.mdb')), { level: 9 });
  rmSync(folder, { recursive: true });
  return file;
}

async function postgresDump(fill: Fill) {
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

/** Writes the files into the folder that the command line names, and ends the process. It replaces no file. */
export async function writeDataSet(fill: Fill) {
  const [folder] = process.argv.slice(2);
  if (folder === undefined) throw new Error('Name the folder to write to');
  writeFileSync(join(folder, 'data.mdb.gz'), await lmdbFile(fill), { flag: 'wx' });
  writeFileSync(join(folder, 'postgres.sql'), await postgresDump(fill), { flag: 'wx' });
  // A stalled broker cannot be closed.
  process.exit(0);
}
