import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Connections } from '../../../src/store/kv/postgres/connections.ts';
import { PostgresEngine } from '../../../src/store/kv/postgres.ts';
import { reservePort } from '../../support/ports.ts';
import { hasPostgres, NOBODY, type Postgres, sql, startPostgres } from '../../support/postgres.ts';

const PGBOUNCER = '/usr/sbin/pgbouncer';

async function usesTls(url: string) {
  const connections = new Connections(url, { sessionName: 'test', mostConnections: 1 });
  const text = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()';
  // The later ones wait in the pool while the first connects.
  const queries = [1, 2, 3].map(() => connections.query<{ ssl: boolean }>({ text }));
  return (await Promise.all(queries).finally(() => connections.close()))[0]?.[0]?.ssl;
}

const open = async (url: string) => (await PostgresEngine.open(url)).close();

function setVariable(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe.skipIf(!hasPostgres)('a connection to PostgreSQL', () => {
  let postgres: Postgres;
  const file = (name: string) => join(postgres.folder, name);
  const urlOf = (role: string, query = '', host = '127.0.0.1') =>
    `postgres://${role}:hunter2@${host}:${postgres.port}/postgres?${query.replaceAll('FOLDER', postgres.folder)}`;

  async function set(name: string, value: string) {
    await sql(postgres.url(), `alter system set ${name} = ${value}`);
    await sql(postgres.url(), 'select pg_reload_conf()');
    await expect.poll(() => sql(postgres.url(), `show ${name}`)).toEqual([{ [name]: value }]);
  }

  beforeAll(async () => {
    postgres = await startPostgres();
    for (const name of ['server', 'stranger']) {
      const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt`;
      const args = [...request.split(' '), '-subj', `/CN=${name}`, '-addext', 'subjectAltName=DNS:localhost'];
      execFileSync('openssl', args, { ...NOBODY, cwd: postgres.folder, stdio: 'pipe' });
    }
    const rules = ['hostssl all tls_only 127.0.0.1/32 trust', 'hostnossl all plain_only 127.0.0.1/32 trust'];
    const logins = { leveret: 'trust', scram: 'scram-sha-256', cleartext: 'password' };
    for (const [role, method] of Object.entries(logins)) rules.push(`host all ${role} 127.0.0.1/32 ${method}`);
    writeFileSync(file('pg_hba.conf'), `${rules.join('\n')}\n`);
    for (const role of ['tls_only', 'plain_only', 'scram', 'cleartext']) {
      await sql(postgres.url(), `create role ${role} login password 'hunter2'`);
    }
  });
  afterAll(() => postgres.dispose());

  test('is plain if the server has no TLS, unless TLS is required', async () => {
    await set('ssl', 'off');
    expect(await usesTls(urlOf('leveret'))).toBe(false);
    await expect(usesTls(urlOf('leveret', 'sslmode=require'))).rejects.toThrow('does not support SSL');
    setVariable('PGSSLMODE', 'require');
    await expect(usesTls(urlOf('leveret'))).rejects.toThrow('does not support SSL');
    expect(await usesTls(urlOf('leveret', 'sslmode=disable'))).toBe(false);
  });

  test.each([
    ['leveret', '', true],
    ['leveret', 'sslmode=disable', false],
    ['leveret', 'sslmode=allow', false],
    ['tls_only', 'sslmode=allow', true],
    ['plain_only', 'sslmode=prefer', false],
    ['leveret', 'sslmode=require', true],
    ['leveret', 'sslmode=verify-ca&sslrootcert=FOLDER/server.crt', true],
    ['scram', 'channel_binding=require', true],
  ])('as %s with "%s" uses TLS: %s', async (role, query, expected) => {
    await set('ssl', 'on');
    expect(await usesTls(urlOf(role, query))).toBe(expected);
  });

  test.each([
    ['leveret', 'sslmode=require&sslrootcert=FOLDER/stranger.crt', 'self-signed certificate'],
    ['leveret', 'sslmode=verify-full', 'self-signed certificate'],
    ['leveret', 'sslrootcert=system', 'self-signed certificate'],
    ['leveret', 'sslmode=verify-full&sslrootcert=FOLDER/server.crt', "does not match certificate's altnames"],
    ['leveret', 'sslmode=verify-ca', 'needs sslrootcert'],
    ['leveret', 'sslrootcert=FOLDER/missing.crt', 'missing.crt'],
    ['leveret', 'channel_binding=require', 'channel_binding is required'],
    ['cleartext', 'channel_binding=require', 'channel_binding is required'],
    ['scram', 'channel_binding=require&sslmode=disable', 'channel_binding is required'],
    ['leveret', 'sslmode=verify', 'sslmode must be one of'],
    ['leveret', 'ssl_mode=require', 'parameter "ssl_mode" is not supported'],
    ['leveret', 'gssencmode=require', 'gssencmode must be one of'],
  ])('as %s with "%s" is refused: %s', async (role, query, cause) => {
    await set('ssl', 'on');
    await expect(open(urlOf(role, query))).rejects.toThrow(cause);
  });

  test('takes its authority from PGSSLROOTCERT, and refuses a variable that it cannot honour', async () => {
    await set('ssl', 'on');
    setVariable('PGSSLMODE', 'verify-full');
    setVariable('PGSSLROOTCERT', file('server.crt'));
    expect(await usesTls(urlOf('leveret', '', 'localhost'))).toBe(true);
    setVariable('PGREQUIREAUTH', 'scram-sha-256');
    await expect(open(urlOf('leveret', '', 'localhost'))).rejects.toThrow('PGREQUIREAUTH is not supported');
  });

  test.each(['fsync', 'full_page_writes'])('is refused with %s = off, unless the URL accepts that', async (name) => {
    await set(name, 'off');
    onTestFinished(() => set(name, 'on'));
    await expect(open(urlOf('leveret'))).rejects.toThrow(`it runs with ${name} = off`);
    await open(urlOf('leveret', `accept_unsafe=${name}`));
  });

  test.skipIf(!existsSync(PGBOUNCER)).each([
    ['session', 0, true],
    ['transaction', 0, false],
    ['transaction', 1, false],
    ['statement', 0, false],
  ])('through a pooler in %s mode, with round robin %i, works: %s', async (mode, roundRobin, works) => {
    const port = await reservePort();
    const settings = { listen_addr: '127.0.0.1', listen_port: port, unix_socket_dir: '', auth_type: 'any' };
    const lines = Object.entries({ ...settings, pool_mode: mode, server_round_robin: roundRobin, min_pool_size: 3 });
    const target = `postgres = host=127.0.0.1 port=${postgres.port} user=leveret`;
    writeFileSync(
      file('pooler.ini'),
      ['[databases]', target, '[pgbouncer]', ...lines.map((line) => line.join(' = '))].join('\n'),
    );
    chmodSync(file('pooler.ini'), 0o644);
    const pooler = spawn(PGBOUNCER, [file('pooler.ini')], { ...NOBODY, stdio: 'ignore' });
    onTestFinished(async () => void (await Promise.all([once(pooler, 'exit'), pooler.kill('SIGKILL')])));
    const url = `postgres://leveret@127.0.0.1:${port}/postgres`;
    await vi.waitFor(() => Promise.all([1, 2, 3].map(() => sql(url, 'select'))), 10_000);
    const outcome = await open(url).then(
      () => 'opened',
      (error) => error.message,
    );
    expect(outcome).toContain(works ? 'opened' : 'behind a pooler in transaction or statement mode');
  });
});
