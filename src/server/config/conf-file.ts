import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { decodeFile } from '../../base/text.ts';
import { attempt, OperatorError } from '../operator-error.ts';

export interface ConfEntry {
  readonly key: string;
  readonly text: string;
  /** The file and the line. */
  readonly place: string;
  /** The key of a list that starts anew with this entry. Erlang's terms give a list as a whole. */
  readonly replacesList?: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const MAX_FILE_BYTES = 1024 * 1024;
const NOT_UTF8 = 'this is not UTF-8; save the file in that encoding';

const ASSIGNMENT = /^([\w.@\\/$-]+)\s*=\s*(.*)$/;
const INCLUDE = /^include\s+([^\s=#][^#]*)/;
const QUOTED = /^(['"])(.*?)\1\s*(?:#.*)?$/;
const REFERENCE = /\$\((?:<([^()]+)|([\w.]+))\)/g;
/** On a line of its own, it ends the value that it began. */
const FENCE = "'''";

/** Without a BOM, and with `\n` at the end of each line. */
export function readTextFile(path: string, shownAs = path): string {
  const bytes = attempt(`read ${shownAs}`, () => {
    if (statSync(path).size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    return readFileSync(path);
  });
  const text = decodeFile(bytes, false);
  if (text.includes('\0')) throw new OperatorError(`${shownAs}:1: ${NOT_UTF8}`);
  return text.replace(/\r\n?/g, '\n');
}

/** In the order of their names. The last part of `pattern` may have one `*`. */
export function filesMatching(pattern: string): string[] {
  const [start = '', end] = basename(pattern).toLowerCase().split('*');
  if (end === undefined) return [pattern];
  const folder = dirname(pattern);
  return attempt(`read ${folder}`, () => readdirSync(folder))
    .filter((name) => name.toLowerCase().startsWith(start) && name.toLowerCase().endsWith(end))
    .sort()
    .map((name) => join(folder, name));
}

/** Reads the syntax of `rabbitmq.conf`. No refusal quotes a line back, since it may hold a password. */
export function readConfFile(path: string, environment: Environment, visited = new Set<string>()): ConfEntry[] {
  if (visited.has(resolve(path))) throw new OperatorError(`${path} is included more than once`);
  visited.add(resolve(path));
  const entries: ConfEntry[] = [];
  const values = new Map<string, string>();
  const lines = readTextFile(path).split('\n').entries();
  for (const [index, untrimmed] of lines) {
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) continue;
    const place = `${path}:${index + 1}`;
    const included = INCLUDE.exec(line)?.[1]?.trim();
    if (included) {
      const files = filesMatching(resolve(dirname(path), included));
      for (const entry of files.flatMap((file) => readConfFile(file, environment, visited))) entries.push(entry);
      continue;
    }
    const [, key, rest] = ASSIGNMENT.exec(line) ?? [];
    if (key === undefined || rest === undefined) throw new OperatorError(`${place}: ${whyUnreadable(line)}`);

    const literal = rest === FENCE ? fenced(lines, place) : (QUOTED.exec(rest)?.[2] ?? rest.replace(/#.*/, '').trim());
    if (literal.includes('\ufffd')) throw new OperatorError(`${place}: ${NOT_UTF8}`);
    const text = literal.replace(REFERENCE, (_reference, file: string | undefined, name: string) => {
      if (file) return readTextFile(resolve(dirname(path), file.trim()), `${file} (${place})`).trim();
      const replacement = environment[name] ?? values.get(name);
      if (typeof replacement !== 'string') throw new OperatorError(`${place}: the environment has no variable ${name}`);
      return replacement;
    });
    if (text.length > MAX_FILE_BYTES) throw new OperatorError(`${place}: the value is longer than a file may be`);
    values.set(key, text);
    entries.push({ key, text, place });
  }
  return entries;
}

/** Takes the lines up to the closing fence. */
function fenced(lines: Iterable<[number, string]>, place: string): string {
  const inside: string[] = [];
  for (const [, line] of lines) {
    if (line.trim() === FENCE) return inside.join('\n').trim();
    inside.push(line);
  }
  throw new OperatorError(`${place}: no line with ${FENCE} ends this value`);
}

function whyUnreadable(line: string): string {
  if (line.includes('\ufffd')) return NOT_UTF8;
  if (/^[[{%]/.test(line))
    return 'expected "key = value"; there are no sections, and a file in the Erlang-term format must end in .config';
  return 'expected "key = value"';
}
