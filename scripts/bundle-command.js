// Makes `leveret` start sooner. Node takes a millisecond for each small module, and longer for ES modules, so tsc's
// dist/cli/leveret.js is replaced by a CommonJS bundle of the project's code, commander and pino.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'rolldown';

/** A module that finds files from its own place goes on finding them from where tsc has put it. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, id) {
    const place = relative('src/bundle', id).replaceAll('\\', '/');
    return code.replaceAll('import.meta.url', `new URL(${JSON.stringify(place)}, import.meta.url)`);
  },
};

const isPackage = (id) => /^[@\w][^:]/.test(id);
const isExternal = (id, importer = '') => isPackage(id) && !['commander', 'pino'].includes(id) && !packageOf(importer);
const packageOf = (path) => /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(relative('.', path))?.[0];

function licenceOf(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder}\n\n${readFileSync(join(folder, file), 'utf8')}`;
}

const { output } = await build({
  input: './src/cli/leveret.ts',
  platform: 'node',
  external: isExternal,
  plugins: [keepPlaces],
  output: {
    dir: 'dist/bundle',
    cleanDir: true,
    format: 'cjs',
    strict: true,
    dynamicImportInCjs: false,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name].cjs',
  },
});
const packages = new Set(output.flatMap(({ moduleIds }) => moduleIds.flatMap((id) => packageOf(id) ?? [])));
writeFileSync('dist/bundle/LICENSES.txt', [...packages].map(licenceOf).join('\n\n'));
writeFileSync(
  'dist/cli/leveret.js',
  "import { createRequire } from 'node:module';\ncreateRequire(import.meta.url)('../bundle/leveret.cjs');\n",
);
