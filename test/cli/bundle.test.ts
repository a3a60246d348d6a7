import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { output, ROOT } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { LOOPBACK, serveWith } from '../support/scratch.ts';

function copyOfBuild(): string {
  const copy = folderWith();
  for (const path of ['bin', 'dist/bundle', 'package.json']) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  return copy;
}

test('the Node that made the build accepts its bytecode', async () => {
  const script = "require('./bin/load-bundle.js').compile('./leveret.cjs').cachedDataRejected";
  expect(await output(process.execPath, ['-p', `String(${script})`], { cwd: ROOT })).toBe('false\n');
});

test('nothing in the bundle names the folder that it was built in', () => {
  const bundle = join(ROOT, 'dist/bundle');
  expect(readdirSync(bundle).filter((name) => readFileSync(join(bundle, name)).includes(bundle))).toEqual([]);
});

test.each([
  ['missing, as for another Node', (path: string) => rmSync(path)],
  ['cut short', (path: string) => truncateSync(path, 1000)],
  ['empty', (path: string) => truncateSync(path, 0)],
  ['damaged', (path: string) => writeFileSync(path, readFileSync(path).fill(0, 100, 300))],
])('the broker serves when the bytecode is %s', async (_, spoil) => {
  const copy = copyOfBuild();
  const bundle = join(copy, 'dist/bundle');
  const files = readdirSync(bundle).filter((name) => name.endsWith('.bytecode'));
  expect(files).not.toEqual([]);
  for (const name of files) spoil(join(bundle, name));

  const env = { ...LOOPBACK, XDG_DATA_HOME: folderWith() };
  const { port } = await serveWith(process.execPath, ['bin/leveret.js', 'serve'], { cwd: copy, env });
  const connection = await connect(`amqp://127.0.0.1:${port}`);
  const channel = await connection.createChannel();
  expect(await channel.assertQueue('orders', { durable: true })).toMatchObject({ queue: 'orders' });
  await connection.close();
});

test('a patch to the bundle takes effect, though it keeps the length', async () => {
  const copy = copyOfBuild();
  const path = join(copy, 'dist/bundle/leveret.cjs');
  writeFileSync(path, readFileSync(path, 'utf8').replace('Print the version', 'Print the release'));
  expect(await output(process.execPath, ['bin/leveret.js', '--help'], { cwd: copy })).toContain('Print the release');
});
