import { writeUint48 } from '../base/bytes.ts';
import { ALL_KEYS, type Bounds } from './kv/engine.ts';

/** A key's first byte. docs/storage.md gives each layout. */
export const KIND = {
  state: 0x01,
  definition: 0x02,
  sweep: 0x03,
  purgeCount: 0x04,
  segmentState: 0x10,
  page: 0x11,
  spilledPage: 0x12,
  largeHead: 0x20,
  largePiece: 0x21,
  dedupKey: 0x30,
  delayCount: 0x40,
  delayed: 0x41,
  delayedById: 0x42,
  delayedPiece: 0x43,
} as const;

export const NUMBER_BYTES = 6;

/** The kind, then each number in six big-endian bytes, so that keys sort as their numbers do. */
export function keyOf(kind: number, ...numbers: number[]): Buffer {
  const key = Buffer.allocUnsafe(1 + NUMBER_BYTES * numbers.length);
  key[0] = kind;
  for (let index = 0; index < numbers.length; index++) {
    writeUint48(key, 1 + index * NUMBER_BYTES, numbers[index] as number);
  }
  return key;
}

/** The number at `index`, which counts from the end if it is negative. */
export function numberIn(key: Buffer, index: number): number {
  return key.readUIntBE((index < 0 ? key.length : 1) + index * NUMBER_BYTES, NUMBER_BYTES);
}

/** Every key that starts with the prefix. */
export function under(prefix: Buffer): Bounds {
  const to = Buffer.from(prefix.subarray(0, prefix.findLastIndex((byte) => byte !== 0xff) + 1));
  to.writeUInt8(to.readUInt8(to.length - 1) + 1, to.length - 1);
  return { from: prefix, to };
}

/** The ranges between the kinds, where only a damaged key can be. */
export function unusedKeys(): Bounds[] {
  const used = Object.values(KIND).map((kind) =>
    kind === KIND.state ? { from: keyOf(kind), to: keyAfter(keyOf(kind)) } : under(keyOf(kind)),
  );
  return [ALL_KEYS.from, ...used.map(({ to }) => to)]
    .map((from, index) => ({ from, to: used[index]?.from ?? ALL_KEYS.to }))
    .filter(({ from, to }) => !from.equals(to));
}

/** The lowest key above this one. */
export function keyAfter(key: Buffer): Buffer {
  return Buffer.concat([key], key.length + 1);
}
