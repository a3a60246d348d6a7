// Checks that each folder of src/ imports only from the rows below its own. Biome checks for cycles between files.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const ROWS = [
  ['cli', 'testing', 'index.ts'],
  ['server'],
  ['management', 'cluster'],
  ['services'],
  ['protocols', 'auth-backends', 'definitions'],
  ['broker'],
  ['queue', 'routing'],
  ['store'],
  ['model'],
  ['codec'],
  ['base'],
];

const RELATIVE_IMPORT = /(?:^(?:import|export)(?<typeOnly> type)?\b[^;']*|\bimport\(\s*)'(?<path>\.\.?\/[^']*)'/gm;

const partOf = (path) => path.split(sep)[0];
const rowOf = (part) => ROWS.findIndex((row) => row.includes(part));

/** They use nothing of Node's, and both ends of the API must agree on them. */
const SHARED_WITH_CONSOLE = ['exact-json.ts', 'path-segment.ts'].map((name) => join('base', name));

function objection(from, target, typeOnly) {
  const to = partOf(target);
  if (from === to) return undefined;
  if (from === 'console') {
    if (SHARED_WITH_CONSOLE.includes(target)) return undefined;
    return to === 'management' && typeOnly ? undefined : "the console shares only the HTTP API's types";
  }
  if (['management', 'protocols'].includes(from) && to === 'store') return 'it knows the store only through the broker';
  if (rowOf(from) === -1) return `${from} has no row`;
  return rowOf(to) > rowOf(from) ? undefined : `${to} is not below ${from}`;
}

const root = process.argv[2] ?? 'src';
const files = readdirSync(root, { recursive: true }).filter((path) => /\.tsx?$/.test(path));
for (const file of files) {
  for (const { groups } of readFileSync(join(root, file), 'utf8').matchAll(RELATIVE_IMPORT)) {
    const reason = objection(partOf(file), join(dirname(file), groups.path), groups.typeOnly !== undefined);
    if (reason === undefined) continue;
    console.error(`${join(root, file)} imports ${groups.path}: ${reason}`);
    process.exitCode = 1;
  }
}
console.log(`Checked the imports of ${files.length} files.`);
