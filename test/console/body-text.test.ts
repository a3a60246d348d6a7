import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatJson, hexDump } from '../../src/console/views/messages/body-text.ts';

const formatted = (text: string) =>
  formatJson(text)
    ?.map((token) => token.text)
    .join('');

test('JSON is laid out as JSON.stringify would', () => {
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 5, stringUnit: 'binary' }), (value) => {
      expect(formatted(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
    }),
    { seed: 1 },
  );
});

test('large numbers, the order of keys and duplicate keys are shown as they were sent', () => {
  expect(formatted('{"2":9007199254740993,"1":1.50,"1":1e3}')).toBe(
    '{\n  "2": 9007199254740993,\n  "1": 1.50,\n  "1": 1e3\n}',
  );
});

test.for(['', 'plain words', '{"cut": "sho'])('%j is not taken for JSON', (text) => {
  expect(formatJson(text)).toBeUndefined();
});

test('deep nesting grows the output only in proportion', () => {
  const lengthAt = (depth: number) => formatted('['.repeat(depth) + ']'.repeat(depth))?.length ?? Number.NaN;
  expect(lengthAt(2000) / lengthAt(1000)).toBeLessThan(2.1);
});

test('a hex dump has offsets, and a dot for what cannot be printed', () => {
  expect(hexDump(Buffer.from('0123456789abcdef\0A\xff', 'latin1')).split('\n')).toEqual([
    '0000  30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66  0123456789abcdef',
    `0010  00 41 ff${' '.repeat(41)}.A.`,
  ]);
});
