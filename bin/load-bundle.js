// Loads the files of dist/bundle with the bytecode that the build has left for them, which Node 20's `require` cannot.
const { readFileSync, writeFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { Script } = require('node:vm');
const { crc32 } = require('node:zlib');

const CHECKSUM_BYTES = 4;
const FOLDER = join(__dirname, '../dist/bundle');
const requirePackage = createRequire(join(FOLDER, 'leveret.cjs'));
const modules = new Map();

/** V8 checks its own version and flags, but not Node's patches to it. Any other Node compiles the source. */
const bytecodePath = (name) => join(FOLDER, `${name}.${process.version}-${process.platform}-${process.arch}.bytecode`);

/** V8 compares only the source's length, so it would pass over a patch, and it crashes on damaged bytecode. */
const checksumOf = (source, bytecode) => crc32(bytecode, crc32(source));

function readBytecode(name, source) {
  try {
    const file = readFileSync(bytecodePath(name));
    const bytecode = file.subarray(0, -CHECKSUM_BYTES);
    return file.readUInt32BE(bytecode.length) === checksumOf(source, bytecode) ? bytecode : undefined;
  } catch {
    // The source does as well, only later.
    return undefined;
  }
}

function writeBytecode(name, bytecode) {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(checksumOf(readFileSync(join(FOLDER, name)), bytecode));
  writeFileSync(bytecodePath(name), Buffer.concat([bytecode, checksum]));
}

function compile(name) {
  const source = readFileSync(join(FOLDER, name));
  const wrapped = `(function (exports, require, __filename, __dirname) {${source}\n})`;
  // The bytecode keeps the name that stack traces show, so a full path would be that of the machine that built it.
  return new Script(wrapped, { filename: `leveret/dist/bundle/${name}`, cachedData: readBytecode(name, source) });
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

module.exports = { compile, load, writeBytecode };
