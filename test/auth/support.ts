// A broker in this process, set up by the lines of a rabbitmq.conf, with its log and its network clock in the test's hands.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo, Server, Socket } from 'node:net';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import { launch } from '../../src/server/launch.ts';
import { basic, Client } from '../management/support.ts';
import { folderWith } from '../support/folders.ts';

interface Options {
  /** Further files beside rabbitmq.conf. */
  files?: Record<string, string>;
  store?: string;
  nodeName?: string;
}

export function configOf(lines: string[], { files, store }: Options = {}) {
  const folder = folderWith({ 'rabbitmq.conf': lines.join('\n'), ...files });
  const flags = { config: join(folder, 'rabbitmq.conf'), host: '127.0.0.1', port: '0', 'management-port': '0' };
  const place = store ? { store } : { 'in-memory': 'true' };
  return loadConfig(new Map(Object.entries({ ...flags, ...place, 'data-dir': folder })), {}).config;
}

export async function brokerWith(lines: string[], options: Options = {}) {
  const clock = new ManualClock();
  const log: string[] = [];
  const write = (fields: object, message: string) => log.push(`${message} ${JSON.stringify(fields)}`);
  const config = {
    ...configOf(lines, options),
    controlSocket: true,
    ...(options.nodeName && { nodeName: options.nodeName }),
  };
  const server = await launch(config, {
    networkClock: options.store ? undefined : clock,
    logger: { debug: write, info: write, warn: write, error: write },
  });
  onTestFinished(() => server.close());
  const http = (authorization: string) => new Client(() => `${server.managementUrl}`, { authorization });
  return {
    server,
    clock,
    dataDir: config.dataDir as string,
    log: () => log.join('\n'),
    portOf: (protocol: string) => server.node.listeners().find((open) => open.protocol === protocol)?.port as number,
    http,
    api: (user = 'guest', password = user) => http(basic(user, password)),
    connect: (username: string, password = username, vhost = '/') => connectTo(server.port, username, password, vhost),
  };
}

export async function connectTo(port: number, username: string, password = username, vhost = '/') {
  const target = { hostname: '127.0.0.1', port, username, password, vhost: encodeURIComponent(vhost) };
  const connection = await connect(target, { noDelay: true });
  onTestFinished(() => connection.close().catch(() => undefined));
  return Object.assign(
    connection.on('error', () => undefined),
    {
      /** A channel whose refusals are seen by the calls that cause them. */
      channel: async () => (await connection.createConfirmChannel()).on('error', () => undefined),
    },
  );
}

/** Gives the port. The server and its sockets close with the test. */
export async function listening(server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => undefined)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** A certificate that is its own authority. */
export function selfSigned(subject = '/CN=server', altNames = 'IP:127.0.0.1', folder = folderWith()) {
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -utf8 -multivalue-rdn'.split(' ');
  const names = ['-subj', subject, '-addext', `subjectAltName=${altNames}`];
  execFileSync('openssl', [...request, ...names, '-keyout', keyFile, '-out', certFile], { stdio: 'pipe' });
  const lines = (prefix: string) => [`${prefix}.certfile = ${certFile}`, `${prefix}.keyfile = ${keyFile}`];
  return { certFile, keyFile, lines, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}
