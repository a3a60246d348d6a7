// Makes the commands start sooner. Node takes a millisecond for each small module, and longer for ES modules, so all the
// JavaScript that a start needs goes into a few CommonJS files, which are then compiled for bin/load-bundle.js.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { build } from 'rolldown';
import { compile, writeBytecode } from '../bin/load-bundle.js';

/** The last two find their native halves in the installed packages, so package.json pins their versions. */
const BUNDLED = [
  'commander',
  'pino',
  'zod',
  'hono',
  '@hono/node-server',
  'lru-cache',
  'jose',
  'oauth4webapi',
  'lmdb',
  'fs-native-extensions',
];

const pathOf = (id) => relative('.', id).replaceAll('\\', '/');
const specifierOf = (id) => pathOf(id).split('node_modules/').at(-1);
const packageOf = (id) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(pathOf(id))?.[0];
const isPackage = (id) => /^[@\w][^:]/.test(id);
const isExternal = (id, importer = '') =>
  isPackage(id) && !BUNDLED.some((name) => `${id}/`.startsWith(`${name}/`)) && !packageOf(importer);

/** A module that finds files from its own place goes on finding them from where tsc or npm has put it. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, id) {
    if (specifierOf(id).startsWith('lmdb/')) {
      return code.replace('fileURLToPath(import.meta.url)', "require.resolve('lmdb')");
    }
    const place = JSON.stringify(relative('src/bundle', id).replaceAll('\\', '/'));
    // The bundler follows a package's name only in a plain `require`.
    return code
      .replaceAll(/createRequire\(import\.meta\.url\)(?=\('\w)/g, 'require')
      .replaceAll('import.meta.url', `new URL(${place}, import.meta.url)`);
  },
};

const REPLACEMENTS = {
  // The store brings its own encoder, and this one loads a native addon.
  'msgpackr/node-index.js': 'export const Encoder = undefined;',
  // The log needs no worker thread.
  'pino/lib/transport.js': '',
  // The original takes 14 modules to find this file.
  'fs-native-extensions/binding.js': `
    const folder = require('node:path').dirname(require.resolve('fs-native-extensions'));
    const host = process.platform + '-' + process.arch;
    module.exports = require(folder + '/prebuilds/' + host + '/fs-native-extensions.node');`,
};
const replaceModules = { name: 'replace-modules', load: (id) => REPLACEMENTS[specifierOf(id)] };

function licenceOf(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder}\n\n${readFileSync(join(folder, file), 'utf8')}`;
}

/** Each command has files of its own, so that neither loads a part of the other. */
const optionsFor = (command) => ({
  input: `./src/cli/${command}.ts`,
  platform: 'node',
  external: isExternal,
  // ordered-binary has an `eval`, which sees only the names of its own module.
  checks: { eval: false },
  plugins: [keepPlaces, replaceModules],
  output: {
    dir: 'dist/bundle',
    format: 'cjs',
    strict: true,
    // One character beyond ASCII would make Node decode the whole file, into a string of twice the size.
    comments: false,
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
    dynamicImportInCjs: false,
    entryFileNames: '[name].cjs',
    chunkFileNames: `${command}-[name].cjs`,
  },
});

rmSync('dist/bundle', { recursive: true, force: true });
const builds = await Promise.all(['leveret', 'leveretctl'].map((command) => build(optionsFor(command))));
const output = builds.flatMap((each) => each.output);
const packages = new Set(output.flatMap(({ moduleIds }) => moduleIds.flatMap((id) => packageOf(id) ?? [])));
writeFileSync('dist/bundle/LICENSES.txt', [...packages].map(licenceOf).join('\n\n'));

for (const { fileName } of output) {
  // V8 would leave each function until its first call. The flag is put back, since the bytecode records the flags.
  setFlagsFromString('--no-lazy');
  const script = compile(fileName);
  setFlagsFromString('--lazy');
  writeBytecode(fileName, script.createCachedData());
}
