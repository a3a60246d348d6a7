import { once } from 'node:events';
import { chownSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BrokerProcess, type ProcessOptions } from '../support/broker-process.ts';
import { LEVERET, LEVERETCTL, output, run } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { serveWith } from '../support/scratch.ts';

async function serve(options?: ProcessOptions) {
  const broker = await BrokerProcess.start(options);
  onTestFinished(() => broker.dispose());
  return broker;
}

async function takenPort() {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return (server.address() as { port: number }).port;
}

/** Expects a start to fail, and gives its one line. */
async function refusal(...args: string[]) {
  const place = ['--host', '127.0.0.1', '--port', '0', '--management-port', '0', '--data-dir', folderWith()];
  const { code, stderr } = await run(process.execPath, [LEVERET, 'serve', ...place, ...args]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^leveret: .*\n$/);
  return stderr;
}

describe('a start that cannot succeed gives one line', () => {
  test.each(['--port', '--management-port'])('%s is in use', async (flag) => {
    const port = await takenPort();
    expect(await refusal(flag, String(port))).toContain(`127.0.0.1:${port}: address already in use`);
  });

  test('the folder cannot be made', async () => {
    const dataDir = join(fileWith(''), 'data');
    expect(await refusal('--data-dir', dataDir)).toContain(dataDir);
  });

  test('another broker holds the folder, and goes on answering leveretctl', async () => {
    const { dataDir } = await serve();
    expect(await refusal('--data-dir', dataDir)).toContain(dataDir);
    expect(await refusal('--data-dir', dataDir, '--in-memory')).toContain('another broker uses that folder');
    expect(await output(process.execPath, [LEVERETCTL, '--data-dir', dataDir, 'ping'])).toBe('Ping succeeded\n');
  });

  test('the file has a bad value', async () => {
    expect(await refusal('--config', fileWith('\nheartbeat = soon'))).toContain('rabbitmq.conf:2: heartbeat');
  });

  test('the definitions are invalid', async () => {
    const file = fileWith('{"queues": [{"name": "orders", "vhost": "nowhere"}]}', 'definitions.json');
    expect(await refusal('--definitions', file)).toMatch(/definitions\.json.*orders/);
  });
});

test.each(['SIGTERM', 'SIGINT'] as const)(
  '%s closes connections with 320, keeps the data and exits 0',
  async (signal) => {
    const broker = await serve();
    const connection = await connect(broker.url);
    const channel = await connection.createChannel();
    await channel.assertQueue('orders');
    channel.sendToQueue('orders', Buffer.from('unconfirmed'), { persistent: true });
    await channel.checkQueue('orders');

    const [[reason], exit] = await Promise.all([once(connection, 'close'), broker.stop(signal)]);
    expect(reason.code).toBe(320);
    expect(exit).toEqual({ code: 0, signal: null });

    await broker.start();
    const listed = await output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', 'list_queues']);
    expect(listed).toBe('orders\t1\n');
  },
);

test('the folder and its socket are private, also where the path is too long for a socket', async () => {
  const dataDir = join(folderWith(), 'x'.repeat(120));
  await serve({ dataDir });
  expect(statSync(dataDir).mode & 0o777).toBe(0o700);
  expect(statSync(join(dataDir, 'control.sock')).mode & 0o777).toBe(0o600);
  const pinged = await output(process.execPath, [LEVERETCTL, 'ping'], { env: { LEVERET_DATA_DIR: dataDir } });
  expect(pinged).toBe('Ping succeeded\n');
});

test('a key without effect is a warning in a JSON log that holds no password', async () => {
  const config = fileWith('collect_statistics_interval = 5000\ndefault_pass = hunter2\n');
  const broker = await serve({ args: ['--config', config] });
  await (await connect(broker.url.replace(':guest', ':hunter2'))).close();
  await broker.stop();
  expect(broker.output.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: 'warn', key: 'collect_statistics_interval', place: `${config}:1` }),
  );
  expect(broker.output.join()).not.toContain('hunter2');
});

