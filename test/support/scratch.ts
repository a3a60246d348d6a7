import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { output, ROOT, type RunOptions } from './commands.ts';

export const SLOW_MS = 600_000;

/** The environment of a user's shell: without what npm and vitest add for the commands that they start. */
export const SHELL_ENVIRONMENT = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) =>
      /^(npm_|VITEST|NODE_ENV$)/.test(name) && !/registry|cache|proxy|cafile|userconfig/.test(name)
        ? [[name, undefined]]
        : [],
    ),
  ),
  PATH: process.env.PATH?.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

export const shell = (command: string, cwd: string) => output('sh', ['-c', command], { cwd, env: SHELL_ENVIRONMENT });

/** A git repository outside the checkout, with the files that the checkout has now and nothing built or installed. */
export async function freshClone(): Promise<string> {
  const clone = mkdtempSync(join(tmpdir(), 'leveret-clone-'));
  const files = (await shell('git ls-files -z --cached --others --exclude-standard', ROOT)).split('\0');
  for (const file of files.filter((name) => name !== '' && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(clone, file), { verbatimSymlinks: true });
  }
  await shell(
    'git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm copy',
    clone,
  );
  return clone;
}

export const LOOPBACK = { LEVERET_HOST: '127.0.0.1', LEVERET_PORT: '0', LEVERET_MANAGEMENT_PORT: '0' };

/** Starts a command that ends up running the broker, and waits for the ready line. */
export async function serveWith(command: string, args: string[], { cwd, env }: RunOptions) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...SHELL_ENVIRONMENT, ...env }, detached: true });
  const exit = once(child, 'close');
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-(child.pid as number), 'SIGKILL');
    await exit;
  });
  const lines: string[] = [];
  const ready = await new Promise<{ port: number; managementPort: number; pid: number }>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      createInterface(stream).on('line', (line) => {
        lines.push(line);
        if (line.includes('Server startup complete')) resolve(JSON.parse(line));
      });
    }
    exit.then(() => reject(new Error(`${command} ended before the broker was ready:\n${lines.join('\n')}`)), reject);
  });
  return { ...ready, child, exit, lines };
}
