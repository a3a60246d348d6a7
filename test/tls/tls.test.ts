import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { connect, credentials } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { LEVERETCTL, output } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';

describe.skipIf(spawnSync('openssl', ['version']).status !== 0)('TLS (needs openssl)', () => {
  let folder: string;
  const file = (name: string) => join(folder, name);
  const identity = (name: string) => ({
    cert: readFileSync(file(`${name}.pem`)),
    key: readFileSync(file(`${name}.key`)),
  });
  const trust = () => ({ ca: readFileSync(file('ca.pem')) });

  function issue(name: string, options: string) {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /O=Shop/CN=${name}`;
    const args = `${request} -keyout ${name}.key -out ${name}.pem -addext subjectAltName=IP:127.0.0.1 ${options}`;
    execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe' });
  }

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'leveret-tls-'));
    for (const name of ['ca', 'stranger']) issue(name, '-nodes');
    for (const name of ['server', 'renewed', 'billing']) issue(name, '-nodes -CA ca.pem -CAkey ca.key');
    issue('middle', '-nodes -CA ca.pem -CAkey ca.key');
    issue('deep', '-nodes -CA middle.pem -CAkey middle.key');
    writeFileSync(file('deep.pem'), Buffer.concat([identity('deep').cert, identity('middle').cert]));
    issue('locked', '-passout pass:secret -CA ca.pem -CAkey ca.key');
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  async function serve(lines: string[], [cert, key] = [file('server.pem'), file('server.key')]) {
    const files = (prefix: string) => [`${prefix}.certfile = ${cert}`, `${prefix}.keyfile = ${key}`];
    const config = ['listeners.ssl.default = 0', ...files('ssl_options'), ...files('management.ssl'), ...lines];
    const broker = await BrokerProcess.start({ args: ['--config', fileWith(config.join('\n'))] });
    onTestFinished(() => broker.dispose());
    const portOf = (protocol: string) => broker.portOf(protocol);
    return { broker, portOf, url: `amqps://guest:guest@127.0.0.1:${portOf('amqp/ssl')}` };
  }

  const verifyPeers = () => ['ssl_options.verify = verify_peer', `ssl_options.cacertfile = ${file('ca.pem')}`];

  async function serverName(port: number, options = {}) {
    const socket = connectTls({ host: '127.0.0.1', port, ...trust(), ...options });
    await once(socket, 'secureConnect');
    const name = socket.getPeerCertificate().subject.CN;
    socket.destroy();
    return name;
  }

  test('a message passes over TLS, after a client that spoke no TLS was dropped', async () => {
    const { broker, url } = await serve(['ssl_options.password = secret'], [file('locked.pem'), file('locked.key')]);
    expect(broker.output.join()).toContain('started TLS (SSL) listener on 127.0.0.1:');
    await expect(connect(url.replace('amqps', 'amqp'))).rejects.toThrow();

    const connection = await connect(url, trust());
    const channel = await connection.createChannel();
    const body = Buffer.alloc(300_000, 'tls');
    await channel.assertQueue('q');
    channel.sendToQueue('q', body);
    expect(body.equals(((await channel.get('q')) as { content: Buffer }).content)).toBe(true);
    await connection.close();
  });

  test('the health check names the certificates that expire within a time', async () => {
    const { broker } = await serve(verifyPeers());
    const check = (days: string) =>
      output(process.execPath, [
        LEVERETCTL,
        '--data-dir',
        broker.dataDir,
        'check_certificate_expiration',
        '--unit',
        'days',
        '--within',
        days,
      ]);
    await check('29');
    await expect(check('31')).rejects.toThrow(/CN=server in ssl_options\.certfile.*CN=ca in ssl_options\.cacertfile/);
  });

  test("a connection shows its TLS version and the client's certificate", async () => {
    const { broker, url } = await serve(verifyPeers());
    const connection = await connect(url, { ...trust(), ...identity('billing') });
    const columns = ['ssl_protocol', 'peer_cert_subject', 'peer_cert_issuer'];
    const listed = await output(process.execPath, [
      LEVERETCTL,
      '--data-dir',
      broker.dataDir,
      '-s',
      'list_connections',
      ...columns,
    ]);
    expect(listed).toBe('tlsv1.3\tCN=billing,O=Shop\tCN=ca,O=Shop\n');
    await connection.close();
  });

  test('EXTERNAL logs in by the name in a certificate that the authority vouches for', async () => {
    const { url, broker } = await serve([
      ...verifyPeers(),
      'auth_mechanisms.1 = EXTERNAL',
      'ssl_cert_login_from = common_name',
      'default_user = billing',
    ]);
    const external = (options: object) => connect(url, { ...trust(), ...options, credentials: credentials.external() });
    for (const refused of [{}, identity('stranger'), identity('server')])
      await expect(external(refused)).rejects.toThrow();

    const connection = await external(identity('billing'));
    const columns = ['list_connections', 'user', 'ssl', 'auth_mechanism'];
    const listed = await output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', ...columns]);
    expect(listed).toBe('billing\ttrue\tEXTERNAL\n');
    await connection.close();
  });

  test('where a certificate is optional, a bad one is still refused', async () => {
    const { url } = await serve([...verifyPeers(), 'ssl_options.fail_if_no_peer_cert = false']);
    await (await connect(url, trust())).close();
    await expect(connect(url, { ...trust(), ...identity('stranger') })).rejects.toThrow();
  });

  test('only the listed versions are spoken', async () => {
    const { portOf } = await serve(['ssl_options.versions.1 = tlsv1.3']);
    expect(await serverName(portOf('amqp/ssl'))).toBe('server');
    await expect(serverName(portOf('amqp/ssl'), { maxVersion: 'TLSv1.2' })).rejects.toThrow(/version/);
  });

  test('SIGHUP takes new certificates for AMQP and HTTP, keeps connections, and survives a broken file', async () => {
    const live = folderWith();
    const [cert, key] = [join(live, 'cert.pem'), join(live, 'key.pem')];
    const install = (name: string) => {
      copyFileSync(file(`${name}.pem`), cert);
      copyFileSync(file(`${name}.key`), key);
    };
    install('server');
    const { broker, portOf, url } = await serve(['management.ssl.port = 0'], [cert, key]);
    const names = () => Promise.all([serverName(portOf('amqp/ssl')), serverName(portOf('https'))]);
    const hangUp = async (logged: string) => {
      broker.signal('SIGHUP');
      await vi.waitFor(() => expect(broker.output.join()).toContain(logged), 30_000);
    };
    const connection = await connect(url, trust());

    writeFileSync(key, 'half a file');
    await hangUp(`${key} holds no private key`);
    expect(await names()).toEqual(['server', 'server']);

    install('renewed');
    await hangUp('Reloaded');
    expect(await names()).toEqual(['renewed', 'renewed']);
    await connection.createChannel();
    await connection.close();

    const remote = [LEVERETCTL, '--url', `https://127.0.0.1:${portOf('https')}`, 'ping'];
    expect(await output(process.execPath, remote, { env: { NODE_EXTRA_CA_CERTS: file('ca.pem') } })).toContain(
      'succeeded',
    );
  });

  test('only the listed cipher suites are spoken, in any version', async () => {
    const suites = ['ECDH-ECDSA-AES256-GCM-SHA384', 'ECDHE-ECDSA-AES256-GCM-SHA384'];
    const port = (await serve(suites.map((name, n) => `ssl_options.ciphers.${n} = ${name}`))).portOf('amqp/ssl');
    expect(await serverName(port)).toBe('server');
    await expect(serverName(port, { minVersion: 'TLSv1.3' })).rejects.toThrow();
    await expect(serverName(port, { ciphers: 'ECDHE-ECDSA-AES128-GCM-SHA256' })).rejects.toThrow();
  });

  test('a revoked certificate is refused from the moment that its list is in the folder', async () => {
    const lists = folderWith();
    writeFileSync(file('index.txt'), '');
    writeFileSync(
      file('ca.cnf'),
      '[ca]\ndefault_ca=own\n[own]\ndatabase=index.txt\ndefault_md=sha256\ndefault_crl_days=1',
    );
    const openssl = (args: string) => execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe' });
    const authority = 'ca -config ca.cnf -cert ca.pem -keyfile ca.key';
    openssl(`${authority} -gencrl -out ${lists}/ca.r0`);
    const sources = ['ssl_options.crl_sources.1 = dir', `ssl_options.crl_sources.1.path = ${lists}`];
    const { url } = await serve([...verifyPeers(), 'ssl_options.crl_check = true', ...sources]);
    const logIn = async (name: string) => (await connect(url, { ...trust(), ...identity(name) })).close();
    await logIn('billing');

    openssl(`${authority} -revoke billing.pem`);
    openssl(`${authority} -gencrl -out new.crl`);
    openssl(`crl -in new.crl -outform DER -out ${lists}/ca.r0`);
    await expect(logIn('billing')).rejects.toThrow();
    await logIn('renewed');
  });

  test.each([
    [0, 'rejected'],
    [1, 'fulfilled'],
  ])('with a depth of %i, a login through one intermediate authority is %s', async (depth, status) => {
    const external = ['auth_mechanisms.1 = EXTERNAL', 'ssl_cert_login_from = common_name', 'default_user = deep'];
    const { url } = await serve([...verifyPeers(), ...external, `ssl_options.depth = ${depth}`]);
    const login = connect(url, { ...trust(), ...identity('deep'), credentials: credentials.external() });
    expect(await Promise.allSettled([login.then((connection) => connection.close())])).toMatchObject([{ status }]);
  });

  test('the management listener and the metrics take TLS, and no plain port opens', async () => {
    const files = (prefix: string) => [
      `${prefix}.certfile = ${file('renewed.pem')}`,
      `${prefix}.keyfile = ${file('renewed.key')}`,
    ];
    const { broker, portOf } = await serve([
      'listeners.tcp = none',
      'management.listener.ssl = true',
      'prometheus.ssl.port = 0',
      ...['management.listener.ssl_opts', 'prometheus.ssl'].flatMap(files),
    ]);
    const protocols = broker.output.flatMap((line) => JSON.parse(line).protocol ?? []);
    expect(protocols).toEqual(['amqp/ssl', 'https', 'https/prometheus']);
    expect(await serverName(portOf('https'))).toBe('renewed');
    const request = get(`https://127.0.0.1:${portOf('https/prometheus')}/metrics`, { ...trust(), agent: false });
    expect((await once(request, 'response'))[0].resume().statusCode).toBe(200);
  });

  test('definitions come over https, but only from a server that is trusted and has them', async () => {
    const server = createServer(identity('server'), ({ url }, response) => {
      response
        .writeHead(url === '/definitions' ? 200 : 404)
        .end('{"users": [{"name": "app", "password": "x", "tags": []}]}');
    });
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const from = (path: string) =>
      `definitions.https.url = https://127.0.0.1:${(server.address() as { port: number }).port}${path}`;
    const trusted = `definitions.tls.cacertfile = ${file('ca.pem')}`;
    await expect(serve([from('/definitions')])).rejects.toThrow(/definitions\.https\.url.*certificate/);
    await expect(serve([from('/other?token=hunter2'), trusted])).rejects.toThrow(/\/other\): .* status 404/);
    const { broker } = await serve([from('/definitions'), trusted, 'definitions.import_backend = https']);
    expect(await output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', 'list_users'])).toBe(
      'app\t[]\n',
    );
  });

  test.each([
    ['ssl_options.fail_if_no_peer_cert = true', 'fail_if_no_peer_cert needs ssl_options.verify'],
    ['ssl_options.crl_check = peer', 'crl_check needs ssl_options.verify'],
    ['ssl_options.ciphers.1 = ECDHE-RSA-AES255', 'ECDHE-RSA-AES255 of ssl_options.ciphers'],
    ['ssl_options.ciphers.1 = TLS_AES_256_GCM_SHA384\nssl_options.versions.1 = tlsv1.2', 'ciphers has no suite'],
  ])('%j stops the start', async (line, message) => {
    await expect(serve([line])).rejects.toThrow(message);
  });

  test('files that cannot work stop the start and are named', async () => {
    await expect(serve([], [file('server.pem'), file('billing.key')])).rejects.toThrow(/cannot use .*server\.pem with/);
    await expect(serve([], [file('none.pem'), file('server.key')])).rejects.toThrow(/cannot read .*none\.pem/);
    await expect(serve([...verifyPeers(), 'ssl_options.crl_check = true'])).rejects.toThrow('crl_check needs a folder');
    await expect(serve(['ssl_options.verify = verify_peer'])).rejects.toThrow('needs ssl_options.cacertfile');
  });
});