describe('definitions at start-up', () => {
  const definitions = JSON.stringify({
    vhosts: [{ name: '/' }],
    users: [{ name: 'app', password: 'secret', tags: [] }],
    permissions: [{ user: 'app', vhost: '/', configure: '.*', write: '.*', read: '.*' }],
    queues: [{ name: 'orders', vhost: '/', durable: true }],
  });
  const users = (broker: BrokerProcess) =>
    output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', 'list_users']);

  test('are there for the first client, and their users take the place of guest', async () => {
    const config = fileWith(`load_definitions = ${fileWith(`\ufeff${definitions}\r\n`, 'definitions.json')}`);
    const broker = await serve({ args: ['--config', config] });
    const connection = await connect(broker.url.replace('guest:guest', 'app:secret'));
    await (await connection.createChannel()).checkQueue('orders');
    await connection.close();
    expect(await users(broker)).toBe('app\t[]\n');
  });

  test('with skip_if_unchanged, a deleted user stays deleted until the file changes', async () => {
    const file = fileWith(definitions, 'definitions.json');
    const config = fileWith(`load_definitions = ${file}\ndefinitions.skip_if_unchanged = true`);
    const broker = await serve({ args: ['--config', config] });
    await output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, 'delete_user', 'app']);
    writeFileSync(file, `${definitions}\r\n`);
    await broker.restart('SIGKILL');
    expect(await users(broker)).toBe('');
    writeFileSync(file, definitions.replace('orders', 'invoices'));
    await broker.restart();
    expect(await users(broker)).toBe('app\t[]\n');
  });

  test('may be a folder, and leave room for a default user that was named', async () => {
    const folder = folderWith({
      '1.json': definitions,
      '2.json': '{"users": [{"name": "second", "password": "x", "tags": []}]}',
      'notes.txt': 'not JSON',
    });
    const broker = await serve({ args: ['--definitions', folder], env: { RABBITMQ_DEFAULT_USER: 'admin' } });
    expect((await users(broker)).trim().split('\n').sort()).toEqual([
      'admin\t[administrator]',
      'app\t[]',
      'second\t[]',
    ]);
  });
});

test('compact gives back the space of purged messages and keeps the others', async () => {
  const broker = await serve();
  const connection = await connect(broker.url);
  const channel = await connection.createConfirmChannel();
  for (const queue of ['purged', 'kept']) await channel.assertQueue(queue);
  for (let count = 0; count < 1000; count++) channel.sendToQueue('purged', Buffer.alloc(8000), { persistent: true });
  channel.sendToQueue('kept', Buffer.from('x'), { persistent: true });
  await channel.waitForConfirms();
  await channel.purgeQueue('purged');
  await connection.close();

  const compact = () => run(process.execPath, [LEVERET, 'compact', '--data-dir', broker.dataDir]);
  expect(await compact()).toMatchObject({ code: 1, stderr: expect.stringContaining(broker.dataDir) });
  await broker.stop();
  const owner = process.getuid?.() || 999;
  chownSync(broker.dataDir, owner, -1);
  const [, before, after] = /from ([\d.]+) MiB to ([\d.]+) MiB/.exec((await compact()).stdout) ?? [];
  expect(Number(before)).toBeGreaterThan(7);
  expect(Number(after)).toBeLessThan(1);
  expect(statSync(join(broker.dataDir, 'data.mdb')).uid).toBe(owner);

  await broker.start();
  const listed = await output(process.execPath, [LEVERETCTL, '--data-dir', broker.dataDir, '-s', 'list_queues']);
  expect(listed.trim().split('\n').sort()).toEqual(['kept\t1', 'purged\t0']);
});

test('--help shows the flags, their variables and the keys of the file', async () => {
  const help = await output(process.execPath, [LEVERET, 'serve', '--help']);
  for (const name of ['--in-memory', 'LEVERET_DATA_DIR', 'RABBITMQ_DEFAULT_USER', 'ssl_options.certfile']) {
    expect(help).toContain(name);
  }
});

test('the file opens several AMQP ports and one for the metrics alone', async () => {
  const lines = ['listeners.tcp.1 = 0', 'listeners.tcp.2 = 127.0.0.1:0', 'prometheus.tcp.port = 0'];
  const args = ['serve', '--in-memory', '--host', '127.0.0.1', '--management-port', 'none'];
  const broker = await serveWith(process.execPath, [LEVERET, ...args, '--config', fileWith(lines.join('\n'))], {});
  const listeners = broker.lines.map((line) => JSON.parse(line)).filter(({ protocol }) => protocol);
  expect(listeners.map(({ protocol }) => protocol)).toEqual(['amqp', 'amqp', 'http/prometheus']);
  await (await connect(`amqp://127.0.0.1:${listeners[1].port}`)).close();
  const statusOf = async (path: string) => (await fetch(`http://127.0.0.1:${listeners[2].port}${path}`)).status;
  expect([await statusOf('/metrics'), await statusOf('/api/users')]).toEqual([200, 404]);
});

test('the metrics port can ask for a login, while the management port takes no password and sets headers', async () => {
  const config = fileWith(`prometheus.tcp.port = 0
    prometheus.authentication.enabled = true
    management.disable_basic_auth = true
    management.hsts.policy = max-age=60`);
  const broker = await serve({ args: ['--config', config] });
  const { port } = broker.output.map((line) => JSON.parse(line)).find(({ protocol }) => protocol === 'http/prometheus');
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const api = `http://127.0.0.1:${broker.managementPort}/api`;
  const answers = await Promise.all([
    fetch(`http://127.0.0.1:${port}/metrics`),
    fetch(`http://127.0.0.1:${port}/metrics`, { headers }),
    fetch(`${api}/whoami`, { headers }),
    fetch(`${api}/session`, { method: 'POST', body: '{"username": "guest", "password": "guest"}' }),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([401, 200, 401, 401]);
  expect(answers[2].headers.get('strict-transport-security')).toBe('max-age=60');
});
