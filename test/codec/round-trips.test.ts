import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeTable, encodeTable } from '../../src/codec/field-table.ts';
import { textField } from '../../src/codec/field-values.ts';
import { FrameReader } from '../../src/codec/frames.ts';
import { decodeMethod, encodeMethodFrame } from '../../src/codec/methods.ts';
import {
  checkProperties,
  decodeProperties,
  editProperties,
  encodeProperties,
  headerOf,
  type PropertyName,
  propertyOf,
  withHeaderNegated,
} from '../../src/codec/properties.ts';
import { DecodeError } from '../../src/codec/wire.ts';
import { type Fields, frame, headerFrame, integer, methodFrame, type Table, tableEntries } from '../support/wire.ts';
import { METHODS, type MethodName, PROPERTIES } from '../support/wire-methods.ts';
import { bytes, SEEDED, table, tableFrom, valuesFor, withTablesDecoded } from './arbitraries.ts';

const tableBytes = (entries: Table) => Buffer.concat([integer(tableEntries(entries).length, 4), tableEntries(entries)]);
const properties = fc.record(valuesFor(PROPERTIES), { requiredKeys: [] });
const propertyBytes = (fields: Fields) => headerFrame(1, 0, fields).subarray(19, -1);

/** In the middle of other bytes, as in a socket's chunk. */
function inChunk(encoded: Buffer) {
  const chunk = Buffer.concat([Buffer.alloc(3, 0xff), encoded, Buffer.alloc(300, 0xff)]);
  return { propertyBytes: chunk, propertiesStart: 3, propertiesEnd: 3 + encoded.length };
}

test('a table decodes to its values and encodes to the same bytes', () => {
  const holds = fc.property(table, (entries) => {
    const decoded = decodeTable(tableBytes(entries));
    expect(decoded).toEqual(tableFrom(entries));
    expect(encodeTable(decoded)).toEqual(tableBytes(entries));
  });
  fc.assert(holds, SEEDED);
});

test('a name that is not UTF-8, and so grows in decoding, can be encoded again', () => {
  const entry = Buffer.concat([integer(255, 1), Buffer.alloc(255, 0xff), Buffer.from('V')]);
  const decoded = decodeTable(Buffer.concat([integer(entry.length, 4), entry]));
  expect(decoded.size).toBe(1);
  expect(decodeTable(encodeTable(decoded))).toEqual(decoded);
});

test.for(Object.keys(METHODS) as MethodName[])('%s makes the round trip, and no part of it decodes', (name) => {
  const values = valuesFor(METHODS[name][2]);
  const holds = fc.property(fc.record(values), fc.nat(65_535), fc.nat(), (fields, channel, cut) => {
    const wire = methodFrame(channel, name, fields);
    const { name: decodedName, ...decoded } = decodeMethod(wire, 7, wire.length - 1);
    const expected = withTablesDecoded(fields);
    expect([decodedName, ...Object.values(decoded)]).toEqual([
      name,
      ...Object.keys(values).map((key) => expected[key]),
    ]);
    expect(encodeMethodFrame(channel, decodedName, decoded as never)).toEqual(wire);
    expect(() => decodeMethod(wire, 7, 7 + (cut % (wire.length - 8)))).toThrow(DecodeError);
  });
  fc.assert(holds, { ...SEEDED, numRuns: 15 });
});

test('properties read the same together and one by one, and encode to the same bytes', () => {
  const holds = fc.property(properties, (fields) => {
    const source = inChunk(propertyBytes(fields));
    const expected = withTablesDecoded(fields);
    const facts = { persistent: false, hasCopyKeys: false };
    checkProperties(source, facts);
    expect(facts.persistent).toBe(fields.deliveryMode === 2);
    expect(decodeProperties(source)).toEqual(expected);
    for (const name of Object.keys(valuesFor(PROPERTIES))) {
      expect(propertyOf(source, name as PropertyName)).toEqual(expected[name]);
    }
    expect(encodeProperties(decodeProperties(source))).toEqual(propertyBytes(fields));
  });
  fc.assert(holds, SEEDED);
});

test('an edit leaves all other properties and headers byte for byte and in order', () => {
  const holds = fc.property(properties, (fields) => {
    const [removed, replaced, ...kept] = (fields.headers ?? []) as Table;
    const headers = new Map([
      ['a header that no table has', textField('added') as ReturnType<typeof textField> | null],
    ]);
    if (removed) headers.set(removed[0], null);
    if (replaced) headers.set(replaced[0], textField('replaced'));
    const expected = [
      ...(replaced ? [[replaced[0], 'S', 'replaced']] : []),
      ...kept,
      ['a header that no table has', 'S', 'added'],
    ];
    expect(editProperties(inChunk(propertyBytes(fields)), { headers, expiration: null })).toEqual(
      propertyBytes({ ...fields, headers: expected, expiration: undefined }),
    );
  });
  fc.assert(holds, SEEDED);
});

const frames = fc.array(fc.tuple(fc.constantFrom(1, 2, 3, 8), fc.nat(65_535), bytes(40)), { maxLength: 6 });

/** Looks at the payloads only at the end, since none may be overwritten. */
function framesIn(chunks: Buffer[], stopsAtEachFrame: boolean) {
  const found: [number, number, Buffer][] = [];
  const onFrame = (type: number, channel: number, buffer: Buffer, start: number, end: number) =>
    found.push([type, channel, buffer.subarray(start, end)]) > 0 && !stopsAtEachFrame;
  const reader = new FrameReader({ onFrame }, 40);
  for (let chunk of chunks) while (chunk.length > 0) chunk = chunk.subarray(reader.read(chunk));
  return found;
}

test('frames are the same when cut at any one place', () => {
  const holds = fc.property(frames, fc.boolean(), (sent, stops) => {
    const wire = Buffer.concat(sent.map((each) => frame(...each)));
    for (let cut = 0; cut <= wire.length; cut++) {
      expect(framesIn([wire.subarray(0, cut), wire.subarray(cut)], stops)).toEqual(sent);
    }
  });
  fc.assert(holds, { ...SEEDED, numRuns: 30 });
});

test('frames are the same in pieces of any size, whether or not the reading stops between them', () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
  const holds = fc.property(frames, sizes, fc.boolean(), (sent, pieceSizes, stops) => {
    const chunks: Buffer[] = [];
    for (let rest = Buffer.concat(sent.map((each) => frame(...each))); rest.length > 0; ) {
      const size = pieceSizes[chunks.length % pieceSizes.length];
      chunks.push(rest.subarray(0, size));
      rest = rest.subarray(size);
    }
    expect(framesIn(chunks, stops)).toEqual(sent);
  });
  fc.assert(holds, SEEDED);
});

test.for([
  ['b', 127],
  ['s', 256],
  ['I', 0x7f00_0000],
  ['I', -1],
  ['l', 2n ** 40n],
])('a header of type %s with the value %s is negated in its type', ([type, value]) => {
  const withValue = (given) => ({
    contentType: 'text/plain',
    contentEncoding: 'gzip',
    headers: [
      ['before', 'S', 'x'],
      ['n', type, given],
    ],
    appId: 'after',
  });
  const source = inChunk(propertyBytes(withValue(value)));
  expect(headerOf(source, 'n')).toEqual({ type, value });
  expect(withHeaderNegated(source, 'n')).toEqual(propertyBytes(withValue(-value)));
  expect([withHeaderNegated(source, 'before'), withHeaderNegated(source, 'absent')]).toEqual([undefined, undefined]);
});
