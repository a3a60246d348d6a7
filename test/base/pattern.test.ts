import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compilePattern } from '../../src/base/pattern.ts';

test.each([
  ['^(?!amq\\.).*', ['orders', '', 'amqp', 'x.amq.'], ['amq.direct']],
  ['orders', ['my.orders.eu'], ['Orders']],
  ['', ['', 'anything'], []],
  ['^$', [''], ['a']],
  ['(?<!\\.dlq)$', ['orders'], ['orders.dlq']],
  ['^{username}-', ['{username}-a'], ['u-a']],
  ['(?i)^orders', ['ORDERS'], ['an order']],
  ['^(?i:a)b|(?i)c(?-i)d', ['Ab', 'Cd'], ['AB', 'CD']],
  ['\\Aa\\z', ['a'], ['aa', 'a\n']],
  ['^\\Qa.b*\\E$', ['a.b*'], ['axb']],
  ['^[[:upper:][:digit:]_-]+$', ['A_1-'], ['a']],
  ['^[]a]$', [']', 'a'], ['b']],
  ['^(?P<kind>é|日本)\\x41{2,3}$', ['éAA', '日本AAA'], ['éA', 'éAAAA']],
  ['^.{255}$', ['x'.repeat(255)], ['x'.repeat(254)]],
])('%s matches as it does in RabbitMQ', (source, matching, others) => {
  const pattern = compilePattern(source);
  expect([...matching, ...others].filter((text) => pattern.test(text))).toEqual(matching);
});

test.each([
  ['(', 'missing )'],
  ['a)', 'unmatched )'],
  ['*', 'nothing to repeat'],
  ['a**', 'nothing to repeat'],
  ['[a', 'missing ]'],
  ['[z-a]', 'range out of order'],
  ['a{3,2}', 'out of order'],
  ['a\\', '\\ at the end'],
  ['(a)\\1', 'backreferences'],
  ['\\p{L}', '\\p is not supported'],
  ['a++', 'possessive'],
  ['(?>a)', 'kind of group'],
  ['((a{100}){100}){100}', 'too large'],
  ['(){99999999999}', 'too large'],
  ['('.repeat(5000), 'nested groups'],
  ['(?=a)'.repeat(33), 'lookarounds'],
  ['a'.repeat(20_000), 'longer than'],
])('a bad pattern is refused with its cause (%#)', (source, cause) => {
  expect(() => compilePattern(source)).toThrow(cause);
});

test.each(['^(a+)+$', '(a|aa)*b', '(.*){30}b', '^(?=(a*)*b)', '(?=(?=(?=(a*)*b).*).*)', '(a?){200}a{200}b'])(
  '%s, which backtracks without end elsewhere, gives its answer',
  (source) => expect(compilePattern(source).test(`${'a'.repeat(254)}!`)).toBe(false),
);

test('answers stay right when a pattern has more states than are kept', () => {
  const pattern = compilePattern('a[ab]{20}$');
  const texts = fc.string({ unit: fc.constantFrom('a', 'b'), minLength: 100, maxLength: 120 });
  for (const text of fc.sample(texts, { seed: 1, numRuns: 100 })) expect(pattern.test(text)).toBe(text.at(-21) === 'a');
});

test("random patterns agree with JavaScript's engine", () => {
  const { expression } = fc.letrec<{ expression: string }>((tie) => ({
    expression: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('a', 'b', '\\.', '.', '[ab]', '[^a]', '\\w', '^', '$', '\\b', '\\B', ''),
      fc.tuple(tie('expression'), fc.constantFrom('', '', '|'), tie('expression')).map((parts) => parts.join('')),
      fc
        .tuple(tie('expression'), fc.constantFrom('*', '+', '?', '{2}', '{0,2}', '{2,}', '*?'))
        .map(([body, count]) => `(${body})${count}`),
      fc.tuple(fc.constantFrom('=', '!', '<=', '<!'), tie('expression')).map(([look, body]) => `(?${look}${body})`),
    ),
  }));
  const texts = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '.'), maxLength: 6 }), { minLength: 8 });
  fc.assert(
    fc.property(expression, texts, (source, samples) => {
      const [ours, theirs] = [compilePattern(source), new RegExp(source)];
      expect(samples.map((text) => ours.test(text))).toEqual(samples.map((text) => theirs.test(text)));
    }),
    { seed: 7, numRuns: 4000 },
  );
});
