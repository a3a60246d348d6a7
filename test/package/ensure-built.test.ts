import { chmodSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, run } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';

const INPUTS = {
  'package-lock.json': JSON.stringify({ packages: { '': {} } }),
  'package.json': '',
  'tsconfig.json': '',
  'src/index.ts': '',
  'bin/load-bundle.js': '',
  'scripts/bundle-command.js': '',
};

/** Gives what it asks of npm, in a clone that was built by `node` and has had one file changed since. */
async function npmCalls({ node = process.version, changed }: { node?: string; changed?: string }): Promise<string> {
  const cwd = folderWith({
    ...INPUTS,
    'dist/index.js': '',
    'node_modules/.leveret-built': node,
    'tools/npm': '#!/bin/sh\necho "$@"\n',
  });
  chmodSync(join(cwd, 'tools/npm'), 0o755);
  utimesSync(join(cwd, 'node_modules/.leveret-built'), 2, 2);
  for (const path of Object.keys(INPUTS)) utimesSync(join(cwd, path), 1, path === changed ? 3 : 1);
  const env = { PATH: join(cwd, 'tools') };
  return (await run(process.execPath, [join(ROOT, 'scripts/ensure-built.js')], { cwd, env })).stderr;
}

test('a build that is up to date is kept', async () => {
  expect(await npmCalls({})).toBe('');
});

test.each(Object.keys(INPUTS))('a change in %s leads to a new build', async (changed) => {
  expect(await npmCalls({ changed })).toBe('run build\n');
});

test('another release of Node leads to a new build', async () => {
  expect(await npmCalls({ node: 'v20.0.0' })).toBe('run build\n');
});
