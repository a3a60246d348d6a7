// Loads the files of dist/bundle with the bytecode that the build has left for them, which Node 20's `require` cannot.
const { existsSync, readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { Script } = require('node:vm');

const FOLDER = join(__dirname, '../dist/bundle');
const requirePackage = createRequire(join(FOLDER, 'leveret.cjs'));
const modules = new Map();

/** V8 checks its own version and flags, but not Node's patches to it. Any other Node compiles the source. */
const bytecodePath = (name) => join(FOLDER, `${name}.${process.version}-${process.platform}-${process.arch}.bytecode`);

function compile(name) {
  const filename = join(FOLDER, name);
  const cachedData = existsSync(bytecodePath(name)) ? readFileSync(bytecodePath(name)) : undefined;
  const source = `(function (exports, require, __filename, __dirname) {${readFileSync(filename, 'utf8')}\n})`;
  return new Script(source, { filename, cachedData });
}

/** The `require` of the bundle's files, which name each other as ./name.cjs. */
function load(name) {
  if (!name.startsWith('./')) return requirePackage(name);
  if (!modules.has(name)) {
    const exports = {};
    modules.set(name, exports);
    try {
      compile(name).runInThisContext()(exports, load, join(FOLDER, name), FOLDER);
    } catch (error) {
      modules.delete(name);
      throw error;
    }
  }
  return modules.get(name);
}
load.resolve = requirePackage.resolve;

module.exports = { bytecodePath, compile, load };
