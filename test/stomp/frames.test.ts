import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecodeError } from '../../src/codec/wire.ts';
import { encodeFrame, MAX_HEAD_BYTES, StompFrameReader } from '../../src/protocols/stomp/frames.ts';
import { WebFrames } from '../../src/protocols/stomp/web-frames.ts';

const SEEDED = { seed: 61_613, numRuns: 2000 };

function piecesOf(bytes: Buffer, cuts: number[]) {
  const ends = [...new Set([...cuts.map((cut) => cut % (bytes.length + 1)), bytes.length])].sort((a, b) => a - b);
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

/** The frames, and then the refusal if there is one. */
function read(pieces: (Buffer | string)[], maxFrameBytes = MAX_HEAD_BYTES) {
  const found: unknown[] = [];
  const reader = new StompFrameReader({
    isPaused: false,
    onFrame: ({ command, headers, body }) => found.push([command, Object.fromEntries(headers), body.toString()]) > 0,
  });
  reader.maxFrameBytes = maxFrameBytes;
  try {
    for (const piece of pieces) reader.read(Buffer.from(piece));
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    found.push(error.message);
  }
  return found;
}

const text = fc.string({ unit: fc.constantFrom(...'ab:\\\n\r é😀') });
const frames = fc.array(
  fc.record({
    headers: fc.dictionary(text.filter(Boolean), text, { noNullPrototype: true }),
    body: fc.string({ unit: fc.constantFrom(...'a\0\n:é') }),
  }),
);

test('frames come back as they were written, wherever the bytes are cut', () => {
  fc.assert(
    fc.property(frames, fc.array(fc.nat()), (given, cuts) => {
      const encoded = given.map(({ headers, body }) => encodeFrame('SEND', headers, '1.2', body));
      const pieces = piecesOf(Buffer.concat(encoded), cuts);
      const lengthOf = (body: string) => (body ? { 'content-length': String(Buffer.byteLength(body)) } : {});
      expect(read(pieces)).toEqual(given.map(({ headers, body }) => ['SEND', { ...headers, ...lengthOf(body) }, body]));
      const web = new WebFrames(false);
      expect(pieces.flatMap((piece) => web.cut(piece)).map(({ bytes }) => String(bytes))).toEqual(encoded.map(String));
    }),
    { ...SEEDED, numRuns: 300 },
  );
});

test('any bytes give frames or a DecodeError, and the same ones however they are cut', () => {
  const words = [
    'SEND',
    '\n',
    '\n',
    '\n\n',
    '\r\n',
    '\r',
    '\0',
    ':',
    'a:b',
    '\\',
    '\\c',
    'content-length:',
    '3',
    '99',
    '-1',
    '\xff',
  ];
  const noise = fc
    .array(fc.constantFrom(...words), { maxLength: 40 })
    .map((parts) => Buffer.from(parts.join(''), 'latin1'));
  fc.assert(
    fc.property(fc.oneof(noise, fc.uint8Array().map(Buffer.from)), fc.array(fc.nat()), (bytes, cuts) => {
      expect(read(piecesOf(bytes, cuts), 64)).toEqual(read([bytes], 64));
    }),
    SEEDED,
  );
});

test('line ends may be CRLF, the first of a repeated header counts, and CONNECT has no escapes', () => {
  expect(
    read(['\r\n\nSEND\r\na:1\r\na:2\r\nb:\r\n\r\nx\r\n\0\r\nCONNECT\npasscode:a\\b:c\n\n\0ABORT\r\n\r\n\0']),
  ).toEqual([
    ['SEND', { a: '1', b: '' }, 'x\r\n'],
    ['CONNECT', { passcode: 'a\\b:c' }, ''],
    ['ABORT', {}, ''],
  ]);
});

test.for([
  ['SEND\ncontent-length:100\n\n', 'the frame is larger than 100 bytes'],
  [`SEND\n\n${'x'.repeat(100)}`, 'the frame is larger than 100 bytes'],
  ['x'.repeat(MAX_HEAD_BYTES), 'the headers of a frame are larger than 65536 bytes'],
  ['SEND\ncontent-length:1\n\nab\0', 'the body is longer than its content-length'],
  ['SEND\ncontent-length:-1\n\n', 'content-length must be a number of bytes, not "-1"'],
  ['SEND\na:\\t\n\n', 'a header has the unknown escape "\\\\t"'],
  ['SEND\nnothing\n\n', 'expected a header as name:value, found "nothing"'],
  ['SEND\na:b\0', 'a frame ends before the blank line that follows its headers'],
])('a bad frame is refused without waiting for its end (%#)', ([bytes, refusal]) => {
  expect(read([bytes as string], 100)).toEqual([refusal]);
});

test('a frame that is declined comes again, with what followed it', () => {
  const sink = { isPaused: true, onFrame: () => false };
  const reader = new StompFrameReader(sink);
  expect(reader.read(Buffer.from('SEND\n\na'))).toBeUndefined();
  expect(String(reader.read(Buffer.from('b\0ACK')))).toBe('SEND\n\nab\0ACK');
});
