// A parser may accept damaged bytes or refuse them with a DecodeError. What it accepts must be safe to use.
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { decodeTable, encodeTable } from '../../src/codec/field-table.ts';
import { fingerprint, tableField, tableToJson, textField } from '../../src/codec/field-values.ts';
import { FrameReader } from '../../src/codec/frames.ts';
import { decodeMethod } from '../../src/codec/methods.ts';
import { checkProperties, decodeProperties, editProperties, headerOf } from '../../src/codec/properties.ts';
import { DecodeError } from '../../src/codec/wire.ts';
import { Random } from '../model/random.ts';
import * as traffic from './traffic.ts';

const CASES = 2000 * traffic.FUZZ_ROUNDS;
const NO_TIMEOUT = { timeout: 0 };

/** Undefined for a refusal. */
function attempt<Result>(parse: () => Result): Result | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

function fuzz(sample: (random: Random) => Buffer, isAccepted: (bytes: Buffer, random: Random) => boolean): void {
  const random = new Random(traffic.FUZZ_SEED);
  let accepted = 0;
  for (let count = 0; count < CASES; count++) {
    const bytes = traffic.damaged(random, sample(random));
    try {
      if (isAccepted(bytes, random)) accepted++;
    } catch (cause) {
      throw new Error(`Case ${count}: ${bytes.toString('hex', 0, 2000)}`, { cause });
    }
  }
  expect(accepted / CASES, 'the share that was accepted').toSatisfy((share: number) => share > 0.02 && share < 0.98);
}

const whole = (bytes: Buffer) => ({ propertyBytes: bytes, propertiesStart: 0, propertiesEnd: bytes.length });

test('a damaged table is refused, or survives being stored and shown', NO_TIMEOUT, () => {
  fuzz(traffic.randomTable, (bytes) => {
    const table = attempt(() => decodeTable(bytes));
    if (!table) return false;
    expect(fingerprint(tableField(decodeTable(encodeTable(table))))).toBe(fingerprint(tableField(table)));
    expect(Object.keys(tableToJson(table))).toHaveLength(table.size);
    return true;
  });
});

test('a damaged method is read from its own bytes alone', NO_TIMEOUT, () => {
  const sample = (random: Random) => traffic.randomMethod(random, 1, random.pick(traffic.ALL_METHODS)).subarray(7, -1);
  fuzz(sample, (bytes, random) => {
    const method = attempt(() => decodeMethod(bytes, 0, bytes.length));
    const inChunk = Buffer.concat([random.bytes(2), bytes, random.bytes(20)]);
    expect(attempt(() => decodeMethod(inChunk, 2, 2 + bytes.length))).toEqual(method);
    return method !== undefined;
  });
});

test('damaged properties that pass the check can be read and edited later', NO_TIMEOUT, () => {
  const sample = (random: Random) => traffic.randomHeader(random, 1, 0).subarray(19, -1);
  fuzz(sample, (bytes) => {
    const facts = { persistent: false, hasCopyKeys: false };
    if (!attempt(() => checkProperties(whole(bytes), facts) ?? true)) return false;
    const { headers = new Map(), deliveryMode } = decodeProperties(whole(bytes));
    expect(facts).toEqual({ persistent: deliveryMode === 2, hasCopyKeys: headers.has('CC') || headers.has('BCC') });
    const edited = editProperties(whole(bytes), { headers: new Map([['x-death', textField('edited')]]) });
    expect(headerOf(whole(edited), 'x-death')).toEqual(textField('edited'));
    return true;
  });
});

test('a damaged stream gives the same frames and the same refusal however it is cut', NO_TIMEOUT, () => {
  const read = (chunks: Buffer[]) => {
    const found: unknown[] = [];
    const onFrame = (type: number, channel: number, bytes: Buffer, start: number, end: number) =>
      found.push([type, channel, bytes.subarray(start, end)]) > 0;
    // Longer body frames are handed on in pieces that follow the cuts. long-frames.test.ts covers those.
    const reader = new FrameReader({ onFrame }, 32_768);
    return { found, isAccepted: attempt(() => chunks.map((chunk) => reader.read(chunk))) !== undefined };
  };
  const sample = (random: Random) => Buffer.concat(traffic.randomChannel(random, 1).slice(0, 4));
  fuzz(sample, (bytes, random) => {
    const first = random.below(bytes.length);
    const second = first + random.below(10);
    const inOne = read([bytes]);
    const inThree = read([bytes.subarray(0, first), bytes.subarray(first, second), bytes.subarray(second)]);
    expect(isDeepStrictEqual(inThree, inOne)).toBe(true);
    return inOne.isAccepted;
  });
});
