import { once } from 'node:events';
import { copyFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect as connectTcp, createServer } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { connect } from 'amqplib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { BadProxyHeader, parseProxyHeader } from '../../src/server/listeners/proxy-header.ts';
import { demandProxyHeader } from '../../src/server/listeners/proxy-protocol.ts';
import { ALL, basic } from '../management/support.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { brokerWith, configOf, connectTo, listening, selfSigned } from './support.ts';

const text = (client: string) => Buffer.from(`PROXY TCP4 ${client} 198.51.100.1 40000 5672\r\n`);
const binary = (hex: string) => Buffer.from(`0d0a0d0a000d0a515549540a${hex.replaceAll(' ', '')}`, 'hex');
const IPV6 = (last: string) => `20010db8${last.padStart(24, '0')}`;
const HEADERS = [
  ['version 1', text('192.0.2.7'), '192.0.2.7:40000 -> 198.51.100.1:5672'],
  [
    'version 1 with IPv6',
    Buffer.from('PROXY TCP6 2001:DB8:0::7 2001:db8::1 40000 5672\r\n'),
    '[2001:db8::7]:40000 -> [2001:db8::1]:5672',
  ],
  ['version 2', binary('21 11 000c c0000207 c6336401 9c40 1628'), '192.0.2.7:40000 -> 198.51.100.1:5672'],
  [
    'version 2 with IPv6 and an extension',
    binary(`21 21 0029 ${IPV6('7')} ${IPV6('1')} 9c40 1628 04 0002 0000`),
    '[2001:db8::7]:40000 -> [2001:db8::1]:5672',
  ],
] as const;

/** Sends the header in one packet with the client's first bytes. */
const proxyTo = (port: number, header: Buffer) =>
  listening(
    createServer((client) => {
      client.once('data', (first) => {
        const upstream = connectTcp(port, '127.0.0.1').on('error', () => client.destroy());
        upstream.write(Buffer.concat([header, first]));
        client
          .on('close', () => upstream.destroy())
          .pipe(upstream)
          .pipe(client);
      });
    }),
  );

async function withAnn(lines: string[] = [], options = {}) {
  const broker = await brokerWith(['proxy_protocol = true', ...lines], options);
  await broker.api().put('/users/ann', { password: 'ann', tags: '' });
  await broker.api().put('/permissions/%2F/ann', ALL);
  return broker;
}

