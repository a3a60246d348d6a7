/** Reads the regular part of PCRE's syntax, which is what RabbitMQ's policies and permissions are written in. */

export type Anchor = 'start' | 'end' | 'wordBoundary' | 'noWordBoundary';

export interface Lookaround {
  readonly kind: 'lookaround';
  readonly ahead: boolean;
  readonly negated: boolean;
  readonly body: Expression;
}

export type Expression =
  | { readonly kind: 'character'; readonly accepts: (code: number) => boolean }
  | { readonly kind: 'sequence' | 'choice'; readonly parts: readonly Expression[] }
  | { readonly kind: 'repeat'; readonly body: Expression; readonly min: number; readonly max: number }
  | { readonly kind: 'anchor'; readonly anchor: Anchor }
  | Lookaround;

const MAX_NESTING = 50;

const ANCHORS = new Map<string, Anchor>([
  ['^', 'start'],
  ['\\A', 'start'],
  ['$', 'end'],
  ['\\z', 'end'],
  ['\\Z', 'end'],
  ['\\b', 'wordBoundary'],
  ['\\B', 'noWordBoundary'],
]);

const POSIX_CLASSES = new Map([
  ['alnum', 'a-zA-Z0-9'],
  ['alpha', 'a-zA-Z'],
  ['ascii', '\\x00-\\x7f'],
  ['blank', ' \\t'],
  ['cntrl', '\\x00-\\x1f\\x7f'],
  ['digit', '0-9'],
  ['graph', '!-~'],
  ['lower', 'a-z'],
  ['print', ' -~'],
  ['punct', '!-/:-@\\[-`{-~'],
  ['space', '\\s'],
  ['upper', 'A-Z'],
  ['word', '\\w'],
  ['xdigit', '0-9a-fA-F'],
]);

const ANCHOR = /[$^]|\\[AzZbB]/y;
const QUANTIFIER = /[*+?]|\{(\d+)(,\d*)?\}/y;
const FLAGS = /\(\?([is]*)(?:-([is]+))?([:)])/y;
const GROUP = /\((?:\?(<?[=!])|\?P?<\w+>|(?![?*]))/y;
/** The escapes that mean the same in PCRE and in JavaScript. */
const ESCAPE = /\\(?:x[\da-fA-F]{2}|[dDwWsSfnrt]|[^a-zA-Z\d])/y;

export function parsePattern(source: string): Expression {
  const quoted = /\\Q(.*?)(?:\\E|$)|\\./gs;
  const unquoted = source.replace(quoted, (all, text?: string) => text?.replace(/\W/g, '\\$&') ?? all);
  return new Parser(unquoted).whole();
}

class Parser {
  private readonly source: string;
  private position = 0;
  private flags = '';

  constructor(source: string) {
    this.source = source;
  }

  whole(): Expression {
    const expression = this.choice(0);
    if (this.position < this.source.length) this.fail('unmatched )');
    return expression;
  }

  private choice(depth: number): Expression {
    if (depth > MAX_NESTING) this.fail(`more than ${MAX_NESTING} nested groups`);
    const parts = [this.sequence(depth)];
    while (this.take(/\|/y)) parts.push(this.sequence(depth));
    return { kind: 'choice', parts };
  }

  private sequence(depth: number): Expression {
    const parts: Expression[] = [];
    while (!'|)'.includes(this.source[this.position] ?? ')')) parts.push(this.repeated(this.atom(depth)));
    return { kind: 'sequence', parts };
  }

  private repeated(body: Expression): Expression {
    const quantifier = this.take(QUANTIFIER);
    if (!quantifier) return body;
    if (this.take(/\+/y)) this.fail('possessive quantifiers are not supported');
    this.take(/\?/y); // Lazy or greedy, the same texts match.
    const [symbol, from, to] = quantifier;
    if (from === undefined) {
      return { kind: 'repeat', body, min: symbol === '+' ? 1 : 0, max: symbol === '?' ? 1 : Infinity };
    }
    const min = Number(from);
    const max = to === ',' ? Infinity : Number(to?.slice(1) ?? from);
    if (max < min) this.fail('numbers out of order in {}');
    return { kind: 'repeat', body, min, max };
  }

  private atom(depth: number): Expression {
    const anchor = ANCHORS.get(this.take(ANCHOR)?.[0] ?? '');
    if (anchor) return { kind: 'anchor', anchor };
    if (this.take(QUANTIFIER)) this.fail('nothing to repeat');
    const next = this.source.charAt(this.position);
    if (next === '(') return this.group(depth);
    if (next === '[') return this.oneOf(this.characterClass());
    if (next === '\\') return this.oneOf(this.escape());
    this.position++;
    if (next === '.') return this.oneOf(this.flags.includes('s') ? '[^]' : '[^\\n]');
    const literal = next.charCodeAt(0);
    if (this.flags.includes('i')) return this.oneOf(`\\u${literal.toString(16).padStart(4, '0')}`);
    return { kind: 'character', accepts: (code): boolean => code === literal };
  }

  private group(depth: number): Expression {
    const outerFlags = this.flags;
    const flags = this.take(FLAGS);
    if (flags) {
      this.flags = [...new Set(outerFlags + flags[1])].filter((flag) => !flags[2]?.includes(flag)).join('');
      if (flags[3] === ')') return { kind: 'sequence', parts: [] };
    }
    const look = flags ? undefined : (this.take(GROUP) ?? this.fail('this kind of group is not supported'))[1];
    const body = this.choice(depth + 1);
    if (!this.take(/\)/y)) this.fail('missing )');
    this.flags = outerFlags;
    return look ? { kind: 'lookaround', ahead: !look.startsWith('<'), negated: look.endsWith('!'), body } : body;
  }

  /** Gives the class in JavaScript's syntax. */
  private characterClass(): string {
    let translated = this.take(/\[\^?/y)?.[0] ?? '';
    if (this.take(/\]/y)) translated += '\\]';
    while (!this.take(/\]/y)) {
      const posix = this.take(/\[:(\^?\w+):\]/y)?.[1];
      if (posix) translated += POSIX_CLASSES.get(posix) ?? this.fail(`unknown class [:${posix}:]`);
      else if (this.source[this.position] === '\\') translated += this.escape();
      else translated += this.take(/./sy)?.[0] ?? this.fail('missing ]');
    }
    return `${translated}]`;
  }

  private escape(): string {
    const known = this.take(ESCAPE);
    if (known) return known[0];
    const letter = this.source[this.position + 1];
    if (letter === undefined) this.fail('\\ at the end');
    return this.fail(/[1-9gk]/.test(letter) ? 'backreferences are not supported' : `\\${letter} is not supported`);
  }

  /** JavaScript's own engine judges single characters, where it has nothing to backtrack over. */
  private oneOf(characterClass: string): Expression {
    try {
      const native = new RegExp(characterClass, this.flags);
      return { kind: 'character', accepts: (code): boolean => native.test(String.fromCharCode(code)) };
    } catch {
      return this.fail('range out of order in []');
    }
  }

  private take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.position;
    const match = token.exec(this.source);
    if (match) this.position = token.lastIndex;
    return match;
  }

  private fail(cause: string): never {
    throw new SyntaxError(`${cause} at position ${this.position}`);
  }
}
