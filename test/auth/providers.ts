// The providers that the tests start on loopback.
import { execFileSync, spawn } from 'node:child_process';
import { generateKeyPairSync, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { reservePort } from '../support/ports.ts';
import { listening, selfSigned } from './support.ts';

export type Asked = Record<string, string> & { path: string };
type Answer = string | [status: number, body: string];

/** A service for the HTTP backend. By default a user's password is their name, and they may do everything. */
export async function authService() {
  const service = {
    asked: [] as Asked[],
    answer: (({ path, username, password }) =>
      path !== 'user' ? 'allow' : username === password ? 'allow management' : 'deny') as (
      asked: Asked,
    ) => Answer | Promise<Answer>,
    askedAbout: (path: string) => service.asked.filter((asked) => asked.path === path),
    lines: [] as string[],
  };
  const server = createServer(async (request, response) => {
    const url = new URL(request.url ?? '', 'http://service');
    const fields = request.method === 'POST' ? new URLSearchParams(await text(request)) : url.searchParams;
    const asked = { path: url.pathname.slice(1), ...Object.fromEntries(fields) };
    service.asked.push(asked);
    const answer = await service.answer(asked);
    const [status, body] = typeof answer === 'string' ? [200, answer] : answer;
    response.writeHead(status).end(body);
  });
  const port = await listening(server);
  service.lines = ['user', 'vhost', 'resource', 'topic'].map(
    (path) => `auth_http.${path}_path = http://127.0.0.1:${port}/${path}`,
  );
  return service;
}

export const newKey = (kid: string) => ({ kid, ...generateKeyPairSync('ec', { namedCurve: 'P-256' }) });

export const signed = (claims: object, { kid, privateKey }: { kid?: string; privateKey: KeyObject }, alg = 'ES256') =>
  new SignJWT({ ...claims }).setProtectedHeader({ alg, kid }).sign(privateKey);

/** Publishes its keys over HTTPS. */
export async function tokenIssuer() {
  const identity = selfSigned();
  const issuer = { keys: [newKey('first')], fetches: 0, state: 'up' as 'up' | 'failing' | 'hanging', url: '' };
  const server = createHttpsServer(identity, (request, response) => {
    if (request.url === '/realm/keys') issuer.fetches++;
    if (issuer.state === 'hanging') return;
    const keys = issuer.keys.map(({ kid, publicKey }) => ({ kid, ...publicKey.export({ format: 'jwk' }) }));
    const documents: Record<string, object> = {
      '/realm/.well-known/openid-configuration': { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` },
      '/realm/keys': { keys },
    };
    const document = issuer.state === 'up' && documents[request.url ?? ''];
    response.writeHead(document ? 200 : 503).end(JSON.stringify(document || { keys: [] }));
  });
  issuer.url = `https://127.0.0.1:${await listening(server)}/realm`;
  return Object.assign(issuer, { caFile: identity.certFile });
}

const SLAPD = '/usr/sbin/slapd';
export const hasSlapd = existsSync(SLAPD);

/** Debian's OpenLDAP with these entries under dc=shop, on one port in the clear and one with TLS. Only users can read. */
export async function startSlapd(ldif: string) {
  const folder = mkdtempSync(join(tmpdir(), 'leveret-slapd-'));
  const { certFile, keyFile } = selfSigned('/CN=directory', 'IP:127.0.0.1', folder);
  const config = join(folder, 'slapd.conf');
  const lines = [
    ...['core', 'cosine', 'inetorgperson'].map((schema) => `include /etc/ldap/schema/${schema}.schema`),
    'modulepath /usr/lib/ldap\nmoduleload back_mdb',
    `TLSCertificateFile ${certFile}\nTLSCertificateKeyFile ${keyFile}`,
    // As Active Directory does, it takes a name without a password for an anonymous bind.
    'allow bind_anon_dn',
    `database mdb\nsuffix dc=shop\ndirectory ${folder}/data\ndbnosync`,
    'access to * by self write by users read by anonymous auth',
  ];
  mkdirSync(join(folder, 'data'));
  writeFileSync(config, `${lines.join('\n')}\n`);
  execFileSync('/usr/sbin/slapadd', ['-f', config], { input: ldif, stdio: 'pipe' });
  const [port, tlsPort] = [await reservePort(), await reservePort()];
  const urls = `ldap://127.0.0.1:${port} ldaps://127.0.0.1:${tlsPort}`;
  const child = spawn(SLAPD, ['-f', config, '-h', urls, '-d', 'none'], { stdio: ['ignore', 'ignore', 'pipe'] });
  const exit = once(child, 'exit');
  for await (const line of createInterface(child.stderr)) if (line.includes('slapd starting')) break;
  child.stderr.resume();
  const stop = async () => {
    child.kill('SIGKILL');
    await exit;
    rmSync(folder, { recursive: true });
  };
  return { port, tlsPort, certFile, stop };
}