describe('the PROXY protocol', () => {
  test.for(HEADERS)('a header of %s names the connection, with and without TLS', async ([, header, name]) => {
    const identity = selfSigned();
    const broker = await withAnn(['listeners.ssl.1 = 0', ...identity.lines('ssl_options')]);
    const plain = await connectTo(await proxyTo(broker.server.port, header), 'ann');
    expect(await broker.api().get('/connections')).toMatchObject([{ name, peer_port: 40_000, ssl: false }]);
    await plain.close();
    const port = await proxyTo(broker.portOf('amqp/ssl'), header);
    const secure = await connect(`amqps://ann:ann@127.0.0.1:${port}`, { ca: identity.cert });
    expect(await broker.api().get('/connections')).toMatchObject([{ name, ssl: true }]);
    await secure.close();
  });

  test.for(HEADERS)('a header of %s is never taken for whole or for bad before its end', ([, header]) => {
    for (let size = 0; size < header.length; size++) {
      const wanted = parseProxyHeader(header.subarray(0, size));
      expect(wanted).toBeGreaterThan(size);
      expect(wanted).toBeLessThanOrEqual(header.length);
    }
  });

  test('a damaged header is read or refused, and never a fault', () => {
    const damage = [fc.constantFrom(...HEADERS.map(([, header]) => header)), fc.nat(), fc.nat(255)] as const;
    const property = fc.property(...damage, (header, place, byte) => {
      const bytes = Buffer.from(header);
      bytes[place % bytes.length] = byte;
      try {
        parseProxyHeader(bytes);
      } catch (error) {
        expect(error).toBeInstanceOf(BadProxyHeader);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });

  test('guest is judged by the address in the header', async () => {
    const { server, log } = await withAnn();
    await expect(connectTo(await proxyTo(server.port, text('192.0.2.7')), 'guest')).rejects.toThrow('403');
    expect(log()).toContain('can only connect via localhost');
    await connectTo(await proxyTo(server.port, text('127.0.0.1')), 'guest');
    await connectTo(await proxyTo(server.port, binary('20 00 0000')), 'guest');
  });

  test("it goes before any server, and another machine's loopback address is that machine", async () => {
    const server = createHttpServer(({ socket }, response) => response.end(socket.remoteAddress));
    const context = { networkClock: new ManualClock(), log: silentLogger, settings: { handshakeTimeoutMs: 1 } };
    demandProxyHeader(server, context).prependListener('connection', (socket) =>
      Object.defineProperty(socket, 'remoteAddress', { value: '203.0.113.9', configurable: true }),
    );
    const port = await listening(server);
    const seenAs = async (client: string) =>
      (await fetch(`http://127.0.0.1:${await proxyTo(port, text(client))}`)).text();
    expect([await seenAs('192.0.2.7'), await seenAs('127.0.0.1')]).toEqual(['192.0.2.7', '203.0.113.9']);
  });

  test('guesses from one client of the proxy do not slow another', async () => {
    const { server } = await withAnn();
    const guesser = await proxyTo(server.port, text('192.0.2.7'));
    for (let guess = 0; guess < 5; guess++) await expect(connectTo(guesser, 'ann', `${guess}`)).rejects.toThrow('403');
    // With the clock standing still, a sixth refusal for the same address would never come.
    await expect(connectTo(await proxyTo(server.port, text('192.0.2.8')), 'ann', 'x')).rejects.toThrow('403');
  });

  test.for([
    ['AMQP\0\0\x09\x01', 'did not begin with a header'],
    ['PROXY UNKNOWN\r\n', 'names no client'],
    ['PROXY TCP4 192.0.2.7 ::1 1 2\r\n', 'malformed'],
    ['PROXY TCP4 192.0.2.7 192.0.2.8 70000 2\r\n', 'malformed'],
    [`PROXY ${'x'.repeat(200)}`, 'malformed'],
    [binary('21 11 0002 0000').toString('latin1'), 'names no TCP client'],
  ])('%j is dropped', async ([sent, cause]) => {
    const { server, log } = await brokerWith(['proxy_protocol = true']);
    const socket = connectTcp(server.port, '127.0.0.1').resume();
    socket.write(sent as string, 'latin1');
    await once(socket, 'close');
    expect(log()).toContain(cause);
  });

  test('half a header is dropped at the handshake timeout', async () => {
    const { server, log, clock } = await brokerWith(['proxy_protocol = true']);
    const socket = connectTcp(server.port, '127.0.0.1').resume();
    socket.write('PROXY TC');
    await expect.poll(() => server.node.app.listeners.sockets.size).toBe(1);
    clock.advance(10_000);
    await once(socket, 'close');
    expect(log()).toContain('no PROXY header within 10000 ms');
  });

  test.skipIf(!hasPostgres)('nodes reach each other on ports that demand a header', async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.dispose());
    const tls = ['listeners.ssl.1 = 0', ...selfSigned().lines('ssl_options')];
    const owner = await withAnn(tls, { store: postgres.url(), nodeName: 'owner' });
    const other = await brokerWith(['proxy_protocol = true'], { store: postgres.url(), nodeName: 'other' });
    await connectTo(await proxyTo(other.server.port, text('192.0.2.7')), 'ann');
    expect(await other.api().get('/connections')).toMatchObject([{ node: 'owner', peer_host: '192.0.2.7' }]);
    expect(await owner.api().get('/nodes')).toMatchObject([{ running: true }, { running: true }]);
  });
});

test('management.path_prefix moves the API and the cookie, and leaves the metrics port alone', async () => {
  const { api, server, portOf } = await brokerWith(['management.path_prefix = /ops/mq/', 'prometheus.tcp.port = 0']);
  expect(await api().get('/whoami')).toMatchObject({ name: 'guest' });
  const get = (path: string, port = server.managementPort) =>
    fetch(`http://127.0.0.1:${port}${path}`, { redirect: 'manual', headers: { authorization: basic('guest') } });
  for (const path of ['/api/whoami', '/ops/mqx/api/whoami', '/ops']) expect((await get(path)).status).toBe(404);
  for (const path of ['/', '/ops/mq']) expect((await get(path)).headers.get('location')).toBe('/ops/mq/');
  expect((await get('/metrics', portOf('http/prometheus'))).status).toBe(200);
  const login = await api().send('POST', '/session', { username: 'guest', password: 'guest' });
  expect(login.headers.get('set-cookie')).toContain('Path=/ops/mq/');
  expect(() => configOf(['management.path_prefix = /a/../b'])).toThrow('a path such as /mq');
});

test('management.cors lets the listed origins call the API, but not borrow the session', async () => {
  const { api, http } = await brokerWith(['management.cors.allow_origins.1 = https://Tools.example.com:443/']);
  const [listed, other] = ['https://tools.example.com', 'https://other.example.com'];
  const asked = { 'access-control-request-headers': 'authorization, content-type, X-Leveret-Console' };
  const preflight = await http('').send('OPTIONS', '/vhosts/x', undefined, { origin: listed, ...asked });
  expect(Object.fromEntries(preflight.headers)).toMatchObject({
    'access-control-allow-origin': listed,
    'access-control-allow-credentials': 'true',
    'access-control-allow-headers': 'authorization,content-type',
    'access-control-allow-methods': expect.stringContaining('PUT'),
    'access-control-max-age': '1800',
  });
  const from = async (origin: string, method: string, path: string, user = 'guest') => {
    const { status, headers } = await api(user).send(method, path, undefined, {
      origin,
      'sec-fetch-site': 'cross-site',
    });
    return [status, headers.get('access-control-allow-origin')];
  };
  expect(await from(listed, 'PUT', '/vhosts/x')).toEqual([201, listed]);
  expect(await from(listed, 'GET', '/vhosts')).toEqual([200, listed]);
  expect(await from(listed, 'GET', '/vhosts', 'nobody')).toEqual([401, listed]);
  expect(await from(other, 'GET', '/vhosts')).toEqual([200, null]);
  expect(await from(other, 'PUT', '/vhosts/y')).toEqual([403, null]);
});

test('a renewed certificate is served from the next connection on, once its key has come too', async () => {
  const [live, renewed] = [selfSigned('/CN=first'), selfSigned('/CN=renewed')];
  const tls = [
    'listeners.ssl.1 = 0',
    'management.ssl.port = 0',
    ...live.lines('ssl_options'),
    ...live.lines('management.ssl'),
  ];
  const { portOf } = await brokerWith(tls);
  const nameAt = async (protocol: string) => {
    const socket = connectTls({ host: '127.0.0.1', port: portOf(protocol), ca: [live.cert, renewed.cert] });
    await once(socket, 'secureConnect');
    onTestFinished(() => void socket.destroy());
    return socket.getPeerCertificate().subject.CN;
  };
  copyFileSync(renewed.certFile, live.certFile);
  expect([await nameAt('amqp/ssl'), await nameAt('https')]).toEqual(['first', 'first']);
  copyFileSync(renewed.keyFile, live.keyFile);
  expect([await nameAt('amqp/ssl'), await nameAt('https')]).toEqual(['renewed', 'renewed']);
});
