/** Reads the Erlang terms that RabbitMQ's files and variables hold. Strings and binaries both become strings. */
export type Term = string | number | Atom | Tuple | Term[];
export type Atom = { readonly atom: string };
export type Tuple = { readonly tuple: Term[] };

export const isAtom = (term: Term | undefined): term is Atom => typeof term === 'object' && 'atom' in term;
export const isTuple = (term: Term | undefined): term is Tuple => typeof term === 'object' && 'tuple' in term;

/** The message quotes nothing of the text, which may hold a password. */
export class BadTerm extends Error {}

const MAX_DEPTH = 32;
const SPACE = /\s+|%.*/y;
const STRING = /"((?:[^"\\]|\\.)*)"/sy;
const QUOTED_ATOM = /'((?:[^'\\]|\\.)*)'/sy;
const ATOM = /[a-z][\w@]*/y;
const RADIX_INTEGER = /(\d+)#([\da-z]+)/iy;
const NUMBER = /[+-]?\d[\d_]*(?:\.\d+(?:e[+-]?\d+)?)?/iy;
const ESCAPES: Readonly<Record<string, string>> = {
  b: '\b',
  d: '\x7f',
  e: '\x1b',
  f: '\f',
  n: '\n',
  r: '\r',
  s: ' ',
  t: '\t',
  v: '\v',
};

function unescaped(text: string): string {
  return text.replace(/\\(?:([0-7]{1,3})|x([\da-fA-F]{2})|(.))/gs, (_escape, octal, hex, char) =>
    char === undefined ? String.fromCharCode(Number(octal ? `0o${octal}` : `0x${hex}`)) : (ESCAPES[char] ?? char),
  );
}

export class TermReader {
  offset = 0;
  private readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** Takes what the sticky `pattern` matches here, after spaces and comments. */
  take(pattern: RegExp): RegExpExecArray | undefined {
    while (this.match(SPACE));
    return this.match(pattern);
  }

  term(depth = 0): Term {
    if (depth > MAX_DEPTH) this.fail(`at most ${MAX_DEPTH} levels of nesting`);
    const inner = (): Term => this.term(depth + 1);
    if (this.take(/\[/y)) return this.sequence(inner, /\]/y, ']');
    if (this.take(/\{/y)) return { tuple: this.sequence(inner, /\}/y, '}') };
    if (this.take(/#\{/y)) return this.sequence(() => this.association(inner), /\}/y, '}');
    if (this.take(/<</y)) return this.sequence(() => this.binarySegment(), />>/y, '>>').join('');
    const atom = this.take(ATOM)?.[0] ?? this.take(QUOTED_ATOM)?.[1];
    if (atom !== undefined) return { atom: unescaped(atom) };
    return this.string() ?? this.number() ?? this.fail('an Erlang term');
  }

  fail(expected: string): never {
    throw new BadTerm(`line ${this.text.slice(0, this.offset).split('\n').length}: expected ${expected}`);
  }

  private match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.offset;
    const match = pattern.exec(this.text) ?? undefined;
    if (match) this.offset = pattern.lastIndex;
    return match;
  }

  private sequence<T>(element: () => T, end: RegExp, shownEnd: string): T[] {
    if (this.take(end)) return [];
    const elements = [element()];
    while (this.take(/,/y)) elements.push(element());
    return this.take(end) ? elements : this.fail(`"," or "${shownEnd}"`);
  }

  /** A map is read as a list of pairs. */
  private association(inner: () => Term): Tuple {
    const key = inner();
    return this.take(/=>/y) ? { tuple: [key, inner()] } : this.fail('"=>"');
  }

  private binarySegment(): string {
    const segment = this.string() ?? String.fromCharCode(this.number() ?? this.fail('a string or a byte'));
    this.take(/\/utf8/y);
    return segment;
  }

  /** Strings that follow each other are one. */
  private string(): string | undefined {
    let text: string | undefined;
    for (let part = this.take(STRING); part; part = this.take(STRING)) text = (text ?? '') + unescaped(part[1] ?? '');
    return text;
  }

  private number(): number | undefined {
    const [, radix, digits] = this.take(RADIX_INTEGER) ?? [];
    if (digits !== undefined) return Number.parseInt(digits, Number(radix));
    const decimal = this.take(NUMBER)?.[0];
    return decimal === undefined ? undefined : Number(decimal.replaceAll('_', ''));
  }
}

/** The one term of a file such as `advanced.config`. A file without any gives an empty list. */
export function parseTermFile(text: string): Term {
  const reader = new TermReader(text);
  if (reader.take(/$/y)) return [];
  const term = reader.term();
  return reader.take(/\./y) && reader.take(/$/y) ? term : reader.fail('a final "." and nothing after it');
}
