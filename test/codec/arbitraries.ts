// Values in the form of the tests' own codec, which shares nothing with the broker's.
import fc from 'fast-check';
import type { Field, FieldTable } from '../../src/codec/field-table.ts';
import type { Fields, Table } from '../support/wire.ts';

export const SEEDED = { seed: 1, numRuns: 100 };

export const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((each) => Buffer.from(each));

const unsigned = (bits: number) => fc.integer({ min: 0, max: 2 ** bits - 1 });
const signed = (bits: number) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });
const shortText = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 20 }),
  fc.constantFrom('__proto__', 'constructor', '\uFFFD', '\uFEFFmark', 'n'.repeat(255), '€'.repeat(85)),
);
const typed = (type: string, value: fc.Arbitrary<unknown>) => fc.tuple(fc.constant(type), value);

export const { table } = fc.letrec<{ field: [string, unknown]; table: Table }>((tie) => ({
  field: fc.oneof(
    { maxDepth: 3 },
    typed('V', fc.constant(undefined)),
    typed('t', fc.boolean()),
    ...Object.entries({ b: 8, s: 16, I: 32 }).map(([type, bits]) => typed(type, signed(bits))),
    ...Object.entries({ B: 8, u: 16, i: 32 }).map(([type, bits]) => typed(type, unsigned(bits))),
    typed('l', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    typed('T', fc.bigInt(0n, 2n ** 64n - 1n)),
    typed('f', fc.float({ noNaN: true })),
    typed('d', fc.double({ noNaN: true })),
    typed(
      'D',
      bytes(5).map((digits) => Buffer.concat([digits], 5)),
    ),
    typed('S', shortText),
    typed(
      'S',
      bytes(20).map((rest) => Buffer.from([0xff, ...rest])),
    ),
    typed('x', bytes(300)),
    typed('A', fc.array(tie('field'), { maxLength: 4 })),
    typed('F', tie('table')),
  ),
  table: fc.uniqueArray(
    fc.tuple(shortText, tie('field')).map(([name, field]): Table[number] => [name, ...field]),
    { selector: ([name]) => name, maxLength: 6 },
  ),
}));

const WIRE_VALUES: Record<string, fc.Arbitrary<unknown>> = {
  bit: fc.boolean(),
  octet: unsigned(8),
  short: unsigned(16),
  long: unsigned(32),
  longlong: fc.maxSafeNat(),
  shortstr: shortText,
  longstr: bytes(300),
  table,
};

/** For a description such as `queue:shortstr nowait`. */
export function valuesFor(description: string): Record<string, fc.Arbitrary<unknown>> {
  const fields = description.match(/\S+/g)?.map((field) => field.split(':')) ?? [];
  return Object.fromEntries(fields.map(([name, type = 'bit']) => [name, WIRE_VALUES[type]]));
}

function fieldFrom(type: string, value: unknown): Field {
  if (type === 'F') return { type, value: tableFrom(value as Table) };
  if (type === 'A') return { type, value: (value as [string, unknown][]).map((item) => fieldFrom(...item)) };
  if (type !== 'D') return { type, value: value ?? null } as Field;
  return { type, value: { scale: (value as Buffer).readUInt8(0), digits: (value as Buffer).readUInt32BE(1) } };
}

/** What the broker's codec should make of a table. */
export function tableFrom(entries: Table): FieldTable {
  return new Map(entries.map(([name, type, value]) => [name, fieldFrom(type, value)]));
}

export function withTablesDecoded(fields: Fields): Fields {
  const decoded = (value: unknown) => (Array.isArray(value) ? tableFrom(value) : value);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, decoded(value)]));
}
