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
const STRING = /(?:~[bs]?)?"([^"\\]*(?:\\.[^"\\]*)*)"/sy;
const QUOTED_ATOM = /'([^'\\]*(?:\\.[^'\\]*)*)'/sy;
const ATOM = /[a-z][\w@]*/y;
const CHARACTER = /\$(\\(?:[0-7]{1,3}|x[\da-fA-F]{2}|.)|[^\\])/suy;
const RADIX_INTEGER = /(\d{1,2})#([\da-z]+)/iy;
const NUMBER = /[+-]?\d[\d_]*(?:\.\d+(?:e[+-]?\d+)?)?/iy;
const ESCAPE = /\\(?:([0-7]{1,3})|x([\da-fA-F]{2})|x\{((?:10|[\da-fA-F])?[\da-fA-F]{1,4})\}|(.))/gs;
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
  return text.replace(ESCAPE, (_escape, octal, byte, codePoint, char) =>
    char === undefined
      ? String.fromCodePoint(Number(octal ? `0o${octal}` : `0x${byte ?? codePoint}`))
      : (ESCAPES[char] ?? char),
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
    // Erlang's files may name a function, as `fun module:name/1`. It is read as an atom, for the caller to judge.
    const atom = this.take(/fun \w+:\w+\/\d+/y)?.[0] ?? this.take(ATOM)?.[0] ?? this.take(QUOTED_ATOM)?.[1];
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
    const character = this.take(CHARACTER)?.[1];
    if (character !== undefined) return unescaped(character).codePointAt(0);
    const [, radix, digits] = this.take(RADIX_INTEGER) ?? [];
    const text = digits ?? this.take(NUMBER)?.[0].replaceAll('_', '');
    if (text === undefined) return undefined;
    const value = digits === undefined ? Number(text) : integerInRadix(digits, Number(radix));
    return Number.isFinite(value) ? value : this.fail('a number that is valid and within range');
  }
}

/** `parseInt` alone would stop at a digit that the radix lacks. */
function integerInRadix(digits: string, radix: number): number {
  const isValid = radix >= 2 && [...digits].every((digit) => Number.parseInt(digit, 36) < radix);
  return isValid ? Number.parseInt(digits, radix) : Number.NaN;
}

/** The one term of a file such as `advanced.config`. A file without any gives an empty list. */
export function parseTermFile(text: string): Term {
  const reader = new TermReader(text);
  if (reader.take(/$/y)) return [];
  const term = reader.term();
  return reader.take(/\./y) && reader.take(/$/y) ? term : reader.fail('a final "." and nothing after it');
}

/** A term that is the value of a setting, where the final "." may be left off. */
export function parseTerm(text: string): Term {
  const reader = new TermReader(text);
  const term = reader.term();
  reader.take(/\./y);
  return reader.take(/$/y) ? term : reader.fail('nothing after the term');
}

const quoted = (text: string, quote: string): string =>
  quote + text.replaceAll('\\', '\\\\').replaceAll(quote, `\\${quote}`) + quote;

/** `parseTerm` reads the result as the same term. */
export function formatTerm(term: Term): string {
  if (typeof term === 'string') return quoted(term, '"');
  // Erlang wants a fraction before an exponent.
  if (typeof term === 'number') return String(term).replace(/^(-?\d)e/, '$1.0e');
  if (isAtom(term)) return /^[a-z][\w@]*$/.test(term.atom) ? term.atom : quoted(term.atom, "'");
  return isTuple(term) ? `{${term.tuple.map(formatTerm).join(',')}}` : `[${term.map(formatTerm).join(',')}]`;
}
