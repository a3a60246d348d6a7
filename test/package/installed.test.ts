// The package as its users get it, in folders outside the checkout. Slow, and needs the registry.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { output, ROOT } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { freshClone, LOOPBACK, SHELL_ENVIRONMENT, SLOW_MS, serveWith, shell } from '../support/scratch.ts';

vi.setConfig({ testTimeout: SLOW_MS, hookTimeout: SLOW_MS });

let clone: string;
beforeAll(async () => {
  clone = await freshClone();
});
afterAll(() => rmSync(clone, { recursive: true }));

async function expectConsole(port: number) {
  const page = await (await fetch(`http://127.0.0.1:${port}/`)).text();
  const [, script] = /src="\.\/(assets\/[^"]+\.js)"/.exec(page) ?? [];
  expect((await fetch(`http://127.0.0.1:${port}/${script}`)).headers.get('content-type')).toContain('javascript');
}

async function expectCommandsToWork(cwd: string) {
  const env = { ...SHELL_ENVIRONMENT, ...LOOPBACK, XDG_DATA_HOME: folderWith() };
  const broker = await serveWith('npx', ['--no', 'leveret', 'serve'], { cwd, env });
  await expectConsole(broker.managementPort);
  expect(await output('npx', ['--no', 'leveretctl', 'status'], { cwd, env })).toContain(`OS PID: ${broker.pid}`);
}

test('npm start works on a fresh clone', async () => {
  const broker = await serveWith('npm', ['start'], { cwd: clone, env: { ...LOOPBACK, XDG_DATA_HOME: folderWith() } });
  await expectConsole(broker.managementPort);
});

test('installed from a git URL, the commands work', async () => {
  const app = folderWith({ 'package.json': '{}' });
  await shell(`npm install git+file://${clone}`, app);
  await expectCommandsToWork(app);
});

describe('installed from a tarball, with no install script run', () => {
  let app: string;
  beforeAll(async () => {
    app = mkdtempSync(join(tmpdir(), 'leveret-app-'));
    writeFileSync(join(app, 'package.json'), '{}');
    await shell(`npm pack --pack-destination ${app}`, clone);
    await shell('npm install --ignore-scripts ./leveret-*.tgz', app);
  });
  afterAll(() => rmSync(app, { recursive: true }));

  test('it holds built code, types and the console, and needs no amqplib', () => {
    const installed = join(app, 'node_modules/leveret');
    const allowed = ['LICENSE', 'README.md', 'bin', 'commonjs', 'dist', 'package.json'];
    expect(allowed).toEqual(expect.arrayContaining(readdirSync(installed)));
    const built = readdirSync(join(installed, 'dist'), { recursive: true, encoding: 'utf8' });
    expect(built).toEqual(expect.arrayContaining(['index.d.ts', 'console/index.html']));
    expect(built.filter((name) => /(?<!\.d)\.tsx?$|\.test\.|\.map$/.test(name))).toEqual([]);
    expect(readdirSync(join(app, 'node_modules'))).not.toContain('amqplib');
  });

  test('the commands work', () => expectCommandsToWork(app));

  describe('in an application', () => {
    beforeAll(async () => {
      cpSync(join(ROOT, 'test/package/app'), app, { recursive: true });
      await shell('npm install --ignore-scripts amqplib@2 jest@30 @types/node@20', app);
    });

    test.for([
      ['Jest as CommonJS, with fake timers', 'npx jest orders.jest.cjs --testMatch "**/*.jest.cjs"'],
      ['node:test, with fake timers', 'node --test orders.node.mjs'],
      ['a program that ends by itself after close()', 'node embedded.mjs'],
      ['TypeScript, as an ES module and as CommonJS', `${ROOT}node_modules/.bin/tsc`],
    ])('it works under %s', async ([, command]) => {
      await expect(shell(command, app)).resolves.toBeTypeOf('string');
    });
  });
});

test("the Dockerfile's prune and COPY steps give a tree that serves", async () => {
  const [build, final] = readFileSync(join(clone, 'docker/Dockerfile'), 'utf8')
    .split(/^FROM .*$/m)
    .slice(1);
  const [install, compile, ...laterSteps] = /^RUN (.*)/m.exec(build)?.[1].split(' && ') ?? [];
  // The tests above have installed and built this clone, and `prepare` does that only if they were left out.
  expect([install, compile]).toEqual(['npm ci --ignore-scripts', 'npm run build']);
  await shell(['npm run prepare', ...laterSteps].join(' && '), clone);

  const image = folderWith();
  for (const [, line] of final.matchAll(/^COPY (?:--from=build \/opt\/leveret\/)?(.*)/gm)) {
    const sources = line.split(' ');
    const target = sources.pop() as string;
    const path = target.startsWith('/') ? join(image, target) : join(image, 'opt/leveret', target);
    const folder = target.endsWith('/') ? path : join(path, '..');
    await shell(`mkdir -p ${folder} && cp -a ${sources.join(' ')} ${path}`, clone);
  }
  writeFileSync(join(image, 'etc/rabbitmq/conf.d/99-test.conf'), 'prometheus.tcp.port = 0');

  const instruction = (name: string): string[] =>
    JSON.parse(new RegExp(`^${name}.*?(\\[.*\\])`, 'm').exec(final)?.[1] ?? '');
  const env = {
    ...LOOPBACK,
    RABBITMQ_SYS_PREFIX: image,
    PATH: `${image}/opt/leveret/docker/bin:${SHELL_ENVIRONMENT.PATH}`,
  };
  const broker = await serveWith(join(image, instruction('ENTRYPOINT')[0]), instruction('CMD'), { cwd: image, env });
  await expectConsole(broker.managementPort);
  await output('env', instruction('HEALTHCHECK'), { env });
  expect(readdirSync(join(image, 'opt/leveret/node_modules'))).not.toContain('typescript');
});
