import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { output, ROOT } from '../support/commands.ts';
import { folderWith } from '../support/folders.ts';
import { LOOPBACK, serveWith } from '../support/scratch.ts';

/** Jenkins names the workspace of the branch fix/orders like the second. */
const FOLDER_NAMES = ['C# and Node', 'fix%2Forders'];

function installedIn(name: string): string {
  const folder = join(folderWith(), name);
  // Node follows links, so whatever has to see the odd path is copied.
  for (const path of ['bin', 'dist', 'package.json', 'node_modules/lmdb']) {
    cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  }
  for (const dependency of readdirSync(join(ROOT, 'node_modules')).filter((other) => other !== 'lmdb')) {
    symlinkSync(join(ROOT, 'node_modules', dependency), join(folder, 'node_modules', dependency));
  }
  return folder;
}

test.each(FOLDER_NAMES)('the command and an embedded broker open their stores when installed in %s', async (name) => {
  const cwd = installedIn(name);
  const env = { ...LOOPBACK, XDG_DATA_HOME: folderWith() };
  const { port } = await serveWith(process.execPath, ['bin/leveret.js', 'serve'], { cwd, env });
  expect(port).toBeGreaterThan(0);

  const program = `import { startBroker } from 'leveret';
    const broker = await startBroker({ port: 0, dataDir: 'data' });
    await broker.close();`;
  await output(process.execPath, ['--input-type=module', '-e', program], { cwd });
  expect(readdirSync(join(cwd, 'data'))).toContain('data.mdb');
});
