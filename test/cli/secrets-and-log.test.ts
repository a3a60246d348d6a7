import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, constants, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LogOutput } from '../../src/cli/log-output.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { LEVERET, LEVERETCTL, run } from '../support/commands.ts';
import { fileWith, folderWith } from '../support/folders.ts';

const ctl = (dataDir: string, ...args: string[]) => run(process.execPath, [LEVERETCTL, '--data-dir', dataDir, ...args]);

function serve(stdout: number | 'pipe' | 'ignore', ...args: string[]) {
  const dataDir = folderWith();
  const place = ['--host', '127.0.0.1', '--port', '0', '--management-port', '0', '--data-dir', dataDir];
  const child = spawn(process.execPath, [LEVERET, 'serve', ...place, ...args], { stdio: ['ignore', stdout, 'ignore'] });
  const exit = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exit;
  });
  return { child, exit, dataDir };
}

async function portsOf(dataDir: string) {
  await ctl(dataDir, 'await_startup');
  const listed = (await ctl(dataDir, 'status')).stdout;
  const portOf = (protocol: string) => new RegExp(`port: (\\d+), protocol: ${protocol}\\b`).exec(listed)?.[1];
  return { amqp: portOf('amqp'), http: portOf('http') };
}

test('log_tail gives the last lines, also where the log itself goes nowhere', async () => {
  const { dataDir } = serve('ignore');
  await ctl(dataDir, 'await_startup');
  await ctl(dataDir, 'add_vhost', 'shop');
  expect(JSON.parse((await ctl(dataDir, 'log_tail', '-N', '1')).stdout)).toMatchObject({ msg: 'Vhost created' });
});

function namedPipe() {
  const path = join(folderWith(), 'log');
  execFileSync('mkfifo', [path]);
  const reader = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(reader));
  return { path, reader };
}

test('a log that cannot be written is counted in the metrics, and the broker serves and stops cleanly', async () => {
  const { child, exit, dataDir } = serve(openSync('/dev/full', 'w'));
  const { amqp, http } = await portsOf(dataDir);
  await (await connect(`amqp://127.0.0.1:${amqp}`)).close();
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const metrics = await (await fetch(`http://127.0.0.1:${http}/metrics`, { headers })).text();
  expect(metrics).toMatch(/^leveret_log_lines_dropped_total [1-9]/m);
  child.kill();
  expect(await exit).toEqual([0, null]);
});

test('a log that nobody reads does not freeze the broker', async () => {
  const { child, exit, dataDir } = serve(openSync(namedPipe().path, 'w'));
  const { amqp } = await portsOf(dataDir);
  for (let round = 0; round < 8; round++) {
    await Promise.all(Array.from({ length: 50 }, async () => (await connect(`amqp://127.0.0.1:${amqp}`)).close()));
  }
  child.kill();
  expect(await exit).toEqual([0, null]);
});

test('a reader that comes back gets whole lines in order, and each missing one was counted', async () => {
  const { path, reader } = namedPipe();
  const onRecovery = vi.fn();
  const output = new LogOutput(openSync(path, constants.O_WRONLY | constants.O_NONBLOCK), onRecovery);
  const lines = Array.from({ length: 200 }, (_, n) => `${String(n).padEnd(9999)}\n`);
  for (const line of lines) output.write(line);
  const kept = lines.slice(0, -output.droppedLines).join('');

  let received = '';
  const buffer = Buffer.alloc(2 ** 20);
  await vi.waitFor(() => {
    received += buffer.toString('utf8', 0, readSync(reader, buffer));
    expect(received.length).toBe(kept.length);
  }, 10_000);
  expect(received === kept).toBe(true);
  expect(onRecovery.mock.calls).toEqual([[output.droppedLines]]);
});

test("the store's password is not in the process title", async () => {
  const database = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void database.close());
  await once(database, 'listening');
  const { port } = database.address() as { port: number };
  const { child } = serve('ignore', `--store=postgres://app:hunter2@127.0.0.1:${port}/leveret`);
  await once(database, 'connection');
  const title = readFileSync(`/proc/${child.pid}/cmdline`, 'utf8');
  expect(title).toContain('leveret.js serve');
  expect(title).not.toContain('hunter2');
});

test('leveretctl keeps an export private, a CSV cell text, and its hands off a node of another name', async () => {
  const broker = await BrokerProcess.start();
  onTestFinished(() => broker.dispose());
  const { dataDir } = broker;
  const file = fileWith('x'.repeat(100_000), 'definitions.json');
  chmodSync(file, 0o644);
  await ctl(dataDir, 'add_vhost', '=1+1');
  await ctl(dataDir, 'export_definitions', file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(file, 'utf8')).users).toHaveLength(1);
  expect((await ctl(dataDir, 'list_vhosts', '--formatter', 'csv')).stdout).toContain(`"'=1+1"`);

  const unset = await run(process.execPath, [LEVERETCTL, 'ping'], { env: { LEVERET_MANAGEMENT_URL: '' } });
  expect(unset).toMatchObject({ code: 64, stderr: expect.stringContaining('LEVERET_MANAGEMENT_URL is empty') });
  const others = await Promise.all(['other', 'other@localhost'].map((name) => ctl(dataDir, '-n', name, 'stop_app')));
  expect(others).toMatchObject(Array(2).fill({ code: 64, stderr: expect.stringContaining('not other') }));
  const own = await Promise.all(
    ['rabbit', 'leveret@localhost'].map((name) => ctl(dataDir, '-n', name, 'check_running')),
  );
  expect(own).toMatchObject([{ code: 0 }, { code: 0 }]);
});
