// libpq's rules for TLS and channel binding, in the terms of `pg` and Node.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions, SecureVersion } from 'node:tls';
import pg from 'pg';
import type { Parameters } from './parameters.ts';

/** Whether to use TLS: the first choice, and the second if the server turns that down. */
export function tlsChoices(parameters: Parameters): readonly boolean[] {
  const mode = sslMode(parameters);
  if (mode === 'disable') return [false];
  if (mode === 'allow') return [false, true];
  return mode === 'prefer' ? [true, false] : [true];
}

/** The server has no TLS, or `pg_hba.conf` lets this role in only with TLS or only without. */
export function isChoiceTurnedDown(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return error.code === '28000';
  return (error as Error).message === 'The server does not support SSL connections';
}

/** Reads the files anew, so that a renewed certificate needs no restart. */
export function tlsOptions(parameters: Parameters): ConnectionOptions {
  const mode = sslMode(parameters);
  const { sslrootcert, sslcrl, sslcert, sslkey } = parameters;
  const ca = sslrootcert === 'system' ? undefined : readFile(sslrootcert, 'root.crt');
  if (mode === 'verify-ca' && !ca) throw new Error('sslmode=verify-ca needs sslrootcert');
  const cert = readFile(sslcert, 'postgresql.crt');
  return {
    ca,
    crl: readFile(sslcrl, 'root.crl'),
    cert,
    key: cert && readFile(sslkey, 'postgresql.key'),
    passphrase: parameters.sslpassword,
    minVersion: parameters.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
    rejectUnauthorized: mode === 'verify-full' || ca !== undefined,
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

/** Ends the connection unless the login is bound to its TLS session, and does so before `pg` sends a password. */
export function requireChannelBinding({ connection }: pg.Client): void {
  let isBound = false;
  const refuse = (): void => {
    connection.removeAllListeners('readyForQuery');
    connection.stream.destroy(
      new Error('channel_binding is required, but the server does not log this role in with it'),
    );
  };
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      if (!('encrypted' in connection.stream && mechanisms.includes('SCRAM-SHA-256-PLUS'))) refuse();
    })
    .on('authenticationSASLFinal', () => {
      isBound = true;
    })
    .on('authenticationOk', () => isBound || refuse())
    .on('readyForQuery', () => isBound || refuse());
}

function sslMode({ sslmode, ssl, requiressl, sslrootcert, sslnegotiation }: Parameters): string {
  const isRequired = ssl === 'true' || requiressl === '1';
  const byDefault = isRequired ? 'require' : 'prefer';
  const mode = sslmode ?? (sslrootcert === 'system' ? 'verify-full' : byDefault);
  if (sslrootcert === 'system' && mode !== 'verify-full')
    throw new Error('sslrootcert=system needs sslmode=verify-full');
  const mayBePlain = ['disable', 'allow', 'prefer'].includes(mode);
  if (mayBePlain && sslnegotiation === 'direct')
    throw new Error('sslnegotiation=direct needs sslmode=require or stronger');
  return mayBePlain && ssl === 'true' ? 'require' : mode;
}

/** A file that is named must be there. libpq's default one may be missing. */
function readFile(named: string | undefined, defaultName: string): Buffer | undefined {
  if (named !== undefined) return readFileSync(named);
  const { HOME } = process.env;
  const path = HOME && join(HOME, '.postgresql', defaultName);
  return path && existsSync(path) ? readFileSync(path) : undefined;
}
