// Lets `npm start`, `npm test` and an install from git work on a fresh clone: installs and builds only what is missing
// or out of date. npm runs `prepare` twice for a git URL.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** It holds the release of Node that made the build, since the bytecode serves no other. */
const BUILD_STAMP = 'node_modules/.leveret-built';
const SETTINGS = ['package.json', 'package-lock.json', 'tsconfig.json'];

function npm(command) {
  // Its output goes to stderr, since stdout is the broker's log.
  const { status } = spawnSync(`npm ${command}`, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function isInstalled() {
  const { packages } = readJson('package-lock.json');
  const { dependencies, devDependencies } = packages[''];
  return Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
    const folder = `node_modules/${name}`;
    return existsSync(folder) && readJson(`${folder}/package.json`).version === packages[folder].version;
  });
}

function isBuilt() {
  if (!existsSync(BUILD_STAMP) || !existsSync('dist')) return false;
  if (readFileSync(BUILD_STAMP, 'utf8') !== process.version) return false;
  const builtAtMs = statSync(BUILD_STAMP).mtimeMs;
  const sources = ['src', 'bin', 'scripts'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((path) => join(folder, path)),
  );
  return [...sources, ...SETTINGS].every((path) => statSync(path).mtimeMs < builtAtMs);
}

if (!isInstalled()) npm('install --no-save --include=dev --ignore-scripts --no-audit --no-fund');
if (!isBuilt()) {
  npm('run build');
  writeFileSync(BUILD_STAMP, process.version);
}
