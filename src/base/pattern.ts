/**
 * Users' regular expressions, in policies, permissions and filters. JavaScript's engine backtracks, so `(a+)+$` could
 * stop the broker for years, and RE2 has no lookahead. Here time is linear in the text whatever the pattern.
 */
import { Automaton, type Condition, type Instruction } from './pattern-automaton.ts';
import { type Anchor, type Expression, type Lookaround, parsePattern } from './pattern-syntax.ts';

export interface Pattern {
  readonly source: string;
  /** Whether the pattern matches anywhere in the text. */
  test(text: string): boolean;
}

const MAX_SOURCE_LENGTH = 16_384;
const MAX_LOOKAROUNDS = 32;
/** Counted repetition copies its body; this is how much all copies together may add. */
const MAX_COPIED_EXPRESSIONS = 2000;

const isWordAt = (text: string, position: number): boolean => /\w/.test(text.charAt(position));

const ANCHOR_CONDITIONS: Record<Anchor, Condition> = {
  start: (_text, position) => position === 0,
  end: (text, position) => position === text.length,
  wordBoundary: (text, position) => isWordAt(text, position - 1) !== isWordAt(text, position),
  noWordBoundary: (text, position) => isWordAt(text, position - 1) === isWordAt(text, position),
};

/** Gives the pattern that stands for this very text. */
export const escapePattern = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Throws a SyntaxError that names the cause. */
export function compilePattern(source: string): Pattern {
  if (source.length > MAX_SOURCE_LENGTH) throw new SyntaxError(`longer than ${MAX_SOURCE_LENGTH} characters`);
  const automaton = new Compiler().automaton(parsePattern(source), false);
  return { source, test: (text): boolean => automaton.scan(text) };
}

class Compiler {
  private readonly lookarounds = new Map<Lookaround, Condition>();
  private readonly compiled = new Set<Expression>();
  private copies = 0;
  private nextId = 0;

  automaton(expression: Expression, backwards: boolean): Automaton {
    return new Automaton(this.link(expression, { id: this.nextId++, kind: 'match' }, backwards), backwards);
  }

  /** Gives the first step of a path through `expression` and on to `next`. */
  private link(expression: Expression, next: Instruction, backwards: boolean): Instruction {
    if (this.compiled.has(expression) && ++this.copies > MAX_COPIED_EXPRESSIONS) {
      throw new SyntaxError('the counts in {} are too large');
    }
    this.compiled.add(expression);
    const id = this.nextId++;
    switch (expression.kind) {
      case 'character':
        return { id, kind: 'character', accepts: expression.accepts, next };
      case 'sequence': {
        const lastFirst = backwards ? expression.parts : expression.parts.toReversed();
        return lastFirst.reduce((rest: Instruction, part) => this.link(part, rest, backwards), next);
      }
      case 'choice':
        return { id, kind: 'fork', branches: expression.parts.map((part) => this.link(part, next, backwards)) };
      case 'repeat':
        return this.repeat(expression.body, expression.min, expression.max, next, backwards);
      case 'anchor':
        if (expression.anchor === (backwards ? 'end' : 'start')) return { id, kind: 'origin', next };
        return { id, kind: 'condition', condition: ANCHOR_CONDITIONS[expression.anchor], next };
      case 'lookaround':
        return { id, kind: 'condition', condition: this.lookaround(expression), next };
    }
  }

  private repeat(body: Expression, min: number, max: number, next: Instruction, backwards: boolean): Instruction {
    let first = next;
    let required = min;
    if (max === Infinity) {
      const loop: Instruction = { id: this.nextId++, kind: 'fork', branches: [next] };
      const round = this.link(body, loop, backwards);
      loop.branches.push(round);
      first = min === 0 ? loop : round;
      required--;
    } else {
      for (let count = min; count < max; count++) {
        first = { id: this.nextId++, kind: 'fork', branches: [this.link(body, first, backwards), next] };
      }
    }
    for (; required > 0; required--) first = this.link(body, first, backwards);
    return first;
  }

  /** One scan answers for every position: backwards for a lookahead, whose matches then end where they would begin. */
  private lookaround(lookaround: Lookaround): Condition {
    const known = this.lookarounds.get(lookaround);
    if (known) return known;
    const automaton = this.automaton(lookaround.body, lookaround.ahead);
    let scanned: string | undefined;
    let matches = new Uint8Array(0);
    const condition: Condition = (text, position) => {
      if (text !== scanned) {
        matches = matches.length > text.length ? matches.fill(0) : new Uint8Array(text.length + 1);
        automaton.scan(text, matches);
        scanned = text;
      }
      return (matches[position] === 1) !== lookaround.negated;
    };
    this.lookarounds.set(lookaround, condition);
    if (this.lookarounds.size > MAX_LOOKAROUNDS) throw new SyntaxError(`more than ${MAX_LOOKAROUNDS} lookarounds`);
    return condition;
  }
}
