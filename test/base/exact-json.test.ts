import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exactInteger, exactJson, parseExactJson } from '../../src/base/exact-json.ts';

test('every 64-bit integer comes back as it was, and text that looks like one stays text', () => {
  const integer = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  fc.assert(
    fc.property(integer, fc.string({ unit: fc.constantFrom('"', '\\', ':', ' ', '9007199254740993') }), (big, text) => {
      const value = { [text]: [text, exactInteger(big)] };
      expect(exactJson(value)).toContain(`,${big}]`);
      expect(parseExactJson(exactJson(value, 2))).toEqual(value);
    }),
  );
});

test.for([
  '9007199254740991',
  '9007199254740993.5',
  '0.9007199254740993',
  '9007199254740993e2',
  '9223372036854775808',
  '1e-0000000000000000001',
])('%s is an ordinary number', (text) => {
  expect(parseExactJson(`[${text}, 9007199254740993]`)).toEqual([Number(text), 9007199254740993n]);
});
