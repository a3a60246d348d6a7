import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadTerm, formatTerm, parseTerm, parseTermFile, type Term } from '../../src/base/erlang-terms.ts';

const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: 1000 * Number(process.env.FUZZ_ROUNDS ?? 1) };

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...'"\'\\%\n.$a ') }));
const { term: terms } = fc.letrec<{ term: Term }>((tie) => ({
  term: fc.oneof(
    { maxDepth: 4 },
    text,
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
    fc.record({ atom: text }, { noNullPrototype: true }),
    fc.record({ tuple: fc.array(tie('term'), { maxLength: 4 }) }, { noNullPrototype: true }),
    fc.array(tie('term'), { maxLength: 4 }),
  ),
}));

test.each([
  ['<<"a", 98, "c"/utf8>>', 'abc'],
  ['"a%b" % a comment\r\n "c"', 'a%bc'],
  ['"\\x41\\101\\x{1F407}\\s\\""', 'AA🐇 "'],
  ['~"a"', 'a'],
  ['[16#fF, 2#101, $a, $\\n, 1_000, -1.5e3]', [255, 5, 97, 10, 1000, -1500]],
  ["{'rabbit@a-1', true}.", { tuple: [{ atom: 'rabbit@a-1' }, { atom: 'true' }] }],
  ['#{<<"a">> => 1}', [{ tuple: ['a', 1] }]],
  ['fun mine:check/3', { atom: 'fun mine:check/3' }],
])('%s is read as Erlang reads it', (source, term) => {
  expect(parseTerm(source)).toEqual(term);
});

test.each(['2#12', '99#1', '0#0', '1.0e999', '[a,]', '{a b}', '"open', 'Variable', 'a. b.', ''])(
  '%j is refused',
  (source) => {
    expect(() => parseTerm(source)).toThrow(BadTerm);
  },
);

test('every term is read back as it was written', () => {
  fc.assert(
    fc.property(terms, (term) => void expect(parseTermFile(`${formatTerm(term)}.`)).toEqual(term)),
    RUNS,
  );
});

test('a damaged text is read, or refused by a line that it has', () => {
  const pieces = fc.constantFrom(...'[ ] { } #{ => << >> , . " \' \\ \\x{ % $ ~ a 1 16# \n'.split(' '), '');
  const damaged = fc.tuple(terms, fc.nat(), fc.nat(3), fc.array(pieces)).map(([term, place, removed, added]) => {
    const source = `${formatTerm(term)}.`;
    const at = place % source.length;
    return source.slice(0, at) + added.join('') + source.slice(at + removed);
  });
  const check = (source: string) => {
    let term: Term;
    try {
      term = parseTermFile(source);
    } catch (error) {
      const line = Number(/^line (\d+): expected /.exec((error as Error).message)?.[1]);
      return error instanceof BadTerm && line <= source.split('\n').length;
    }
    return formatTerm(parseTerm(formatTerm(term))) === formatTerm(term);
  };
  fc.assert(fc.property(damaged, check), RUNS);
});

test('long input needs no deep stack', () => {
  expect(() => parseTermFile('['.repeat(100_000))).toThrow('levels of nesting');
  expect(parseTermFile(`[${'a,'.repeat(100_000)}"${'\\\\'.repeat(400_000)}"].`)).toHaveLength(100_001);
});
