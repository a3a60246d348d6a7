import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig, type Plugin, type TestProjectInlineConfiguration } from 'vitest/config';

const FILES = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name}`);

function projectOf(file: string): string {
  const source = readFileSync(file, 'utf8');
  // Such a file installs the package, measures its process's memory or replaces a module.
  if (/^test\/(package|limits)\//.test(file) || source.includes('vi.mock(')) return 'alone';
  // Playwright turns on Node's async hooks, which would slow every promise of the files that follow in its worker.
  return file.startsWith('test/console/') || source.includes('playwright-core') ? 'with-browser' : 'shared';
}

/**
 * Vitest reads each imported name through a getter on a dictionary, at every use, which costs the broker up to half its
 * speed. No module here exports a variable, so this makes them plain values. The last loop has V8 drop the dictionary.
 */
const PLAIN_EXPORTS = `
  for (const [name, value] of Object.entries(__vite_ssr_exports__)) {
    Object.defineProperty(__vite_ssr_exports__, name, { value });
  }
  for (const _ in Object.create(__vite_ssr_exports__));`;

const plainExports: Plugin = {
  name: 'plain-exports',
  enforce: 'post',
  transform: (code, id) => (id.endsWith('.ts') ? { code: code + PLAIN_EXPORTS, map: null } : undefined),
};

const project = (name: string, options = {}): TestProjectInlineConfiguration => ({
  plugins: [plainExports],
  test: {
    name,
    include: FILES.filter((file) => projectOf(file) === name),
    // These limits are there to end a test that hangs. Shorter ones would test the machine's speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    unstubEnvs: true,
    unstubGlobals: true,
    ...options,
  },
});

const SHARING_WORKERS = {
  // Loading the broker and warming it up again for each file would take longer than most files' tests.
  isolate: false,
  // These tests trust only their own certificates. With this set, each Node that they start parses all roots.
  env: { NODE_EXTRA_CA_CERTS: '' },
};

export default defineConfig({
  test: {
    // One more than two cores, since many tests wait for a disk, a lease or another process.
    maxWorkers: 3,
    // The projects start in the order of their names, so the slowest file, which installs the package, starts first.
    projects: [project('alone'), project('shared', SHARING_WORKERS), project('with-browser', SHARING_WORKERS)],
  },
});
