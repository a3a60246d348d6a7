import { readFileSync } from 'node:fs';
import { attempt, OperatorError } from '../operator-error.ts';

export interface ConfEntry {
  readonly key: string;
  readonly text: string;
  /** The file and the line. */
  readonly place: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const ASSIGNMENT = /^([\w.@\\/$-]+)\s*=\s*(.*)$/;
const QUOTED = /^(['"])(.*?)\1\s*(?:#.*)?$/;

/** Reads the syntax of `rabbitmq.conf`: `key = value`, `#` comments, quotes and `$(VARIABLE)`. */
export function readConfFile(path: string, environment: Environment): ConfEntry[] {
  const lines = attempt(`read ${path}`, () => readFileSync(path, 'utf8')).split(/\r\n?|\n/);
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
  if (/[\0\ufffd]/.test(line)) return NOT_UTF8;
  if (/^[[{%]/.test(line)) return 'expected "key = value"; sections and the Erlang-term format are not read';
  return 'expected "key = value"';
}

/** Compose files often set keys this way: `-rabbit consumer_timeout 60000 -rabbitmq_management load_definitions "/x"`. */
export function readErlangArguments(text: string, place: string): ConfEntry[] {
  const assignments = text.matchAll(/-rabbit(?:mq_management)?\s+(\w+)\s+(\S+)/g);
  return Array.from(assignments, ([, key = '', term = '']) => ({
    key: key === 'disk_free_limit' && /^\d+$/.test(term) ? 'disk_free_limit.absolute' : key,
    text: term === '[]' ? 'none' : term.replace(/^(?:<<)?\\?["']|\\?["'](?:>>)?$/g, ''),
    place,
  }));
}
