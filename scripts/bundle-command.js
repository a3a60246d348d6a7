// Makes `leveret` start sooner. Node takes a millisecond for each small module, and longer for ES modules, so tsc's
// dist/cli/leveret.js is replaced by a CommonJS bundle of the project's own code.
import { writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { build } from 'rolldown';

/** A module that finds files from its own place goes on finding them from where tsc has put it. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, id) {
    const place = relative('src/bundle', id).replaceAll('\\', '/');
    return code.replaceAll('import.meta.url', `new URL(${JSON.stringify(place)}, import.meta.url)`);
  },
};

await build({
  input: 'src/cli/leveret.ts',
  platform: 'node',
  external: /^[@\w][^:]/,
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
writeFileSync(
  'dist/cli/leveret.js',
  "import { createRequire } from 'node:module';\ncreateRequire(import.meta.url)('../bundle/leveret.cjs');\n",
);
