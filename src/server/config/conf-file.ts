import { readFileSync } from 'node:fs';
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

const ASSIGNMENT = /^([\w.@\\/$-]+)\s*=\s*(.*)$/;
const QUOTED = /^(['"])(.*?)\1\s*(?:#.*)?$/;

/** Without a BOM, and with `\n` at the end of each line. */
export function readTextFile(path: string, shownAs = path): string {
  const text = attempt(`read ${shownAs}`, () => readFileSync(path, 'utf8'));
  if (text.includes('\0')) throw new OperatorError(`${shownAs}:1: ${NOT_UTF8}`);
  return text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
}

/** Reads the syntax of `rabbitmq.conf`: `key = value`, `#` comments, quotes and `$(VARIABLE)`. */
export function readConfFile(path: string, environment: Environment): ConfEntry[] {
  const lines = readTextFile(path).split('\n');
  return lines.flatMap((untrimmed, index) => {
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) return [];
    const place = `${path}:${index + 1}`;
    const [, key, rest] = ASSIGNMENT.exec(line) ?? [];
    // The line is not quoted back, since it may hold a password.
    if (key === undefined || rest === undefined) throw new OperatorError(`${place}: ${whyUnreadable(line)}`);

    const literal = QUOTED.exec(rest)?.[2] ?? rest.replace(/#.*/, '').trim();
    if (literal.includes('\ufffd')) throw new OperatorError(`${place}: ${NOT_UTF8}`);
    const text = literal.replace(/\$\((\w+)\)/g, (_reference, name: string) => {
      const replacement = environment[name];
      if (replacement === undefined) throw new OperatorError(`${place}: the environment has no variable ${name}`);
      return replacement;
    });
    return [{ key, text, place }];
  });
}

const NOT_UTF8 = 'this is not UTF-8; save the file in that encoding';

function whyUnreadable(line: string): string {
  if (line.includes('\ufffd')) return NOT_UTF8;
  if (/^[[{%]/.test(line))
    return 'expected "key = value"; there are no sections, and a file in the Erlang-term format must end in .config';
  return 'expected "key = value"';
}
