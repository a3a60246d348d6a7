import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

const FILES = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name}`);

/** Such a file installs the package, measures its process's memory or replaces a module. */
const needsOwnProcess = (file: string): boolean =>
  /^test\/(package|limits)\//.test(file) || readFileSync(file, 'utf8').includes('vi.mock(');

const COMMON = {
  testTimeout: 30_000,
  hookTimeout: 30_000,
  // The default of one second would make each wait for a condition a test of the machine's speed.
  expect: { poll: { timeout: 15_000, interval: 20 } },
  unstubEnvs: true,
  unstubGlobals: true,
};

export default defineConfig({
  test: {
    // One more than two cores, since many tests wait for a disk, a lease or another process.
    maxWorkers: 3,
    // The projects start in the order of their names, so the slowest file, which installs the package, starts first.
    projects: [
      { test: { ...COMMON, name: 'alone', include: FILES.filter(needsOwnProcess) } },
      {
        test: {
          ...COMMON,
          name: 'shared',
          include: FILES.filter((file) => !needsOwnProcess(file)),
          // Loading the broker and warming it up again for each file would take longer than most files' tests.
          isolate: false,
          // These tests trust only their own certificates. With this set, each Node that they start parses all roots.
          env: { NODE_EXTRA_CA_CERTS: '' },
        },
      },
    ],
  },
});
